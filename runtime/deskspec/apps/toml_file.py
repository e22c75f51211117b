"""Reading a TOML file that a person wrote, and saying what is wrong with it."""

import json
import tomllib
from collections.abc import Sequence
from pathlib import Path

from deskspec.contract import JsonObject, UsageError
from deskspec.contract.validation import Fault, Validator, field_name

Key = Sequence[str | int]

MAX_DEPTH = 64  # Checks and defaults recurse, and no real file comes near this.


def read_toml(path: Path, schema: JsonObject) -> JsonObject:
    """The file's content as JSON values, which fit the schema."""
    try:
        parsed = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path} isn't UTF-8; save it as that") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} isn't TOML: {error}; correct it there") from None
    _check_depth(parsed, path)
    content: JsonObject = json.loads(json.dumps(parsed, default=lambda moment: moment.isoformat()))
    check(content, schema, path)
    return content


def check(value: object, schema: JsonObject, source: Path | str, key: Key = ()) -> None:
    """Refuse a value that doesn't fit. It stands at `key` in `source`."""
    _check_depth(value, source)
    if fault := Validator(schema).fault(value):
        raise refusal(fault, source, key)


def _check_depth(value: object, source: Path | str) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        level = [inner for each in containers for inner in (each.values() if isinstance(each, dict) else each)]
        if not level:
            return
    raise UsageError(f"{source}: values nest more than {MAX_DEPTH} deep; flatten them")


def refusal(fault: Fault, source: Path | str, key: Key = ()) -> UsageError:
    problem = fault.problem
    if fault.hint and problem.startswith("must match"):  # The hint says in words what the pattern asks.
        problem = "has the wrong form"
    cure = fault.hint or ("add it" if fault.kind == "missing" else None)
    return mistake(source, (*key, *fault.path), problem.replace("an object", "a table"), cure)


def mistake(source: Path | str, key: Key, problem: str, cure: str | None = None) -> UsageError:
    ending = f"; {cure[0].lower()}{cure[1:].removesuffix('.')}" if cure else ""
    return UsageError(f"{source}: {field_name(key)} {problem}{ending}")
