"""The pure parts: keysyms, the keymap planner and a drag's route."""

from hypothesis import given
from hypothesis import strategies as st

from deskspec.computer.dragging import route
from deskspec.computer.driver import Point
from deskspec.x11.input.keysyms import capital_of, character_of, keysym_of
from deskspec.x11.input.planner import Levels, plan

LAYOUT = {10: Levels(ord("a"), ord("A")), 11: Levels(ord("1"), ord("!"))}
SPARE = [100, 101, 102]
texts = st.text("aA1!éÉдДж日本語😀\n", min_size=1, max_size=30).map(lambda text: [keysym_of(c) for c in text])


@given(st.characters(exclude_categories=["Cc", "Cs", "Cn"]))
def test_every_character_has_its_own_keysym(character):
    assert character_of(keysym_of(character)) == character


@given(st.lists(st.tuples(texts, st.sets(st.sampled_from(SPARE), max_size=2), st.booleans()), max_size=6))
def test_plans_make_the_text_and_touch_only_free_spare_keys(calls):
    keys = dict(LAYOUT)
    for keysyms, reserved, packed in calls:
        while keysyms:
            planned = plan(keysyms, keys, SPARE, reserved, packed=packed)
            assert planned.strokes
            assert planned.bindings.keys() <= set(SPARE) - reserved
            keys.update(planned.bindings)
            done, keysyms = keysyms[: len(planned.strokes)], keysyms[len(planned.strokes) :]
            assert [keys[keycode][shift] for keycode, shift in planned.strokes] == done
            if not packed:
                assert all(
                    keys[code].shifted == capital_of(keys[code].plain) for code, _ in planned.strokes if code > 99
                )


def test_a_spare_key_carries_two_characters_and_is_kept():
    keysyms = [keysym_of(character) for character in "一二三四五六七"]
    first = plan(keysyms, LAYOUT, SPARE, packed=True)
    assert len(first.strokes) == 6
    assert not plan(keysyms[:6], {**LAYOUT, **first.bindings}, SPARE, packed=True).bindings


@given(st.lists(st.builds(Point, st.integers(0, 50), st.integers(0, 50)), min_size=2, max_size=6), st.integers(1, 40))
def test_a_route_passes_every_waypoint_in_order(path, step_count):
    shares, points = zip(*route(path, step_count), strict=True)
    assert list(shares) == sorted(shares)
    assert abs(shares[-1] - 1) < 1e-9
    assert points[-1] == path[-1]
    remaining = iter([path[0], *points])
    corners = [point for index, point in enumerate(path) if index == 0 or point != path[index - 1]]
    assert all(corner in remaining for corner in corners)
