"""Resets and snapshots: leaving one boot, changing the home, and entering the next."""

import asyncio
import contextvars
import errno
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import ExitStack, aclosing, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from deskspec._util.concurrency import TaskScope, run_blocking, run_shielded
from deskspec.computer.faults import Fault
from deskspec.contract import CodedError, Context, UsageError
from deskspec.data.handler import HomeData
from deskspec.data.mirror import Folder, Source
from deskspec.data.snapshots import PENDING, SnapshotStore
from deskspec.desktop.boot import BootScope, LeaseServices
from deskspec.desktop.current import CurrentMachine
from deskspec.desktop.homes import FreshHome, is_recording
from deskspec.desktop.machine import Machine
from deskspec.desktop.spare import Spare, SpareFailedError
from deskspec.episodes.handler import failed_check
from deskspec.generated import computer_ready, core, disable_tool, enable_tool, episodes, snapshots, tokens
from deskspec.process import GuardianError
from deskspec.recording.handler import HomeRecordings
from deskspec.server.endpoint import Endpoint

logger = logging.getLogger(__name__)

_T = TypeVar("_T")

UNWIND_S = 30  # For cancelled calls. One that outlasts it could still act on the next desktop.
_UNDER_WAY = "the computer is being reset"
_UNDISTURBED = tuple(
    f"{module.EXTENSION.name}." for module in (snapshots, episodes, tokens, enable_tool, disable_tool, computer_ready)
)
"""How the names of the methods begin that a reset neither cancels nor refuses."""


@dataclass
class _Damage:
    """What has gone wrong since the home was last restored. Saving a snapshot reboots, but mends nothing."""

    fault: Fault | None = None
    has_tolerated_fault: bool = False


