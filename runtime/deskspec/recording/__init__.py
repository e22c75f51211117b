"""Video of a computer's screen. FFmpeg is loaded when the first recording starts."""

from typing import TYPE_CHECKING

from deskspec._util.imports import lazy_exports

__all__ = ["JoinedVideo", "join_recording"]

if TYPE_CHECKING:
    from deskspec.recording.join import JoinedVideo, join_recording
else:
    # Joining brings FFmpeg, which a desktop that records nothing shouldn't pay for.
    __getattr__ = lazy_exports(__name__, {".join": __all__})
