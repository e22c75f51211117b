"""A US keyboard and a mouse, as CDP input events. The browser keeps no state for them, so all of it is here."""

import asyncio
import string
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

from deskspec._util.concurrency import run_shielded
from deskspec.computer import KeyTiming, Point
from deskspec.computer.dragging import FRAME_S, move_at_apps_pace, route
from deskspec.computer.driver import Pace, UntilIdle, next_burst
from deskspec.generated.computer import Button, Direction
from deskspec.headless.page import Page, PageInterrupted

_MODIFIER_BITS = {"Alt": 1, "Control": 2, "Meta": 4, "Shift": 8}
_LEFT_SIDE = 1

# `code`: the key's character, its character with Shift, and its Windows virtual key code.
_PRINTING = {
    **{f"Key{capital}": (capital.lower(), capital, ord(capital)) for capital in string.ascii_uppercase},
    **{f"Digit{digit}": (digit, sign, ord(digit)) for digit, sign in zip(string.digits, ")!@#$%^&*(", strict=True)},
    "Space": (" ", " ", 32),
    "Semicolon": (";", ":", 186),
    "Equal": ("=", "+", 187),
    "Comma": (",", "<", 188),
    "Minus": ("-", "_", 189),
    "Period": (".", ">", 190),
    "Slash": ("/", "?", 191),
    "Backquote": ("`", "~", 192),
    "BracketLeft": ("[", "{", 219),
    "Backslash": ("\\", "|", 220),
    "BracketRight": ("]", "}", 221),
    "Quote": ("'", '"', 222),
}
_CODE_OF = {character: code for code, (plain, shifted, _) in _PRINTING.items() for character in (plain, shifted)}

# Named keys whose `code` is their name.
_VIRTUAL_CODES = {
    "Backspace": 8,
    "Tab": 9,
    "Enter": 13,
    "Pause": 19,
    "CapsLock": 20,
    "Escape": 27,
    "PageUp": 33,
    "PageDown": 34,
    "End": 35,
    "Home": 36,
    "ArrowLeft": 37,
    "ArrowUp": 38,
    "ArrowRight": 39,
    "ArrowDown": 40,
    "Select": 41,
    "PrintScreen": 44,
    "Insert": 45,
    "Delete": 46,
    "Help": 47,
    "ContextMenu": 93,
    **{f"F{number}": 111 + number for number in range(1, 25)},
    "NumLock": 144,
    "ScrollLock": 145,
    "BrowserBack": 166,
    "BrowserForward": 167,
    "BrowserRefresh": 168,
    "BrowserStop": 169,
    "BrowserSearch": 170,
    "BrowserFavorites": 171,
    "BrowserHome": 172,
    "AudioVolumeMute": 173,
    "AudioVolumeDown": 174,
    "AudioVolumeUp": 175,
    "MediaTrackNext": 176,
    "MediaTrackPrevious": 177,
    "MediaStop": 178,
    "MediaPlayPause": 179,
}
_MODIFIER_CODES = {"Shift": 16, "Control": 17, "Alt": 18, "Meta": 91}

# On macOS these are the menu's work and not the page's, so they must be named. Elsewhere naming them is harmless.
_EDITING = {"a": "selectAll", "c": "copy", "x": "cut", "v": "paste", "z": "undo", "Z": "redo", "y": "redo"}
_EDITING_KEYS = {"Copy": "copy", "Cut": "cut", "Paste": "paste", "Undo": "undo", "Redo": "redo"}
# What Chromium on Linux scrolls for a notch of a real wheel.
NOTCH_PIXELS = 120
# A drag starts only after the pointer has left the press, and a target must see it arrive before the drop.
_MIN_MOVES_PER_LEG = 3

_BUTTON_BITS = {"left": 1, "right": 2, "middle": 4, "back": 8, "forward": 16}
_WHEEL = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
_TYPED_KEYS = {"\n": "Enter", "\t": "Tab"}


@dataclass(frozen=True)
class _PhysicalKey:
    """A physical key, as a page's key events describe it."""

    code: str = ""
    virtual_code: int = 0
    location: int = 0


