"""Finding out that the window manager has read every event sent to it so far.

After a change of the keymap it lets go of its shortcuts and grabs them anew. One that is pressed meanwhile goes to the
app. So we ask it for the frame size of a window that is never shown, which it answers on getting there.
"""

import time
from collections.abc import Callable
from typing import Any, TypeAlias

from Xlib import X
from Xlib.protocol import event

from deskspec._util.concurrency import run_shielded
from deskspec.x11.connection import Connection, XlibDisplay
from deskspec.x11.input.timeouts import poll
from deskspec.x11.properties import numbers_of

OnSilence: TypeAlias = Callable[[float], None]
"""Is told when, by `time.monotonic`, the window manager was asked a question that it has not answered in time."""


async def manager_caught_up(connection: Connection, timeout_s: float, on_silence: OnSilence | None = None) -> bool:
    """False if the time runs out. True at once if there is no window manager that takes the question."""
    asked_at = time.monotonic()
    window = await connection.read(_ask)
    if window is None:
        return True

    def is_answered(display: XlibDisplay) -> bool:
        return bool(numbers_of(display, window, "_NET_FRAME_EXTENTS"))

    try:
        answered = await poll(lambda: connection.read(is_answered), timeout_s)
    finally:
        await run_shielded(connection.undo(lambda _: window.destroy()))
    if on_silence and not answered:
        on_silence(asked_at)
    return answered


def _ask(display: XlibDisplay) -> Any:
    root, question = display.screen().root, display.get_atom("_NET_REQUEST_FRAME_EXTENTS")
    if question not in numbers_of(display, root, "_NET_SUPPORTED"):
        return None
    window = root.create_window(0, 0, 1, 1, 0, X.CopyFromParent)
    message = event.ClientMessage(window=window, client_type=question, data=(32, [0] * 5))
    root.send_event(message, event_mask=X.SubstructureRedirectMask | X.SubstructureNotifyMask)
    display.flush()
    return window
