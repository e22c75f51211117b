"""What Linux offers a guardian. Elsewhere, each of these does nothing, or fails if a sandbox depends on it."""

import errno
import os
import signal
import sys

try:
    import ctypes

    _libc = ctypes.CDLL(None, use_errno=True) if sys.platform == "linux" else None
except ImportError:
    _libc = None

_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_CLONE_NEWPID = 0x20000000
_KEYCTL = {"x86_64": 250, "aarch64": 219, "riscv64": 219}.get(os.uname().machine)
_KEYCTL_JOIN_SESSION_KEYRING = 1


def _set(option: int, value: int) -> bool:
    return _libc is not None and _libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))) == 0


def adopt_orphans() -> bool:
    """Become the parent of every descendant that loses its own. Says whether that worked."""
    return _set(_PR_SET_CHILD_SUBREAPER, 1)


def end_with_parent(parent: int) -> None:
    """Get SIGTERM if the guardian itself is killed."""
    _set(_PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != parent:
        raise ProcessLookupError


def die_with_parent() -> None:
    """For the first process of a pid namespace, which can't see its parent, and ignores SIGTERM."""
    _set(_PR_SET_PDEATHSIG, signal.SIGKILL)


def enter_namespace(fd: int) -> None:
    if _libc is None or _libc.setns(fd, 0) != 0:
        raise OSError(ctypes.get_errno() if _libc else errno.ENOSYS, "setns")


def start_pid_namespace() -> None:
    """Our next child is the first process of a new one."""
    if _libc is None or _libc.unshare(_CLONE_NEWPID) != 0:
        raise OSError(ctypes.get_errno() if _libc else errno.ENOSYS, "unshare")


def leave_keyring() -> None:
    """Swap the login's session keyring, with its tickets and passwords, for an empty one."""
    try:
        if _KEYCTL:
            system_call(_KEYCTL, _KEYCTL_JOIN_SESSION_KEYRING, None)
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.EPERM):  # Then no program here can use keyrings.
            raise


def seal() -> None:
    """Nothing may trace this process or take its descriptors before its exec, and no exec gains it rights."""
    if not _set(_PR_SET_DUMPABLE, 0):
        raise OSError(errno.EPERM, "prctl")
    forgo_new_rights()


def forgo_new_rights() -> None:
    if not _set(_PR_SET_NO_NEW_PRIVS, 1):
        raise OSError(errno.EPERM, "prctl")


def system_call(number: int, *arguments: int | bytes | None) -> int:
    """For those that the C library has no function for. Bytes are passed by their address."""
    if _libc is None:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in (number, *arguments))
    if (result := int(_libc.syscall(*words))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def open_pidfd(pid: int) -> int | None:
    """A handle that stays with this process even if its number is reused; None where there are no pidfds."""
    try:
        return os.pidfd_open(pid)
    except ProcessLookupError:
        raise
    except (AttributeError, OSError):
        return None
