"""Which keys make which keysyms, and which spare keys to bind for the rest. Pure: no X connection."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from deskspec.x11.input.keysyms import capital_of, character_of


class Levels(NamedTuple):
    """The keysyms that a key makes in the first group, with no lock on. 0 is none."""

    plain: int
    shifted: int


class Stroke(NamedTuple):
    """A key to press, with or without Shift."""

    keycode: int
    shift: bool = False


@dataclass(frozen=True)
class Plan:
    """Bind these keys; then the strokes make the first `len(strokes)` of the keysyms asked for."""

    bindings: Mapping[int, Levels]
    strokes: Sequence[Stroke]


def plan(
    keysyms: Iterable[int],
    keys: Mapping[int, Levels],
    spare: Sequence[int],
    reserved: Collection[int] = (),
    *,
    packed: bool,
) -> Plan:
    """Plan as many of `keysyms` as one change of the keymap allows.

    `spare` keys are rebound in the order given, except the `reserved` ones. With `packed`, one spare key carries two
    unrelated keysyms. That halves the changes, but only suits strokes during which nobody else holds Shift.
    """
    known = _strokes_by_keysym(keys, spare, packed)
    free = [keycode for keycode in spare if keycode not in reserved]
    bindings: dict[int, Levels] = {}
    strokes: list[Stroke] = []
    half_used: int | None = None
    for keysym in keysyms:
        if keysym not in known:
            if half_used is not None and character_of(keysym):
                bindings[half_used] = Levels(bindings[half_used].plain, keysym)
                known[keysym], half_used = Stroke(half_used, shift=True), None
            elif free:
                keycode = free[0]
                for lost in keys.get(keycode, ()):
                    if lost in known and known[lost].keycode == keycode:
                        del known[lost]
                bindings[keycode] = Levels(keysym, capital_of(keysym))
                known[keysym] = Stroke(keycode)
                half_used = keycode if packed else None
            else:
                break
        stroke = known[keysym]
        if stroke.keycode in free:
            free.remove(stroke.keycode)
        strokes.append(stroke)
    return Plan(bindings, strokes)


def _strokes_by_keysym(keys: Mapping[int, Levels], spare: Collection[int], packed: bool) -> dict[int, Stroke]:
    """The lowest keycode wins: that is the main block, not the keypad. A named key never takes Shift."""
    strokes: dict[int, Stroke] = {}
    for keycode, (plain, shifted) in sorted(keys.items()):
        if not plain or (not packed and keycode in spare and shifted != capital_of(plain)):
            continue
        strokes.setdefault(plain, Stroke(keycode))
        if shifted and character_of(shifted):
            strokes.setdefault(shifted, Stroke(keycode, shift=True))
    return strokes
