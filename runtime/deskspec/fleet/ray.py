"""Warm desktops on a Ray cluster."""

import asyncio
import logging
import math
import pickle
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from deskspec.contract import CodedError, UsageError

try:
    import ray
    from ray import cloudpickle
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("RayPool needs Ray: install deskspec[ray]", name=missing.name) from missing

from deskspec.desktop import AsyncDesktopClient
from deskspec.desktop.config import DesktopConfig
from deskspec.fleet.base import BasePool, state_folder
from deskspec.fleet.errors import LeaseEndedError, PoolError, PoolTimeoutError
from deskspec.fleet.leases import Lease
from deskspec.fleet.pool import Pool
from deskspec.fleet.ray_actor import DesktopActor
from deskspec.fleet.ray_files import SUMMARY, fetch_folder, pack_seed, upload_summary
from deskspec.fleet.ray_relay import relay
from deskspec.fleet.ray_turns import Turn, Turns
from deskspec.fleet.rollouts import Attempt, ItemT, RolloutResult, ValueT
from deskspec.generated.core import WriteNamespaceGrant
from deskspec.generated.launch import ServerInfo

__all__ = ["RayPool"]

logger = logging.getLogger(__name__)

_COLLECT_S = 300  # For the episodes of leases that were cut off to arrive, when the pool closes.
_STOP_S = 30  # For the desktops to stop in good order. Then their actors are killed, which ends them too.


