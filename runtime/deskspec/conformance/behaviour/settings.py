"""The default space, the keyboard's pace, and where the pointer is."""

from deskspec.conformance.behaviour.expecting import poll, same
from deskspec.conformance.behaviour.pictures import frame_arguments, pointer_put_back
from deskspec.conformance.check import Check, NotApplicable, Unverified, expect
from deskspec.conformance.subject import Subject
from deskspec.conformance.wire import ToolSession
from deskspec.generated import computer, computer_keyboard, computer_pointer, computer_spaces


def switches_space(subject: Subject) -> None:
    spaces, session = subject.client.computer_spaces, ToolSession(subject)

    def description() -> object:
        return session.listed().get(computer.CLICK.name, {}).get("description")

    was, before = spaces.get(), description()
    other: computer.Space = "norm" if was.default_space == "frame" else "frame"
    try:
        spaces.set(default_space=other)
        same("the default space after `set`", spaces.get().default_space, other)
        expect(description() != before, f"{computer.CLICK.name}: expected a description for {other}, saw the old one")
    finally:
        spaces.set(default_space=was.default_space, default_norm_scale=was.default_norm_scale)
    same("the defaults after switching back", spaces.get().to_wire(), was.to_wire())


def keyboard_round_trips(subject: Subject) -> None:
    was = subject.client.computer_keyboard.get().to_wire()
    # Untyped, so that a field of the server's own goes back too.
    request = computer_keyboard.SET.request.from_wire({name: was[name] for name in was if name != "layout"})
    now = subject.client.transport.call(computer_keyboard.SET, request)
    same("the reply to setting what `get` gave", now.to_wire(), was)


def pointer_is_where_it_went(subject: Subject) -> None:
    pointer = subject.client.computer_pointer
    same("the number of default pointers", sum(entry.default for entry in pointer.list_pointers().pointers), 1)
    frame = subject.client.computer.screenshot()
    x, y, display = frame.width // 3, frame.height // 3, frame.display
    # On a scaled display, several pixels share a screen unit.
    expected = (
        x * display.width // frame.width * frame.width // display.width,
        y * display.height // frame.height * frame.height // display.height,
    )
    with pointer_put_back(subject):
        pointer.move(x=x, y=y, **frame_arguments(frame))
        at = poll(lambda: pointer.position(frame_id=frame.frame_id), lambda at: (at.x, at.y) == expected)
        same(f"the position after a move to {x, y}", (at.x, at.y), expected)
        same("`inside_frame`", at.inside_frame, True)


def leases(subject: Subject) -> None:
    if "leasing" in subject.params(computer_pointer.URI):
        raise Unverified("the card offers pointer leases, for which the protocol has no rules yet")
    raise NotApplicable("the card offers no pointer leases")


_COMPUTER = (computer.URI,)
_SPACES, _KEYBOARD, _POINTER = (computer_spaces.URI,), (computer_keyboard.URI,), (computer_pointer.URI,)

CHECKS = (
    Check(
        "spaces.switch",
        "A new default space shows in open sessions",
        switches_space,
        "basic",
        _SPACES,
        _COMPUTER + _SPACES,
    ),
    Check("keyboard.settings", "`set` takes what `get` gives", keyboard_round_trips, "basic", _KEYBOARD, _KEYBOARD),
    Check(
        "pointer.position",
        "The pointer is where it was moved",
        pointer_is_where_it_went,
        "basic",
        _POINTER,
        _COMPUTER + _POINTER,
    ),
    Check("pointer.leases", "Pointer leases", leases, "basic", _POINTER, _POINTER),
)
