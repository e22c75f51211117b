"""Looking at this machine's processes and folders."""

import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path


def processes_with_home(home):
    """The command lines of the live processes of the session that has this home."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"HOME={home}".encode() in (folder / "environ").read_bytes().split(b"\0"):
                found.append((folder / "cmdline").read_bytes().replace(b"\0", b" ").decode())
    return found


@contextmanager
def reachable_folder():
    """A scratch folder that a session's user can enter, which pytest's own are not."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)
