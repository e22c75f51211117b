"""Keeps the keys in a CLI's environment out of its events, which it may print or an API may repeat."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from deskspec.contract import Model

_Event = TypeVar("_Event", bound=Model)

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)S?$")
_SHORTEST = 8  # A shorter value may be part of an unrelated text by chance.


class Redactor:
    """Replaces the value of each variable that is named like a secret with that name."""

    def __init__(self, env: Mapping[str, str]) -> None:
        secrets = ((value, name) for name, value in env.items() if _SECRET_NAME.search(name))
        self._secrets = sorted((pair for pair in secrets if len(pair[0]) >= _SHORTEST), key=lambda pair: -len(pair[0]))

    def event(self, event: _Event) -> _Event:
        return event.model_copy(update={name: self.clean(value) for name, value in event})

    def clean(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.clean(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.clean(item) for item in value]
        if isinstance(value, str):
            for secret, name in self._secrets:
                value = value.replace(secret, f"[{name}]")
        return value
