"""When an app is launched, and whether it is ready."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from typing import TypeVar

from deskspec._util.concurrency import TaskScope, run_blocking
from deskspec.apps.app import App, Program
from deskspec.apps.checks import ReadyChecks
from deskspec.apps.declaration import AppDefinition
from deskspec.apps.files import as_arguments, can_be_opened
from deskspec.apps.programs import AppProcess, AppPrograms
from deskspec.computer.settling.finishing import Action
from deskspec.computer.settling.settler import Settler
from deskspec.contract import UsageError
from deskspec.generated import core
from deskspec.generated.computer_app import STOP_GRACE_S, Cause, LaunchFailedError, ReadyResponse
from deskspec.generated.computer_ready import Check
from deskspec.process import Child

logger = logging.getLogger(__name__)

_T = TypeVar("_T")

_FIRST_POLL_S, _LAST_POLL_S = 0.01, 0.1
_SETTLING_TIMEOUT_S = 2  # Well within the time that a ready check has.
# LibreOffice takes any signal for a crash, and would next offer recovery in place of the window that is waited for.
_NO_RECOVERY = {"OOO_DISABLE_RECOVERY": "1"}
_LEAST_LAUNCH_S = 10  # However soon an app must be ready, a busy machine may take a while to start it.


class Lifecycle:
    """Launches and stops one app, and tracks whether it is ready.

    A lock keeps launches and data calls apart. Call `start` and `stop` only inside `run_exclusive`.
    """

    def __init__(
        self,
        definition: AppDefinition,
        app: App,
        programs: AppPrograms,
        checks: ReadyChecks,
        services: Mapping[str, AppProcess],
        settler: Settler | None,
    ) -> None:
        self._definition, self._app, self._programs, self._checks = definition, app, programs, checks
        self._services, self._settler = services, settler
        self._unsettled: Action | None = None  # The latest launch, until its checks first pass.
        self._unready_at = 0.0
        self._settling: asyncio.Task[None] | None = None
        self._starting: asyncio.Task[None] | None = None  # Lasts until the latest program can be given files.
        self._name, self._launch = definition.name, definition.declaration.launch
        self._lock = asyncio.Lock()
        self._is_closed = False
        self._tasks = TaskScope(f"the app {definition.name}")

    @property
    def is_running(self) -> bool:
        return bool(self._programs.running)

    async def boot(self) -> None:
        """Launch an app that starts with the computer, and wait until it is ready. Raise `UsageError` if it isn't."""
        if not self._is_on_demand():
            await self._launch_at_boot()
        for name, service in self._services.items():
            self._tasks.start(self._programs.watch_service(name, service))

    async def launch(self, files: Sequence[str] = (), *, wait: bool = False) -> int:
        """At a caller's or the session's request. `files` are absolute paths as the program sees them, or URLs."""
        if self._launch is None:
            raise core.InvalidArgumentError(f"the app {self._name} declares no launch")

        async def launch(_: object) -> int:
            return await self._open("launch", files)

        pid = await self.run_exclusive(launch)
        if wait:
            if fault := await self.wait_until_ready():
                raise LaunchFailedError(fault, applied="yes")
            await self.focus()
        return pid

    async def server_restarted(self) -> None:
        """This doesn't wait for the lock, since its holder may be waiting for the app's server."""
        if self._app.relaunch_with_server and not self._is_closed:
            self._tasks.start(self._relaunch_for_server())

    async def run_exclusive(self, work: Callable[[Callable[[Exception], None]], Awaitable[_T]]) -> _T:
        """Do work that must not be left half done: it holds the lock to its end, even if the caller has gone.

        It is given a function with which to fail the caller early.
        """
        await self._acquire()
        answer: asyncio.Future[_T] = asyncio.get_running_loop().create_future()

        def fail(error: Exception) -> None:
            if not answer.done():
                answer.set_exception(error)

        async def run() -> None:
            try:
                result = await work(fail)
            except Exception as error:
                if answer.cancelled():
                    logger.exception("a call to the app %s failed after its caller had left", self._name)
                fail(error)
            else:
                if not answer.done():
                    answer.set_result(result)

        def release(_: object) -> None:
            self._lock.release()
            fail(core.DeviceUnavailableError("the app is closing", applied="unknown", retryable=False))

        self._tasks.start(run()).add_done_callback(release)
        return await answer

    async def start(self, cause: Cause) -> int:
        """Start the app as a boot does. A file that an agent has removed, as before a snapshot, is left out."""
        host, paths = self._app.host, self._definition.boot_files
        present = [path for path in paths if await run_blocking(can_be_opened, host.home, path)]
        return await (self._open(cause, as_arguments(host.session, present)) if present else self._start(cause))

    async def stop(self) -> None:
        await self._programs.stop(STOP_GRACE_S)

    async def quit(self) -> None:
        await self._programs.quit(self._app.quit_signal, STOP_GRACE_S, self._app.ask_to_quit)

    async def give_up(self) -> list[Child]:
        """Launch nothing more, and give the programs that still run, for the caller to kill."""
        if self._lock.locked():  # A launch under way could start its program after that.
            await self.aclose()
            await self._programs.aclose(grace_s=0)
        await self.aclose()
        await self._programs.mark_stopped()
        return [process.child for process in self._programs.running]

    async def focus(self) -> None:
        if self.is_running:
            await self._checks.focus()

    async def ready(self) -> ReadyResponse:
        problems = await self._checks.problems()
        if fault := self._fault():
            problems.insert(0, fault)
        elif problems and (latest := self._programs.latest) and not self.is_running:
            problems.insert(0, f"its program {latest.exit_with_stderr()}")
        if problems:
            self._unready_at = time.monotonic()
        elif not await self._has_settled(_SETTLING_TIMEOUT_S):
            problems.append("it is still starting up")
        for process in self._programs.running:
            process.was_ready |= not problems
        return ReadyResponse(
            ready=not problems,
            problems=problems,
            launched=self._programs.latest is not None,
            waited_s=round(time.monotonic() - self._programs.since, 1),
            timeout_s=self._checks.timeout_s,
        )

    async def check(self) -> list[Check]:
        """The app, as one of the computer's ready checks."""
        name = f"app {self._name}"
        if self._is_on_demand() and self._programs.latest is None:
            return [Check(name=name, ok=True, detail="not launched; it starts on demand")]
        state = await self.ready()
        return [Check(name=name, ok=state.ready, detail="; ".join(state.problems) or "ready")]

    async def wait_until_ready(self) -> str | None:
        """None once it is ready, or else one line on why it isn't."""
        deadline, pause_s = time.monotonic() + self._checks.timeout_s, _FIRST_POLL_S
        while problems := (await self.ready()).problems:
            if fault := self._fault():  # No wait can mend it.
                return f"{self._name} didn't get ready: {fault}"
            if self._settling and not self._settling.done():  # It has passed its checks, so this can't be too late.
                await self._has_settled(None)
                continue
            if time.monotonic() > deadline:
                stderr = "".join(process.stderr_suffix() for process in self._programs.running[-1:])
                reasons = " ".join("; ".join(problems).split())
                return f"{self._name} wasn't ready in {self._checks.timeout_s:g} s: {reasons}{stderr}"
            await asyncio.sleep(pause_s)
            pause_s = min(1.2 * pause_s, _LAST_POLL_S)
        return None

    async def aclose(self) -> None:
        self._is_closed = True
        await self._tasks.aclose()

    async def _open(self, cause: Cause, files: Sequence[str]) -> int:
        placeholder = self._definition.file_placeholder
        if files and not placeholder:
            return await self._open_by_hook(cause, files)
        for batch in [[file] for file in files] if files and placeholder == "file" else [files]:
            pid = await self._launch_once(cause, batch)
        return pid

    async def _launch_once(self, cause: Cause, files: Sequence[str]) -> int:
        if not files and (running := self._programs.running) and await self._launch_again():
            return running[-1].child.pid
        if self._is_single_instance() and (process := await self._started_program()):
            action = await self._begin()
            if await self._programs.hand_over(self._launched(files), process, self._launch_timeout_s()):
                return await self._note_opened(process, files, action)
        return await self._start(cause, files)

    async def _open_by_hook(self, cause: Cause, files: Sequence[str]) -> int:
        if "open_files" not in self._app.hooks():
            hint = 'add "{{files}}" to its launch.command'
            raise core.InvalidArgumentError(f"{self._name} can't be given files", hint=hint)
        if not (process := await self._started_program()):
            await self._start(cause)
            if not (process := await self._started_program()):
                raise LaunchFailedError(
                    f"{self._name} ended before it was given the files: {self._fault() or 'it quit'}"
                )
        action = await self._begin()
        try:
            async with asyncio.timeout(self._checks.timeout_s):
                await self._app.open_files(files)
        except TimeoutError:
            raise core.TimeoutError(f"{self._name} didn't answer within {self._checks.timeout_s:g} s") from None
        await self.focus()
        return await self._note_opened(process, files, action)

    async def _start(self, cause: Cause, files: Sequence[str] = ()) -> int:
        latest = self._programs.latest
        if self._is_single_instance() and latest and (latest.child.returncode or 0) < 0:
            await self._programs.stop(grace_s=0)  # A killed wrapper leaves its program, which would take this launch.
        self._unsettled = await self._begin()
        pid = await self._programs.launch(self._launched(files), cause, self._launch_timeout_s(), files)
        self._unready_at = time.monotonic()
        if self._starting:
            self._starting.cancel()
        # Later files can't just wait for the checks, which fail again once the last document is closed.
        self._starting = self._tasks.start(self._until_started()) if self._is_single_instance() else None
        return pid

    def _launched(self, files: Sequence[str]) -> AbstractAsyncContextManager[Program]:
        command = self._definition.command(self._app.host.session.inner_home, files=files)
        return self._app.launched(replace(command, env={**_NO_RECOVERY, **command.env}))

    def _launch_timeout_s(self) -> float:
        return max(self._checks.timeout_s, _LEAST_LAUNCH_S)

    async def _begin(self) -> Action | None:
        return await self._settler.begin() if self._settler else None

    async def _note_opened(self, process: AppProcess, files: Sequence[str], action: Action | None) -> int:
        self._unsettled, self._unready_at = action, time.monotonic()
        await self._programs.note_opened(process, files)
        return process.child.pid

    async def _started_program(self) -> AppProcess | None:
        """The newest running program, once it is far enough to take a request."""
        await (asyncio.wait([self._starting]) if self._starting else self._until_started())
        return next(reversed(self._programs.running), None)

    async def _until_started(self) -> None:
        deadline = self._programs.since + self._checks.timeout_s
        while (running := self._programs.running) and not running[-1].was_ready and time.monotonic() < deadline:
            if not await self._checks.problems():
                return
            await asyncio.sleep(_LAST_POLL_S)

    def _is_single_instance(self) -> bool:
        return bool(self._launch and self._launch.single_instance)

    async def _launch_at_boot(self) -> None:
        self._programs.is_booting = True
        if self._launch:
            try:
                await self.run_exclusive(lambda _: self.start("boot"))
            except (LaunchFailedError, core.InvalidArgumentError) as error:
                raise UsageError(f"the app {error.message}") from None
        if fault := await self.wait_until_ready():
            raise UsageError(f"the app {fault}")
        self._programs.is_booting = False

    async def _has_settled(self, timeout_s: float | None) -> bool:
        """A program shows its window, or listens on its port, well before it has drawn itself."""
        launch, self._unsettled = self._unsettled, None
        # If nobody has asked for this long, the launch is over, and what the program does now is something else.
        if launch and self._settler and time.monotonic() - self._unready_at < launch.limit_s:
            self._settling = self._tasks.start(self._settler.settle(launch))
        if self._settling and not self._settling.done():
            await asyncio.wait([self._settling], timeout=timeout_s)
        return not self._settling or self._settling.done()

    async def _acquire(self) -> None:
        timeout_s = self._definition.declaration.data_timeout_s
        try:
            async with asyncio.timeout(timeout_s):
                await self._lock.acquire()
        except TimeoutError:
            message = f"{self._name} was still busy with an earlier call after {timeout_s:g} s"
            raise core.TimeoutError(message, applied="no", retryable=True) from None
        if self._is_closed:
            self._lock.release()
            raise core.DeviceUnavailableError("the app is closing", applied="no")

    def _is_on_demand(self) -> bool:
        return self._launch is not None and self._launch.at == "demand"

    def _fault(self) -> str | None:
        """What is wrong with the app's processes. A program that has exited with 0 may just have done its job."""
        for name, service in self._services.items():
            if not service.is_running:
                return f"its service {name} {service.exit_with_stderr()}"
        latest = self._programs.latest
        if self._launch is None or any(not process.is_stopped for process in self._programs.running):
            return None
        if self._programs.failure:
            return f"the launch failed: {self._programs.failure}"
        if latest is None:
            return "it has not been launched"
        if latest.is_stopped:
            return "it has been stopped"
        return f"its program {latest.exit_with_stderr()}" if latest.child.returncode else None

    async def _launch_again(self) -> bool:
        try:
            async with asyncio.timeout(self._checks.timeout_s):
                return await self._app.launch_again()
        except TimeoutError:
            raise core.TimeoutError(f"{self._name} didn't answer within {self._checks.timeout_s:g} s") from None

    async def _relaunch_for_server(self) -> None:
        async with self._lock:
            if self._programs.latest is not None:
                await self.stop()
                with suppress(LaunchFailedError):  # `ready` reports it.
                    await self.start("server_restart")
