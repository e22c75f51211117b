"""Waiting for a condition, never for a time."""

import asyncio
import inspect
import time

POLL_S = 0.01


def wait_until(condition, timeout_s=20):
    """Return the first truthy value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout_s} s"
        time.sleep(POLL_S)
    return value


async def eventually(condition, timeout_s=20):
    """`wait_until` for async tests. The condition may be a coroutine function."""
    deadline = time.monotonic() + timeout_s
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, f"still {value!r} after {timeout_s} s"
        await asyncio.sleep(POLL_S)
