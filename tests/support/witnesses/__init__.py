"""Real apps that report what they receive: `async with tk(session) as witness`, and likewise `xterm` and `chromium`.

Each is started in a session whose environment names a display, and has the keyboard focus when it is handed over.
"""

from tests.support.witnesses.apps import Witness, address_of, chromium, tk, xterm

__all__ = ["Witness", "address_of", "chromium", "tk", "xterm"]
