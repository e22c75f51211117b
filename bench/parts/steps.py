"""A click and its finished frame with default settings, beside Playwright's click and screenshot."""

import asyncio
import random
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from bench.reactions import swatch
from bench.reactions.site import MOTIONS, Site, button, open_site
from bench.reactions.steps import TOOLKITS, Step, Stepper, in_toolkit, on_page
from bench.report import BenchError, Options, Report, Size, median, timing

_CALLS = 100
_SHELL = "chromium-headless-shell"
_PAUSE_S = 0.05, 0.15  # Uneven, so that a step may begin at any point of the browser's frame.
_MOTION_STARTS_S = 1.5
_IDLE_S = 3


async def measure(options: Options) -> Report:
    return await asyncio.to_thread(_measure, options.sizes[0], options.calls or _CALLS)


def _measure(size: Size, calls: int) -> Report:
    with open_site() as site:
        with on_page(site, size=size) as desktop, _playwright(site, size) as playwright:
            ours, theirs = _in_turns(calls, _fresh(desktop), playwright)
            beside = {motion: _beside(desktop, site, motion, calls) for motion in MOTIONS}
            gestures = _gestures(desktop, site, "desktop", calls)
            desktop.load(site)
            loop = "while :; do :; done >/dev/null 2>&1 &"
            desktop.desktop.computer_exec.run(argv=["sh", "-c", loop], request_id="busy")
            time.sleep(_MOTION_STARTS_S)
            [beside["busy program"]] = _in_turns(max(calls // 4, 1), _fresh(desktop))
        with on_page(site, size=size, driver="browser") as headless:
            [without_window] = _in_turns(max(calls // 4, 1), _fresh(headless))
            gestures |= _gestures(headless, site, "headless driver", calls)
        step_ms, idle_ms = _cost_of_watching(site, size, calls)
    native = {}
    for toolkit, name in zip(TOOLKITS, ("GTK", "Qt", "Tk"), strict=True):
        with in_toolkit(toolkit, size=size) as app:
            [native[name]] = _in_turns(max(calls // 4, 1), _fresh(app))

    def row(name: str, times: list[float], *, is_page: bool = True) -> dict[str, str]:
        ratio = f"{median(theirs) / median(times):.2f}" if is_page else ""
        return {"Step": name, "Calls": str(len(times)), "Time": timing(times), "Times as fast as Playwright": ratio}

    slowest = max(beside, key=lambda motion: median(beside[motion]))
    return Report(
        f"A click that is answered at once, and its frame, at {size[0]}x{size[1]} with default settings, in ms: median "
        f"(p99).\nWatching adds {step_ms:.1f} ms of the server's processor time to the first row's step, and "
        f"{idle_ms:.1f} ms to each second between steps.",
        [
            row("Chromium on the desktop", ours),
            row("Playwright", theirs),
            *(row(f"Desktop, beside: {motion}", times) for motion, times in beside.items()),
            row("Chromium, headless driver", without_window),
            *(row(name, times, is_page=False) for name, times in (gestures | native).items()),
        ],
        headline=(
            f"With default settings at {size[0]}x{size[1]}, a click in Chromium and its finished frame take "
            f"{median(ours):.0f} ms. That is {median(theirs) / median(ours):.1f} times as fast as Playwright's "
            f"click and screenshot, which wait for nothing and take {median(theirs):.0f} ms. Beside a spinner, a "
            f"video or other background work, the median is at most {median(beside[slowest]):.0f} ms. In a native app "
            f"it is at most {max(map(median, native.values())):.0f} ms."
        ),
    )


def _in_turns(calls: int, *steps: Callable[[], float]) -> list[list[float]]:
    """Each step's times. Its first call doesn't count."""
    pauses = random.Random(1)
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(1 + calls):
        for step, own in zip(steps, times, strict=True):
            time.sleep(pauses.uniform(*_PAUSE_S))
            own.append(step())
    return [own[1:] for own in times]


def _fresh(stepper: Stepper, take: Callable[[Stepper], Step] = Stepper.click) -> Callable[[], float]:
    def step() -> float:
        taken = take(stepper)
        if taken.is_stale:
            raise BenchError(f"a frame was stale: {taken.result.summary}")
        return taken.milliseconds

    return step


def _beside(desktop: Stepper, site: Site, motion: str, calls: int) -> list[float]:
    desktop.load(site, [motion])
    time.sleep(_MOTION_STARTS_S)
    return _in_turns(max(calls // 4, 1), _fresh(desktop))[0]


def _gestures(stepper: Stepper, site: Site, driver: str, calls: int) -> dict[str, list[float]]:
    stepper.load_gestures(site)
    times = _in_turns(max(calls // 4, 1), _fresh(stepper, Stepper.drag), _fresh(stepper, Stepper.scroll))
    return dict(zip((f"A drag and drop, {driver}", f"A scroll, {driver}"), times, strict=True))


@contextmanager
def _playwright(site: Site, size: Size) -> Iterator[Callable[[], float]]:
    if not (program := shutil.which(_SHELL)):
        raise BenchError(f"{_SHELL} is missing: install scripts/requirements/apt-bench.txt")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        page = browser.new_page(viewport={"width": size[0], "height": size[1]})
        page.goto(site.page())

        def step() -> float:
            began = time.perf_counter()
            page.mouse.click(*button("at once"))
            image = page.screenshot()
            milliseconds = 1000 * (time.perf_counter() - began)
            if not swatch.count_in(image, (0, 0)):
                raise BenchError("Playwright's click had no effect")
            return milliseconds

        yield step


def _cost_of_watching(site: Site, size: Size, calls: int) -> tuple[float, float]:
    """Processor time in ms beyond that with settling off: for a step, and for a second beside a moving page."""
    with on_page(site, size=size) as watched, on_page(site, size=size, settings={"settle_quiet_ms": 0}) as unwatched:

        def cpu_ms(stepper: Stepper) -> float:
            began = time.process_time()
            stepper.click()
            return 1000 * (time.process_time() - began)

        step_with, step_without = map(median, _in_turns(calls, lambda: cpu_ms(watched), lambda: cpu_ms(unwatched)))
        idle = []
        for stepper in (watched, unwatched):
            stepper.desktop.app("chromium").browser.navigate(url=site.page(["spinner", "clock"]))
            time.sleep(_MOTION_STARTS_S)
            began = time.process_time()
            time.sleep(_IDLE_S)
            idle.append(1000 * (time.process_time() - began) / _IDLE_S)
    return step_with - step_without, max(idle[0] - idle[1], 0)
