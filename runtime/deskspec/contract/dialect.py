"""jsonschema's validator, with the keywords, types and formats of the spec's dialect."""

import datetime
import re

import jsonschema
from jsonschema import Draft202012Validator, FormatChecker

from deskspec.contract.keywords import KEYWORDS
from deskspec.contract.model import JsonObject
from deskspec.contract.schemas import is_integer, is_number


def validator_for(schema: JsonObject) -> Draft202012Validator:
    return _Dialect(schema, format_checker=_FORMATS)


_Dialect: type[Draft202012Validator] = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    validators=KEYWORDS,
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine_many(
        {"number": lambda _, value: is_number(value), "integer": lambda _, value: is_integer(value)}
    ),
)

_FORMATS = FormatChecker(["date", "uuid"])
_TIME = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-][0-9]{2}:[0-9]{2})"


@_FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    if not isinstance(value, str):
        return True
    text = value.upper()
    return bool(
        re.fullmatch(rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}T{_TIME}", text) and datetime.datetime.fromisoformat(text)
    )


@_FORMATS.checks("time", raises=ValueError)
def _is_time(value: object) -> bool:
    return not isinstance(value, str) or _is_date_time(f"2000-01-01T{value}")
