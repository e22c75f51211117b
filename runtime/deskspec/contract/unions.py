"""Reading a union's value as the model of the branch that it fits."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from pydantic import BeforeValidator

from deskspec.contract.schemas import Schemas


def branch(schemas: Schemas, union: Sequence[str | int], *indexes: int) -> BeforeValidator:
    """Mark a member of a union, so that it refuses a value which fits only the other branches.

    `union` is a schema's name, and the path from there to the list of branches. A value that fits no branch is left to
    the models, since a newer peer may have sent it.
    """

    @cache
    def tests() -> list[Callable[[Any], bool]]:
        from deskspec.contract.fitting import fit_test  # jsonschema is slow to import, and most clients never need it.

        part: Any = schemas[str(union[0])]
        definitions = part.get("$defs", {})
        for step in union[1:]:
            part = part[step]
        return [fit_test(each, definitions) for each in part]

    def refuse_others(value: object) -> object:
        is_foreign = isinstance(value, dict | list) and not any(tests()[index](value) for index in indexes)
        if is_foreign and any(test(value) for index, test in enumerate(tests()) if index not in indexes):
            raise ValueError("it fits another branch")
        return value

    return BeforeValidator(refuse_others)
