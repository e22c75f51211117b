"""The keymap and the lock state, through the X Keyboard Extension.

The core protocol can't set a lock, and can't rewrite a range of keys without flattening their levels and groups.
"""

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from Xlib import X
from Xlib.display import Display

from deskspec.x11.input.devices import XExtension
from deskspec.x11.input.planner import Levels

_USE_EXTENSION, _GET_STATE, _LATCH_LOCK_STATE, _GET_MAP, _SET_MAP = 0, 4, 5, 8, 9
_KEY_TYPES, _KEY_SYMS, _MODIFIER_MAP = 1, 2, 4
_CORE_KEYBOARD = 0x100
_RECOMPUTE_ACTIONS = 2
_TWO_LEVEL = 1  # One of the four key types that every keymap has.
_NUM_LOCK = X.Mod2Mask
_KEY_HEADER = struct.Struct("=4BBBH")  # A type for each group, the group count, the width, the keysym count.
_LOWEST_SPARE = 9  # Keycode 8 stands for no key at all in evdev.


@dataclass(frozen=True)
class Keymap:
    """The server's keymap at one moment."""

    keys: Mapping[int, Levels]
    modifiers: frozenset[int]
    unused: tuple[int, ...]
    """Keys with no keysym and no modifier."""
    encoded: Mapping[int, bytes]
    """Every key as the server sent it, to be written back unchanged."""


class Xkb:
    """Reads and changes the keymap and the locks. Every method blocks."""

    def __init__(self, display: Display) -> None:
        self._last: tuple[bytes, Keymap] | None = None
        self.attach(display)

    def attach(self, display: Display) -> None:
        self._extension = XExtension(display, "XKEYBOARD")
        self._extension.request(_USE_EXTENSION, struct.pack("=HH", 1, 0))

    def keymap(self) -> Keymap:
        """The keymap of this moment. It is fetched every time, since anyone may change it, but parsed only if new."""
        parts = _KEY_TYPES | _KEY_SYMS | _MODIFIER_MAP
        body = self._extension.request(_GET_MAP, struct.pack("=HH20x", _CORE_KEYBOARD, parts))
        if self._last is None or self._last[0] != body:
            self._last = body, _parse_keymap(body)
        return self._last[1]

    def bind(self, keymap: Keymap, bindings: Mapping[int, Levels | None]) -> None:
        """Rebind keys, or empty them with None. It is one request, as every client pays for each change."""
        first, last = min(bindings), max(bindings)
        keys = [
            _encode(bindings[code]) if code in bindings else keymap.encoded[code] for code in range(first, last + 1)
        ]
        keysym_count = sum(len(key) - _KEY_HEADER.size for key in keys) // 4
        header = struct.pack(
            "=HHHBB2xBBH18x",
            *(_CORE_KEYBOARD, _KEY_SYMS, _RECOMPUTE_ACTIONS, min(keymap.encoded), max(keymap.encoded)),
            *(first, len(keys), keysym_count),
        )
        self._extension.send(_SET_MAP, header + b"".join(keys))

    def shift_is_down(self) -> bool:
        return bool(self._state()[0] & X.ShiftMask)

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        """Keys sent inside are read in the first group, without Caps Lock or the like. Then the locks come back.

        Every key event carries its own state, so it doesn't matter how late an app reads it.
        """
        _, latched, locked, group = self._state()
        locked &= ~_NUM_LOCK
        if not (latched or locked or group):
            yield
            return
        self._set_locks(locked, 0, 0, unlatch=latched)
        try:
            yield
        finally:
            self._set_locks(locked, locked, group)

    def _state(self) -> tuple[int, int, int, int]:
        """The modifiers that are down, latched and locked, and the locked group."""
        return struct.unpack_from("=BBBxB", self._extension.request(_GET_STATE, struct.pack("=H2x", _CORE_KEYBOARD)), 1)

    def _set_locks(self, which: int, locked: int, group: int, unlatch: int = 0) -> None:
        body = struct.pack("=HBB?BB5x", _CORE_KEYBOARD, which, locked, True, group, unlatch)
        self._extension.send(_LATCH_LOCK_STATE, body)


def _encode(levels: Levels | None) -> bytes:
    if levels is None:
        return bytes(_KEY_HEADER.size)
    return _KEY_HEADER.pack(_TWO_LEVEL, 0, 0, 0, 1, 2, 2) + struct.pack("=II", *levels)


def _parse_keymap(body: bytes) -> Keymap:
    """Read the body of a GetMap reply."""
    type_count, first_key, key_count, modifier_count = body[7], body[9], body[12], body[25]
    offset = 32
    shift_levels = []
    for _ in range(type_count):
        entry_count, has_preserve = body[offset + 5], body[offset + 6]
        entries = struct.iter_unpack("=?BB5x", body[offset + 8 : offset + 8 + 8 * entry_count])
        shift_levels.append(next((level for active, mask, level in entries if active and mask == X.ShiftMask), 0))
        offset += 8 + entry_count * (12 if has_preserve else 8)

    keys, encoded = {}, {}
    for keycode in range(first_key, first_key + key_count):
        key_type, *_, keysym_count = _KEY_HEADER.unpack_from(body, offset)
        keysyms = struct.unpack_from(f"={keysym_count}I", body, offset + _KEY_HEADER.size)
        if any(keysyms):
            keys[keycode] = Levels(keysyms[0], keysyms[shift_levels[key_type]])
        encoded[keycode] = body[offset : offset + _KEY_HEADER.size + 4 * keysym_count]
        offset += len(encoded[keycode])

    modifiers = body[offset : offset + 2 * modifier_count : 2]
    unused = tuple(code for code in encoded if code >= _LOWEST_SPARE and code not in keys and code not in modifiers)
    return Keymap(keys, frozenset(modifiers), unused, encoded)