def unshifted(key: str) -> str:
    return _PRINTING[_CODE_OF[key]][0] if key in _CODE_OF else key


def needs_shift(key: str) -> bool:
    return key != unshifted(key)


def modifier_bits(down: Collection[str]) -> int:
    return sum(bit for name, bit in _MODIFIER_BITS.items() if name in down)


def key_event(key: str, down: Collection[str], *, pressed: bool) -> dict[str, object]:
    """The parameters of `Input.dispatchKeyEvent`. `down` are the keys that are down once it has happened."""
    physical = _physical(key)
    if "Shift" in down and key in _CODE_OF:
        key = _PRINTING[physical.code][1]
    event: dict[str, object] = {
        "type": "rawKeyDown" if pressed else "keyUp",
        "key": key,
        "code": physical.code,
        "windowsVirtualKeyCode": physical.virtual_code,
        "location": physical.location,
        "modifiers": modifier_bits(down),
    }
    if not pressed:
        return event
    commanding = "Control" in down or "Meta" in down
    if command := _EDITING.get(key) if commanding and "Alt" not in down else _EDITING_KEYS.get(key):
        event["commands"] = [command]
    text = "\r" if key == "Enter" else key
    if len(text) == 1 and not commanding and "Alt" not in down:
        event.update(type="keyDown", text=text, unmodifiedText=text)
    return event


def _physical(key: str) -> _PhysicalKey:
    if code := _CODE_OF.get(key):
        return _PhysicalKey(code, _PRINTING[code][2])
    if key in _MODIFIER_CODES:
        return _PhysicalKey(f"{key}Left", _MODIFIER_CODES[key], _LEFT_SIDE)
    if key in _VIRTUAL_CODES:
        return _PhysicalKey(key, _VIRTUAL_CODES[key])
    return _PhysicalKey()


