"""The terminal: xterm, set up to be read from a screenshot."""

import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, suppress
from importlib.resources import files
from pathlib import Path

from Xlib import X
from Xlib.error import XError

from deskspec.process import Child, Session
from deskspec.x11.connection import Connection, XlibDisplay
from deskspec.x11.launch import launched
from deskspec.x11.properties import root_numbers
from deskspec.x11.wallpaper import HINT_HEIGHT

_PADDING = 10
_CELL_WIDTH, _CELL_HEIGHT = 10, 19  # Of the font below, in pixels.
_MIN_COLUMNS, _MAX_COLUMNS, _MAX_ROWS = 8, 100, 30
_MARGIN = 30
# A start-up file in the home may be slow, or print no prompt at all. The desktop starts all the same.
_PROMPT_TIMEOUT_S = 5
_PALETTE = (
    *("#24292f", "#cf222e", "#116329", "#7d4e00", "#0550ae", "#8250df", "#1b7c83", "#6e7781"),
    *("#57606a", "#a40e26", "#1a7f37", "#9a6700", "#0969da", "#a475f9", "#3192aa", "#8c959f"),
)
_RESOURCES = {
    "faceName": "DejaVu Sans Mono",
    "faceSize": "12",
    "background": "#fbfcfd",
    "foreground": "#1f2328",
    "cursorColor": "#0969da",
    "internalBorder": str(_PADDING),
    "locale": "false",
    "utf8": "2",
    "metaSendsEscape": "true",
    "saveLines": "5000",
    "translations": r"#override Ctrl Shift <Key>C: copy-selection(CLIPBOARD)\n"
    "Ctrl Shift <Key>V: insert-selection(CLIPBOARD)",
    **{f"color{index}": colour for index, colour in enumerate(_PALETTE)},
}


class Terminal:
    """Builds the command line of xterm, and opens the desktop's first terminal."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._shell = [session.env["SHELL"]]
        if Path(self._shell[0]).name == "bash":
            start_up = files("deskspec.x11").joinpath("config/bashrc").read_bytes()
            self._shell += ["--rcfile", str(session.write_runtime_file("bashrc", start_up))]

    def command(self, *options: str) -> Sequence[str]:
        resources = [word for name, value in _RESOURCES.items() for word in ("-xrm", f"XTerm.vt100.{name}: {value}")]
        return ["xterm", "-title", "Terminal", "-ut", *resources, *options, "-e", *self._shell]

    def first_window(self, connection: Connection, size: tuple[int, int]) -> AbstractAsyncContextManager[Child]:
        """Open a terminal below the wallpaper's hint, and wait until it has the focus and shows its prompt."""
        give_up = time.monotonic() + _PROMPT_TIMEOUT_S

        async def is_ready() -> bool:
            colours = await connection.call(_colours_in_first_line)
            # The background and the cursor make two. Smoothed text makes more.
            return colours > 2 or (colours > 0 and time.monotonic() > give_up)

        return launched(self._session, self.command("-geometry", _geometry(*size)), is_ready)


def _geometry(width: int, height: int) -> str:
    columns = max(_MIN_COLUMNS, min(_MAX_COLUMNS, (width - 2 * _MARGIN) // _CELL_WIDTH))
    rows = max(1, min(_MAX_ROWS, (height - HINT_HEIGHT - 3 * _MARGIN) // _CELL_HEIGHT))
    left = max(0, (width - columns * _CELL_WIDTH) // 2 - _PADDING)
    top = HINT_HEIGHT + _PADDING if height > HINT_HEIGHT + 3 * _MARGIN else 0
    return f"{columns}x{rows}+{left}+{top}"


def _colours_in_first_line(display: XlibDisplay) -> int:
    """At the start of the active window's first line of text; 0 while there is no such window."""
    active = root_numbers(display, "_NET_ACTIVE_WINDOW")
    if active and active[0]:
        window = display.create_resource_object("window", active[0])
        with suppress(XError):
            data = window.get_image(_PADDING, _PADDING, 3 * _CELL_WIDTH, _CELL_HEIGHT, X.ZPixmap, 0xFFFFFF).data
            return len(set(memoryview(data).cast("I")))
    return 0
