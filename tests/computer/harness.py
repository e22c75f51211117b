"""A computer behind the real dispatcher, without a socket."""

import asyncio
import io
import json
from contextlib import asynccontextmanager

import numpy as np
import pytest
from PIL import Image

from deskspec.computer.computer import open_computer
from deskspec.computer.settings import load_settings
from deskspec.contract import CodedError, Context
from deskspec.server.dispatcher import Dispatcher
from tests.support.fake_driver import FakeDriver


class Harness:
    """Calls a computer's tools and methods by their short names."""

    def __init__(self, driver, computer, handlers):
        self.driver = driver
        self.computer = computer
        self.dispatcher = Dispatcher("test", handlers)

    async def __call__(self, name, role="default", **arguments):
        """Call a tool ("click") or a method ("display/set")."""
        kind, key = ("method", f"/agentenv/ext/computer-{name}") if "/" in name else ("tool", f"computer_{name}")
        endpoints = {each.operation.path or each.name: each for each in self.dispatcher.endpoints[kind].values()}
        return await self.dispatcher.call(endpoints[key], arguments, Context(role))

    async def refusal(self, name, **arguments):
        with pytest.raises(CodedError) as caught:
            await self(name, **arguments)
        return caught.value

    async def start(self, name, **arguments):
        """Start a call, and let it run as far as it can without a thread or a timer."""
        task = asyncio.create_task(self(name, **arguments))
        for _ in range(20):
            await asyncio.sleep(0)
        return task


@asynccontextmanager
async def harness(driver=None, **settings):
    driver = driver or FakeDriver(200, 100)
    async with (
        open_computer(driver, load_settings(json.dumps(settings)), {"DISPLAY": ":1"}) as computer,
        computer.booted() as handlers,
    ):
        yield Harness(driver, computer.context, handlers)


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def decoded(result):
    return np.asarray(Image.open(io.BytesIO(result.image.data)))
