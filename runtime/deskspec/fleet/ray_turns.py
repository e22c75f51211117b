"""The caller's side of the actors: whose turn it is, and which of them are lost."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

from ray.exceptions import RayError

from deskspec.fleet.errors import LeaseEndedError, PoolError, PoolTimeoutError

logger = logging.getLogger(__name__)

_PAUSE_S = 2  # Between tries at a desktop that doesn't start.
_SILENCE_S = 30  # An actor that takes longer between two turns counts as down until it answers.
_LOST = "its actor or its node was lost"


class Turn:
    """The use of one actor, for one lease or one attempt."""

    def __init__(self, actor: Any, key: str) -> None:
        self._actor, self._key = actor, key
        self.over: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def end(self, why: str) -> None:
        if not self.over.done():
            self.over.set_result(why)

    async def call(self, method: str, *arguments: Any) -> Any:
        """It fails as soon as the turn is over, where Ray might hold it until the actor has a new node."""
        if not self.over.done():
            reply = asyncio.wrap_future(self._actor.call.remote(self._key, method, *arguments).future())
            try:
                await asyncio.wait([reply, self.over], return_when=asyncio.FIRST_COMPLETED)
                if reply.done():
                    return _unwrap(reply.result())
            except RayError as error:
                logger.debug("an actor's call failed: %s", error)
                self.end(_LOST)
            finally:
                reply.cancel()
        raise LeaseEndedError(f"the lease has ended: {self.over.result()}; lease another desktop")


class Turns:
    """Hands the actors' turns to callers, in the order in which they asked."""

    def __init__(self, patience_s: float, seed: list[Any], collect: Callable[[Turn], Awaitable[None]]) -> None:
        """`collect` gets a turn of its own at an actor whose last one ended in `uncollected`."""
        self._collect = collect
        self._collected = asyncio.Event()
        self.uncollected: set[Turn] = set()
        """The turns whose episodes are still on their nodes."""
        self._patience_s = patience_s
        self._seed = seed  # Offered with each turn, since any may be the first after a restart.
        self._free: asyncio.Queue[Turn | None] = asyncio.Queue()
        self._front = asyncio.Lock()
        self._changed = asyncio.Event()
        self._last_up = time.monotonic()
        self._failures: dict[Any, Exception] = {}  # By actor, until it starts.
        self.up: set[Any] = set()
        """The actors that have a desktop."""

    async def keep(self, actor: Any) -> NoReturn:
        last: Turn | None = None
        while True:
            try:
                key = await self._next_key(actor)
            except Exception as error:
                logger.info("a desktop of the pool doesn't start: %s", error)
                is_rays = isinstance(error, RayError)
                self._failures[actor] = PoolError(f"an actor doesn't start: {error}") if is_rays else error
                self._mark(actor, is_up=False)
                await asyncio.sleep(_PAUSE_S)
                continue
            self._failures.pop(actor, None)
            self._mark(actor, is_up=True)
            turn = Turn(actor, key)
            if last and last in self.uncollected:
                await self._collect(turn)
                self._forget(last)
            elif await self._offer(last := turn) == _LOST:
                self._forget(turn)
                logger.warning("an actor of the pool was lost; Ray restarts it where there is room")
                self._mark(actor, is_up=False)

    async def until_up(self, count: int) -> None:
        while len(self.up) < count:
            for failure in self._failures.values():
                raise failure
            await self._changed.wait()
            self._changed.clear()

    async def until_collected(self) -> None:
        while any(turn.over.done() for turn in self.uncollected):
            self._collected.clear()
            await self._collected.wait()

    async def take(self) -> Turn:
        async with self._front:
            while True:
                if not self._free.empty():
                    if (turn := self._free.get_nowait()) is None:
                        self.close()
                        raise PoolError("the pool was closed")
                    if not turn.over.done():
                        return turn
                else:
                    await self._until_changed()

    def close(self) -> None:
        self._free.put_nowait(None)
        self._changed.set()

    async def _next_key(self, actor: Any) -> str:
        # Ray holds this call, and repeats it, until the actor runs somewhere. So only silence tells of a loss.
        reply = actor.next_turn.options(max_task_retries=-1).remote(self._seed)
        silence = asyncio.get_running_loop().call_later(_SILENCE_S, lambda: self._mark(actor, is_up=False))
        try:
            return str(_unwrap(await reply))
        finally:
            silence.cancel()

    async def _until_changed(self) -> None:
        self._changed.clear()
        try:
            async with asyncio.timeout(None if self.up else self._last_up + self._patience_s - time.monotonic()):
                await self._changed.wait()
        except TimeoutError:
            cause = next(iter(self._failures.values()), "Ray has no room for their actors; add a node")
            raise PoolTimeoutError(f"the pool has had no desktops for {self._patience_s:g} s: {cause}") from None

    async def _offer(self, turn: Turn) -> str:
        self._free.put_nowait(turn)
        try:
            turn.end(await turn.call("watch"))
        except LeaseEndedError:
            turn.end(_LOST)  # Unless it is over already, the actor has restarted and doesn't know the key.
        finally:
            turn.end("the pool was closed")
        return turn.over.result()

    def _forget(self, turn: Turn) -> None:
        self.uncollected.discard(turn)
        self._collected.set()

    def _mark(self, actor: Any, *, is_up: bool) -> None:
        if self.up:
            self._last_up = time.monotonic()
        (self.up.add if is_up else self.up.discard)(actor)
        self._changed.set()


def _unwrap(reply: Any) -> Any:
    if isinstance(reply, Exception):
        raise reply
    return reply
