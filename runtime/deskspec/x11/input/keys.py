"""The keys that we hold down and the spare keys that we have bound. Every method blocks.

This state changes only on the connection's thread, together with the requests that it describes. So a cancelled caller
can't leave the two apart.
"""

from collections.abc import Collection, Hashable, Sequence
from contextlib import nullcontext

from Xlib import X
from Xlib.display import Display
from Xlib.error import CatchError
from Xlib.protocol import event

from deskspec.generated.core import UnsupportedError
from deskspec.x11.input.devices import Devices
from deskspec.x11.input.keysyms import LOCK_KEYS, SHIFT, character_of
from deskspec.x11.input.planner import Levels, Plan, Stroke, plan
from deskspec.x11.input.xkb import Keymap, Xkb


class Keys:
    """Sends planned strokes, and tracks the keys that are held and the spare keys that are bound."""

    def __init__(self, display: Display, devices: Devices, xkb: Xkb) -> None:
        self._display = display
        self._devices = devices
        self._xkb = xkb
        self._keymap = xkb.keymap()
        self._borrowed: dict[int, Levels] = {}  # The least recently used comes first.
        self._held: dict[tuple[Hashable, int], tuple[int, ...]] = {}  # (holder, keysym) to its keycodes.
        self._repeat_is_paused = False

    def attach(self, display: Display) -> None:
        """Held keys and the keymap outlast a connection."""
        self._display = display

    def plan(self, keysyms: Sequence[int], reserved: Collection[int], *, as_text: bool) -> Plan:
        """Plan against the keymap of this moment. Held and `reserved` keys keep their meaning."""
        keymap = self._keymap = self._xkb.keymap()
        self._borrowed = {code: levels for code, levels in self._borrowed.items() if keymap.keys.get(code) == levels}
        packed = as_text and not self._xkb.shift_is_down()
        spare = [*keymap.unused, *self._borrowed]
        return plan(keysyms, keymap.keys, spare, {*reserved, *self._down()}, packed=packed)

    def bind(self, planned: Plan) -> set[int]:
        """Make the latest plan's changes to the keymap. Return the spare keys that its strokes use."""
        if planned.bindings:
            self._xkb.bind(self._keymap, planned.bindings)
            self._borrowed.update(planned.bindings)
            self._keymap = self._xkb.keymap()
        used = {stroke.keycode for stroke in planned.strokes} & self._borrowed.keys()
        for keycode in sorted(used):
            self._borrowed[keycode] = self._borrowed.pop(keycode)
        return used

    def announce_keymap(self, window: int) -> None:
        """Have the window's app fetch the keymap again."""
        keycodes = self._keymap.encoded
        notice = event.MappingNotify(request=X.MappingKeyboard, first_keycode=min(keycodes), count=len(keycodes))
        self._display.send_event(window, notice, onerror=CatchError())
        self._display.flush()

    def still_means(self, strokes: Sequence[Stroke], keysyms: Sequence[int]) -> bool:
        """False if somebody has changed what these strokes make."""
        keys = self._xkb.keymap().keys
        return all(
            stroke.keycode in keys and keys[stroke.keycode][stroke.shift] == keysym
            for stroke, keysym in zip(strokes, keysyms, strict=False)
        )

    def tap(self, strokes: Sequence[Stroke]) -> None:
        """Press and release each key in turn."""
        down = self._down()
        shift = _shift_key(self._keymap) if any(stroke.shift for stroke in strokes) else None
        if shift in down:
            shift = None
        shifted = False
        with self._xkb.unlocked():
            for stroke in strokes:
                if shift and stroke.shift != shifted:
                    shifted = stroke.shift
                    self._devices.key(shift, down=shifted)
                # A key that is held has to go up first, and stays down afterwards.
                is_held = stroke.keycode in down
                self._devices.key(stroke.keycode, down=not is_held)
                self._devices.key(stroke.keycode, down=is_held)
            if shift and shifted:
                self._devices.key(shift, down=False)
        self._display.sync()

    def hold(self, holder: Hashable, keysyms: Sequence[int], strokes: Sequence[Stroke]) -> None:
        """Press keys in order. Each stays down until all who hold it have let go."""
        chord = [
            (keysym, (_shift_key(self._keymap), stroke.keycode) if stroke.shift else (stroke.keycode,))
            for keysym, stroke in zip(keysyms, strokes, strict=True)
        ]
        # Putting the locks back would undo a lock key, or a group switch such as Alt+Shift.
        as_written = any(map(character_of, keysyms)) and LOCK_KEYS.isdisjoint(keysyms)
        with self._xkb.unlocked() if as_written else nullcontext():
            for keysym, keycodes in chord:
                down = self._down()
                if (holder, keysym) in self._held:
                    continue
                self._held[holder, keysym] = keycodes
                for keycode in keycodes:
                    if keycode in down and keycode not in self._keymap.modifiers:
                        self._devices.key(keycode, down=False)
                        down.remove(keycode)
                    if keycode not in down:
                        self._devices.key(keycode, down=True)
        self._display.sync()

    def release(self, holder: Hashable, keysyms: Sequence[int] | None = None) -> None:
        """Let go of these keys in order, whether or not they are held; or of all the holder's keys, in reverse."""
        if keysyms is None:
            keysyms = [keysym for owner, keysym in reversed(self._held) if owner == holder]
        for keysym in keysyms:
            keycodes = self._held.pop((holder, keysym), None) or self._keycodes_of(keysym)
            for keycode in reversed(keycodes):
                if keycode not in self._down():
                    self._devices.key(keycode, down=False)
        self._display.sync()

    def pause_repeat(self) -> None:
        if self._display.get_keyboard_control().global_auto_repeat:
            self._repeat_is_paused = True
            self._display.change_keyboard_control(auto_repeat_mode=X.AutoRepeatModeOff)

    def resume_repeat(self) -> None:
        if self._repeat_is_paused:
            self._repeat_is_paused = False
            self._display.change_keyboard_control(auto_repeat_mode=X.AutoRepeatModeOn)
            self._display.sync()

    def close(self) -> None:
        """Leave the keyboard as we found it."""
        for holder in {holder for holder, _ in self._held}:
            self.release(holder)
        keymap = self._xkb.keymap()
        if ours := [code for code, levels in self._borrowed.items() if keymap.keys.get(code) == levels]:
            self._xkb.bind(keymap, dict.fromkeys(ours))
            self._display.sync()

    def _down(self) -> set[int]:
        return {keycode for keycodes in self._held.values() for keycode in keycodes}

    def _keycodes_of(self, keysym: int) -> tuple[int, ...]:
        return tuple(keycode for keycode, levels in self._xkb.keymap().keys.items() if keysym in levels)


def _shift_key(keymap: Keymap) -> int:
    for keycode, levels in keymap.keys.items():
        if levels.plain == SHIFT:
            return keycode
    raise UnsupportedError("The keyboard layout has no Shift key.")
