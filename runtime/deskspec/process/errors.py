"""What can go wrong with a child, or with the guardian itself."""

import errno
import os
from typing import Literal

Field = Literal["argv", "cwd", "env"]


class SpawnError(Exception):
    """The program was not started, because of the argument that `field` names."""

    def __init__(self, field: Field, message: str) -> None:
        super().__init__(message)
        self.field = field


class GuardianError(RuntimeError):
    """The guardian is not running, so no child can be started, signalled or waited for."""


def explain(step: str, code: int, argv: list[bytes], env: dict[bytes, bytes], cwd: bytes) -> Exception:
    """The error for a launch that failed at `step` with the errno `code`."""
    program, reason = _quote(argv[0]), os.strerror(code).lower()
    if step == "cwd":
        return SpawnError("cwd", f"cannot enter the folder {_quote(cwd)}: {reason}")
    if step != "exec":
        return OSError(code, f"cannot start {program}{' as that user' if step == 'user' else ''}: {reason}")
    if code == errno.E2BIG:
        if sum(map(len, argv)) >= sum(len(name) + len(value) for name, value in env.items()):
            return SpawnError("argv", "the arguments are too long for this system")
        return SpawnError("env", "the environment is too long for this system")
    if code == errno.ENOENT:
        where = "" if b"/" in argv[0] else " on PATH"
        return SpawnError("argv", f"the program {program} was not found{where}")
    if code in (errno.EACCES, errno.ENOEXEC):
        return SpawnError("argv", f"the program {program} is not executable: {reason}")
    return SpawnError("argv", f"cannot run {program}: {reason}")


def _quote(name: bytes, limit: int = 200) -> str:
    return repr(name[:limit].decode(errors="replace") + ("..." if len(name) > limit else ""))
