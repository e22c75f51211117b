"""BrowserGym as a black box, in one process for each episode that is under way."""

import asyncio
import base64
import json
import os
import subprocess
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from pathlib import Path

from bench.episodes.players import AT_ONCE, Pictures, Player, program, several_at_once
from bench.episodes.site import CLICKS
from bench.report import BenchError, Size

_WORKER = Path(__file__).with_name("browsergym_worker.py")
_BROWSER = "chromium-1117/chrome-linux/chrome"  # Where the Playwright that it pins looks for its own download.
_LONGEST_LINE = 2**24


class BrowserGym:
    """Lends each episode an idle process."""

    def __init__(self, idle: "asyncio.Queue[asyncio.subprocess.Process]") -> None:
        self._idle = idle

    async def play(self, task: str, options: Mapping[str, object], actions: Sequence[str]) -> tuple[Pictures, float]:
        """The top left corner of each action's picture, and the reward."""
        worker = await self._idle.get()
        assert worker.stdin
        assert worker.stdout
        worker.stdin.write(json.dumps({"task": task, "options": options, "actions": actions}).encode() + b"\n")
        if not (line := await worker.stdout.readline()):
            raise BenchError(f"BrowserGym failed on {task}")
        self._idle.put_nowait(worker)
        answer = json.loads(line)
        return list(map(base64.b64decode, answer["pictures"])), answer["reward"]


@cache
def browsergym_python() -> str:
    """The first call installs it, so make that outside any clock."""
    script = Path(__file__).parents[2] / "scripts/browsergym"
    return subprocess.run([script], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


@asynccontextmanager
async def open_browsergym() -> AsyncIterator[BrowserGym]:
    async with AsyncExitStack() as stack:
        browsers = stack.enter_context(tempfile.TemporaryDirectory())
        _link_browser(Path(browsers, _BROWSER))
        idle = asyncio.Queue[asyncio.subprocess.Process]()
        for _ in range(AT_ONCE):
            worker = await asyncio.create_subprocess_exec(
                *(browsergym_python(), "-I", _WORKER),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PLAYWRIGHT_BROWSERS_PATH": browsers},
                limit=_LONGEST_LINE,
            )
            stack.push_async_callback(_stop, worker)
            idle.put_nowait(worker)
        yield BrowserGym(idle)


def _link_browser(link: Path) -> None:
    link.parent.mkdir(parents=True)
    link.symlink_to(program("chromium-headless-shell"))


async def _stop(worker: asyncio.subprocess.Process) -> None:
    assert worker.stdin
    worker.stdin.close()
    await worker.communicate()


@asynccontextmanager
async def browsergym(url: str, size: Size) -> AsyncIterator[Player]:
    """It warms up by itself, with one click in each process, since a whole episode takes long."""
    options = {"task_kwargs": {"start_url": url}, "viewport": {"width": size[0], "height": size[1]}}
    clicks = [f"mouse_click({x}, {y})" for x, y in CLICKS]
    async with open_browsergym() as gym:

        async def episode(actions: Sequence[str]) -> Pictures:
            return (await gym.play("openended", options, actions))[0]

        await several_at_once(episode, [clicks[:1]] * AT_ONCE)
        yield Player(lambda count: several_at_once(episode, [clicks] * count), is_warm=True)
