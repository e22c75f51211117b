"""`deskspec`, with a clock around each stage of a call. Each request adds a line of milliseconds to `LOG`."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any

from starlette.responses import Response
from starlette.routing import Router

from deskspec.cli import main
from deskspec.computer.screen import Screen
from deskspec.server import http
from deskspec.server.endpoint import Endpoint
from deskspec.server.mcp import McpServer
from deskspec.x11 import X11Driver

LOG = "stages.jsonl"
WHOLE = "The server"
STAGES: dict[str, list[tuple[object, str]]] = {
    "Validate": [(Endpoint, "read")],
    "Capture": [(X11Driver, "capture")],
    "Check the screen's size": [(X11Driver, "display")],
    "Compare and encode": [(Screen, "off_loop")],
    "Send the click and confirm it": [(X11Driver, "click")],
    "Base64, JSON and sending": [(McpServer, "_render"), (http, "json_response"), (Response, "__call__")],
}


class _Clocks:
    """Adds up the time spent in each stage, for one request at a time."""

    def __init__(self, write_line: Callable[[str], object]) -> None:
        self._write_line = write_line
        self._spent: dict[str, float] = defaultdict(float)

    def attach(self, stage: str, owner: object, name: str) -> None:
        function = getattr(owner, name)

        def plain(*arguments: Any) -> Any:
            with self._running(stage):
                return function(*arguments)

        async def awaited(*arguments: Any) -> Any:
            with self._running(stage):
                return await function(*arguments)

        setattr(owner, name, awaited if iscoroutinefunction(function) else plain)

    @contextmanager
    def _running(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self._spent[stage] += 1000 * (time.perf_counter() - start)
            if stage == WHOLE:
                self._write_line(json.dumps(self._spent) + "\n")
                self._spent.clear()


if __name__ == "__main__":
    with Path(LOG).open("w", buffering=1) as log:
        clocks = _Clocks(log.write)
        clocks.attach(WHOLE, Router, "__call__")
        for stage, places in STAGES.items():
            for place in places:
                clocks.attach(stage, *place)
        main()
