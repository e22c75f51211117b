"""Runs a generator that yields the I/O that it needs, so that sync and async callers share all other logic.

The generator is sent each step's result, or thrown its exception. That includes an interrupt or a cancellation, since
it may have keys to release or a draft to remove.
"""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from typing import Any, TypeVar, cast

_Step = TypeVar("_Step")
_T = TypeVar("_T")


def run(steps: Generator[_Step, Any, _T], perform: Callable[[_Step], object]) -> _T:
    step = _resume(steps.send, None)
    while not isinstance(step, StopIteration):
        try:
            result = perform(step)
        except BaseException as error:
            step = _resume(steps.throw, error)
        else:
            step = _resume(steps.send, result)
            del result  # It may be megabytes, and so may the next.
    return cast(_T, step.value)


async def run_async(
    steps: Generator[_Step, Any, _T], perform: Callable[[_Step], Awaitable[object]], *, in_thread: bool = False
) -> _T:
    """With `in_thread`, a generator that blocks is sent its results in a thread."""

    async def send(value: object) -> _Step | StopIteration:
        return await asyncio.to_thread(_resume, steps.send, value) if in_thread else _resume(steps.send, value)

    step = await send(None)
    while not isinstance(step, StopIteration):
        try:
            result = await perform(step)
        except BaseException as error:
            step = _resume(steps.throw, error)
        else:
            step = await send(result)
            del result
    return cast(_T, step.value)


def _resume(resume: Callable[[Any], _Step], value: object) -> _Step | StopIteration:
    try:
        return resume(value)
    except StopIteration as done:
        # A future can't carry it as an exception. Its traceback would hold the reply, a whole screenshot, in a cycle.
        return done.with_traceback(None)
