"""An app's processes: starting them, logging how they end, and stopping them."""

import asyncio
import logging
import os
import re
import signal
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from deskspec._util.concurrency import TaskScope
from deskspec._util.text import describe_exit
from deskspec.apps.app import Command, Program
from deskspec.apps.associations import with_associations
from deskspec.apps.files import as_logged
from deskspec.apps.log import LaunchLog
from deskspec.contract import CodedError, UsageError
from deskspec.generated.computer_app import Cause, LaunchFailedError
from deskspec.process import Child, GuardianError, Session, SpawnError
from deskspec.process.pipes import PipeReader

logger = logging.getLogger(__name__)

_T = TypeVar("_T")

MAX_COPIES = 32  # Each holds a descriptor of the server's, and anything in the session can ask for one more.
_STDERR_BYTES = 1001  # A dozen lines: enough for a cause, and still fit for an error message.
_STDERR_PAUSE_S = 0.01
_KEPT_ENDED = 16  # So that a stop also ends what they left running.
_HAND_OVER_S = 10  # The command may stay for as long as the program shows a dialog about the file.
_CLEAN_UP_S = 10  # For an app to leave its `launched` block once the program has ended.


@dataclass(eq=False)
class AppProcess:
    """One process of an app, a copy of its program or a service, with the end of its stderr."""

    child: Child
    stderr: PipeReader
    is_stopped: bool = False
    is_exit_logged: bool = False
    was_ready: bool = False

    @classmethod
    async def start(cls, session: Session, folder: Path, command: Command) -> "AppProcess":
        stderr = PipeReader(session.guardian, session.user).keep(tail=_STDERR_BYTES, pause_s=_STDERR_PAUSE_S)

        async def spawn(cwd: Path) -> Child:
            env = with_associations(session, command.env)
            return await session.spawn(command.argv, env=env, cwd=cwd, stderr=stderr.writer, fds=command.fds)

        try:
            return cls(await in_folder(session, folder, spawn), stderr)
        except BaseException:
            stderr.close()
            raise
        finally:
            stderr.close_writer()

    @property
    def is_running(self) -> bool:
        return self.child.returncode is None

    def exit_text(self) -> str:
        return describe_exit(self.child.returncode or 0)

    def exit_with_stderr(self) -> str:
        """How it ended and, if it failed, the end of its stderr."""
        if self.was_ready and self.child.returncode == -signal.SIGKILL:
            return self.exit_text()  # It had no warning, so what it printed earlier would only pass for the cause.
        return self.exit_text() + (self.stderr_suffix() if self.child.returncode else "")

    def stderr_suffix(self) -> str:
        """The end of its stderr, as one line to add to a message. A line whose start was cut off is left out."""
        self.stderr.poll()
        tail = self.stderr.tail
        if len(tail) == _STDERR_BYTES:
            tail = tail.rstrip().partition(b"\n")[2] or tail[1:]
        text = " ".join(tail.decode(errors="replace").split())
        return f" (its stderr ends: {text})" if text else ""

    async def stop(self, grace_s: float) -> None:
        await self.child.stop(grace_s)
        self.stderr.close()


def start_folder(command: Command, folder: Path, home: Path) -> Path:
    """The home, where a person expects to save, unless the command names something in `folder` by a relative path."""
    program, *arguments = command.argv
    texts = [*arguments, *command.env.values(), *([program] if "/" in program else [])]
    # A path may be a part of an argument, as in `--config=a.toml` or a shell's line.
    words = [*texts, *(text.partition("=")[2] for text in texts)]
    words += [word for text in texts for word in re.split(r"""[\s=:;&|<>()'"]""", text)]
    modules = [name.partition(".")[0] for option, name in pairwise(arguments) if option == "-m"]
    paths = [*words, *modules, *(f"{module}.py" for module in modules)]
    is_needed = any(path and not path.startswith("/") and os.path.lexists(folder / path) for path in paths)
    return folder if is_needed else home


