"""Importing what a lease needs while the machine waits for its programs to start."""

import asyncio
import sys
import time
from importlib import import_module

# Each takes a few milliseconds, given those before it, but for numpy. One that is missing here is only imported later.
_MODULES = (
    "numpy",
    "deskspec.generated.browser",
    "starlette.routing",
    "uvicorn",
    "deskspec.apps.cdp",
    "deskspec.computer.screen",
    "deskspec.computer.context",
    "deskspec.computer.computer",
    "deskspec.data.handler",
    "deskspec.episodes.activity",
    "deskspec.episodes.handler",
    "deskspec.desktop.lease",
    "uvicorn.protocols.http.httptools_impl",
)
_LOOK_S, _IDLE_CPU_S = 0.001, 0.0003


async def preload() -> None:
    """On the event loop, since two threads that import one package's modules can deadlock."""
    for name in _MODULES:
        if name not in sys.modules:
            await _until_idle()
            import_module(name)


async def _until_idle() -> None:
    """An import would hold up the steps that lead to a program's start, and leave nothing to do during it."""
    while True:
        used = time.process_time()
        await asyncio.sleep(_LOOK_S)
        if time.process_time() - used < _IDLE_CPU_S:
            return
