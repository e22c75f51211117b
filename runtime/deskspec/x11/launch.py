"""Starting one of the desktop's programs, and saying why if it doesn't come up."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

from deskspec._util.concurrency import TaskScope, run_shielded
from deskspec._util.text import describe_exit
from deskspec.contract import UsageError
from deskspec.process import Child, Session, SpawnError
from deskspec.x11.programs import REQUIRED_PROGRAMS

# Each needs a fraction of a second, but a first start may have to build the font cache on a busy machine.
START_TIMEOUT_S = 60
_FINISH_S = 10
_POLL_S = 0.005
_STDERR_BYTES = 65536  # All that a pipe holds.
_QUOTED_CHARACTERS = 300


def require_programs(session: Session) -> None:
    missing = [name for name in REQUIRED_PROGRAMS if not shutil.which(name, path=session.env["PATH"])]
    if missing:
        packages = " ".join(REQUIRED_PROGRAMS[name] for name in missing)
        raise UsageError(f"the desktop needs {', '.join(missing)}: run `sudo apt-get install {packages}`")


@asynccontextmanager
async def launched(
    session: Session,
    argv: Sequence[str],
    is_ready: Callable[[], Awaitable[bool]],
    *,
    env: Mapping[str, str] | None = None,
    fds: Mapping[int, int] | None = None,
    is_service: bool = False,
) -> AsyncIterator[Child]:
    """Run a program for the length of the block, which is entered once it is ready."""
    reader, writer = os.pipe()
    child: Child | None = None

    async def start() -> Child:
        nonlocal child
        child = await session.spawn(argv, env=env, stderr=writer, fds=fds, is_service=is_service)
        await _wait_until_ready(argv[0], child, is_ready, reader)
        return child

    try:
        try:
            ready = await _given_time_to_finish(start())
            session.guardian.discard_output(reader)
        except SpawnError as error:
            raise UsageError(f"{argv[0]} can't start: {error}") from error
        finally:
            os.close(reader)
            os.close(writer)
        yield ready
    finally:
        if child:
            await child.stop()


async def _given_time_to_finish(start: Coroutine[None, None, Child]) -> Child:
    """Stopped halfway through its start, Xvfb leaves its socket behind. So a cancellation waits a while for the end."""
    async with TaskScope("starting a program") as tasks:
        starting = tasks.start(start, awaited=True)
        try:
            await asyncio.wait([starting])
        except asyncio.CancelledError:
            await run_shielded(asyncio.wait([starting], timeout=_FINISH_S))
            raise
    return starting.result()


async def _wait_until_ready(name: str, child: Child, is_ready: Callable[[], Awaitable[bool]], stderr: int) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(START_TIMEOUT_S):
            while child.returncode is None:
                if await is_ready():
                    return
                await asyncio.sleep(_POLL_S)
    outcome = f"was not ready in {START_TIMEOUT_S} s" if child.returncode is None else describe_exit(child.returncode)
    raise UsageError(f"{name} {outcome} ({_complaint(stderr)}): run `deskspec doctor`")


def _complaint(stderr: int) -> str:
    os.set_blocking(stderr, False)
    try:
        words = os.read(stderr, _STDERR_BYTES).decode(errors="replace").split()
    except BlockingIOError:
        return "it printed nothing"
    return " ".join(words)[-_QUOTED_CHARACTERS:]
