"""Taking steps on a desktop that shows the page or the native app, and judging each frame."""

import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench.reactions import native_app, swatch
from bench.reactions.site import Site, button
from deskspec.desktop import Desktop, DesktopClient
from deskspec.generated.computer import InputResult, ScreenshotResponse

TOOLKITS = ("gtk", "qt", "tk")
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"


@dataclass(frozen=True)
class Step:
    """An action and its frame."""

    result: InputResult | ScreenshotResponse
    milliseconds: float
    is_stale: bool


class Stepper:
    """Takes steps on a desktop, and checks each frame against the swatch, which must be at 0 to begin with.

    With `apart`, a step's frame comes from a screenshot of its own.
    """

    def __init__(self, desktop: DesktopClient) -> None:
        self.desktop = desktop
        self.start_over()

    def start_over(self) -> None:
        image = self.desktop.computer.screenshot().image
        assert image
        self._corner, self._count = swatch.corner(image.data), 0

    def load(self, site: Site, motions: Sequence[str] = ()) -> None:
        self.desktop.app("chromium").browser.navigate(url=site.page(motions))
        self.start_over()

    def click(self, reaction: str = "at once", *, apart: bool = False) -> Step:
        """On the page, a reaction's button. In the native app, any place reacts at once."""
        x, y = (start + offset for start, offset in zip(self._corner, button(reaction), strict=True))
        return self._step(lambda screenshot: self.desktop.computer.click(x=x, y=y, screenshot=screenshot), apart)

    def load_gestures(self, site: Site) -> None:
        self.desktop.app("chromium").browser.navigate(url=site.gestures())
        self.start_over()

    def drag(self) -> Step:
        """On the page of gestures. No two in a row start at one point, which would be waited out as a double click."""
        x, y = self._corner
        path = [[x + 20 + 40 * (self._count % 4), y + 200], [x + 500, y + 200]]
        return self._step(lambda screenshot: self.desktop.computer.drag(path=path, screenshot=screenshot), False)

    def scroll(self) -> Step:
        """On the page of gestures."""
        scroll = partial(self.desktop.computer.scroll, x=300, y=400, direction="down", amount=3)
        return self._step(lambda screenshot: scroll(screenshot=screenshot), False)

    def press(self, reaction: str, *, apart: bool = False) -> Step:
        """A reaction of the native app."""
        keys = [native_app.KEYS[reaction]]
        return self._step(lambda screenshot: self.desktop.computer.key(keys=keys, screenshot=screenshot), apart)

    def _step(self, act: Callable[[bool], InputResult], apart: bool) -> Step:
        self._count += 1
        began = time.perf_counter()
        acted = act(not apart)
        result = self.desktop.computer.screenshot() if apart else acted
        milliseconds = 1000 * (time.perf_counter() - began)
        assert result.image
        return Step(result, milliseconds, swatch.count_in(result.image.data, self._corner) != self._count)


@contextmanager
def on_page(site: Site, **options: Any) -> Iterator[Stepper]:
    """`options` are those of `Desktop`."""
    settings = {"chromium": {"start_urls": [site.page()], "flags": [_LOOPBACK_ONLY]}}
    with Desktop(apps=["chromium"], app_settings=settings, keep_files=False, **options) as desktop:
        yield Stepper(desktop)


@contextmanager
def in_toolkit(toolkit: str, **options: Any) -> Iterator[Stepper]:
    with declared_app(["/usr/bin/python3", "{{folder}}/native_app.py", toolkit], title=native_app.TITLE) as folder:
        shutil.copy(native_app.__file__, folder)
        with Desktop(apps=[folder], keep_files=False, **options) as desktop:
            yield Stepper(desktop)


@contextmanager
def declared_app(command: Sequence[str], **window: str) -> Iterator[Path]:
    """The folder of an app that is ready once it has this window."""
    with tempfile.TemporaryDirectory() as parent:
        Path(parent).chmod(0o755)  # The session's user must reach it.
        folder = Path(parent, "subject")
        folder.mkdir()
        matching = ", ".join(f"{key} = {json.dumps(value)}" for key, value in window.items())
        launch = f"command = {json.dumps(command)}\nwindow = {{ {matching} }}\nready = {{ window = true }}\n"
        (folder / "app.toml").write_text(f"[launch]\n{launch}")
        yield folder
