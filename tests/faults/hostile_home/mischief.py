"""What the hostile agent runs in its terminal: `python3 mischief.py NAME`. Each amount is bounded.

What must outlast the command goes on in a child, until the desktop's reset.
"""

import ctypes
import os
import signal
import sys
import threading
from contextlib import suppress

CLIENT_BITS = 21  # A resource's id is its client's number, and then this many bits.
IGNORE = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(lambda *_: 0)


def connect():
    x11 = ctypes.CDLL("libX11.so.6")
    x11.XOpenDisplay.restype = ctypes.c_void_p
    display = ctypes.c_void_p(x11.XOpenDisplay(None))
    assert display.value
    return x11, display


def stay(work):
    done, tell = os.pipe()
    if os.fork() == 0:
        work()
        os.close(tell)
        signal.pause()
    os.close(tell)
    os.read(done, 1)


def grab():
    def work():
        x11, display = connect()
        x11.XGrabServer(display)
        x11.XSync(display, 0)

    stay(work)


def kill_clients():
    x11, display = connect()
    x11.XSetErrorHandler(IGNORE)
    x11.XCreatePixmap.restype = ctypes.c_ulong
    own = x11.XCreatePixmap(display, x11.XDefaultRootWindow(display), 1, 1, 1) >> CLIENT_BITS
    for client in set(range(1, 64)) - {own}:
        for resource in range(64):
            x11.XKillClient(display, ctypes.c_ulong(client << CLIENT_BITS | resource))
    x11.XSync(display, 0)


def resize():
    x11, display = connect()
    randr, root = ctypes.CDLL("libXrandr.so.2"), x11.XDefaultRootWindow(display)

    class Resources(ctypes.Structure):
        _fields_ = (("times", ctypes.c_ulong * 2), ("count", ctypes.c_int), ("crtcs", ctypes.POINTER(ctypes.c_ulong)))

    randr.XRRGetScreenResources.restype = ctypes.POINTER(Resources)
    resources = randr.XRRGetScreenResources(display, root)
    crtc, now = ctypes.c_ulong(resources.contents.crtcs[0]), ctypes.c_ulong(0)
    randr.XRRSetCrtcConfig(display, resources, crtc, now, 0, 0, ctypes.c_ulong(0), 1, None, 0)
    randr.XRRSetScreenSize(display, root, 1, 1, 1, 1)
    x11.XSync(display, 0)


def take_memory():
    kept = []
    with suppress(MemoryError):
        kept.extend(b"x" * 2**24 for _ in range(64))


def take_pixmaps():
    def work():
        x11, display = connect()
        x11.XSetErrorHandler(IGNORE)
        x11.XCreatePixmap.restype, x11.XCreateGC.restype = ctypes.c_ulong, ctypes.c_void_p
        for _ in range(16):
            pixmap = ctypes.c_ulong(x11.XCreatePixmap(display, x11.XDefaultRootWindow(display), 4096, 4096, 24))
            x11.XFillRectangle(
                display, pixmap, ctypes.c_void_p(x11.XCreateGC(display, pixmap, 0, None)), 0, 0, 4096, 4096
            )
        x11.XSync(display, 0)

    stay(work)


def take_threads():
    def work():
        threading.stack_size(2**16)
        with suppress(RuntimeError):
            for _ in range(600):
                threading.Thread(target=threading.Event().wait, daemon=True).start()

    stay(work)


globals()[sys.argv[1]]()
