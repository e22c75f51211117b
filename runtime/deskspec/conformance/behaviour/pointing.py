"""Clicks, the wheel and drags, as the test window receives them."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from deskspec.conformance.behaviour.expecting import features_of, poll, same
from deskspec.conformance.behaviour.pictures import colour_at, frame_arguments, picture_of
from deskspec.conformance.behaviour.window import InputEvent, Window
from deskspec.conformance.check import Check, NotApplicable, expect
from deskspec.conformance.subject import Subject
from deskspec.generated import computer, computer_pointer

_LEFT, _RIGHT = "1", "3"
_CONCURRENT_CLICKS = 16
_END_PX, _WAYPOINT_PX = 2, 8


def click_in_frame_space(subject: Subject) -> None:
    window = Window(subject)
    x, y = window.centre("pad")
    window.input().computer.click(x=x, y=y, **window.frame_args)
    _clicked(window, _LEFT, [(x, y)])
    black = (0, 0, 0)
    seen = poll(lambda: colour_at(picture_of(subject.client.computer.screenshot()), x + 50, y - 50), black.__eq__)
    same("the colour of the clicked pad in a new frame", seen, black)


def click_in_norm_space(subject: Subject) -> None:
    window = Window(subject)
    (x, y), frame = window.centre("pad"), window.frame
    points = {1000: (x - 61, y + 23), 1: (x + 47, y - 31)}
    for scale, (x, y) in points.items():
        across, down = (x + 0.5) * scale / frame.width, (y + 0.5) * scale / frame.height
        window.input().computer.click(x=across, y=down, frame_id=frame.frame_id, space="norm", norm_scale=scale)
    _clicked(window, _LEFT, list(points.values()))


def click_through_a_crop(subject: Subject) -> None:
    window = Window(subject)
    x, y = window.centre("pad")
    crop = subject.client.computer.screenshot(region=[x - 30, y - 20, x + 60, y + 50], **window.frame_args)
    window.input().computer.click(x=41, y=13, **frame_arguments(crop))
    _clicked(window, _LEFT, [(x + 11, y - 7)])


def click_in_an_older_frame(subject: Subject) -> None:
    window = Window(subject)
    x, y = window.centre("pad")
    window.input().computer.click(x=x - 40, y=y, screenshot=True, **window.frame_args)
    subject.client.computer.screenshot(region=[20, 20, x + 90, y + 90], **window.frame_args)
    window.input().computer.click(x=x + 40, y=y, **window.frame_args)
    _clicked(window, _LEFT, [(x - 40, y), (x + 40, y)])


def right_click(subject: Subject) -> None:
    if "right" not in features_of(subject).buttons:
        raise NotApplicable("the card declares no right button")
    window = Window(subject)
    x, y = window.centre("pad")
    window.input().computer.click(x=x, y=y, button="right", **window.frame_args)
    _clicked(window, _RIGHT, [(x, y)])


def double_click(subject: Subject) -> None:
    if features_of(subject).max_click_count < 2:
        raise NotApplicable("the card's `max_click_count` is 1")
    window = Window(subject)
    x, y = window.centre("pad")
    x += 100  # Away from earlier clicks, with which these could pair up.
    window.input().computer.click(x=x, y=y, count=2, **window.frame_args)
    _clicked(window, _LEFT, [(x, y)] * 2)
    same("the number of double clicks", len(window.events("double", 1)), 1)


def concurrent_clicks(subject: Subject) -> None:
    window = Window(subject)
    x, y, _, _ = window.blank.boxes["pad"]
    points = [(x + 20 + 20 * index, y + 20 + 15 * index) for index in range(_CONCURRENT_CLICKS)]
    tools = window.input().computer
    with ThreadPoolExecutor(_CONCURRENT_CLICKS) as threads:
        list(threads.map(lambda point: tools.click(x=point[0], y=point[1], **window.frame_args), points))
    for kind in ("down", "up"):
        same(f"where the button went {kind}", sorted(_places(window.events(kind, len(points)))), points)


def widgets_react(subject: Subject) -> None:
    window = Window(subject)
    for x, y in map(window.centre, ("button", "checkbox")):
        window.input().computer.click(x=x, y=y, **window.frame_args)
    window.shows("the button's presses and the checkbox", lambda state: (state.presses, state.checked), (1, True))


def list_scrolls(subject: Subject) -> None:
    window = Window(subject)
    x, y = window.centre("list")
    window.input().computer.scroll(direction="down", amount=1, x=x, y=y, **window.frame_args)
    row = window.until(lambda state: state.first_row > 0).first_row
    expect(row > 0, "a list that is scrolled down: expected a later row at its top, saw the first")


def notches_are_exact(subject: Subject) -> None:
    window = Window(subject)
    x, y = window.centre("pad")
    amounts: dict[computer.Direction, int] = {"down": 3, "up": 2, "right": 4, "left": 1}
    for direction, wanted in amounts.items():
        amount = min(wanted, features_of(subject).max_scroll_amount)
        window.ask("reset")
        window.input().computer.scroll(direction=direction, amount=amount, x=x, y=y, **window.frame_args)
        notches = window.events("wheel", amount)
        same(f"the notches of a scroll by {amount}", [notch.detail for notch in notches], [direction] * amount)
        same("where the wheel turned", set(_places(notches)), {(x, y)})


def drag_follows_its_path(subject: Subject) -> None:
    window, features = Window(subject), features_of(subject)
    x, y = window.centre("pad")
    # A busy Tk merges motion events, but not across a widget's edge. So the path turns just outside the pad.
    start, waypoint, end = (x - 120, y + 80), (x, window.blank.boxes["pad"][1] - 3), (x + 130, y + 70)
    path = [start, waypoint, end] if features.max_drag_points > 2 else [start, end]
    window.input().computer.drag(path=path, duration_ms=min(400, features.max_duration_ms), **window.frame_args)
    state = window.until(lambda state: state.of_kind("up"))
    for kind, point in (("down", start), ("up", end)):
        seen = _places(state.of_kind(kind))
        is_near = len(seen) == 1 and math.dist(seen[0], point) <= _END_PX
        expect(is_near, f"the button going {kind}: expected once within {_END_PX} px of {point}, saw {seen}")
    motions = _places(state.of_kind("drag"))
    expect(len(motions) >= 2, f"motion with the button down: expected at least 2 events, saw {len(motions)}")
    if waypoint in path:
        miss = min(_distance(waypoint, *leg) for leg in pairwise(motions))
        expect(miss <= _WAYPOINT_PX, f"the drag: expected within {_WAYPOINT_PX} px of {waypoint}, saw {miss:.0f} px")


def press_and_release(subject: Subject) -> None:
    window = Window(subject)
    x, y = window.centre("button")
    pointer = window.input().computer_pointer
    try:
        pointer.down(x=x, y=y, **window.frame_args)
        same("where the button went down", _places(window.events("down", 1)), [(x, y)])
        same("the releases before `pointer_up`", _places(window.state().of_kind("up")), [])
    finally:
        pointer.up()
    window.shows("the presses after down and up", lambda state: state.presses, 1)
    window.input().computer.click()
    window.shows("the presses after a further click at the pointer", lambda state: state.presses, 2)


def _clicked(window: Window, button: str, points: Sequence[tuple[int, int]]) -> None:
    for kind in ("down", "up"):
        events = window.events(kind, len(points))
        same(f"where the button went {kind}", _places(events), points)
        same(f"the X button that went {kind}", {event.detail for event in events}, {button})


def _places(events: Sequence[InputEvent]) -> list[tuple[int, int]]:
    return [(event.x, event.y) for event in events]


def _distance(point: tuple[int, int], start: tuple[int, int], end: tuple[int, int]) -> float:
    """From a point to a straight stretch."""
    offset, stretch = complex(*point) - complex(*start), complex(*end) - complex(*start)
    share = min(1, max(0, (offset / stretch).real)) if stretch else 0
    return abs(offset - share * stretch)


_COMPUTER = (computer.URI,)
_POINTER = (computer_pointer.URI,)

CHECKS = (
    *(
        Check(check_id, name, run, "full", _COMPUTER, _COMPUTER)
        for check_id, name, run in (
            ("click.frame", "A click lands on its pixel, and the next frame shows it", click_in_frame_space),
            ("click.norm", "A click in norm space lands on its pixel", click_in_norm_space),
            ("click.crop", "A click through a crop lands on its pixel", click_through_a_crop),
            ("click.older-frame", "An older frame stays usable", click_in_an_older_frame),
            ("click.right", "A right click arrives as one", right_click),
            ("click.double", "A double click arrives as one", double_click),
            ("click.concurrent", f"{_CONCURRENT_CLICKS} clicks at once all land", concurrent_clicks),
            ("click.widgets", "A button and a checkbox react", widgets_react),
            ("scroll.list", "A list scrolls", list_scrolls),
            ("scroll.notches", "The wheel turns by exact notches, in four directions", notches_are_exact),
            ("drag.path", "A drag follows its path", drag_follows_its_path),
        )
    ),
    Check(
        "pointer.press",
        "Down and up, and a bare click, press a button",
        press_and_release,
        "full",
        _POINTER,
        _COMPUTER + _POINTER,
    ),
)
