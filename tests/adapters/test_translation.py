import base64
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from deskspec.adapters import keys
from deskspec.adapters.errors import RefusalError
from deskspec.adapters.executor import corners
from deskspec.adapters.openai import notches
from deskspec.adapters.pictures import render
from deskspec.adapters.screenshots import Scale
from deskspec.computer.keys import canonical_keys

SIZES = st.tuples(st.integers(1, 5000), st.integers(1, 5000))


def test_xdotools_names():
    expected = {
        "ctrl+c": [["Control", "c"]],
        "CTRL + A": [["Control", "a"]],
        "ctrl+shift+T": [["Control", "Shift", "t"]],
        "A": [["A"]],
        "+": [["+"]],
        "ctrl++": [["Control", "+"]],
        "ctrl+plus": [["Control", "+"]],
        "ctrl+-": [["Control", "-"]],
        " ": [[" "]],
        "super+space": [["Meta", " "]],
        "Page_Down": [["PageDown"]],
        "page down": [["PageDown"]],
        "KP_Enter": [["Enter"]],
        "BackSpace": [["Backspace"]],
        "Alt_L+f4": [["Alt", "F4"]],
        "Eacute": [["É"]],
        "ISO_Left_Tab": [["Shift", "Tab"]],
        "a t": [["a"], ["t"]],
        "Alt Left": [["Alt"], ["ArrowLeft"]],
        "ctrl+hyphen": [["Control", "-"]],
        "Down Down ctrl+s": [["ArrowDown"], ["ArrowDown"], ["Control", "s"]],
    }
    assert {text: keys.chords(text) for text in expected} == expected


def test_openais_names():
    assert keys.listed(["CMD", "SHIFT", "A"]) == ["Meta", "Shift", "a"]
    assert keys.listed(["A"]) == ["a"]
    assert keys.listed(["ctrl+c"]) == ["Control", "c"]
    names = ["ESC", "SPACE", "PAGEUP", "ARROWUP", "+", "COMMA"]
    assert keys.listed(names) == ["Escape", " ", "PageUp", "ArrowUp", "+", ","]


@pytest.mark.parametrize("text", ["", "ctrl+", "ctrl+nope", "hello", "\0", "ctrl-l", "alt-Left"])
def test_what_is_no_key_is_refused(text):
    with pytest.raises(RefusalError, match="is not a key"):
        keys.chords(text)


def test_every_name_leads_to_a_key_that_the_server_takes():
    meant = list(keys._NAMES.values())
    assert canonical_keys(meant, "keys") == meant


def test_pixels_become_a_few_notches():
    assert [notches(pixels) for pixels in (0, 1, -1, 120, 400, -400, float("inf"))] == [0, 1, 1, 1, 3, 3, 1000]


@given(SIZES, SIZES, st.data())
def test_a_point_lands_under_the_middle_of_its_pixel_and_comes_back(full, limit, data):
    scale = Scale.within(full, limit)
    point = data.draw(st.tuples(*(st.integers(0, side - 1) for side in scale.shown)))
    there = scale.to_frame(point)
    assert scale.to_model(there) == point
    for mine, theirs, shown, whole, most in zip(point, there, scale.shown, full, limit, strict=True):
        assert shown <= min(whole, most)
        assert theirs * 2 * shown <= (2 * mine + 1) * whole < (theirs + 1) * 2 * shown


@given(SIZES, SIZES, st.data())
def test_a_zoom_is_the_least_box_that_covers_its_region(full, limit, data):
    scale = Scale.within(full, limit)
    spans = (st.lists(st.integers(0, side), min_size=2, max_size=2, unique=True) for side in scale.shown)
    (x0, x1), (y0, y1) = (sorted(data.draw(span)) for span in spans)
    box = scale.to_box((x0, y0, x1, y1))
    for start, end, low, high, shown, whole in zip((x0, y0), (x1, y1), box, box[2:], scale.shown, full, strict=False):
        assert low * shown <= start * whole < (low + 1) * shown
        assert (high - 1) * shown < end * whole <= high * shown


@given(st.lists(st.sampled_from([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]), min_size=1, max_size=30))
def test_corners_draw_the_same_line(steps):
    path = [(0, 0)]
    for across, down in steps:
        path.append((path[-1][0] + across, path[-1][1] + down))
    walked = [(0, 0)]
    for x, y in corners(path):
        while (here := walked[-1]) != (x, y):
            walked.append((here[0] + (x > here[0]) - (x < here[0]), here[1] + (y > here[1]) - (y < here[1])))
    assert walked == [point for index, point in enumerate(path) if not index or point != path[index - 1]]


def test_shrinking_blends_thin_lines_and_loses_none():
    stripes, file = Image.frombytes("L", (64, 64), b"\0\xff" * 2048), io.BytesIO()
    stripes.save(file, "PNG")
    shrunk = Image.open(io.BytesIO(base64.b64decode(render(file.getvalue(), (32, 32)).base64)))
    darkest, lightest = shrunk.convert("L").getextrema()
    assert 100 < darkest <= lightest < 156
