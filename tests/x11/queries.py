"""What the tests of the desktop ask of its X server."""

from Xlib import X
from Xlib.error import XError

from deskspec.imaging.pixels import Box
from deskspec.x11.connection import Connection
from deskspec.x11.wallpaper import HINT_HEIGHT, HINT_WIDTH


def hint_of(pixels):
    left = (pixels.width - HINT_WIDTH) // 2
    return pixels.crop(Box(left, 0, left + HINT_WIDTH, HINT_HEIGHT))


async def ask(driver, function):
    async with Connection.open(driver.address) as connection:
        return await connection.call(function)


def _root_list(display, name):
    found = display.screen().root.get_full_property(display.get_atom(name), X.AnyPropertyType)
    return list(found.value) if found else []


async def windows(driver):
    return await ask(driver, lambda display: _root_list(display, "_NET_CLIENT_LIST"))


async def active_window(driver):
    return await ask(driver, lambda display: _root_list(display, "_NET_ACTIVE_WINDOW")[0])


async def box_of(driver, window_id):
    def measure(display):
        window = display.create_resource_object("window", window_id)
        corner, size = display.screen().root.translate_coords(window, 0, 0), window.get_geometry()
        return Box(corner.x, corner.y, corner.x + size.width, corner.y + size.height)

    return await ask(driver, measure)


async def window_at(driver, x, y):
    """The id of the top-level window there, or 0 for the wallpaper."""

    def look(display):
        root = display.screen().root
        try:
            child = root.translate_coords(root, x, y).child
        except XError:
            return 0
        return child.id if child else 0

    return await ask(driver, look)


async def paint(driver, box, colour):
    def fill(display):
        root = display.screen().root
        pen = root.create_gc(foreground=colour, subwindow_mode=X.IncludeInferiors)
        root.fill_rectangle(pen, box.x0, box.y0, box.width, box.height)
        display.sync()

    await ask(driver, fill)