async def in_folder(session: Session, folder: Path, start: Callable[[Path], Awaitable[_T]]) -> _T:
    """Start something in a folder or, if the session's user may not enter that, in the home."""
    try:
        return await start(folder)
    except SpawnError as error:
        if error.field != "cwd":
            raise
    return await start(session.inner_home)


class AppPrograms:
    """The running copies of one app's program. The caller keeps `launch` and `stop` from overlapping."""

    def __init__(
        self, name: str, session: Session, folder: Path, log: LaunchLog, on_crash: Callable[[str], None]
    ) -> None:
        self._on_crash = on_crash
        self.latest: AppProcess | None = None
        """The latest launch that succeeded."""
        self.failure: str | None = None
        """Why the latest launch failed, if it did."""
        self.is_booting = False
        """While it is, a crash is the boot's error to report."""
        self.since = time.monotonic()
        self._name, self._session, self._folder, self._log = name, session, folder, log
        self._spawned: list[AppProcess] = []
        self._launch_tasks: dict[AppProcess, asyncio.Task[None]] = {}
        self._tasks = TaskScope(f"the app {name}")

    @property
    def running(self) -> list[AppProcess]:
        """Oldest first."""
        return [process for process in self._launch_tasks if process.is_running]

    async def spawn(self, command: Command) -> Child:
        process = await AppProcess.start(
            self._session, start_folder(command, self._folder, self._session.inner_home), command
        )
        for ended in [other for other in self._spawned if not other.is_running][:-_KEPT_ENDED]:
            self._spawned.remove(ended)
            ended.stderr.close()
        self._spawned.append(process)
        return process.child

    async def launch(
        self, block: AbstractAsyncContextManager[Program], cause: Cause, timeout_s: float, files: Sequence[str] = ()
    ) -> int:
        """Enter an app's `launched` block, and stay in it until the program ends. Return the pid."""
        if len(self.running) >= MAX_COPIES:
            raise LaunchFailedError(f"{MAX_COPIES} copies of {self._name} are running", hint="close some of them")
        # An app may keep one program's pipes or files in itself, so it lets go of those before it gets the next.
        await self._wait_for_launch_tasks([process for process in self._launch_tasks if not process.is_running])
        earlier = set(self._spawned)
        started: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._tasks.start(self._run_launch(block, cause, files, timeout_s, started))
        try:
            pid = await asyncio.shield(started)
        except Exception as error:
            attempts = [process for process in self._spawned if process not in earlier]
            await asyncio.gather(*(attempt.stop(grace_s=0) for attempt in attempts))
            self.failure = self._explain(error, attempts, timeout_s)
            raise LaunchFailedError(f"{self._name} couldn't be launched: {self.failure}") from None
        self.failure = None
        return pid

    async def hand_over(self, block: AbstractAsyncContextManager[Program], to: AppProcess, timeout_s: float) -> bool:
        """Run a command that passes its request to a running program. False if that program ended meanwhile."""
        if sum(process.is_running for process in self._spawned) >= MAX_COPIES:
            raise LaunchFailedError(f"{self._name} hasn't answered its earlier launches", hint="close its dialogs")
        try:
            async with asyncio.timeout(timeout_s + _HAND_OVER_S), block as program, TaskScope("a launch") as tasks:
                sender = self._find(program)
                ends = [tasks.start(process.child.wait(), awaited=True) for process in (sender, to)]
                await asyncio.wait(ends, timeout=_HAND_OVER_S, return_when=asyncio.FIRST_COMPLETED)
        except Exception as error:
            raise LaunchFailedError(
                f"{self._name} couldn't be launched: {self._explain(error, [], timeout_s)}"
            ) from None
        if not to.is_running:
            await sender.stop(grace_s=0)  # It may have taken the program's place, with nothing to watch it.
            return False
        if sender.child.returncode:
            raise LaunchFailedError(f"{self._name} couldn't be launched: its command {sender.exit_with_stderr()}")
        return True

    async def note_opened(self, process: AppProcess, files: Sequence[str]) -> None:
        if files:
            await self._log.opened(process.child.pid, as_logged(self._session, files))

    async def stop(self, grace_s: float) -> None:
        """End every copy, and whatever earlier ones left running."""
        await self.mark_stopped()
        await asyncio.gather(*(process.stop(grace_s) for process in self._spawned))
        await self._wait_for_launch_tasks(list(self._launch_tasks))

    async def quit(self, number: int, grace_s: float, ask: Callable[[], Awaitable[bool]]) -> None:
        """Signal each copy but not its children, which it may need to save its files, and give it time to end."""
        children = [process.child for process in self.running]
        await self.mark_stopped()
        if children and not await ask():
            for child in children:
                await child.send_signal(number)
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_s):
                await asyncio.gather(*(child.wait() for child in children))

    def report_fault(self, message: str) -> None:
        """The parts of a program that we stop may end in any order, which is no fault."""
        if not (self.latest and self.latest.is_stopped):
            self._on_crash(message)

    async def watch_service(self, name: str, service: AppProcess) -> None:
        """Report its end as a fault. Cancel this before the service is stopped."""
        with suppress(GuardianError):
            await service.child.wait()
            self._on_crash(f"the service {name} of the app {self._name} {service.exit_text()}")

    async def aclose(self, grace_s: float) -> None:
        try:
            await self.stop(grace_s)
        finally:
            await self._tasks.aclose()
            for process in self._spawned:
                process.stderr.close()

    async def mark_stopped(self) -> None:
        """Log that the running copies are being stopped, so that their end is no crash."""
        for process in self.running:
            if not process.is_stopped:
                process.is_stopped = True
                await self._log.stopping(process.child.pid)

    async def _wait_for_launch_tasks(self, ended: list[AppProcess]) -> None:
        if ended:
            await asyncio.wait([self._launch_tasks[process] for process in ended], timeout=_CLEAN_UP_S)

    async def _run_launch(
        self,
        block: AbstractAsyncContextManager[Program],
        cause: Cause,
        files: Sequence[str],
        timeout_s: float,
        started: asyncio.Future[int],
    ) -> None:
        # One task enters and leaves the block, since the app may hold a task group in it.
        task = asyncio.current_task()
        assert task
        process = None
        try:
            async with AsyncExitStack() as stack:
                async with asyncio.timeout(timeout_s):
                    program = await stack.enter_async_context(block)
                process = self.latest = self._find(program)
                self._launch_tasks[process], self.since = task, time.monotonic()
                await self._log.launched(program.pid, cause, as_logged(self._session, files))
                started.set_result(program.pid)
                await self._watch(process)
        except Exception as error:
            if started.done():
                logger.exception("the app %s failed while its program ran", self._name)
            else:
                started.set_exception(error)
            if process:
                await self._watch(process)
        finally:
            if process:
                del self._launch_tasks[process]

    async def _watch(self, process: AppProcess) -> None:
        with suppress(GuardianError):
            returncode = await process.child.wait()
            process.stderr.close()
            if not (process.is_stopped or process.is_exit_logged):
                process.is_exit_logged = True
                await self._log.exited(process.child.pid, returncode)
                if returncode and not self.is_booting:
                    self._on_crash(f"the app {self._name} {process.exit_text()}")

    def _find(self, program: Program) -> AppProcess:
        for process in reversed(self._spawned):
            if process.child.pid == program.pid:
                return process
        raise UsageError("`launched` must give a program that `host.spawn` started")

    def _explain(self, error: Exception, attempts: list[AppProcess], timeout_s: float) -> str:
        if isinstance(error, CodedError):
            reason = error.message
        elif isinstance(error, SpawnError | UsageError | GuardianError):
            reason = str(error)
        elif isinstance(error, TimeoutError):
            reason = f"it didn't start within {timeout_s:g} s"
        else:
            logger.error("the app %s failed to launch its program", self._name, exc_info=error)
            reason = f"{type(error).__name__}: {error}"
        return " ".join(reason.split()) + (attempts[-1].stderr_suffix() if attempts else "")
