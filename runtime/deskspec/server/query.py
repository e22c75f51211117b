"""Reading the arguments of a GET."""

from collections.abc import Mapping

from starlette.datastructures import QueryParams

from deskspec.contract import JsonObject
from deskspec.contract.validation import field_name
from deskspec.generated.core import InvalidParamsError
from deskspec.server.limits import parse_json


def read_query(query: QueryParams, repeated: Mapping[str, str]) -> JsonObject:
    """Each parameter's text, or its list if it is one of the `repeated_fields`. Refuse any other that repeats."""
    given: dict[str, list[str]] = {}
    for name, text in query.multi_items():
        if name in given and name not in repeated:
            raise InvalidParamsError(f"{field_name([name])} is in the query more than once", hint="give it once")
        given.setdefault(name, []).append(text)
    return {name: _items(texts, repeated[name]) if name in repeated else texts[0] for name, texts in given.items()}


def _items(texts: list[str], item_type: str) -> object:
    """A list may also come whole as JSON text, which is the only way to write an empty one."""
    if len(texts) > 1 or not texts[0].lstrip().startswith("["):
        return texts
    try:
        items = parse_json(texts[0])
    except ValueError:
        return texts
    return items if item_type != "string" or all(isinstance(item, str) for item in items) else texts
