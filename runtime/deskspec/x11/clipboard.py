"""The clipboard (ICCCM, section 2). X keeps no text: the program that copied owns a selection, and serves each paste.

So each read, and each text that we wrote, has a connection of its own for just as long as it lasts. No other program
can hold up input or captures, nothing is held while idle, and nothing outlives its X server.
"""

import asyncio
import logging
import select
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from Xlib import X, Xatom
from Xlib.error import BadAtom
from Xlib.protocol.event import SelectionNotify
from Xlib.xobject.drawable import Window

from deskspec._util.concurrency import TaskScope
from deskspec.computer.driver import Clipboard
from deskspec.generated import core
from deskspec.generated.clipboard import MAX_TEXT_BYTES, ClipboardTooLargeError, Content, Selection
from deskspec.generated.core import DeviceUnavailableError, LimitExceededError
from deskspec.x11.connection import STALL_TIMEOUT_S, Connection, DisplayAddress, XlibDisplay

logger = logging.getLogger(__name__)

_MAX_READS = 16  # Each takes one of the X server's few hundred places for clients.
_LAST_PASTE_S = 5  # Once the text is replaced, a paste under way is given up after this long a silence.
_PIECE_BYTES = 1 << 17  # Half of the largest request that every X server takes.
_MAX_PASTES = 64  # Long ones under way. Past it, the one that has been silent for longest is given up.
_TEXT_FORMATS = ("UTF8_STRING", "text/plain;charset=utf-8", "STRING", "text/plain")  # The best first.
_NOT_CONTENT = {"TARGETS", "TIMESTAMP", "MULTIPLE", "SAVE_TARGETS", "DELETE", "TK_APPLICATION", "TK_WINDOW"}
_MAX_FORMATS = 256  # Each name is a round trip. Office suites offer a few dozen.
_LOOK_AGAIN_S = 0.1  # Core X doesn't tell us when an owner ends without answering.


class X11Clipboard(Clipboard):
    """Reads and writes X selections. What was written can be pasted until the scope `owners` is closed."""

    selections = ("clipboard", "primary")

    def __init__(self, address: Callable[[], DisplayAddress], owners: TaskScope) -> None:
        self._address, self._owners = address, owners
        self._reads = asyncio.Semaphore(_MAX_READS)

    async def read(self, selection: Selection, timeout_s: float) -> Content:
        if self._reads.locked():
            raise LimitExceededError(f"{_MAX_READS} reads of the clipboard are under way already")
        async with self._reads, Connection.open(self._address()) as connection:
            return await connection.call(
                lambda display: SelectionReader(display, selection.upper(), timeout_s).content(),
                timeout_s=timeout_s + STALL_TIMEOUT_S,
            )

    async def write(self, selection: Selection, text: str) -> None:
        taken: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        owner = self._owners.start(_own(self._address(), selection.upper(), text, taken), awaited=True)
        try:
            await asyncio.wait([taken, owner], return_when=asyncio.FIRST_COMPLETED)
        finally:
            if not taken.done():  # A write that was given up must not land after a later one.
                owner.cancel()
        if owner.done():
            owner.result()


async def _own(address: DisplayAddress, selection: str, text: str, taken: asyncio.Future[None]) -> None:
    """Take a selection, and serve it until it is another's or the server is gone."""
    async with Connection.open(address) as connection:
        owner = await connection.call(lambda display: SelectionOwner(display, selection, text))
        taken.set_result(None)
        try:
            while await connection.call(lambda _: owner.serve()):
                async with asyncio.timeout(None if owner.has_selection else _LAST_PASTE_S):
                    await connection.readable()
        except Exception as error:  # The writer has gone on by now, so only the log can tell.
            if not isinstance(error, DeviceUnavailableError | TimeoutError):
                logger.exception("serving the clipboard failed")


