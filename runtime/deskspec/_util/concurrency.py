"""Tasks that have an owner, work that outlasts a cancellation, and crossing between threads and the event loop.

These are asyncio's and not anyio's, whose cancellation repeats at every `await`. It would cut short the `finally` blocks
in which users' drivers and apps release keys and stop programs.
"""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    ExitStack,
    asynccontextmanager,
    contextmanager,
)
from contextvars import Context
from typing import Any, ParamSpec, Self, TypeVar

logger = logging.getLogger(__name__)

_P = ParamSpec("_P")
_T = TypeVar("_T")


class TaskScope:
    """Owns tasks. Leaving its block, or `aclose`, cancels them and waits until they have unwound.

    Unlike in an `asyncio.TaskGroup`, a task's failure takes nothing else down, the block's own exception isn't wrapped
    in a group, and any task may close the scope.
    """

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def start(self, work: Coroutine[Any, Any, _T], *, context: Context | None = None) -> asyncio.Task[_T]:
        """Start a task whose result or exception the caller will take."""
        task = asyncio.create_task(work, context=context)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    def start_logged(self, work: Coroutine[Any, Any, _T], what: str) -> asyncio.Task[_T]:
        """Start a task that nobody waits for. If it raises, the log says that `what` failed."""

        def log_failure(task: asyncio.Task[_T]) -> None:
            if not task.cancelled() and (error := task.exception()):
                logger.error("%s failed", what, exc_info=error)

        task = self.start(work)
        task.add_done_callback(log_failure)
        return task

    async def join(self) -> None:
        """Wait until every task has ended."""
        while self._running:
            await asyncio.wait(self._running)

    async def aclose(self) -> None:
        while running := {task for task in self._running if not task.done()}:
            for task in running:
                task.cancel()
            await run_shielded(asyncio.gather(*running, return_exceptions=True))


@asynccontextmanager
async def in_background(work: Coroutine[Any, Any, _T], what: str) -> AsyncIterator[asyncio.Task[_T]]:
    """Run one task for as long as the block lasts, as `TaskScope.start_logged` does."""
    async with TaskScope() as tasks:
        yield tasks.start_logged(work, what)


async def run_shielded(work: Awaitable[_T]) -> _T:
    """Finish `work`, however often the caller is cancelled meanwhile. The cancellation is raised afterwards."""
    future = asyncio.ensure_future(work)
    cancellation = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        future.exception()  # Marks it as seen.
        raise cancellation
    return future.result()


async def run_blocking(work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Call `work` in a thread. A cancellation waits for it, so that nothing is closed under it."""
    return await run_shielded(asyncio.to_thread(work, *args, **kwargs))


@asynccontextmanager
async def entered_in_thread(manager: AbstractContextManager[_T]) -> AsyncIterator[_T]:
    """`with manager`, for one whose entry and exit block."""
    stack = ExitStack()
    try:
        yield await run_blocking(stack.enter_context, manager)
    except BaseException as error:
        await run_blocking(stack.__exit__, type(error), error, error.__traceback__)
        raise
    await run_blocking(stack.close)


@contextmanager
def entered_on_own_loop(manager: AbstractAsyncContextManager[_T]) -> Iterator[_T]:
    """`async with manager`, for a caller that has no event loop. What it raises, at either end, is raised here."""
    ready: Future[_T] = Future()
    stopping: Future[None] = Future()
    late_failures: list[BaseException] = []

    async def hold() -> None:
        try:
            async with manager as value:
                ready.set_result(value)
                await asyncio.shield(asyncio.wrap_future(stopping))
        except BaseException as error:  # Even SystemExit, or the caller would wait for ever.
            if ready.done():
                late_failures.append(error)
            else:
                ready.set_exception(error)

    # As a daemon it ends with the interpreter, if the caller never leaves the block.
    thread = threading.Thread(target=lambda: asyncio.run(hold()), name="deskspec", daemon=True)
    thread.start()
    try:
        yield ready.result()
    finally:
        stopping.set_result(None)
        thread.join()
        if late_failures:
            raise late_failures[0]
