"""The server's own folder, for what outlives a reset and must be out of the session's reach."""

import logging
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from deskspec.contract import UsageError

logger = logging.getLogger(__name__)

# Confined agents' runs keep `agent-links` in the default state folder.
_OWN_ENTRIES = {"episodes", "recordings", "snapshots", "agent-links"}


@dataclass(frozen=True)
class StateFolder:
    """The state folder and its three subfolders, each of which is made by whoever first writes to it."""

    path: Path

    @property
    def episodes(self) -> Path:
        return self.path / "episodes"

    @property
    def recordings(self) -> Path:
        return self.path / "recordings"

    @property
    def snapshots(self) -> Path:
        return self.path / "snapshots"


@contextmanager
def open_state(chosen: Path | str | None, home: Path, *, keep_files: bool) -> Iterator[StateFolder]:
    """The chosen folder, or else a temporary one. Entering and leaving block."""
    if chosen is not None:
        require_outside(Path(chosen), home, "home")
        yield StateFolder(_adopt(Path(chosen).resolve()))
        return
    state = StateFolder(Path(tempfile.mkdtemp(prefix="deskspec-state-")).resolve())
    try:
        yield state
    finally:
        kept = [folder.name for folder in (state.episodes, state.recordings) if any(folder.glob("*"))]
        if any(state.snapshots.glob("*.json")):
            kept.append(state.snapshots.name)
        if keep_files and kept:
            logger.warning("there are %s, so this folder is kept: %s", " and ".join(kept), state.path)
        else:
            shutil.rmtree(state.path, ignore_errors=True)


def require_outside(state: Path, folder: Path, name: str) -> None:
    """`folder` is the home, or the seed that is copied into it. This blocks."""
    if (state := state.resolve()).is_relative_to(folder.resolve()):
        raise UsageError(f"{state} is in the {name}, where the agent could read it; choose another --state")


def _adopt(path: Path) -> Path:
    try:
        path.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
        status = path.stat()
        if status.st_uid != os.geteuid():
            raise UsageError(f"{path} belongs to someone else; choose another --state")
        if stat.S_IMODE(status.st_mode) != stat.S_IRWXU:
            # Closing a folder that has other uses, such as /tmp, would break them.
            if {entry.name for entry in path.iterdir()} - _OWN_ENTRIES:
                raise UsageError(f"{path} holds other files and isn't private; give --state a folder of its own")
            path.chmod(stat.S_IRWXU)
    except FileExistsError:
        raise UsageError(f"{path} isn't a folder; choose another --state") from None
    except OSError as error:
        raise UsageError(f"can't use {path} for the state: {error.strerror}; choose another --state") from None
    return path