class SelectionOwner:
    """Takes a selection when it is made, and hands its text to programs that paste. Every method blocks."""

    def __init__(self, display: XlibDisplay, selection: str, text: str) -> None:
        self._display = display
        self._formats = _formats(display, text)
        self._pastes: dict[tuple[int, int], tuple[int, memoryview]] = {}
        """The type and the rest of each long paste, by its window and property."""
        window = display.screen().root.create_window(0, 0, 1, 1, 0, X.CopyFromParent, event_mask=X.PropertyChangeMask)
        self._since = _server_time(display, window)
        window.set_selection_owner(display.get_atom(selection), self._since)
        # If it isn't ours, something was copied just after us, which is no failure.
        self.has_selection: bool = display.get_selection_owner(display.get_atom(selection)) == window

    def serve(self) -> bool:
        """Deal with all that has arrived, and say whether more may come."""
        while self._display.pending_events():
            event = self._display.next_event()
            if event.type == X.SelectionRequest:
                self._answer(event)
            elif event.type == X.PropertyNotify and event.state == X.PropertyDelete:
                self._send_next_piece(event.window, event.atom)
            elif event.type == X.SelectionClear:
                self.has_selection = False
            self._display.sync()  # The connection may be closed next, which would drop what is unread.
        return self.has_selection or bool(self._pastes)

    def _answer(self, request: Any) -> None:
        place = request.property or request.target  # Old programs name no property.
        is_put = self._put(request.requestor, place, request.target)
        request.requestor.send_event(
            SelectionNotify(
                time=request.time,
                requestor=request.requestor,
                selection=request.selection,
                target=request.target,
                property=place if is_put else X.NONE,
            )
        )

    def _put(self, window: Window, place: int, target: int) -> bool:
        atom = self._display.get_atom
        self._pastes.pop((window.id, place), None)
        if target == atom("TARGETS"):
            _put_numbers(window, place, Xatom.ATOM, [atom("TARGETS"), atom("TIMESTAMP"), *self._formats])
        elif target == atom("TIMESTAMP"):
            _put_numbers(window, place, Xatom.INTEGER, [self._since])
        elif target in self._formats:
            self._put_text(window, place, *self._formats[target])
        else:
            return False
        return True

    def _put_text(self, window: Window, place: int, kind: int, data: bytes) -> None:
        if len(data) <= _PIECE_BYTES:
            window.change_property(place, kind, 8, data)
            return
        if len(self._pastes) >= _MAX_PASTES:
            del self._pastes[next(iter(self._pastes))]
        self._pastes[window.id, place] = kind, memoryview(data)
        window.change_attributes(event_mask=X.PropertyChangeMask)  # It asks for each piece by deleting the last.
        _put_numbers(window, place, self._display.get_atom("INCR"), [len(data)])

    def _send_next_piece(self, window: Window, place: int) -> None:
        """An empty piece is the last."""
        if paste := self._pastes.pop((window.id, place), None):
            kind, rest = paste
            window.change_property(place, kind, 8, bytes(rest[:_PIECE_BYTES]))
            if rest:
                self._pastes[window.id, place] = kind, rest[_PIECE_BYTES:]


def _formats(display: XlibDisplay, text: str) -> dict[int, tuple[int, bytes]]:
    """The type and the bytes for each target. Latin-1 is offered only if it loses nothing."""
    data = text.encode()
    utf8, mime = display.get_atom("UTF8_STRING"), display.get_atom("text/plain;charset=utf-8")
    formats = {utf8: (utf8, data), mime: (mime, data), display.get_atom("TEXT"): (utf8, data)}
    with suppress(UnicodeEncodeError):
        formats[Xatom.STRING] = Xatom.STRING, data if text.isascii() else text.encode("latin-1")
    return formats


def _put_numbers(window: Window, place: int, kind: int, numbers: Sequence[int]) -> None:
    window.change_property(place, kind, 32, numbers)


def _server_time(display: XlibDisplay, window: Window) -> int:
    """X tells the time only in events."""
    window.change_property(Xatom.WM_NAME, Xatom.STRING, 8, b"")
    while (event := display.next_event()).type != X.PropertyNotify:
        pass
    return int(event.time)


class _OwnerGoneError(Exception):
    """The selection's owner ended without answering."""


