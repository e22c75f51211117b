"""What the vendors' dialects share when they write actions as a model's reply."""

import secrets
from collections.abc import Iterable, Sequence

from deskspec.adapters.actions import Action, Finish, Place
from deskspec.adapters.errors import RefusalError
from deskspec.adapters.keys import listed, short_names
from deskspec.adapters.screenshots import Point, Scale, Size


def calls_and_words(actions: Sequence[Action], text: str) -> tuple[Sequence[Action], str]:
    """The actions that become calls, and the reply's words. These models end a task by calling nothing."""
    match actions:
        case []:
            raise RefusalError("a reply in this format needs an action")
        case [Finish() as end]:
            words = "\n\n".join(dict.fromkeys(filter(None, (text.strip(), end.answer.strip()))))
            return [], words or ("The task is done." if end.succeeded else "The task can't be done.")
    if any(isinstance(action, Finish) for action in actions):
        raise RefusalError("in this format, a reply that ends the task has no other action")
    return actions, text.strip()


def pixel(place: Place, size: Size) -> Point:
    return Scale(size, size).to_frame(place)


def spelt_out(keys: Iterable[str]) -> list[str]:
    """W3C's names, with a capital as Shift and its small letter, since a chord's reader ignores case."""
    return listed(short_names(keys))


def new_id(prefix: str) -> str:
    """An API refuses a conversation in which two calls have one id."""
    return prefix + secrets.token_hex(12)


def unwritable(action: Action) -> RefusalError:
    return RefusalError(f"this format has no way to say {action!r:.200}")
