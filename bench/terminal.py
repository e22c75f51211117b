"""A native app's plain text: a desktop's xterm, over the whole screen."""

import asyncio
import math
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TextIO

from deskspec.process import Session
from deskspec.x11.terminal import Terminal

_CELL_WIDTH, _CELL_HEIGHT = 10, 19
_MARKER_CELLS = 12
_HIDE_CURSOR, _NO_WRAPPING = "\x1b[?25l", "\x1b[?7l"


class TextScreen:
    """Writes to the terminal. Like the page, it ends each change by painting the bottom right corner."""

    def __init__(self, pipe: TextIO, columns: int, rows: int, text: str) -> None:
        self._pipe, self._columns, self._rows, self._text = pipe, columns, rows, text
        self._shown: tuple[int, int] | None = None

    async def draw(self, scroll: int, paper: int, marker: int) -> None:
        parts = [_HIDE_CURSOR, _NO_WRAPPING]
        if self._shown != (scroll, paper):
            self._shown = scroll, paper
            parts.append(_background(paper * 0x010101))
            for row in range(self._rows):
                start = (scroll + row * self._columns) % (len(self._text) - self._columns)
                parts += _move(row, 0), self._text[start : start + self._columns]
        parts.append(_background(marker))
        for row in (self._rows - 2, self._rows - 1):
            parts += _move(row, self._columns - _MARKER_CELLS), " " * _MARKER_CELLS
        await asyncio.to_thread(print, "".join(parts), end="", file=self._pipe, flush=True)


@asynccontextmanager
async def open_terminal(session: Session, size: tuple[int, int], text: str) -> AsyncIterator[TextScreen]:
    columns, rows = math.ceil(size[0] / _CELL_WIDTH), math.ceil(size[1] / _CELL_HEIGHT)
    fifo = session.runtime_dir / "terminal"
    os.mkfifo(fifo, 0o644)
    options = ("-xrm", "XTerm.overrideRedirect: true", "-xrm", "XTerm.vt100.internalBorder: 0", "-bw", "0")
    command = Terminal(session).command(*options, "-geometry", f"{columns}x{rows}+0+0")
    # Opened for reading too, so that this needn't wait for the reader.
    with os.fdopen(os.open(fifo, os.O_RDWR), "w", encoding="ascii", errors="replace") as pipe:
        xterm = await session.spawn([*command[: command.index("-e")], "-e", "cat", fifo])
        try:
            yield TextScreen(pipe, columns, rows, text)
        finally:
            await xterm.stop(grace_s=0)
            fifo.unlink()


def _move(row: int, column: int) -> str:
    return f"\x1b[{row + 1};{column + 1}H"


def _background(colour: int) -> str:
    return "\x1b[48;2;{};{};{}m".format(*colour.to_bytes(3))