class CdpInput:
    """Sends key and mouse events to a page, and tracks the pointer and what is held down."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """For a new browser, in which nothing is down."""
        self.position = Point(0, 0)
        self.keys: list[str] = []
        self._buttons: list[Button] = []

    async def key_down(self, page: Page, key: str) -> None:
        if key not in self.keys:
            self.keys.append(key)
        await page.call("Input.dispatchKeyEvent", key_event(key, self.keys, pressed=True))

    async def key_up(self, page: Page, key: str) -> None:
        with suppress(ValueError):
            self.keys.remove(key)
        with suppress(PageInterrupted):
            await page.call("Input.dispatchKeyEvent", key_event(key, self.keys, pressed=False))

    @asynccontextmanager
    async def holding(self, page: Page, keys: Sequence[str]) -> AsyncIterator[None]:
        """Keep keys down for a block. A modifier that was down before it stays down."""
        async with AsyncExitStack() as stack:
            for key in with_shift(keys):
                if key not in self.keys:
                    stack.push_async_callback(self._shielded_key_up, page, key)
                await self.key_down(page, key)
            yield

    async def press(self, page: Page, keys: Sequence[str], timing: KeyTiming) -> None:
        pace = await timing.keep_up(0)
        await self._tap(page, keys, timing, pace)
        if pace.is_polled:
            await timing.keep_up(1)

    async def type_text(self, page: Page, text: str, timing: KeyTiming) -> int:
        """Return how many characters were typed: a dialog, or the tab's end, stops the rest."""
        typed = events = 0
        while typed < len(text):
            pace = await timing.keep_up(events)
            # Until the first key, a frame may not know that it has the focus.
            burst = next_burst(text, typed, 1 if pace.is_polled or not typed else pace.burst or len(text))
            for character in burst:
                if typed:
                    await asyncio.sleep(timing.type_delay_ms / 1000)
                if page.is_blocked:
                    return typed
                with suppress(PageInterrupted):
                    await self._tap(page, [_TYPED_KEYS.get(character, character)], timing, pace)
                typed += 1
            events = 1 if pace.is_polled else 2 * len(burst)
        if text and pace.is_polled:
            await timing.keep_up(events)
        return typed

    async def move(self, page: Page, point: Point) -> None:
        self.position = point
        await self._mouse(page, "mouseMoved", button=self._buttons[0] if self._buttons else "none")

    async def button_down(self, page: Page, button: Button, click_count: int = 1) -> None:
        if button not in self._buttons:
            self._buttons.append(button)
        await self._mouse(page, "mousePressed", button=button, clickCount=click_count)

    async def button_up(self, page: Page, button: Button, click_count: int = 1) -> None:
        with suppress(ValueError):
            self._buttons.remove(button)
        with suppress(PageInterrupted):
            await self._mouse(page, "mouseReleased", button=button, clickCount=click_count)

    async def click(self, page: Page, point: Point, button: Button, count: int) -> None:
        # The page would answer the move only at its next frame. The press that follows makes it take the move at once.
        self.position = point
        page.send("Input.dispatchMouseEvent", self._mouse_event("mouseMoved", button="none"))
        for click_count in range(1, count + 1):
            try:
                await self.button_down(page, button, click_count)
            finally:
                await run_shielded(self.button_up(page, button, click_count))

    async def drag(self, page: Page, path: Sequence[Point], button: Button, pace: int | UntilIdle) -> None:
        """`pace` is a duration in milliseconds, or the wait after each move."""
        await self.move(page, path[0])
        try:
            await self.button_down(page, button)
            if isinstance(pace, int):
                await self._move_in_time(page, path, pace / 1000)
            else:
                await move_at_apps_pace(path, partial(self.move, page), pace)
        except asyncio.CancelledError:
            await run_shielded(self._cancel_drag(page))
            raise
        finally:
            await run_shielded(self.button_up(page, button))

    async def scroll(self, page: Page, point: Point, direction: Direction, notches: int) -> None:
        await self.move(page, point)
        x, y = _WHEEL[direction]
        for _ in range(notches):
            await self._mouse(page, "mouseWheel", deltaX=x * NOTCH_PIXELS, deltaY=y * NOTCH_PIXELS)

    async def _tap(self, page: Page, keys: Sequence[str], timing: KeyTiming, pace: Pace) -> None:
        async with self.holding(page, keys):
            await asyncio.sleep(timing.tap_hold_ms / 1000)
            if pace.is_polled:
                await timing.keep_up(1)

    async def _move_in_time(self, page: Page, path: Sequence[Point], duration_s: float) -> None:
        clock = asyncio.get_running_loop().time
        started = clock()
        for progress, point in route(path, max(round(duration_s / FRAME_S), _MIN_MOVES_PER_LEG * (len(path) - 1))):
            await asyncio.sleep(started + progress * duration_s - clock())
            await self.move(page, point)
        # A target that was entered by the last move accepts a drop only after a `dragover`.
        await self.move(page, path[-1])

    async def _cancel_drag(self, page: Page) -> None:
        """Or the release would drop the thing halfway."""
        with suppress(PageInterrupted):
            # The move in flight may be starting the drag, which can't be cancelled until the browser knows of it.
            await self.move(page, self.position)
            await page.call("Input.cancelDragging")

    async def _shielded_key_up(self, page: Page, key: str) -> None:
        await run_shielded(self.key_up(page, key))

    async def _mouse(self, page: Page, kind: str, **details: object) -> None:
        await page.call("Input.dispatchMouseEvent", self._mouse_event(kind, **details))

    def _mouse_event(self, kind: str, **details: object) -> dict[str, object]:
        state = {"modifiers": modifier_bits(self.keys), "buttons": sum(_BUTTON_BITS[held] for held in self._buttons)}
        return {"type": kind, **self.position._asdict(), **state, **details}


def with_shift(keys: Sequence[str]) -> list[str]:
    """The keys with Shift before the first that needs it, and Super as Meta, which is its name on the web."""
    pressed: list[str] = []
    for key in keys:
        if needs_shift(key) and "Shift" not in pressed:
            pressed.append("Shift")
        pressed.append("Meta" if key == "Super" else key)
    return pressed
