"""A window that fills the screen and appends what it receives to a file, one JSON object a line.

It runs on the system's Python, which has tkinter. Usage: tk_app.py LOG
"""

import json
import os
import sys
import tkinter

log = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
root = tkinter.Tk()
root.title("Tk witness")
root.attributes("-fullscreen", True)
box = tkinter.Frame(root, background="white")
box.pack(fill="both", expand=True)


def report(**fields):
    os.write(log, json.dumps(fields).encode() + b"\n")


def on_key(kind, event):
    text = event.char.replace("\r", "\n") if kind == "keydown" else ""
    report(type=kind, text=text, key=event.keysym, keysym=event.keysym_num, state=event.state, time=event.time)
    return "break"


def on_pointer(kind, event):
    button = None if kind == "move" else event.num
    report(type=kind, button=button, x=event.x_root, y=event.y_root, state=event.state, time=event.time)


box.bind("<KeyPress>", lambda event: on_key("keydown", event))
box.bind("<KeyRelease>", lambda event: on_key("keyup", event))
box.bind("<ButtonPress>", lambda event: on_pointer("down", event))
box.bind("<ButtonRelease>", lambda event: on_pointer("up", event))
box.bind("<Motion>", lambda event: on_pointer("move", event))
box.bind("<FocusIn>", lambda _: report(type="ready"))
box.focus_set()
root.mainloop()
