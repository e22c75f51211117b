"""Which keys and which text may be sent, and how a driver gets them spelled."""

import difflib
import re
import reprlib
from collections.abc import Collection, Sequence
from typing import Literal, get_args

from deskspec.generated.computer import NamedKey
from deskspec.generated.core import InvalidArgumentError, UnsupportedError

_NAMED: dict[str, str] = {name.lower(): name for name in get_args(NamedKey)}

# These only choose the hint. Accepting them would teach a model names that other computers refuse.
_ALIASES = {
    alias: key
    for key, aliases in {
        "Control": ("ctrl", "controll", "controlr"),
        "Meta": ("cmd", "command", "win", "windows", "superl", "superr"),
        "Alt": ("option", "opt", "altl", "altr"),
        "Enter": ("return", "kpenter", "\n", "\r"),
        "Tab": ("\t",),
        "Escape": ("esc", "\x1b"),
        "Delete": ("del",),
        "Insert": ("ins",),
        "ArrowUp": ("up",),
        "ArrowDown": ("down",),
        "ArrowLeft": ("left",),
        "ArrowRight": ("right",),
        "PageUp": ("pgup", "prior"),
        "PageDown": ("pgdn", "next"),
        "ContextMenu": ("menu",),
        "PrintScreen": ("print",),
        " ": ("space", "spacebar"),
    }.items()
    for alias in aliases
}
# Longer than any key's name; it keeps the search for the closest one cheap.
_LONGEST_GUESS = 64

# Control characters, and halves of surrogate pairs, which JSON can carry but no keyboard can.
_UNTYPEABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_UNTYPEABLE_IN_TEXT = re.compile(r"(?!\r\n|[\n\t])" + _UNTYPEABLE.pattern)


def canonical_keys(names: Sequence[str], field: str, declared: Literal["all"] | Collection[str] = "all") -> list[str]:
    """Spell each key as W3C does. One bad name refuses them all."""
    keys = []
    for index, name in enumerate(names):
        key = name if _is_character(name) else _NAMED.get(name.lower())
        if key is None:
            raise InvalidArgumentError(f"{field}[{index}]: {reprlib.repr(name)} is not a key", hint=_hint(name))
        keys.append(key)
    for index, key in enumerate(keys):
        if declared != "all" and key not in declared:
            raise UnsupportedError(
                f"{field}[{index}]: this computer has no {key!r} key", hint=f"it has {', '.join(map(repr, declared))}"
            )
    return keys


def typeable(text: str) -> str:
    """The text as a driver types it: CRLF is one newline."""
    if found := _UNTYPEABLE_IN_TEXT.search(text):
        raise InvalidArgumentError(
            f"text: U+{ord(found[0]):04X} at index {found.start()} can't be typed",
            hint="only line ends and tabs are typed as keys; press any other with computer_key",
        )
    return text.replace("\r\n", "\n")


def chord(keys: Sequence[str]) -> str:
    """The keys on one line, for a summary."""
    return "+".join(key if key.isprintable() and key != " " else repr(key) for key in keys)


def _is_character(name: str) -> bool:
    return len(name) == 1 and not _UNTYPEABLE.match(name)


def _hint(name: str) -> str:
    name = name[:_LONGEST_GUESS]
    if "+" in name or " " in name.strip():
        meant = [_meant(part) for part in re.split(r"[+ ]+", name) if part]
        example = meant if len(meant) > 1 and all(meant) else ["Control", "c"]
        return "give one key per array entry, as in [" + ", ".join(f'"{key}"' for key in example) + "]"
    if key := _meant(name):
        return f'use "{key}"'
    return 'use a single character or a W3C key name, such as "Enter" or "ArrowDown"; type text with computer_type'


def _meant(name: str) -> str | None:
    if _is_character(name):
        return name
    plain = re.sub("[-_ ]", "", name.lower())
    if plain in _ALIASES:
        return _ALIASES[plain]
    closest = difflib.get_close_matches(plain, _NAMED, n=1, cutoff=0.7)
    return _NAMED[closest[0]] if closest else None
