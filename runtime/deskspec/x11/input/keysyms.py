"""W3C key values as X keysyms."""

import struct

from deskspec.generated.core import UnsupportedError

SHIFT = 0xFFE1
_UNICODE = 0x01000000  # Added to a code point past Latin-1, this gives its keysym.
_XF86 = 0x1008FF00

NAMED_KEYS = {
    "Alt": 0xFFE9, "AltGraph": 0xFE03, "CapsLock": 0xFFE5, "Control": 0xFFE3, "Hyper": 0xFFED, "Meta": 0xFFEB,
    "NumLock": 0xFF7F, "ScrollLock": 0xFF14, "Shift": SHIFT, "Super": 0xFFEB,

    "Enter": 0xFF0D, "Tab": 0xFF09, "ArrowDown": 0xFF54, "ArrowLeft": 0xFF51, "ArrowRight": 0xFF53, "ArrowUp": 0xFF52,
    "End": 0xFF57, "Home": 0xFF50, "PageDown": 0xFF56, "PageUp": 0xFF55,

    "Backspace": 0xFF08, "Clear": 0xFF0B, "Copy": _XF86 + 0x57, "CrSel": 0xFD1C, "Cut": _XF86 + 0x58, "Delete": 0xFFFF,
    "EraseEof": 0xFD06, "ExSel": 0xFD1B, "Insert": 0xFF63, "Paste": _XF86 + 0x6D, "Redo": 0xFF66, "Undo": 0xFF65,

    "Again": 0xFF66, "Attn": 0xFD0E, "Cancel": 0xFF69, "ContextMenu": 0xFF67, "Escape": 0xFF1B, "Execute": 0xFF62,
    "Find": 0xFF68, "Help": 0xFF6A, "Pause": 0xFF13, "Play": 0xFD16, "Props": 0x1005FF70, "Select": 0xFF60,
    "ZoomIn": _XF86 + 0x8B, "ZoomOut": _XF86 + 0x8C,

    "BrightnessDown": _XF86 + 0x03, "BrightnessUp": _XF86 + 0x02, "Eject": _XF86 + 0x2C, "LogOff": _XF86 + 0x61,
    "Power": _XF86 + 0x2A, "PowerOff": _XF86 + 0x2A, "PrintScreen": 0xFF61, "Hibernate": _XF86 + 0xA8,
    "Standby": _XF86 + 0x10, "WakeUp": _XF86 + 0x2B,

    **{f"F{number}": 0xFFBD + number for number in range(1, 25)},

    "AudioVolumeDown": _XF86 + 0x11, "AudioVolumeMute": _XF86 + 0x12, "AudioVolumeUp": _XF86 + 0x13,
    "MediaPlayPause": _XF86 + 0x14, "MediaStop": _XF86 + 0x15, "MediaTrackNext": _XF86 + 0x17,
    "MediaTrackPrevious": _XF86 + 0x16,

    "BrowserBack": _XF86 + 0x26, "BrowserFavorites": _XF86 + 0x30, "BrowserForward": _XF86 + 0x27,
    "BrowserHome": _XF86 + 0x18, "BrowserRefresh": _XF86 + 0x29, "BrowserSearch": _XF86 + 0x1B,
    "BrowserStop": _XF86 + 0x28,
}  # fmt: skip

LOCK_KEYS = frozenset(NAMED_KEYS[name] for name in ("CapsLock", "NumLock", "ScrollLock"))
_CONTROL_CHARACTERS = {"\n": "Enter", "\r": "Enter", "\t": "Tab", "\b": "Backspace", "\x1b": "Escape", "\x7f": "Delete"}


def keysym_of(key: str) -> int:
    """The keysym of a named key or of one character."""
    if keysym := NAMED_KEYS.get(_CONTROL_CHARACTERS.get(key, key)):
        return keysym
    if len(key) == 1:
        point = ord(key)
        if 0x20 <= point < 0x7F or 0xA0 <= point <= 0xFF:
            return point
        is_surrogate = 0xD800 <= point <= 0xDFFF
        is_noncharacter = 0xFDD0 <= point <= 0xFDEF or point & 0xFFFE == 0xFFFE
        if point > 0xFF and not is_surrogate and not is_noncharacter:
            return _UNICODE + point
    raise UnsupportedError(f"X11 has no key for {key!a}.")


def surrogate_keysyms(character: str) -> list[int]:
    """One for each of its UTF-16 code units."""
    return [_UNICODE + unit for (unit,) in struct.iter_unpack(">H", character.encode("utf-16-be"))]


def character_of(keysym: int) -> str | None:
    """The character that `keysym_of` gives this keysym for; None for a named key."""
    if keysym <= 0xFF:
        return chr(keysym)
    return chr(keysym - _UNICODE) if 0xFF < keysym - _UNICODE <= 0x10FFFF else None


def capital_of(keysym: int) -> int:
    """What a key that makes this keysym should make with Shift."""
    character = character_of(keysym) or ""
    capital = character.upper()
    return keysym_of(capital) if len(capital) == 1 and capital != character else keysym
