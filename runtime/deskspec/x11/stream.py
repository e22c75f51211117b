"""The screen as a stream of pictures for recording, with the cursor painted in. A still screen is never captured."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass

from Xlib import X
from Xlib.error import XError
from Xlib.ext import damage, xfixes

from deskspec.computer.driver import RecordedFrame, Recorder, RecordHints
from deskspec.generated.core import DeviceUnavailableError
from deskspec.imaging import Pixels
from deskspec.imaging.pixels import Samples
from deskspec.x11.connection import Connection, DisplayAddress, XlibDisplay


@dataclass(frozen=True, eq=False)
class Shape:
    """A cursor's image, and the point in it that is the pointer's position."""

    pixels: Samples
    """BGRA, with the colours already multiplied by alpha."""
    hot_x: int
    hot_y: int


@dataclass(frozen=True)
class Cursor:
    """A cursor's shape at a place on the screen."""

    shape: Shape
    x: int
    y: int

    def painted_on(self, screen: Pixels) -> Pixels:
        """A copy of this BGRX picture, with as much of the cursor as lies on it."""
        import numpy as np

        picture = screen.array.copy()
        rows, shape_rows = _overlap(self.y - self.shape.hot_y, self.shape.pixels.shape[0], screen.height)
        columns, shape_columns = _overlap(self.x - self.shape.hot_x, self.shape.pixels.shape[1], screen.width)
        over, under = self.shape.pixels[shape_rows, shape_columns].astype(np.uint16), picture[rows, columns, :3]
        under[:] = np.minimum(over[..., :3] + under * (255 - over[..., 3:]) // 255, 255)
        return Pixels(picture, screen.layout)


class CursorWatch:
    """Tracks the cursor by XFIXES, on the connection's thread. It fetches a shape only when a new one is announced."""

    def __init__(self, display: XlibDisplay) -> None:
        self._display = display
        self._root = display.screen().root
        self._shape: Shape | None = None
        display.xfixes_query_version()
        display.xfixes_select_cursor_input(self._root, xfixes.XFixesDisplayCursorNotifyMask)
        self.fetch_shape()

    def fetch_shape(self) -> None:
        import numpy as np

        with suppress(XError):  # The server refuses a cursor whose app has left. The last shape stands in for it.
            image = self._display.xfixes_get_cursor_image(self._root)
            pixels = np.array(image.cursor_image, "<u4").view(np.uint8).reshape(image.height, image.width, 4)
            self._shape = Shape(pixels, image.xhot, image.yhot)

    def cursor(self) -> Cursor | None:
        """None while the pointer is on another screen, or has no known shape."""
        pointer = self._root.query_pointer()
        return Cursor(self._shape, pointer.root_x, pointer.root_y) if self._shape and pointer.same_screen else None


def _overlap(start: int, length: int, available: int) -> tuple[slice, slice]:
    """The part of a span that lies within 0..available: counted from 0, and from the span's own start."""
    first = max(start, 0)
    last = max(min(start + length, available), first)
    return slice(first, last), slice(first - start, last - start)


class ScreenStream(Recorder):
    """Records the screen. `capture` is the one that screenshots use, so a picture that both need is captured once.

    No name here holds a frame while it waits for the next, since that would keep a copy of the screen in memory.
    """

    def __init__(self, address: Callable[[], DisplayAddress], capture: Callable[[], Awaitable[Pixels]]) -> None:
        self._address, self._capture = address, capture
        self._resets = 0
        self._no_reset = asyncio.Event()
        self._no_reset.set()

    @contextmanager
    def carried_over(self) -> Iterator[None]:
        """A recording that loses its X server in this block goes on with the next, and knows of no failure."""
        self._no_reset.clear()
        try:
            yield
        finally:
            self._resets += 1
            self._no_reset.set()

    async def record(self, hints: RecordHints) -> AsyncGenerator[RecordedFrame, None]:
        while await self._no_reset.wait():
            resets = self._resets
            try:
                async with aclosing(self._record_one_server(hints)) as frames:
                    while True:
                        yield await anext(frames)
            except DeviceUnavailableError:
                if self._no_reset.is_set() and resets == self._resets:
                    raise

    async def _record_one_server(self, hints: RecordHints) -> AsyncGenerator[RecordedFrame, None]:
        async with Connection.open(self._address()) as connection:
            watch = await connection.call(lambda display: _ScreenWatch(display, with_cursor=hints.cursor))
            connection.on_reconnect(lambda _: self._require_same_server(connection))
            connection.on_reconnect(watch.attach)
            screen: Pixels | None = None
            shown_cursor, due = None, time.monotonic()
            while True:
                was_drawn_on, cursor = await connection.read(lambda _: watch.look())
                captured_at, is_new = time.monotonic(), cursor != shown_cursor
                if screen is None or was_drawn_on:
                    screen, has_changed = await self._capture_after(screen)
                    is_new |= has_changed
                if is_new:
                    shown_cursor = cursor
                    yield RecordedFrame(
                        await asyncio.to_thread(cursor.painted_on, screen) if cursor else screen, captured_at
                    )
                due = max(due + 1 / hints.fps, time.monotonic())  # No burst to catch up.
                await asyncio.sleep(due - time.monotonic())

    async def _capture_after(self, last: Pixels | None) -> tuple[Pixels, bool]:
        """The screen, and whether it differs from the last."""
        from deskspec.imaging.difference import differ

        screen = await self._capture()
        return screen, last is None or await asyncio.to_thread(differ, last, screen)

    def _require_same_server(self, connection: Connection) -> None:
        """A new server has the old one's name, and is recorded only once it has been set up."""
        if self._address() is not connection.address:
            raise DeviceUnavailableError("the X server was replaced")


class _ScreenWatch:
    """Watches on the connection's thread. Without DAMAGE it always reports drawing; without XFIXES it has no cursor."""

    def __init__(self, display: XlibDisplay, *, with_cursor: bool) -> None:
        self._with_cursor = with_cursor
        self.attach(display)

    def attach(self, display: XlibDisplay) -> None:
        self._display = display
        root = display.screen().root
        root.change_attributes(event_mask=X.StructureNotifyMask)  # A new size need not come with any drawing.
        self._subscription: int | None = None
        if display.has_extension(damage.extname):
            display.damage_query_version()
            self._subscription = damage.damage_create(root, damage.DamageReportNonEmpty)
        has_cursor = self._with_cursor and display.has_extension(xfixes.extname)
        self._cursor_watch = CursorWatch(display) if has_cursor else None
        self._is_first_look = True

    def look(self) -> tuple[bool, Cursor | None]:
        """Whether the screen may have changed since the last look, and the cursor."""
        was_drawn_on, self._is_first_look = self._read_events() or self._is_first_look, False
        if was_drawn_on and self._subscription is not None:
            self._display.damage_subtract(self._subscription)
            # The capture goes over another socket, and must not overtake this, or a drawing between them is missed.
            self._display.sync()
        return was_drawn_on, self._cursor_watch.cursor() if self._cursor_watch else None

    def _read_events(self) -> bool:
        """Take in a new cursor shape, and say whether the screen may have changed."""
        kinds = {self._display.next_event().type for _ in range(self._display.pending_events())}
        codes = self._display.extension_event
        if self._cursor_watch and codes.DisplayCursorNotify[0] in kinds:
            self._cursor_watch.fetch_shape()
        return self._subscription is None or codes.DamageNotify in kinds or X.ConfigureNotify in kinds
