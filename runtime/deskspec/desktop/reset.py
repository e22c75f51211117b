"""Taking a desktop down, changing its home, and bringing it up again."""

import asyncio
import contextvars
import errno
import io
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from deskspec._util.concurrency import run_blocking, run_shielded
from deskspec.computer import Driver
from deskspec.computer.context import ComputerContext
from deskspec.computer.faults import Fault
from deskspec.contract import CodedError, UsageError
from deskspec.data.mirror import Folder, Mirror, Source
from deskspec.desktop.homes import FreshHome
from deskspec.desktop.state import State
from deskspec.episodes.activity import Activity
from deskspec.episodes.checks import failed_check
from deskspec.generated import computer_ready, core, disable_tool, enable_tool, episodes, snapshots, tokens
from deskspec.process import Child, GuardianError, Session, SpawnError
from deskspec.process.quotas import Enforcer
from deskspec.recording.handler import HomeRecordings
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.endpoint import Endpoint

if TYPE_CHECKING:
    from deskspec.apps.running import RunningApp

logger = logging.getLogger(__name__)

_T = TypeVar("_T")

UNWIND_S = 30  # For cancelled calls. One that outlasts it could still act on the next desktop.
_SHARED_MODE = 0o1777
_UNDER_WAY = "the computer is being reset"
_UNDISTURBED = tuple(
    f"{module.EXTENSION.name}." for module in (snapshots, episodes, tokens, enable_tool, disable_tool, computer_ready)
)
"""How the names of the methods begin that a reset neither cancels nor refuses."""

OpenApps = Callable[[AsyncExitStack], Awaitable[Sequence["RunningApp"]]]
"""Opens and boots the apps, on the stack that will close them."""


