"""What may be kept of a call's arguments and result: a copy of bounded size, without secrets or files."""

import math
import re
from collections.abc import Collection
from itertools import chain, islice

from deskspec._util.text import valid_text
from deskspec.contract import JsonObject
from deskspec.generated.episode_format import LARGEST_VALUE, LONGEST_TEXT, WITHHELD

_DEEPEST = 16  # No operation's values nest half as deep, and a refused call's may nest past Python's stack.
_COST_OF_A_VALUE = 16  # Characters, so that a flood of small values is cut within a few milliseconds.
_CUT = "…"
_SHORTEST_SECRET = 6  # A shorter value, such as that of LANG=C, would be found in any text.
_MOST_SECRETS = 200
_LONGEST_MATCH = 1000  # Of a pattern that must see a secret's end.

_SECRET_WORD = (
    r"(?:token|secret|password|passwd|passphrase|credential|authorization|signature"
    r"|(?:api|access|private|secret)[-_]?key)"
)
_SECRET = re.compile(rf"(?:{_SECRET_WORD}|(?:secret|password|credential|header)s|grant)$", re.IGNORECASE)
_SECRET_OPTION = re.compile(rf"--[\w-]{{0,40}}{_SECRET_WORD}", re.IGNORECASE)
_SECRETS_IN_TEXT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://[^\s/:@]{0,200}:)[^\s/@]{1,500}(?=@)",
        r"(/cdp/)[0-9a-f]{48}",
        r"((?:cookie|api-?key|-token): *)[^\s'\"`][^\r\n'\"]*",
        r"((?:authorization|cookie|api-?key|-token)['\"]? *[:=] *['\"`])[^\r\n'\"`]+",
        r"(authorization: *(?:bearer +|basic +|token +)?)[^\s'\"]+",
        rf"({_SECRET_WORD}=|--[\w-]{{0,40}}{_SECRET_WORD} +)(?:'[^']*'|\"[^\"]*\"|[^\s&;'\"]+)",
    )
]
"""A URL's password, the relay's token, headers (a script's too), an assignment or an option. The group stays."""
_FILES_AND_GRANTS = frozenset({"bytes", "uri", "upload", "write_namespace"})
_VARIABLES = "env"
_SCRIPT = "expression"
_SCRIPTS_RESULTS = {"value", "message"}  # What a secret script gives or throws may hold a cookie or a password.
_HOLDERS = {"cookies": {"value"}, "localStorage": {"value"}, "parts": {"text", "data"}}
"""The further fields that are withheld anywhere under a field of this name."""


class Excerpts:
    """Makes the copies for one event. An agent's calls hold only what the agent knew, so they need no `withhold`.

    A secret is also taken out of the event's other texts, such as the output of a command that prints it.
    """

    def __init__(self, *, withhold: bool, secret_fields: Collection[str] = ()) -> None:
        self._withhold, self._secret_fields = withhold, secret_fields
        self._private = _FILES_AND_GRANTS | _SCRIPTS_RESULTS if _SCRIPT in secret_fields else _FILES_AND_GRANTS
        self._secrets: set[str] = set()
        self._remaining = 0
        self.is_truncated = False

    def of(self, value: object) -> JsonObject:
        fields = value if isinstance(value, dict) else {"value": value}
        if self._withhold:
            self._find_secrets(fields)
        self._remaining = LARGEST_VALUE
        return self._object(fields, self._private, _DEEPEST)

    def text(self, text: str, longest: int = LONGEST_TEXT) -> str:
        if len(text) > longest:
            text, self.is_truncated = text[:longest] + _CUT, True
        return valid_text(text)

    def _is_secret(self, name: str) -> bool:
        return name in self._secret_fields or bool(_SECRET.search(name[-20:]))

    def _find_secrets(self, fields: JsonObject) -> None:
        """Nearest first, among as many values as a copy can hold."""
        found: list[tuple[object, bool]] = [(fields, False)]
        for value, is_secret in found:
            remaining = max(0, LARGEST_VALUE // _COST_OF_A_VALUE - len(found))
            if isinstance(value, dict):
                found += [
                    (inner, is_secret or name == _VARIABLES or self._is_secret(name))
                    for name, inner in islice(value.items(), remaining)
                ]
            elif isinstance(value, list):
                found += [(inner, is_secret) for inner in value[:remaining]]
            elif is_secret and isinstance(value, str) and len(self._secrets) < _MOST_SECRETS:
                self._secrets.update([value] if len(value) >= _SHORTEST_SECRET else [])

    def _without_secrets(self, text: str) -> str:
        """This comes before the cut, which would leave the start of a secret that nothing matches."""
        secrets = sorted(self._secrets, key=len, reverse=True)
        kept = LONGEST_TEXT + len(secrets[0] if secrets else "") + _LONGEST_MATCH
        head = text[:kept]
        for secret in secrets:
            head = head.replace(secret, WITHHELD)
        for pattern in _SECRETS_IN_TEXT:
            head = pattern.sub(rf"\g<1>{WITHHELD}", head)
        if len(text) > kept:
            self.is_truncated = True
            return head[: max(0, len(head) - (kept - LONGEST_TEXT))] + _CUT
        return head

    def _copy(self, value: object, private: Collection[str], depth: int) -> object:
        self._remaining -= _COST_OF_A_VALUE
        if isinstance(value, str):
            return self._spend(self._without_secrets(value) if self._withhold else value)
        if isinstance(value, dict):
            return self._object(value, private, depth - 1)
        if isinstance(value, list):
            items = []
            for before, item in zip(chain([None], value), value, strict=False):
                if self._is_full(depth):
                    break
                is_secret = self._withhold and isinstance(before, str) and _SECRET_OPTION.fullmatch(before)
                items.append(self._copy(WITHHELD if is_secret else item, private, depth - 1))
            return items
        if isinstance(value, int) and value.bit_length() > 64:
            return self._spend(hex(value))
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    def _object(self, fields: JsonObject, private: Collection[str], depth: int) -> JsonObject:
        copy: JsonObject = {}
        for name, value in fields.items():
            if self._is_full(depth):
                break
            key = self._spend(name)
            kept = self._withheld(key, value, private) if self._withhold else value
            copy[key] = self._copy(kept, {*private, *_HOLDERS[key]} if key in _HOLDERS else private, depth)
        return copy

    def _withheld(self, name: str, value: object, private: Collection[str]) -> object:
        """A field's value, or what stands for it."""
        if name == _VARIABLES and isinstance(value, dict):
            return dict.fromkeys(islice(value, LARGEST_VALUE // _COST_OF_A_VALUE), WITHHELD)
        if value is not None and (name == _VARIABLES or name in self._secret_fields):
            return WITHHELD
        if isinstance(value, str | dict | list) and (name in private or self._is_secret(name)):
            return WITHHELD
        if name in _HOLDERS and not isinstance(value, dict | list):
            return WITHHELD  # Sent in a shape that will be refused, and as secret as in the right one.
        return value

    def _spend(self, text: str) -> str:
        text = self.text(text, max(0, min(LONGEST_TEXT, self._remaining)))
        self._remaining -= len(text)
        return text

    def _is_full(self, depth: int) -> bool:
        is_full = self._remaining <= 0 or depth <= 0
        self.is_truncated |= is_full
        return is_full
