"""Whichever list or picker is open in the active tab, and the input that goes to it in place of the page."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from deskspec.browser.devtools import DevToolsError
from deskspec.computer import Point
from deskspec.generated.computer import Button, Direction, Effect
from deskspec.generated.core import UnsupportedError
from deskspec.headless import picking
from deskspec.headless.dialogs import quoted
from deskspec.headless.frames import Element, FrameSessions, focused_control
from deskspec.headless.input import NOTCH_PIXELS
from deskspec.headless.page import Page, PageInterrupted
from deskspec.headless.popup import KEYS, Popup

ROW_HEIGHT = 28
_MAX_ROWS, _MIN_WIDTH = 10, 200
# Dates, times and colours have their suggestions in their pickers.
_MATCHING = """function () {
  const isText = ["text", "search", "url", "tel", "email", "number"].includes(this.type);
  if (!this.list || this.readOnly || !isText) return [];
  const typed = this.value.toLowerCase();
  return [...this.list.options]
    .filter(each => each.value && !each.disabled && `${each.value}\\n${each.label}`.toLowerCase().includes(typed))
    .slice(0, 512).map(each => [each.value, each.label]);
}"""
# A page that is being replaced answers nothing until the next one arrives, and input must not wait for that.
_TIMEOUT_S = 0.5
_OPENING_S, _PAUSE_S = 2.0, 0.02
# A styled select, and one for several options, draws its list in the page, where clicks do reach it.
_HAS_POPUP = """function () {
  const isStyled = part => getComputedStyle(this, part).appearance == "base-select";
  return this.matches(":open") && !this.multiple && !(isStyled() && isStyled("::picker(select)"));
}"""


@dataclass
class Suggestions:
    """An input's open `datalist`, which we draw since no screenshot has it.

    `options` are values with their labels, and `first` is the index of the top row.
    """

    tab: str
    options: Sequence[tuple[str, str]]
    left: int
    top: int
    width: int
    row_count: int
    first: int = 0
    marked: int | None = None

    @classmethod
    async def of(cls, control: Element, screen: tuple[int, int]) -> "Suggestions | None":
        if not (options := await control.run(_MATCHING)):
            return None
        left, top, right, bottom = map(round, await control.box())
        rows = min(len(options), _MAX_ROWS, max(1, max(top, screen[1] - bottom) // ROW_HEIGHT))
        width, height = min(max(right - left, _MIN_WIDTH), screen[0]), rows * ROW_HEIGHT
        top = bottom if bottom + height <= screen[1] else max(0, top - height)
        return cls(control.page.tab, options, max(0, min(left, screen[0] - width)), top, width, rows)

    @property
    def rows(self) -> list[str]:
        shown = self.options[self.first : self.first + self.row_count]
        return [value if label in ("", value) else f"{value} ({label})" for value, label in shown]

    def describe(self) -> str:
        more = len(self.options) - self.row_count
        rest = f", and {more} more to scroll to" if more else ""
        return f"A list of suggestions is open: {', '.join(quoted(row[:80]) for row in self.rows)}{rest}."

    def index_at(self, point: Point) -> int | None:
        row = (point.y - self.top) // ROW_HEIGHT
        return self.first + row if 0 <= point.x - self.left < self.width and 0 <= row < self.row_count else None

    def scroll(self, rows: int) -> None:
        self.first = max(0, min(self.first + rows, len(self.options) - self.row_count))

    def step(self, by: int) -> None:
        self.marked = (min(by, 0) if self.marked is None else self.marked + by) % len(self.options)
        self.first = max(min(self.first, self.marked), self.marked - self.row_count + 1)

    async def pick(self, control: Element, index: int) -> None:
        await control.run("function () { this.select() }")
        await control.page.call("Input.insertText", {"text": self.options[index][0]})


class ListInput:
    """Sends input to an open list or picker. Each input method gives None if the input is for the page."""

    def __init__(self, frames: FrameSessions, size: tuple[int, int]) -> None:
        self._frames, self._size = frames, size
        self._document: int | None = None
        self._suggestions: Suggestions | None = None
        self._wants_suggestions = False

    def suggestions(self, page: Page) -> Suggestions | None:
        return self._suggestions if self._suggestions and self._suggestions.tab == page.tab else None

    def note_input(self, *, opens_suggestions: bool) -> None:
        """The page was given input."""
        self._suggestions, self._wants_suggestions = None, opens_suggestions

    async def refresh(self, page: Page) -> None:
        """Before a screenshot. It asks the page nothing unless suggestions may be due."""
        if self._wants_suggestions:
            await self.remark(page)

    async def remark(self, page: Page) -> str | None:
        with suppress(PageInterrupted, DevToolsError, TimeoutError):
            async with self._control(page, _TIMEOUT_S) as (control, has_popup):
                if control and has_popup:
                    with suppress(TimeoutError):  # Its document is easiest to find while it is new.
                        await asyncio.wait_for(self._popup(control), _TIMEOUT_S)
                    return "A list or picker is open."
                earlier = self.suggestions(page)
                async with asyncio.timeout(_TIMEOUT_S):
                    now = await Suggestions.of(control, self._size) if control and self._wants_suggestions else None
                if now and earlier and now.options == earlier.options and now.row_count == earlier.row_count:
                    now.first, now.marked = earlier.first, earlier.marked
                self._suggestions, self._wants_suggestions = now, self._wants_suggestions and control is not None
                return now.describe() if now else None
        return None

    async def click(self, page: Page, point: Point, button: Button, count: int) -> Effect | None:
        if (shown := self.suggestions(page)) and (index := shown.index_at(point)) is not None:
            return await self._suggest(page, shown, index) if button == "left" else Effect()
        async with self._popup_at(page, point) as (popup, corner):
            if popup is None:
                return None
            if button != "left":
                return Effect(detail="Only the left button picks")
            return Effect(detail=await picking.click(popup, _inside(point, corner), count))

    async def drag(self, page: Page, path: Sequence[Point]) -> Effect | None:
        async with self._popup_at(page, path[0]) as (popup, corner):
            if popup is None:
                return None
            return Effect(detail=await picking.drag(popup, _inside(path[0], corner), _inside(path[-1], corner)))

    async def scroll(self, page: Page, point: Point, direction: Direction, notches: int) -> Effect | None:
        pixels = {"down": 1, "up": -1}.get(direction, 0) * notches * NOTCH_PIXELS
        if (shown := self.suggestions(page)) and shown.index_at(point) is not None:
            shown.scroll(int(pixels / ROW_HEIGHT))
            return Effect()
        async with self._popup_at(page, point) as (popup, corner):
            if popup and pixels:
                await picking.scroll(popup, _inside(point, corner), pixels, notches)
            return Effect() if popup else None

    async def press(self, page: Page, keys: Sequence[str]) -> Effect | None:
        if (shown := self.suggestions(page)) is None:
            return None
        match list(keys):
            case ["ArrowDown" | "ArrowUp" as key]:
                shown.step(1 if key == "ArrowDown" else -1)
            case ["Enter"] if shown.marked is not None:
                return await self._suggest(page, shown, shown.marked)
            case _:
                return None
        return Effect()

    async def _suggest(self, page: Page, shown: Suggestions, index: int) -> Effect | None:
        self.note_input(opens_suggestions=False)
        async with focused_control(page, self._frames) as control:
            now = control and await Suggestions.of(control, self._size)
            if not (control and now and now.options == shown.options):
                raise UnsupportedError("the suggestions have changed", hint="click the field again", applied="no")
            await shown.pick(control, index)
        return Effect()

    @asynccontextmanager
    async def _control(self, page: Page, timeout_s: float | None) -> AsyncIterator[tuple[Element | None, bool]]:
        """The control in focus, if the page says so in time, and whether it has a popup."""
        async with AsyncExitStack() as stack:
            control, has_popup = None, False
            with suppress(PageInterrupted, DevToolsError, TimeoutError):
                async with asyncio.timeout(timeout_s):
                    control = await stack.enter_async_context(focused_control(page, self._frames))
                    has_popup = bool(control and await control.run(_HAS_POPUP))
            self._document = self._document if has_popup else None
            yield control, has_popup

    async def _popup(self, control: Element) -> Popup | None:
        popup = await Popup.find(control, self._document)
        self._document = popup.document if popup else None
        return popup

    @asynccontextmanager
    async def _popup_at(self, page: Page, point: Point) -> AsyncIterator[tuple[Popup | None, Point]]:
        """The popup that the point is in, and its top left corner."""
        # While one is known to be open, a click that missed it would be a false success.
        async with self._control(page, None if self._document else _TIMEOUT_S) as (control, has_popup):
            clock = asyncio.get_running_loop().time
            deadline = clock() + _OPENING_S
            while control and has_popup:
                if (popup := await self._popup(control)) and (place := await popup.place()):
                    yield popup if place.holds(point) else None, Point(int(place.left), int(place.top))
                    if place.holds(point):
                        with suppress(TimeoutError):  # The choice may have sent the tab to another page.
                            await asyncio.wait_for(popup.until_still(), _OPENING_S)
                    return
                if clock() > deadline:
                    raise UnsupportedError("a list or picker is open, which the mouse can't reach", hint=KEYS)
                await asyncio.sleep(_PAUSE_S)
                has_popup = await control.run(_HAS_POPUP)
            yield None, point


def _inside(point: Point, corner: Point) -> Point:
    return Point(point.x - corner.x, point.y - corner.y)
