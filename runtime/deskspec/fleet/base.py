"""What a pool does wherever its desktops are: opening and closing, waiting for a desktop, and `map`."""

import asyncio
import logging
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from deskspec._util.concurrency import entered_in_thread, run_shielded
from deskspec.contract import UsageError
from deskspec.desktop import AsyncDesktopClient
from deskspec.desktop.state import open_state
from deskspec.fleet.errors import PoolError, PoolTimeoutError
from deskspec.fleet.progress import progress_bar
from deskspec.fleet.rollouts import Attempt, ItemT, RolloutResult, ValueT, is_environments_fault

logger = logging.getLogger(__name__)


class BasePool(ABC):
    def __init__(self, size: int) -> None:
        self.size = size
        self._stack: AsyncExitStack | None = None
        self._is_open = False

    async def __aenter__(self) -> Self:
        """Returns once every desktop is warm."""
        if self._stack:
            raise UsageError("this pool is open already; share it, or make another")
        self._stack = AsyncExitStack()
        try:
            await self._open(self._stack)
        except BaseException:
            await self.__aexit__()
            raise
        self._is_open = True
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._is_open = False
        if self._stack:
            try:
                await run_shielded(self._stack.aclose())
            finally:
                self._stack = None

    @abstractmethod
    def lease(self, *, timeout_s: float | None = ...) -> AbstractAsyncContextManager[AsyncDesktopClient]:
        """A desktop for the length of the block. With a `timeout_s` of None, wait for as long as it takes."""

    async def map(
        self,
        rollout: Callable[[AsyncDesktopClient, ItemT], Awaitable[ValueT]],
        items: Iterable[ItemT],
        *,
        setup: Callable[[AsyncDesktopClient, ItemT], Awaitable[object]] | None = None,
        retries: int = 2,
        video: bool = True,
        progress: bool = True,
    ) -> list[RolloutResult[ItemT, ValueT]]:
        """For each item: lease a desktop, run `setup`, and run `rollout` in an episode. Results keep the items' order.

        An item is tried up to `retries` more times if the environment failed, and for no other reason.
        """
        if not callable(rollout) or not (setup is None or callable(setup)):
            raise UsageError("rollout and setup must be async functions of (desktop, item); the items come second")
        if not isinstance(retries, int) or retries < 0:
            raise UsageError(f"retries is {retries!r}; give a whole number, 0 or more")
        self._require_open()
        firsts = [Attempt(rollout, setup, item, index, video) for index, item in enumerate(items)]
        waiting = iter(firsts)
        results: dict[int, RolloutResult[ItemT, ValueT]] = {}

        async def work(count: Callable[[bool, int], None]) -> None:
            for first in waiting:
                result = results[first.index] = await self._run_with_retries(first, retries)
                count(result.ok, result.attempts - 1)

        with progress_bar(len(firsts), is_wanted=progress) as count:
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(self.size, len(firsts))):
                    workers.create_task(work(count))
        ordered = [results[first.index] for first in firsts]
        _report(ordered)
        return ordered

    @abstractmethod
    async def _open(self, stack: AsyncExitStack) -> None:
        """Start the desktops, and put on the stack what ends them."""

    @abstractmethod
    async def _run(self, attempt: Attempt[ItemT, ValueT]) -> RolloutResult[ItemT, ValueT]:
        """On the next free desktop, in a lease that doesn't expire. Raises `PoolError` if it gets none or loses it."""

    async def _run_with_retries(self, attempt: Attempt[ItemT, ValueT], retries: int) -> RolloutResult[ItemT, ValueT]:
        while True:
            try:
                result = await self._run(attempt)
            except (PoolError, UsageError, OSError) as failure:
                result = RolloutResult(item=attempt.item, error=failure)
            if attempt.number > retries or not is_environments_fault(result):
                return replace(result, attempts=attempt.number)
            attempt = replace(attempt, number=attempt.number + 1)

    def _require_open(self) -> None:
        if not self._is_open:
            raise PoolError(f"the pool isn't open; use it inside `async with {type(self).__name__}(...) as pool`")

    @asynccontextmanager
    async def _waiting(self, timeout_s: float | None) -> AsyncIterator[None]:
        """A block in which a caller waits for a desktop."""
        self._require_open()
        try:
            async with asyncio.timeout(timeout_s) as deadline:
                yield
        except TimeoutError:
            if not deadline.expired():
                raise
            raise PoolTimeoutError(
                f"none of the pool's {self.size} desktops came free within {timeout_s:g} s; raise size or timeout_s"
            ) from None


def _report(results: Sequence[RolloutResult[ItemT, ValueT]]) -> None:
    if raised := [result for result in results if result.counts and not result.ok]:
        logger.error(
            "%d of %d rollouts raised in a valid episode. Count them as failures: an agent may have broken the grader. "
            "The first is in %s",
            *(len(raised), len(results), raised[0].folder),
            exc_info=raised[0].error,
        )
    if dropped := [result for result in results if not result.counts]:
        first = dropped[0]
        why = (first.episode and first.episode.finished and first.episode.cause) or first.error or "a person took over"
        logger.warning("%d of %d rollouts can't be scored; the first: %r", len(dropped), len(results), why)


async def state_folder(stack: AsyncExitStack, *, keep_files: bool) -> Path:
    """For a pool that was given none. It goes with the stack, unless it has episodes to keep."""
    opening = open_state(None, Path(), keep_files=keep_files)
    return (await stack.enter_async_context(entered_in_thread(opening))).path


def scratch_folder(stack: AsyncExitStack) -> Path:
    """A temporary folder, which goes with the stack."""
    folder = Path(tempfile.mkdtemp(prefix="deskspec-pool-"))
    stack.push_async_callback(asyncio.to_thread, shutil.rmtree, folder, ignore_errors=True)
    return folder
