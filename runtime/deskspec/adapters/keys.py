"""Translates models' key names (xdotool's, OpenAI's and pyautogui's) into W3C's, and back."""

import re
import reprlib
from collections.abc import Iterable, Sequence
from typing import get_args

from Xlib.keysymdef import latin1

from deskspec.adapters.errors import RefusalError
from deskspec.generated.computer import NamedKey

_ALIASES = {
    "Control": "ctrl ctl controll controlr ctrll ctrlr controlleft controlright ctrlleft ctrlright",
    "Shift": "shiftl shiftr shiftleft shiftright",
    "Alt": "altl altr altleft altright option opt optionleft optionright",
    "AltGraph": "altgr isolevel3shift",
    "Meta": "super superl superr metal metar metaleft metaright cmd command win windows winleft winright",
    "Hyper": "hyperl hyperr",
    "Enter": "return kpenter numpadenter linefeed",
    "Escape": "esc",
    "Delete": "del kpdelete",
    "Insert": "ins kpinsert",
    "Home": "kphome",
    "End": "kpend",
    "ArrowUp": "up kpup uparrow",
    "ArrowDown": "down kpdown downarrow",
    "ArrowLeft": "left kpleft leftarrow",
    "ArrowRight": "right kpright rightarrow",
    "PageUp": "pgup prior kppageup kpprior",
    "PageDown": "pgdn pgdown next kppagedown kpnext",
    "CapsLock": "caps",
    "ContextMenu": "menu apps",
    "PrintScreen": "print prtsc prtscr prntscrn",
    "Pause": "break",
    "AudioVolumeUp": "volumeup xf86audioraisevolume",
    "AudioVolumeDown": "volumedown xf86audiolowervolume",
    "AudioVolumeMute": "volumemute xf86audiomute",
    "MediaPlayPause": "xf86audioplay playpause",
    "MediaStop": "xf86audiostop",
    "MediaTrackNext": "xf86audionext nexttrack",
    "MediaTrackPrevious": "xf86audioprev prevtrack",
    "BrowserBack": "xf86back",
    "BrowserForward": "xf86forward",
    "BrowserRefresh": "xf86refresh xf86reload",
    " ": "spacebar kpspace",
    "+": "kpadd",
    "-": "kpsubtract dash hyphen",
    "*": "kpmultiply",
    "/": "kpdivide",
    ".": "kpdecimal dot",
    "=": "kpequal equals",
    "'": "quote",
    "`": "backquote backtick",
    "~": "tilde",
    **{digit: f"kp{digit} numpad{digit} num{digit} digit{digit}" for digit in "0123456789"},
}
# A Latin-1 keysym's number is its code point. Case tells `Eacute` from `eacute`.
_KEYSYMS = {name.removeprefix("XK_"): chr(code) for name, code in vars(latin1).items() if name.startswith("XK_")}
del _KEYSYMS["hyphen"]  # X's is the soft one, which no model means.
MODIFIERS = ("Control", "Shift", "Alt", "AltGraph", "Meta", "Hyper")
_NAMES: dict[str, str] = {
    **{name.lower(): character.lower() for name, character in _KEYSYMS.items()},
    **{name.lower(): name for name in get_args(NamedKey)},
    **{alias: key for key, aliases in _ALIASES.items() for alias in aliases.split()},
}
_CONTROL_CHARACTERS = {"\n": "Enter", "\r": "Enter", "\t": "Tab", "\b": "Backspace", "\x1b": "Escape"}
_KEYPAD = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "decimal": "."}  # To X, "multiply" is another.
_SHORT_NAMES = {
    "Control": "ctrl",
    "Meta": "win",
    "Escape": "esc",
    "ContextMenu": "apps",
    " ": "space",
    **{f"Arrow{way}": way.lower() for way in ("Up", "Down", "Left", "Right")},
    **{f"AudioVolume{way}": f"volume{way.lower()}" for way in ("Up", "Down", "Mute")},
}
_MAX_KEYS = 64  # What one call takes.
# A plus joins two keys, unless it stands where a key is due: "+", "ctrl++".
_JOINED = re.compile(r"(.[^+]*)(?:\+(?=.)|\Z)", re.DOTALL)


def chord(text: str) -> list[str]:
    """The keys of "ctrl+shift+T". A letter's case counts only when it stands alone: "ctrl+A" is without Shift."""
    keys = _keys(text)
    return keys if len(keys) == 1 else _without_capitals(keys)


def chords(text: str) -> list[list[str]]:
    """xdotool presses "Down Down ctrl+s" one after another."""
    if _key(text):
        return [chord(text)]
    return [chord(word) for word in re.sub(r"\s*\+\s*", "+", text).split() or [text]]


def listed(names: Iterable[str]) -> list[str]:
    """OpenAI's ["CTRL", "A"], where a letter is a capital whether or not Shift is meant."""
    return _without_capitals([key for name in names for key in _keys(name)])


def listed_chords(names: Iterable[str]) -> list[list[str]]:
    """`listed` for presses. A key can't go down twice in a chord, so ["SHIFT", "TAB", "TAB"] is Shift+Tab twice."""
    presses: list[list[str]] = [[]]
    for key in (key for name in names for key in listed([name])):
        held = [each for each in presses[-1] if each in MODIFIERS]
        if key not in presses[-1]:
            presses[-1].append(key)
        elif held != presses[-1]:  # Otherwise it only names a modifier again.
            presses.append([key] if key in held else [*held, key])
    return presses


def together(names: Sequence[str]) -> tuple[str, ...]:
    """One chord from pyautogui's names, which UI-TARS and Qwen use too."""
    too_long = len(names) > _MAX_KEYS or any(len(name) > _MAX_KEYS for name in names)
    if too_long or not 0 < len(found := listed(_KEYPAD.get(name, name) for name in names)) <= _MAX_KEYS:
        raise RefusalError('name the keys to press, such as "ctrl" and "c"')
    return tuple(found)


def short_names(keys: Iterable[str]) -> list[str]:
    """The reverse of `together`. It reads a capital as a small letter, so here that gets its Shift."""
    names = []
    for key in (_key(key) or key for key in keys):
        if len(key) == 1 and key.isupper():
            names.append("shift")
        names.append(_SHORT_NAMES.get(key, key.lower()))
    return list(dict.fromkeys(names))


def _keys(text: str) -> list[str]:
    if text == "ISO_Left_Tab":
        return ["Shift", "Tab"]
    names = [match[1] for match in _JOINED.finditer(text)]
    if "+".join(names) != text or not names:
        names = [text]
    keys = []
    for name in names:
        if not (key := _key(name)):
            raise RefusalError(f'{reprlib.repr(name)} is not a key. Use a character, or a name such as "Enter"')
        keys.append(key)
    return keys


def _key(name: str) -> str | None:
    name = name.strip() or name
    if len(name) == 1:
        return name if name.isprintable() else _CONTROL_CHARACTERS.get(name)
    words = re.split("[- ]", name.lower().replace("_", ""))
    key = _KEYSYMS.get(name) or _NAMES.get("".join(words))
    # "page down" is one key, but "a t" isn't `at`, nor is "alt-left" the left Alt.
    is_several = len(words) > 1 and (key in MODIFIERS or any(len(word) < 2 for word in words))
    return None if is_several else key


def _without_capitals(keys: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(key.lower() if len(key.lower()) == 1 else key for key in keys))