class BootLoop:
    """The one task that enters and leaves a lease's boots. Handlers send it requests, which it serves in order."""

    def __init__(self, current: CurrentMachine, services: LeaseServices) -> None:
        self.recordings: HomeRecordings | None = None
        """Those that a reset ends."""
        self._current, self._services = current, services
        self._boot = BootScope(current.machine, services)
        self._spare = Spare(current.machine, services) if current.may_change else None
        self._listening = ExitStack()
        self._requests: asyncio.Queue[tuple[Callable[[], Awaitable[Any]], asyncio.Future[Any]] | None] = asyncio.Queue()
        self._is_closing = False
        self._damage = _Damage()

    @property
    def home(self) -> FreshHome:
        """The current machine's, for a desktop that can be reset."""
        assert self._machine.fresh_home
        return self._machine.fresh_home

    @property
    def _machine(self) -> Machine:
        return self._current.machine

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The block is entered after the first boot. Leaving it waits for the requests so far, and ends the last."""
        with self._listening:
            self._listen_for_faults()
            async with TaskScope("the boot loop") as tasks:
                has_booted = asyncio.get_running_loop().create_future()
                # What it starts outlives the calls that it serves, and must not log under their ids.
                loop = tasks.start(self._serve(has_booted), awaited=True, context=contextvars.Context())
                await asyncio.wait([loop, has_booted], return_when=asyncio.FIRST_COMPLETED)
                if loop.done():
                    loop.result()
                try:
                    yield
                finally:
                    self._is_closing = True
                    self._requests.put_nowait(None)
                    await run_shielded(loop)

    async def unmended_fault(self) -> Fault | None:
        """The first since the last good reset, or the failure of a later reset.

        One that an episode tolerated counts only for as long as a ready check fails.
        """
        if self._damage.fault is None and self._damage.has_tolerated_fault:
            return await failed_check(self._services.computer.readiness)
        return self._damage.fault

    def prepare_spare(self) -> None:
        if self._spare:
            self._spare.prepare()

    async def reset(self) -> None:
        async def work() -> None:
            seed = self.home.seed
            spare = None if self._services.sites.needs_sandbox else self._spare
            try:
                await self._reboot(partial(self._restore_home, seed.image, seed.open), gently=False, spare=spare)
            finally:
                self.prepare_spare()

        await self._request(work)

    async def restore(self, load: Callable[[], tuple[_T, Folder]], source: Source) -> _T:
        """`load` gives a result and the home to restore. If it raises, nothing has been stopped."""

        async def work() -> _T:
            result, image = await run_blocking(load)
            await self._reboot(partial(self._restore_home, image, source), gently=False)
            return result

        return await self._request(work)

    async def while_stopped(self, read_home: Callable[[], _T], then: Callable[[], None]) -> _T:
        """Programs get time to save their files. If `read_home` raises `OSError`, the desktop still comes back.

        `then` follows in the same request, if all went well.
        """

        outcomes: list[_T | OSError] = []

        def attempt() -> None:
            try:
                outcomes.append(read_home())
            except OSError as error:
                outcomes.append(error)

        async def work() -> _T:
            if failure := self._services.computer.readiness.absence:  # A boot would serve whatever that reset left.
                raise core.DeviceUnavailableError(failure, retryable=False)
            await self._reboot(attempt, gently=True)
            if isinstance(outcome := outcomes[0], OSError):
                raise outcome
            await run_blocking(then)
            return outcome

        return await self._request(work)

    async def between_resets(self, work: Callable[[], _T]) -> _T:
        return await self._request(partial(run_blocking, work))

    async def _request(self, work: Callable[[], Awaitable[_T]]) -> _T:
        """The work is finished even if the caller goes."""
        if self._is_closing:
            raise core.DeviceUnavailableError("the server is stopping", retryable=False)
        outcome: asyncio.Future[_T] = asyncio.get_running_loop().create_future()
        self._requests.put_nowait((work, outcome))
        return await run_shielded(outcome)

    async def _serve(self, has_booted: asyncio.Future[None]) -> None:
        try:
            await self._boot_first()
            has_booted.set_result(None)
            while request := await self._requests.get():
                work, outcome = request
                try:
                    outcome.set_result(await work())
                except Exception as error:
                    outcome.set_exception(error)
                finally:
                    outcome.cancel()  # If this task was.
        finally:
            self._is_closing = True
            async with aclosing(self._spare) if self._spare else nullcontext():
                await self._boot.aclose()

    async def _boot_first(self) -> None:
        try:
            await self._boot.start()
        except UsageError:
            if (quotas := self._machine.quotas) and quotas.last_report:
                raise UsageError(f"the apps couldn't start: {quotas.last_report}; raise that quota") from None
            raise

    async def _reboot(self, work: Callable[[], None], *, gently: bool, spare: Spare | None = None) -> None:
        """`work` is done in a thread, while nothing runs. A `spare` that is ready takes the place of both."""
        calls, computer = self._services.dispatcher.calls, self._services.computer
        computer.readiness.absence = _UNDER_WAY
        try:
            async with asyncio.timeout(UNWIND_S):
                await calls.pause(_UNDER_WAY, self._is_undisturbed)
            async with computer.queue.untimed_turn():
                try:
                    is_checked = await self._replace_boot(work, spare, gently=gently)
                finally:
                    computer.queue.dismiss_waiting()
            computer.readiness.absence = None
            if not is_checked and (problems := await computer.readiness.problems()):
                raise core.DeviceUnavailableError(f"the computer isn't ready ({problems})")
        except Exception as error:
            message = f"the reset failed: {_explain(error)}; {_advice(error)}"
            # Half of the last episode may be left, so nothing may act on it.
            computer.readiness.absence = calls.pause_reason = message
            self._damage.fault = Fault(part="reset", message=message, spoils_frames=True)
            computer.driver.faults.report(self._damage.fault)
            raise core.ResetFailedError(message) from None
        calls.resume()

    async def _replace_boot(self, work: Callable[[], None], spare: Spare | None, *, gently: bool) -> bool:
        """True if the spare has taken over, which has passed its checks already."""
        spare = spare if spare and spare.hurry() else None
        if gently:
            await self._boot.quit_apps()
        elif self.recordings:
            await self.recordings.reset()
        if spare:
            with suppress(SpareFailedError):
                await self._change_to(spare)
                return True
        with nullcontext() if gently else self._machine.session.guardian.without_grace():
            await self._boot.aclose()
        async with self._machine.stopped(gently=gently):
            await run_blocking(work)
            if not gently:
                self._damage = _Damage()  # Here, since a fault from now on is the new desktop's.
        self._boot = BootScope(self._machine, self._services)
        await self._boot.start()
        return False

    async def _change_to(self, spare: Spare) -> None:
        boot = self._boot = await spare.exchange(self._boot)
        self._damage = _Damage()
        self._current.change_to(boot.machine)
        self._listen_for_faults()
        await boot.take_over()

    def _restore_home(self, image: Folder, source: Source) -> None:
        self._machine.restore_home(self.home, image, source)

    def _listen_for_faults(self) -> None:
        """To those of the current machine alone."""
        self._listening.close()
        for listener in (self._services.activity.fault, self._remember):
            self._listening.enter_context(self._machine.driver.faults.listening(listener))

    def _remember(self, fault: Fault) -> None:
        if self._services.activity.tolerates(fault):
            self._damage.has_tolerated_fault = True
        else:
            self._damage.fault = self._damage.fault or fault

    def _is_undisturbed(self, endpoint: Endpoint) -> bool:
        is_reset = endpoint is self._services.dispatcher.endpoints["rpc"].get(core.DATA_RESET.name)
        return is_reset or (endpoint.operation.kind == "method" and endpoint.name.startswith(_UNDISTURBED))


class ResettableData(core.CoreHandler):
    """Serves `data/add`, `data/get` and `data/reset` for a home that deskspec made, and so may restore."""

    def __init__(self, files: HomeData, boots: BootLoop) -> None:
        self._files, self._boots = files, boots

    def capabilities(self) -> Collection[core.Capability]:
        return ("reset", *self._files.capabilities())

    async def data_reset(self, request: core.DataResetRequest, context: Context) -> core.DataResetResponse:
        await self._boots.reset()
        return core.DataResetResponse()

    async def data_add(self, request: core.DataAddRequest, context: Context) -> core.DataAddResponse:
        return await self._files.data_add(request, context)

    async def data_get(self, request: core.DataGetRequest, context: Context) -> core.DataGetResponse:
        return await self._files.data_get(request, context)


class Snapshots(snapshots.SnapshotsHandler):
    """Saves the home under a name, and resets to it."""

    def __init__(self, folder: Path, boots: BootLoop) -> None:
        self._store, self._boots = SnapshotStore(folder), boots

    async def save(self, request: snapshots.SaveRequest, context: Context) -> snapshots.Snapshot:
        try:
            return await run_shielded(self._save(request.name))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise core.DiskFullError("the disk has no room for the snapshot", applied="unknown") from None
            raise core.ExtensionFailedError(f"the home can't be saved: {_describe(error)}") from None

    async def _save(self, name: str) -> snapshots.Snapshot:
        """It gets its name only once the desktop has come back from it."""
        store, pending = self._store, PENDING + secrets.token_hex(8)

        def save() -> snapshots.Snapshot:
            return store.save(pending, self._boots.home.mirror, is_recording)

        try:
            saved = await self._boots.while_stopped(save, then=partial(store.rename, pending, name))
        finally:
            await run_blocking(store.delete, pending)
        return saved.model_copy(update={"name": name})

    async def list(self, request: snapshots.ListRequest, context: Context) -> snapshots.ListResponse:
        return snapshots.ListResponse(snapshots=await run_blocking(self._store.summaries))

    async def restore(self, request: snapshots.RestoreRequest, context: Context) -> snapshots.Snapshot:
        return await self._boots.restore(partial(self._store.load_whole, request.name), self._store.open)

    async def delete(self, request: snapshots.DeleteRequest, context: Context) -> snapshots.DeleteResponse:
        deleted = await self._boots.between_resets(partial(self._store.delete, request.name))
        return snapshots.DeleteResponse(deleted=deleted)


def _explain(error: Exception) -> str:
    if isinstance(error, CodedError):
        return error.message
    if isinstance(error, TimeoutError):
        return "a call under way or the driver didn't stop in time"
    if isinstance(error, OSError):
        return _describe(error)
    if isinstance(error, UsageError | GuardianError):
        return str(error)
    logger.error("a reset failed", exc_info=error)
    return f"{type(error).__name__}; the server's log has more"


def _advice(error: Exception) -> str:
    is_seed_changed = isinstance(error, OSError) and error.errno == errno.ESTALE
    return "restore a snapshot or start a new desktop" if is_seed_changed else "reset again"


def _describe(error: OSError) -> str:
    return f"{error.filename!r}: {error.strerror}" if error.filename else str(error.strerror or error)