class Resetter:
    """Owns the apps, which a reset closes and opens anew."""

    def __init__(
        self, session: Session, parts: ComputerContext, dispatcher: Dispatcher, state: State, activity: Activity
    ) -> None:
        self._session, self._parts, self._dispatcher, self._state = session, parts, dispatcher, state
        self._driver, self._activity = parts.driver, activity
        self._turn = asyncio.Lock()
        self._stack = AsyncExitStack()
        self._apps: Sequence[RunningApp] = ()
        self._drivers_own: Sequence[Child] = ()
        self._drivers_files: Sequence[str] = ()
        self._is_closed = False
        self._fault: Fault | None = None
        self.quotas: Enforcer | None = None
        self._had_tolerated_fault = False
        self.recordings: HomeRecordings | None = None
        """Those that a reset ends."""

    @asynccontextmanager
    async def running(self, open_apps: OpenApps | None) -> AsyncIterator[None]:
        self._opener = open_apps
        if type(self._driver).resetting is Driver.resetting:  # It couldn't bring back what it has started.
            self._drivers_own = self._session.guardian.children
            self._drivers_files = await run_blocking(
                lambda: [path.name for path in self._session.runtime_dir.iterdir()]
            )
        self._first_display = await self._driver.display() if self._driver.modes else None
        try:
            with self._driver.faults.listening(self._remember):
                await self._open_apps()
                yield
        finally:
            await run_shielded(self._close())

    async def unmended_fault(self) -> Fault | None:
        """The first since the last good reset, or the failure of a later reset.

        One that an episode tolerated counts only for as long as a ready check fails.
        """
        if self._fault is None and self._had_tolerated_fault:
            return await failed_check(self._parts.readiness)
        return self._fault

    async def reset(self, home: FreshHome, load: Callable[[], tuple[_T, Folder]], source: Source) -> _T:
        """`load` gives a result and the home to restore. If it raises, nothing has been stopped."""

        def restore(image: Folder) -> None:
            home.rescue_recordings(self._state.recordings)
            home.mirror.restore(image, source)

        async def work() -> _T:
            result, image = await run_blocking(load)
            await self._cycle(partial(restore, image), gently=False)
            return result

        return await self._in_turn(work)

    async def while_stopped(self, read_home: Callable[[], _T], then: Callable[[], None]) -> _T:
        """Programs get time to save their files. If `read_home` raises `OSError`, the desktop still comes back.

        `then` follows in the same turn, if all went well.
        """

        def attempt() -> _T | OSError:
            try:
                return read_home()
            except OSError as error:
                return error

        async def work() -> _T | OSError:
            if failure := self._parts.readiness.absence:  # Coming back would serve whatever that reset left.
                raise core.DeviceUnavailableError(failure, retryable=False)
            outcome = await self._cycle(attempt, gently=True)
            if not isinstance(outcome, OSError):
                await run_blocking(then)
            return outcome

        outcome = await self._in_turn(work)
        if isinstance(outcome, OSError):
            raise outcome
        return outcome

    async def between_resets(self, work: Callable[[], _T]) -> _T:
        return await self._in_turn(partial(run_blocking, work))

    async def _in_turn(self, work: Callable[[], Coroutine[Any, Any, _T]]) -> _T:
        """The work is finished even if the caller goes."""

        async def run() -> _T:
            async with self._turn:
                if self._is_closed:
                    raise core.DeviceUnavailableError("the server is stopping", retryable=False)
                return await work()

        # The tasks that it starts outlive this call, and must not log under its id.
        return await run_shielded(asyncio.create_task(run(), context=contextvars.Context()))

    async def _cycle(self, work: Callable[[], _T], *, gently: bool) -> _T:
        pause, readiness = self._dispatcher.pause, self._parts.readiness
        readiness.absence = _UNDER_WAY
        try:
            async with asyncio.timeout(UNWIND_S):
                await pause.begin(_UNDER_WAY, self._is_undisturbed)
            async with self._parts.queue.patient_turn():
                if self.recordings and not gently:
                    await self.recordings.reset()
                try:
                    result = await self._restart_around(work, gently=gently)
                finally:
                    self._parts.queue.dismiss_waiting()
            readiness.absence = None
            if failed := [f"{check.name}: {check.detail}" for check in await readiness.check() if not check.ok]:
                raise core.DeviceUnavailableError(f"the computer isn't ready ({'; '.join(failed)})")
        except Exception as error:
            message = f"the reset failed: {_explain(error)}; {_advice(error)}"
            # Half of the last episode may be left, so nothing may act on it.
            readiness.absence = pause.reason = message
            self._fault = Fault(part="reset", message=message, spoils_frames=True)
            self._driver.faults.report(self._fault)
            raise core.ResetFailedError(message) from None
        pause.end()
        return result

    async def _restart_around(self, work: Callable[[], _T], *, gently: bool) -> _T:
        parts, guardian = self._parts, self._session.guardian
        await parts.settler.forget()
        await parts.runs.clear()
        await parts.holding.release_all()
        if gently:
            await asyncio.gather(*(app.lifecycle.quit() for app in self._apps))
        with nullcontext() if gently else guardian.without_grace():
            await self._close_apps()
        async with self._driver.resetting() as spared:
            await guardian.end_all([*self._drivers_own, *spared], grace_s=None if gently else 0)
            await run_blocking(self._empty_runtime_folder)
            await self._empty_sandbox()
            result = await run_blocking(work)
            if self.quotas and not gently:
                self.quotas.count_files_from_now()
            if not gently:  # Saving a snapshot brings the desktop back, but not to a known state.
                self._fault = None  # Here, since a fault from now on is the new desktop's.
                self._had_tolerated_fault = False
        if self._driver.modes and self._first_display and await self._driver.display() != self._first_display:
            await self._driver.modes.set(self._first_display)
        parts.holding.forget_all()
        parts.frames.drop_all()
        await self._open_apps()
        return result

    def _remember(self, fault: Fault) -> None:
        if self._activity.tolerates(fault):
            self._had_tolerated_fault = True
        else:
            self._fault = self._fault or fault

    def _empty_runtime_folder(self) -> None:
        folder = self._session.runtime_dir
        Mirror(folder, self._session.user).empty(spare=self._drivers_files)

    async def _empty_sandbox(self) -> None:
        session = self._session
        # What a driver keeps running may need its files.
        if not (session.enclosure and session.enclosure.init) or self._drivers_own:
            return
        for folder, mounts in session.enclosure.scratch.items():
            mirror, empty = Mirror(session.enclosure.reach(folder), None), Folder({}, _SHARED_MODE, time.time_ns())
            await run_blocking(partial(mirror.restore, empty, lambda path, file: io.BytesIO(), mounts))
        with suppress(SpawnError):  # System V shared memory outlives its programs.
            await session.run(["ipcrm", "--all"], timeout_s=UNWIND_S, output_limit=0)

    async def _open_apps(self) -> None:
        self._parts.settler.start_afresh()
        if self._opener:
            self._apps = await self._opener(self._stack)

    async def _close_apps(self) -> None:
        self._apps = ()
        await self._stack.aclose()

    async def _close(self) -> None:
        async with self._turn:
            self._is_closed = True
            await self._close_apps()

    def _is_undisturbed(self, endpoint: Endpoint) -> bool:
        is_reset = endpoint is self._dispatcher.endpoints["rpc"].get(core.DATA_RESET.name)
        return is_reset or (endpoint.operation.kind == "method" and endpoint.name.startswith(_UNDISTURBED))


def _explain(error: Exception) -> str:
    if isinstance(error, CodedError):
        return error.message
    if isinstance(error, TimeoutError):
        return "a call under way or the driver didn't stop in time"
    if isinstance(error, OSError):
        return describe(error)
    if isinstance(error, UsageError | GuardianError):
        return str(error)
    logger.error("a reset failed", exc_info=error)
    return f"{type(error).__name__}; the server's log has more"


def _advice(error: Exception) -> str:
    is_seed_changed = isinstance(error, OSError) and error.errno == errno.ESTALE
    return "restore a snapshot or start a new desktop" if is_seed_changed else "reset again"


def describe(error: OSError) -> str:
    return f"{error.filename!r}: {error.strerror}" if error.filename else str(error.strerror or error)
