"""An episode as a web page, served on loopback or written as one file. It is for `deskspec replay` alone."""

from deskspec.viewer.replay.content import prepared_replay
from deskspec.viewer.replay.document import write_replay
from deskspec.viewer.replay.serving import serve_replay

__all__ = ["prepared_replay", "serve_replay", "write_replay"]
