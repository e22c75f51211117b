"""Text and keys, as the test window receives them."""

from contextlib import ExitStack

from deskspec.conformance.behaviour.expecting import features_of, poll, same
from deskspec.conformance.behaviour.window import Window
from deskspec.conformance.check import Check, NotApplicable, expect
from deskspec.conformance.subject import Subject
from deskspec.generated import computer, computer_keyboard

_MIXED_TEXT = "Hello, Wörld 42 日本語!"
_MODIFIERS = ("Shift", "Control", "Alt", "Meta", "Super", "ISO_", "Mode_switch", "Caps_Lock")
_HOLD_MS = 10_000  # Long enough that no automatic release comes in the middle of the check.


def text_arrives_as_keys(subject: Subject) -> None:
    window = Window(subject)
    _type(subject, window, _MIXED_TEXT)
    _field_reads(window, _MIXED_TEXT)
    keys = [event for event in window.state().of_kind("key") if not event.detail.startswith(_MODIFIERS)]
    expect(len(keys) >= len(_MIXED_TEXT), f"key presses: expected one for each of {len(_MIXED_TEXT)}, saw {len(keys)}")


def tab_and_newline(subject: Subject) -> None:
    window = Window(subject)
    _type(subject, window, "a\tb\nc")
    _field_reads(window, "a\tb\nc")


def clipboard_is_kept(subject: Subject) -> None:
    window = Window(subject)
    before = window.ask("clipboard")
    _type(subject, window, "ö語.")
    _field_reads(window, "ö語.")
    after = poll(lambda: window.ask("clipboard"), lambda seen: seen == before)
    same("the clipboard's digest after typing", after, before)


def chord_selects_all(subject: Subject) -> None:
    _skip_without_keys(subject, "Control", "/", "Backspace")
    window = Window(subject)
    _type(subject, window, "clear")
    _field_reads(window, "clear")
    window.input().computer.key(keys=["Control", "/"])
    window.input().computer.key(keys=["Backspace"])
    window.shows("the field after Control+/ and Backspace", lambda state: state.text, "")


def key_repeats(subject: Subject) -> None:
    _skip_without_keys(subject, "Backspace")
    if features_of(subject).max_key_repeat < 2:
        raise NotApplicable("the card's `max_key_repeat` is 1")
    window = Window(subject)
    _type(subject, window, "abcd")
    window.input().computer.key(keys=["Backspace"], repeat=2)
    _type(subject, window, ".")
    _field_reads(window, "ab.", "the field after 'abcd', Backspace with `repeat: 2`, and '.'")


def shift_is_held(subject: Subject) -> None:
    _skip_without_keys(subject, "Shift")
    window, keyboard = Window(subject), subject.client.computer_keyboard
    with ExitStack() as undo:
        if (max_hold_ms := keyboard.get().max_hold_ms) < _HOLD_MS:
            undo.callback(keyboard.set, max_hold_ms=max_hold_ms)
            keyboard.set(max_hold_ms=_HOLD_MS)
        held = window.input().computer_keyboard
        undo.callback(held.up, keys=["Shift"])
        held.down(keys=["Shift"])
        _type(subject, window, "abc")
        held.up()
        _type(subject, window, "def")
        seen = window.until(lambda state: len(state.text) >= len("abcdef")).text
        same("'abc' with Shift held, then 'def' after its release", seen, "ABCdef")


def _type(subject: Subject, window: Window, text: str) -> None:
    most = features_of(subject).max_text_length
    for start in range(0, len(text), most):
        window.input().computer.type_text(text=text[start : start + most])


def _field_reads(window: Window, text: str, what: str = "the typed text") -> None:
    """Keys keep their order, so all have arrived once the last has. That one must occur only once."""
    same(what, window.until(lambda state: state.text.endswith(text[-1])).text, text)


def _skip_without_keys(subject: Subject, *keys: str) -> None:
    declared = features_of(subject).keys
    if declared != "all" and (missing := [key for key in keys if key not in declared]):
        raise NotApplicable(f"the card's `keys` lack {', '.join(missing)}")


_COMPUTER = (computer.URI,)
_KEYBOARD = (computer_keyboard.URI,)

CHECKS = (
    Check("type.text", "Text in any script arrives whole, as keys", text_arrives_as_keys, "full", _COMPUTER, _COMPUTER),
    Check("type.whitespace", "Tab and newline are typed", tab_and_newline, "full", _COMPUTER, _COMPUTER),
    Check("type.clipboard", "Typing leaves the clipboard as it was", clipboard_is_kept, "full", _COMPUTER, _COMPUTER),
    Check("key.chord", "A chord works as a shortcut", chord_selects_all, "full", _COMPUTER, _COMPUTER),
    Check("key.repeat", "A key is repeated exactly", key_repeats, "full", _COMPUTER, _COMPUTER),
    Check(
        "keyboard.hold", "A held Shift lasts until its release", shift_is_held, "full", _KEYBOARD, _COMPUTER + _KEYBOARD
    ),
)
