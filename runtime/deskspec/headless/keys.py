"""What a page learns of each key of a US keyboard: its `key`, `code` and `keyCode`."""

import string
from collections.abc import Collection
from dataclasses import dataclass

_MODIFIER_BITS = {"Alt": 1, "Control": 2, "Meta": 4, "Shift": 8}
_LEFT_SIDE = 1

# `code`: the key's character, its character with Shift, and its Windows virtual key code.
_PRINTING = {
    **{f"Key{capital}": (capital.lower(), capital, ord(capital)) for capital in string.ascii_uppercase},
    **{f"Digit{digit}": (digit, sign, ord(digit)) for digit, sign in zip(string.digits, ")!@#$%^&*(", strict=True)},
    "Space": (" ", " ", 32),
    "Semicolon": (";", ":", 186),
    "Equal": ("=", "+", 187),
    "Comma": (",", "<", 188),
    "Minus": ("-", "_", 189),
    "Period": (".", ">", 190),
    "Slash": ("/", "?", 191),
    "Backquote": ("`", "~", 192),
    "BracketLeft": ("[", "{", 219),
    "Backslash": ("\\", "|", 220),
    "BracketRight": ("]", "}", 221),
    "Quote": ("'", '"', 222),
}
_CODE_OF = {character: code for code, (plain, shifted, _) in _PRINTING.items() for character in (plain, shifted)}

# Named keys whose `code` is their name.
_VIRTUAL_CODES = {
    "Backspace": 8,
    "Tab": 9,
    "Enter": 13,
    "Pause": 19,
    "CapsLock": 20,
    "Escape": 27,
    "PageUp": 33,
    "PageDown": 34,
    "End": 35,
    "Home": 36,
    "ArrowLeft": 37,
    "ArrowUp": 38,
    "ArrowRight": 39,
    "ArrowDown": 40,
    "Select": 41,
    "PrintScreen": 44,
    "Insert": 45,
    "Delete": 46,
    "Help": 47,
    "ContextMenu": 93,
    **{f"F{number}": 111 + number for number in range(1, 25)},
    "NumLock": 144,
    "ScrollLock": 145,
    "BrowserBack": 166,
    "BrowserForward": 167,
    "BrowserRefresh": 168,
    "BrowserStop": 169,
    "BrowserSearch": 170,
    "BrowserFavorites": 171,
    "BrowserHome": 172,
    "AudioVolumeMute": 173,
    "AudioVolumeDown": 174,
    "AudioVolumeUp": 175,
    "MediaTrackNext": 176,
    "MediaTrackPrevious": 177,
    "MediaStop": 178,
    "MediaPlayPause": 179,
}
_MODIFIER_CODES = {"Shift": 16, "Control": 17, "Alt": 18, "Meta": 91}

# On macOS these are the menu's work and not the page's, so they must be named. Elsewhere naming them is harmless.
_EDITING = {"a": "selectAll", "c": "copy", "x": "cut", "v": "paste", "z": "undo", "Z": "redo", "y": "redo"}
_EDITING_KEYS = {"Copy": "copy", "Cut": "cut", "Paste": "paste", "Undo": "undo", "Redo": "redo"}


@dataclass(frozen=True)
class _Key:
    code: str = ""
    virtual_code: int = 0
    location: int = 0


def unshifted(key: str) -> str:
    return _PRINTING[_CODE_OF[key]][0] if key in _CODE_OF else key


def needs_shift(key: str) -> bool:
    return key != unshifted(key)


def modifier_bits(down: Collection[str]) -> int:
    return sum(bit for name, bit in _MODIFIER_BITS.items() if name in down)


def key_event(key: str, down: Collection[str], *, pressed: bool) -> dict[str, object]:
    """The parameters of `Input.dispatchKeyEvent`. `down` are the keys that are down once it has happened."""
    physical = _physical(key)
    if "Shift" in down and key in _CODE_OF:
        key = _PRINTING[physical.code][1]
    event: dict[str, object] = {
        "type": "rawKeyDown" if pressed else "keyUp",
        "key": key,
        "code": physical.code,
        "windowsVirtualKeyCode": physical.virtual_code,
        "location": physical.location,
        "modifiers": modifier_bits(down),
    }
    if not pressed:
        return event
    commanding = "Control" in down or "Meta" in down
    if command := _EDITING.get(key) if commanding and "Alt" not in down else _EDITING_KEYS.get(key):
        event["commands"] = [command]
    text = "\r" if key == "Enter" else key
    if len(text) == 1 and not commanding and "Alt" not in down:
        event.update(type="keyDown", text=text, unmodifiedText=text)
    return event


def _physical(key: str) -> _Key:
    if code := _CODE_OF.get(key):
        return _Key(code, _PRINTING[code][2])
    if key in _MODIFIER_CODES:
        return _Key(f"{key}Left", _MODIFIER_CODES[key], _LEFT_SIDE)
    if key in _VIRTUAL_CODES:
        return _Key(key, _VIRTUAL_CODES[key])
    return _Key()
