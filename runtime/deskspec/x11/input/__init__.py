"""Exact keyboard and pointer input for an X display, through XTEST. See docs/desktop/input.md."""

from deskspec.x11.input.barrier import InputTimeouts
from deskspec.x11.input.keysyms import NAMED_KEYS
from deskspec.x11.input.x_input import XInput, open_input

__all__ = ["NAMED_KEYS", "InputTimeouts", "XInput", "open_input"]
