"""One episode of the soak: playing it with its fault, and judging what the pool and the disk then say."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import uuid4

import psutil

from bench.episodes.site import CLICKS, clicks_shown
from bench.soak.episodes.faults import CANCELLED, FAULTS, NONE, RAISES, WORKER, victims
from deskspec import Pool
from deskspec.contract import CodedError
from deskspec.desktop import AsyncDesktopClient
from deskspec.fleet import RolloutResult
from deskspec.generated.episode_format import Summary

_TIMEOUT_S = 180
# Each names what an earlier episode has left, and then leaves its own.
_PAGE_TRACES = """(() => {
    const found = Object.entries({ cookie: document.cookie, ...localStorage, ...sessionStorage, name: window.name });
    document.cookie = "trace=1; max-age=9999";
    localStorage.local = sessionStorage.session = window.name = "1";
    return found.filter(([, value]) => value).map(([name]) => name).join(" ");
})()"""
_FILE_TRACES = 'for file in ~/trace ~/Downloads/trace /tmp/trace; do ls "$file" 2>/dev/null; touch "$file"; done'


class InjectedError(Exception):
    """What a rollout raises on purpose."""


@dataclass
class Trial:
    """An episode's plan, and what has come of it."""

    number: int
    fault: str
    clicks: int
    video: bool
    worker: int | None = None
    episode_id: str | None = None
    result: "RolloutResult[str, int] | None" = None
    problems: list[str] = field(default_factory=list)
    was_injected: bool = False

    async def play(self, pool: Pool, url: str) -> None:
        """A `map` of its own, which can be cancelled alone."""
        try:
            async with asyncio.timeout(_TIMEOUT_S) as self._deadline:
                [self.result] = await pool.map(self._rollout, [url], retries=0, video=self.video, progress=False)
        except TimeoutError:
            if not (self.fault == CANCELLED and self.was_injected):
                self.problems.append(f"it took over {_TIMEOUT_S} s")

    async def _rollout(self, desktop: AsyncDesktopClient, url: str) -> int:
        self.worker = desktop.info.pid
        running = (await desktop.episodes.status()).running
        self.episode_id = running.episode_id if running else None
        browser = desktop.app("chromium").browser
        await browser.navigate(url=url)
        traces = f"{(await browser.page_evaluate(expression=_PAGE_TRACES)).value} {await _shell(desktop, _FILE_TRACES)}"
        if traces.strip():
            self.problems.append(f"it found traces of an earlier episode: {traces.split()}")
        await desktop.computer.screenshot()
        for x, y in CLICKS[: self.clicks]:
            picture = (await desktop.computer.click(x=x, y=y, screenshot=True)).image
        score = picture and clicks_shown(picture.data)
        if self.fault != NONE:
            await self._inject(desktop)
        return score or 0

    async def _inject(self, desktop: AsyncDesktopClient) -> None:
        if is_victim := FAULTS[self.fault].is_victim:
            marker = ["sleep", f"{_TIMEOUT_S}.{self.number}"]
            await _shell(
                desktop, f"{' '.join(marker)} >/dev/null 2>&1 & until grep -q ^sleep /proc/$!/comm; do :; done"
            )
            for victim in victims(is_victim, marker):
                with suppress(psutil.NoSuchProcess):
                    victim.kill()
                    self.was_injected = True
            with suppress(CodedError):  # An agent goes on.
                await desktop.computer.click(x=100, y=600, screenshot=True)
            return
        self.was_injected = True
        if self.fault == RAISES:
            raise InjectedError
        self._deadline.reschedule(0)
        await asyncio.Event().wait()

    def judge(self, stored: Summary | None, *, lost_worker: bool) -> str:
        """Notes what is wrong, and says how it ended. With `lost_worker`, another trial has killed its worker."""
        result, fault = self.result, FAULTS[self.fault]
        if lost_worker and self.fault != WORKER and not (result and result.counts) and not (stored and stored.finished):
            return "lost with its worker"
        if stored is None or (self.fault != NONE and not self.was_injected):
            self.problems.append(f"it didn't get as far as planned: {result and result.error!r}")
            return "unaccounted"
        cause = stored.cause.part if stored.cause else None
        tolerated = {each.part for each in stored.tolerated_faults or ()}
        checks = {
            f"its cause is {stored.cause}": cause in fault.cause if fault.cause else stored.valid,
            f"it tolerated {tolerated}": bool(fault.cause) or tolerated == {fault.tolerated} - {None},
            "its result and its folder disagree": bool(result and result.counts) == stored.valid,
            "it has no video": not (self.video and self.fault == NONE) or stored.video is not None,
        }
        if result and self.fault == RAISES:
            checks[f"its error is {result.error!r}"] = isinstance(result.error, InjectedError) and result.value is None
        elif result:
            wanted = self.clicks if stored.valid else None
            checks[f"it scored {result.value}, not {wanted}, with {result.error!r}"] = result.value == wanted
        self.problems += [problem for problem, is_fine in checks.items() if not is_fine]
        return "scored" if stored.valid else f"invalid: {cause}"


async def _shell(desktop: AsyncDesktopClient, script: str) -> str:
    return (await desktop.computer_exec.run(argv=["sh", "-c", script], request_id=uuid4().hex)).stdout