class SelectionReader:
    """One blocking read. Its connection is closed after it, so that no late answer is taken for another's."""

    def __init__(self, display: XlibDisplay, selection: str, timeout_s: float) -> None:
        self._display = display
        self._selection, self._place = display.get_atom(selection), display.get_atom("DESKSPEC_SELECTION")
        self._timeout_s, self._deadline = timeout_s, time.monotonic() + timeout_s
        root = display.screen().root
        self._window = root.create_window(0, 0, 1, 1, 0, X.CopyFromParent, event_mask=X.PropertyChangeMask)

    def content(self) -> Content:
        try:
            formats = self._formats()
            while (text := self._best_text(formats)) is None:
                earlier, formats = formats, self._formats()  # Something may have been copied between our questions.
                if formats == earlier:
                    return Content(kind="other", formats=formats) if formats else Content(kind="empty")
        except _OwnerGoneError:
            return Content(kind="empty")
        return Content(kind="text", text=text)

    def _best_text(self, formats: list[str] | None) -> str | None:
        for name in _TEXT_FORMATS:
            if (formats is None or name in formats) and (text := self._text(name)) is not None:
                return text
        return None

    def _formats(self) -> list[str] | None:
        """None if there is no owner, or it won't say."""
        answer = self._ask("TARGETS")
        if answer is None or answer.format != 32 or answer.property_type == self._display.get_atom("INCR"):
            return None
        return [name for name in self._names(answer.value[:_MAX_FORMATS]) if name not in _NOT_CONTENT]

    def _names(self, atoms: Iterable[int]) -> Iterator[str]:
        for atom in atoms:
            with suppress(BadAtom):
                yield self._display.get_atom_name(atom)

    def _text(self, name: str) -> str | None:
        answer = self._ask(name)
        if answer is None:
            return None
        data, kind = bytearray(), None
        for piece in self._pieces() if answer.property_type == self._display.get_atom("INCR") else [answer]:
            if piece.format != 8:
                return None
            data += piece.value
            kind = piece.property_type
            if piece.bytes_after or len(data) > MAX_TEXT_BYTES:
                raise ClipboardTooLargeError(f"the clipboard's text has more than {MAX_TEXT_BYTES} bytes")
        return data.decode("latin-1" if kind == Xatom.STRING else "utf-8", errors="replace")

    def _ask(self, target: str) -> Any:
        """The property that the owner answers with, or None for a refusal."""
        self._window.convert_selection(self._selection, self._display.get_atom(target), self._place, X.CurrentTime)
        notice = self._wait_for(lambda event: event.type == X.SelectionNotify)
        return self._take() if notice.property else None

    def _pieces(self) -> Iterator[Any]:
        """Taking one asks for the next, and an empty one is the end."""
        while True:
            self._wait_for(lambda event: event.type == X.PropertyNotify and event.state == X.PropertyNewValue)
            if piece := self._take():
                if not piece.value:
                    return
                yield piece

    def _take(self) -> Any:
        """In two requests: one would put an event before its reply, which python-xlib then copies byte by byte."""
        found = self._window.get_property(self._place, X.AnyPropertyType, 0, MAX_TEXT_BYTES // 4)
        if found:
            self._window.delete_property(self._place)
        return found

    def _wait_for(self, is_wanted: Callable[[Any], bool]) -> Any:
        self._display.flush()
        while (left_s := self._deadline - time.monotonic()) > 0:
            if self._display.pending_events():
                if is_wanted(event := self._display.next_event()):
                    return event
            elif not (self._is_readable_within(min(left_s, _LOOK_AGAIN_S)) or self._has_owner()):
                raise _OwnerGoneError
        raise core.TimeoutError(
            f"the app that copied last did not hand its text over within {self._timeout_s:g} s",
            hint="it may be busy or stalled",
            applied="no",
        )

    def _is_readable_within(self, timeout_s: float) -> bool:
        readable, _, _ = select.select([self._display], [], [], timeout_s)
        return bool(readable)

    def _has_owner(self) -> bool:
        return bool(self._display.get_selection_owner(self._selection) != X.NONE)
