"""Keeps a served replay up to date with an episode that is still being written."""

import threading
from contextlib import ExitStack, suppress

from deskspec.contract import UsageError
from deskspec.episodes.reading import read_summary
from deskspec.viewer.replay.content import Replay, prepared_replay, version_of
from deskspec.viewer.replay.document import document


class LatestReplay:
    """The last reading of an episode's folder. Its methods block. If the folder can't be read, the last one stays."""

    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        self._files = ExitStack()
        self._lock = threading.Lock()

    def page(self) -> str:
        """Reads the folder again if it has changed."""
        with self._lock:
            if version_of(self.replay.folder) != self.replay.version:
                with suppress(UsageError), ExitStack() as files:
                    self.replay = files.enter_context(prepared_replay(self.replay.folder))
                    self._files.close()
                    self._files = files.pop_all()
            return "".join(document(self.replay, embed_media=False))

    def is_finished(self) -> bool:
        try:
            return read_summary(self.replay.folder).finished
        except UsageError:
            return False

    def close(self) -> None:
        with self._lock:
            self._files.close()
