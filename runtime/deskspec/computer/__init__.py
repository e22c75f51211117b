"""The computer extensions, over any `Driver`: frames, spaces, keys, the input queue, settling and commands."""

from deskspec.computer.driver import (
    Changes,
    Clipboard,
    Commands,
    DisplayModes,
    Driver,
    Keyboard,
    KeyTiming,
    Menu,
    Point,
    Pointer,
    RecordedFrame,
    RecordedSegment,
    Recorder,
    RecordHints,
    Windows,
)
from deskspec.computer.faults import Fault, Faults

__all__ = [
    "Changes",
    "Clipboard",
    "Commands",
    "DisplayModes",
    "Driver",
    "Fault",
    "Faults",
    "KeyTiming",
    "Keyboard",
    "Menu",
    "Point",
    "Pointer",
    "RecordHints",
    "RecordedFrame",
    "RecordedSegment",
    "Recorder",
    "Windows",
]