class RayPool(BasePool):
    """`Pool` on the cluster that `ray.init` connected to. Each desktop is an actor that asks for `cpus`,
    `memory_bytes` and the custom `resources`.

    Episodes come back to the desktop's `state` folder on this machine, or go up through `grant`. The seed is sent to
    the nodes, unless `send_seed` is false. Ray has `start_timeout_s` to find room for the actors.
    """

    _state: Path
    _turns: Turns

    def __init__(
        self,
        desktop: DesktopConfig,
        *,
        size: int,
        idle_s: float | None = 600,
        cpus: float = 1,
        memory_bytes: int = 512 << 20,
        resources: Mapping[str, float] | None = None,
        grant: WriteNamespaceGrant | None = None,
        send_seed: bool = True,
        start_timeout_s: float = 300,
    ) -> None:
        Pool(desktop, size=size, idle_s=idle_s)  # Each actor makes one, so hear its objections here.
        amounts = {"cpus": cpus, "memory_bytes": memory_bytes, "start_timeout_s": start_timeout_s, **(resources or {})}
        for name, amount in amounts.items():
            if not (isinstance(amount, int | float) and 0 <= amount < math.inf):
                raise UsageError(f"{name} is {amount!r}; give a number, 0 or more")
        if not isinstance(grant, WriteNamespaceGrant | None):
            raise UsageError("grant isn't a WriteNamespaceGrant; make one with WriteNamespaceGrant.from_wire")
        super().__init__(size)
        self._config, self._idle_s, self._grant, self._send_seed = desktop, idle_s, grant, send_seed
        self._needs: dict[str, Any] = {"num_cpus": cpus, "memory": memory_bytes, "resources": dict(resources or {})}
        self._start_timeout_s = start_timeout_s
        self._copied: set[str] = set()

    @asynccontextmanager
    async def lease(self, *, timeout_s: float | None = 300) -> AsyncIterator[AsyncDesktopClient]:
        """A warm desktop for the length of the block. The URLs in its `info` are on this machine's loopback."""
        turn, info = await self._borrow(timeout_s, can_expire=True)
        self._turns.uncollected.add(turn)
        try:
            async with relay(partial(turn.call, "outlet")) as port:
                lease = Lease(_at_port(info, port))
                turn.over.add_done_callback(lambda over: lease.end(over.result()))
                async with lease.client:
                    with lease.held() as desktop:
                        yield desktop
        except Exception:
            with suppress(PoolError, CodedError, OSError):  # The block's own error matters more.
                await self._keep_episodes(turn)
            raise
        else:
            await self._keep_episodes(turn)
        finally:
            turn.end("its block was left")

    async def _open(self, stack: AsyncExitStack) -> None:
        if not ray.is_initialized():
            raise UsageError("Ray isn't connected; call ray.init() before you open the pool")
        if self._config.state is None:
            self._state = await state_folder(stack, keep_files=self._config.keep_files)
        else:
            self._state = await asyncio.to_thread(_made, Path(self._config.state))
        self._turns = await self._start(stack)

    async def _run(self, attempt: Attempt[ItemT, ValueT]) -> RolloutResult[ItemT, ValueT]:
        """In the actor, so that no picture crosses the network while the rollout waits for it."""
        turn, _ = await self._borrow(None, can_expire=False)
        try:
            job = await asyncio.to_thread(_pickled, attempt, "the rollout or its item")
            episode, outcome = await turn.call("attempt", job)
            value, error = await asyncio.to_thread(_unpickled, outcome)
            folder, failure = await self._deliver(turn, episode.episode_id) if episode else (None, None)
            return RolloutResult(item=attempt.item, value=value, error=error or failure, episode=episode, folder=folder)
        finally:
            turn.end("its rollout is over")

    async def _borrow(self, timeout_s: float | None, *, can_expire: bool) -> tuple[Turn, ServerInfo]:
        """An actor that turns out to have no desktop is passed over."""
        async with self._waiting(timeout_s):
            while True:
                turn = await self._turns.take()
                try:
                    return turn, await turn.call("lend", can_expire)
                except BaseException as error:
                    turn.end("it never began")
                    if not isinstance(error, PoolError):
                        raise

    async def _keep_episodes(self, turn: Turn) -> None:
        try:
            await turn.call("end_episode")
        except LeaseEndedError:  # As in a `Pool`, leaving a lease that has ended is no error.
            return
        await self._move_episodes(turn)

    async def _collect(self, turn: Turn) -> None:
        """Move the episodes of the actor's last lease, which expired or was cancelled."""
        try:
            await turn.call("lend", False)  # It answers after the hand-over, which ends an open episode.
            await self._move_episodes(turn)
        except Exception as error:
            logger.warning("the episodes of a lease that was cut off didn't all reach their place: %s", error)

    async def _move_episodes(self, turn: Turn) -> None:
        # With no place of the user's own for them, they also stay on the node, for `download_episode`.
        stays = not (self._grant or self._config.state)
        new = [each for each in await turn.call("finished_episodes") if each not in self._copied]
        failures = [(await self._deliver(turn, each, stays=stays))[1] for each in new]
        self._turns.uncollected.discard(turn)
        for failure in filter(None, failures):
            raise failure

    async def _deliver(
        self, turn: Turn, episode_id: str, *, stays: bool = False
    ) -> tuple[Path | None, Exception | None]:
        """Move an episode off its node. It gives the folder here, if any, and why it isn't where it belongs."""
        sizes = await turn.call("sizes", episode_id)
        read = partial(turn.call, "read", episode_id)
        folder = refusal = None
        if self._grant:
            try:
                await turn.call("upload", episode_id, [path for path in sizes if path != SUMMARY], self._grant)
                # Last, and from here: so the store has no summary of an attempt that we took for lost.
                await upload_summary(self._grant, episode_id, await read(SUMMARY, 0))
            except CodedError as error:
                refusal = error
        if refusal or not self._grant:
            folder = self._state / "episodes" / episode_id
            try:
                await fetch_folder(sizes, read, folder)
            except OSError as error:
                return None, error
        if stays:
            self._copied.add(episode_id)
        else:
            with suppress(LeaseEndedError):  # The episode is safe, so a loss now is no reason to run it again.
                await turn.call("remove", episode_id)
        return folder, refusal

    async def _start(self, stack: AsyncExitStack) -> Turns:
        turns = Turns(self._start_timeout_s, await asyncio.to_thread(self._store_seed), self._collect)
        actors = await asyncio.to_thread(self._create_actors)
        keepers = [asyncio.create_task(turns.keep(actor)) for actor in actors]

        async def stop() -> None:
            turns.close()
            with suppress(TimeoutError):
                async with asyncio.timeout(_COLLECT_S):
                    await turns.until_collected()
            for keeper in keepers:
                keeper.cancel()
            await asyncio.wait(keepers)
            with suppress(TimeoutError):
                async with asyncio.timeout(_STOP_S):
                    await asyncio.gather(*(actor.stop.remote() for actor in turns.up), return_exceptions=True)
            for actor in actors:
                await asyncio.to_thread(ray.kill, actor)

        stack.push_async_callback(stop)
        try:
            async with asyncio.timeout(self._start_timeout_s):
                await turns.until_up(self.size)
        except TimeoutError:
            has = await asyncio.to_thread(ray.cluster_resources)
            asked = {"CPU": self._needs["num_cpus"], "memory": self._needs["memory"], **self._needs["resources"]}
            amounts = ", ".join(f"{name} {each:g} of {has.get(name, 0):g}" for name, each in asked.items())
            raise PoolTimeoutError(
                f"{len(turns.up)} of {self.size} desktops started within {self._start_timeout_s:g} s, and each asks "
                f"the cluster for {amounts}; add nodes, ask for less, or raise start_timeout_s"
            ) from None
        return turns

    def _store_seed(self) -> list[Any]:
        seed = self._config.seed
        return [ray.put(pack_seed(Path(seed)))] if seed is not None and self._send_seed else []

    def _create_actors(self) -> list[Any]:
        _pickled(self._config, "the desktop")
        try:
            kind = ray.remote(DesktopActor).options(max_restarts=-1, **self._needs)
            return [kind.remote(self._config, self._idle_s) for _ in range(self.size)]
        except ValueError as error:
            raise UsageError(f"Ray refuses these resources: {error}") from None


def _made(state: Path) -> Path:
    try:
        state.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"can't use {state} for the state: {error.strerror}; choose another") from None
    return state.resolve()


def _at_port(info: ServerInfo, port: int) -> ServerInfo:
    there = urlsplit(info.url).netloc
    urls = {name: getattr(info, name) for name in ("url", "mcp_url", "view_url")}
    here = {name: url and url.replace(there, f"127.0.0.1:{port}", 1) for name, url in urls.items()}
    return info.model_copy(update=here)


def _pickled(value: object, what: str) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))  # type: ignore[no-untyped-call]
    except Exception as error:
        raise UsageError(f"{what} can't be sent to a node ({error}); make clients and locks where they run") from None


def _unpickled(outcome: Any) -> Any:
    try:
        return pickle.loads(outcome)
    except Exception as error:
        return None, PoolError(f"the rollout's outcome can't be loaded on this machine: {error!r}")
