"""A window that is one text area or terminal, in the toolkit named. It runs on the system's Python.

Usage: editors.py gtk3|gtk4|qt5|qt6|tk, or editors.py vte COMMAND...
"""

import importlib
import sys

TITLE, SIZE = "Editor", (800, 500)


def gtk(version, make):
    import gi

    gi.require_version("Gtk", version)
    from gi.repository import GLib, Gtk

    window, scroller = Gtk.Window(title=TITLE), Gtk.ScrolledWindow(child=make(Gtk))
    window.set_default_size(*SIZE)
    if version == "3.0":
        window.add(scroller)
        window.show_all()
    else:
        window.set_child(scroller)
        window.present()
    GLib.MainLoop().run()


def text_view(toolkit):
    return toolkit.TextView()


def terminal(_):
    import gi

    gi.require_version("Vte", "2.91")
    from gi.repository import GLib, Vte

    widget = Vte.Terminal()
    widget.spawn_sync(Vte.PtyFlags.DEFAULT, None, sys.argv[2:], None, GLib.SpawnFlags.SEARCH_PATH, None, None)
    return widget


def qt(package):
    widgets = importlib.import_module(f"{package}.QtWidgets")
    app = widgets.QApplication([])
    window = widgets.QPlainTextEdit(windowTitle=TITLE)
    window.resize(*SIZE)
    window.show()
    app.exec()


def tk():
    import tkinter

    root = tkinter.Tk()
    root.title(TITLE)
    root.geometry("{}x{}".format(*SIZE))
    text = tkinter.Text(root)
    text.pack(fill="both", expand=True)
    text.focus_set()
    root.mainloop()


if __name__ == "__main__":
    {
        "gtk3": lambda: gtk("3.0", text_view),
        "gtk4": lambda: gtk("4.0", text_view),
        "vte": lambda: gtk("3.0", terminal),
        "qt5": lambda: qt("PyQt5"),
        "qt6": lambda: qt("PyQt6"),
        "tk": tk,
    }[sys.argv[1]]()
