"""The test window. It is copied to the computer under test and run there, so it needs only Python 3.8 and tkinter.

It covers the screen, notes the input that it gets, and answers requests on a socket beside this file. If its file is
removed, or nobody has asked for a while, it goes away by itself.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import socket
import sys
import threading
import time
import tkinter as tk
from functools import partial
from pathlib import Path
from typing import Any

ABANDONED_S = 120
WATCH_S = 2  # A server that settles would wait for a shorter sleep, or for a timer of Tk's, after each input.
MAX_EVENTS = 2000  # Keeps an answer well under a command's output limit.
SHIFT = 1
BOXES = {
    "pad": (40, 60, 360, 300),
    "field": (420, 60, 200, 100),
    "list": (420, 180, 200, 180),
    "button": (40, 380, 160, 50),
    "checkbox": (240, 380, 160, 50),
}
BADGE_X, BADGE_Y, BADGE_CELL = 40, 20, 16
COLOURS = ((255, 0, 0), (0, 255, 0), (0, 0, 255), (250, 130, 7), (19, 201, 173), (131, 37, 229))


class WindowApp:
    """The full-screen Tk window, with its widgets and its log of input."""

    def __init__(self, badge: str) -> None:
        self.root = root = tk.Tk()
        root.title("deskspec check")
        width, height = root.winfo_screenwidth(), root.winfo_screenheight()
        root.geometry(f"{width}x{height}+0+0")
        root.attributes("-fullscreen", True, "-topmost", True)
        root.configure(background="#d8dee9")
        self.events: list[dict[str, Any]] = []
        self.presses = 0
        self.checked = tk.BooleanVar()
        self.pad = tk.Frame(root, background="white")
        # Exporting a selection would take it from the user's own window.
        self.field = tk.Text(root, exportselection=False, insertofftime=0)
        self.rows = tk.Listbox(root, exportselection=False)
        self.rows.insert("end", *(f"Row {number}" for number in range(200)))
        button = tk.Button(root, text="Button", command=self.press)
        checkbox = tk.Checkbutton(root, text="Checkbox", variable=self.checked)
        for widget, box in zip((self.pad, self.field, self.rows, button, checkbox), BOXES.values()):  # noqa: B905
            widget.place(x=box[0], y=box[1], width=box[2], height=box[3])
        tk.Label(root, text="deskspec check is testing this computer. Please don't touch it.").place(x=40, y=445)

        for index, bit in enumerate(badge):
            self.paint(BADGE_X + index * BADGE_CELL, BADGE_Y, BADGE_CELL, "white" if bit == "1" else "black")
        places = ((0, 0), (width - 1, 0), (0, height - 1), (width - 1, height - 1), (411, 203), (517, 391))
        self.markers = [[*place, colour] for place, colour in zip(places, COLOURS)]  # noqa: B905
        for (x, y), colour in zip(places, COLOURS):  # noqa: B905
            self.paint(x, y, 1, "#{:02x}{:02x}{:02x}".format(*colour))

        self.listen()
        if self.selection("TARGETS") is None:  # Only an empty clipboard is filled, and it empties when we end.
            root.clipboard_append(badge)
        root.wait_visibility()
        self.field.focus_force()

    def paint(self, x: int, y: int, side: int, colour: str) -> None:
        tk.Frame(self.root, background=colour).place(x=x, y=y, width=side, height=side)

    def listen(self) -> None:
        # A tag of our own comes first, since a widget's bindings may stop an event.
        for widget in (self.root, *self.root.winfo_children()):
            widget.bindtags(("witness", *widget.bindtags()))
        kinds = {"ButtonPress": "down", "ButtonRelease": "up", "B1-Motion": "drag", "KeyPress": "key"}
        for sequence, kind in kinds.items():
            self.root.bind_class("witness", f"<{sequence}>", partial(self.note, kind))
        self.root.bind_class("witness", "<MouseWheel>", partial(self.note, "wheel"))
        self.pad.bind("<Double-ButtonPress-1>", partial(self.note, "double"))

    def note(self, kind: str, event: tk.Event[Any]) -> None:
        detail = event.keysym if kind == "key" else str(event.num)
        if kind == "wheel" or (kind in ("down", "up") and event.num in (4, 5, 6, 7)):
            if kind == "up":
                return
            # Tk reports a sideways notch as an upright one with Shift, or by its X button, depending on its version.
            is_back = event.delta > 0 if kind == "wheel" else event.num in (4, 6)
            is_sideways = bool(int(event.state) & SHIFT) or event.num in (6, 7)
            kind, detail = "wheel", (("down", "up"), ("right", "left"))[is_sideways][is_back]
        if len(self.events) < MAX_EVENTS:
            self.events.append({"kind": kind, "detail": detail, "x": event.x_root, "y": event.y_root})
        if kind == "down" and event.widget is self.pad:
            self.pad.configure(background="black")

    def press(self) -> None:
        self.presses += 1

    def reset(self) -> None:
        self.events.clear()
        self.presses = 0
        self.checked.set(False)
        self.pad.configure(background="white")
        self.field.delete("1.0", "end")
        self.field.focus_set()
        self.rows.yview_moveto(0)

    def selection(self, kind: str) -> str | None:
        try:
            return str(self.root.tk.call("selection", "get", "-selection", "CLIPBOARD", "-type", kind))
        except tk.TclError:
            return None

    def is_on_top(self) -> bool:
        """Whether the X server finds this window under points all over its widgets."""
        points = [
            (x + across, y + down)
            for x, y, width, height in BOXES.values()
            for across in range(20, width, 60)
            for down in range(20, height, 60)
        ]
        return all(self.root.winfo_containing(x, y) is not None for x, y in points)

    def placement(self) -> dict[str, Any]:
        root = self.root
        return {
            "area": [root.winfo_rootx(), root.winfo_rooty(), root.winfo_width(), root.winfo_height()],
            "on_top": self.is_on_top(),
            "focused": bool(str(root.tk.call("focus"))),
            "badge": [BADGE_X, BADGE_Y, BADGE_CELL],
        }

    def state(self) -> dict[str, Any]:
        return {
            "boxes": BOXES,
            "markers": self.markers,
            "events": self.events,
            "text": self.field.get("1.0", "end-1c"),
            "presses": self.presses,
            "checked": self.checked.get(),
            "first_row": self.rows.index("@0,0"),
        }

    def answer(self, request: str) -> object:
        self.root.winfo_pointerxy()  # A round trip, so that all input sent so far has arrived.
        self.root.update()
        if request == "clipboard":  # Its content is the user's, and stays on the computer.
            text = self.selection("UTF8_STRING")
            return text and hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
        if request == "placement":
            return self.placement()
        if request == "note":
            note = Path("note")
            return note.read_text() if note.exists() else None
        if request == "reset":
            self.reset()
            self.root.update()
        return self.state()


def main() -> None:
    script = Path(__file__).resolve()
    os.chdir(script.parent)
    window = WindowApp(sys.argv[1])
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("socket")
    listener.listen()
    listener.setblocking(False)
    asked_at = time.monotonic()

    def serve(*_: object) -> None:
        nonlocal asked_at
        asked_at = time.monotonic()
        with listener.accept()[0] as connection:
            connection.settimeout(5)
            request = connection.recv(64).decode()
            if request == "quit":
                os._exit(0)  # The connection closes with the process, so the asker knows that it has gone.
            connection.sendall(json.dumps(window.answer(request)).encode())

    def watch() -> None:
        while script.exists() and time.monotonic() - asked_at <= ABANDONED_S:
            time.sleep(WATCH_S)
        if script.exists() and script.parent.name.startswith(".deskspec-check-"):
            shutil.rmtree(script.parent, ignore_errors=True)
        os._exit(0)

    window.root.tk.createfilehandler(listener, tk.READABLE, serve)
    threading.Thread(target=watch, daemon=True).start()
    window.root.mainloop()


if __name__ == "__main__":
    main()
