"""A window that is all swatch. A click paints it at once, and each of `KEYS` in its own late way. `z` starts a spinner.

It runs on the system's Python, which has the toolkits. Usage: native_app.py gtk|qt|tk
"""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

KEYS = {
    "computing": "c",
    "timer": "t",
    "animation": "a",
    "thread": "h",
    "sleeping thread": "s",
    "child process": "p",
    "computing, then timer": "b",
}
SPINNER_KEY = "z"
TITLE = "Swatch"
_SIZE = 600, 400

Job = Callable[[], object]


class Swatch:
    """The reactions, over a toolkit's own ways to paint, to wait, and to be called from another thread."""

    def __init__(
        self, fill: Callable[[bool, str], object], later: Callable[[int, Job], object], soon: Callable[[Job], object]
    ) -> None:
        self._fill, self._later, self._soon = fill, later, soon
        self._count = 0
        self._paint()

    def click(self) -> None:
        self._count += 1
        self._paint()

    def key(self, key: str) -> None:
        reactions: dict[str, Job] = {
            "c": lambda: _then(_compute, self._paint),
            "t": lambda: self._later(250, self._paint),
            "a": lambda: self._fade(12),
            "h": lambda: self._in_thread(_compute),
            "s": lambda: self._in_thread(lambda: time.sleep(0.6)),
            "p": lambda: self._in_thread(
                lambda: subprocess.run(["sh", "-c", "ls -R /usr/share/X11 >/dev/null; sleep 0.2"])
            ),
            "b": lambda: _then(_compute, lambda: self._later(300, self._paint)),
        }
        if key == SPINNER_KEY:
            self._spin(0)
        elif key in reactions:
            self._count += 1
            reactions[key]()

    def _paint(self) -> None:
        self._fill(False, f"#{self._count % 256:02x}{self._count >> 8:02x}c9")

    def _fade(self, left: int) -> None:
        self._fill(False, f"#0000{left * 10:02x}")
        self._later(40, (lambda: self._fade(left - 1)) if left else self._paint)

    def _spin(self, turn: int) -> None:
        self._fill(True, f"#{turn * 16 % 256:02x}8000")
        self._later(30, lambda: self._spin(turn + 1))

    def _in_thread(self, work: Job) -> None:
        threading.Thread(target=_then, args=[work, lambda: self._soon(self._paint)]).start()


def _then(first: Job, second: Job) -> None:
    first()
    second()


def _compute() -> None:
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        pass


def run_tk() -> None:
    import tkinter

    root = tkinter.Tk()
    root.title(TITLE)
    root.geometry("{}x{}".format(*_SIZE))
    spinner = tkinter.Frame(root)
    spinner.place(x=400, y=40, width=80, height=80)
    swatch = Swatch(
        lambda small, fill: (spinner if small else root).configure(background=fill), root.after, root.after_idle
    )
    root.bind("<Button>", lambda _: swatch.click())
    root.bind("<Key>", lambda event: swatch.key(event.char))
    root.mainloop()


def run_gtk() -> None:
    import gi

    gi.require_versions({"Gtk": "3.0", "Gdk": "3.0"})
    from gi.repository import Gdk, GLib, Gtk

    window, layout, spinner = Gtk.Window(title=TITLE), Gtk.Fixed(), Gtk.EventBox(width_request=80, height_request=80)
    layout.put(spinner, 400, 40)
    window.add(layout)
    window.set_default_size(*_SIZE)
    window.add_events(Gdk.EventMask.BUTTON_PRESS_MASK)
    styles = [Gtk.CssProvider(), Gtk.CssProvider()]
    for widget, style in zip((window, spinner), styles, strict=True):
        widget.get_style_context().add_provider(style, Gtk.STYLE_PROVIDER_PRIORITY_USER)
    swatch = Swatch(
        lambda small, fill: styles[small].load_from_data(f"* {{ background: {fill} }}".encode()),
        lambda ms, job: GLib.timeout_add(ms, _then, job, bool),
        GLib.idle_add,
    )

    def on_press(_: object, event: Any) -> bool:
        if event.type == Gdk.EventType.BUTTON_PRESS:  # A double click is a further event.
            swatch.click()
        return True

    window.connect("button-press-event", on_press)
    window.connect("key-press-event", lambda _, event: swatch.key(event.string))
    window.show_all()
    Gtk.main()


def run_qt() -> None:
    from PyQt5.QtCore import Qt, QTimer, pyqtSignal
    from PyQt5.QtWidgets import QApplication, QLabel

    app = QApplication([])
    events: dict[str, Any] = {
        "called": pyqtSignal(object),
        "mousePressEvent": lambda _, event: swatch.click(),
        "keyPressEvent": lambda _, event: swatch.key(event.text()),
    }
    window = type("Window", (QLabel,), events)(windowTitle=TITLE)
    window.resize(*_SIZE)
    window.called.connect(lambda job: job(), Qt.QueuedConnection)
    spinner = QLabel(window)
    spinner.setGeometry(400, 40, 80, 80)
    swatch: Swatch = Swatch(
        lambda small, fill: (spinner if small else window).setStyleSheet(f"background: {fill}"),
        QTimer.singleShot,
        window.called.emit,
    )
    window.show()
    app.exec()


if __name__ == "__main__":
    {"gtk": run_gtk, "qt": run_qt, "tk": run_tk}[sys.argv[1]]()
