"""What Linux offers a guardian. Elsewhere, each of these does nothing."""

import os
import signal
import sys

try:
    import ctypes

    _prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
except ImportError:
    _prctl = None

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def _set(option: int, value: int) -> bool:
    return _prctl is not None and _prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))) == 0


def adopt_orphans() -> bool:
    """Become the parent of every descendant that loses its own. Says whether that worked."""
    return _set(_PR_SET_CHILD_SUBREAPER, 1)


def end_with_parent(parent: int) -> None:
    """Get SIGTERM if the guardian itself is killed."""
    _set(_PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != parent:
        raise ProcessLookupError


def open_pidfd(pid: int) -> int | None:
    """A handle that stays with this process even if its number is reused; None where there are no pidfds."""
    try:
        return os.pidfd_open(pid)
    except ProcessLookupError:
        raise
    except (AttributeError, OSError):
        return None
