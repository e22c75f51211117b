"""Input that must be refused, with the right code and without effect."""

from deskspec.conformance.behaviour.expecting import features_of, refused, same
from deskspec.conformance.behaviour.pictures import frame_arguments
from deskspec.conformance.behaviour.window import Window
from deskspec.conformance.check import Check
from deskspec.conformance.subject import Subject
from deskspec.generated import computer, computer_pointer
from deskspec.generated.core import InvalidArgumentError, OutOfBoundsError, StaleFrameError

_UNKNOWN_FRAME = "f999999999"


def have_their_codes(subject: Subject) -> None:
    """With no window to catch them, each call is made as harmless as it can be, should a server let it through."""
    tools = subject.client.computer
    frame = tools.screenshot()
    frame_args, x, y, count = frame_arguments(frame), frame.width, frame.height // 2, _too_many_clicks(subject)
    point = subject.client.computer_pointer.move if subject.declares(computer_pointer.URI) else tools.click
    refused("a point at x = the frame's width", OutOfBoundsError, lambda: point(x=x, y=y, **frame_args))
    # The frame and the count are tested before the point, which is off the screen.
    refused("an unknown frame", StaleFrameError, lambda: tools.click(x=x, y=y, frame_id=_UNKNOWN_FRAME, space="frame"))
    refused(
        f"a click with count {count}", InvalidArgumentError, lambda: tools.click(x=x, y=y, count=count, **frame_args)
    )
    refused("the key alias `ctrl`", InvalidArgumentError, lambda: tools.key(keys=["ctrl"]))
    refused("ESC in text", InvalidArgumentError, lambda: tools.type_text(text="\x1b"))


def have_no_effect(subject: Subject) -> None:
    window = Window(subject)
    (x, y), frame_args, count = window.centre("button"), window.frame_args, _too_many_clicks(subject)
    tools = window.input().computer
    refused(
        "a click at x = the frame's width",
        OutOfBoundsError,
        lambda: tools.click(x=window.frame.width, y=y, **frame_args),
    )
    refused("an unknown frame", StaleFrameError, lambda: tools.click(x=x, y=y, frame_id=_UNKNOWN_FRAME, space="frame"))
    refused(
        f"a click with count {count}", InvalidArgumentError, lambda: tools.click(x=x, y=y, count=count, **frame_args)
    )
    refused("the keys `ctrl`, `s`", InvalidArgumentError, lambda: tools.key(keys=["ctrl", "s"]))
    refused("ESC in text", InvalidArgumentError, lambda: tools.type_text(text="a\x1bb"))
    # Input keeps its order, so whatever leaked has arrived once this click has.
    x, y = window.centre("pad")
    window.input().computer.click(x=x, y=y, **frame_args)
    seen = [(event.kind, event.detail) for event in window.until(lambda state: state.of_kind("up")).events]
    same("the input from five refusals and one click", seen, [("down", "1"), ("up", "1")])


def _too_many_clicks(subject: Subject) -> int:
    return features_of(subject).max_click_count + 1


_COMPUTER = (computer.URI,)

CHECKS = (
    Check("refusal.codes", "Bad input is refused with the right code", have_their_codes, "basic", _COMPUTER, _COMPUTER),
    Check("refusal.no-effect", "Refused input reaches no window", have_no_effect, "full", _COMPUTER, _COMPUTER),
)
