"""Reading a TOML file that a person wrote, and saying what is wrong with it."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from deskspec.contract import JsonObject, UsageError
from deskspec.contract.fitting import fault_of
from deskspec.contract.validation import SchemaFault, field_name

Key = Sequence[str | int]

MAX_DEPTH = 64  # Checks and defaults recurse, and no real file comes near this.
_TYPE_CURES = {
    "must be an integer": "write it in digits alone, with no quotes or unit",
    "must be a boolean": "write true or false, with no quotes",
    "must be an array": "write its items between [ and ]",
}


class ConfigError(UsageError):
    """A fault at one key of a file. `detail` is what follows the key's name: the problem and its cure."""

    source: Path | str
    key: Key
    detail: str


def read_toml(path: Path, schema: JsonObject) -> JsonObject:
    """The file's content as JSON values, which fit the schema."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path} isn't UTF-8; save it as that") from None
    try:
        parsed = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} isn't TOML: {error}; {_syntax_cure(text, str(error))}") from None
    _check_depth(parsed, path)
    content: JsonObject = json.loads(json.dumps(parsed, default=lambda moment: moment.isoformat()))
    if fault := fault_of(schema, content):
        if fault.kind == "unknown" and len(fault.path) == 2 and fault.path[1] in schema["properties"]:
            raise config_error(path, fault.path, fault.problem, "move it above the first [table]")
        raise schema_error(fault, path)
    return content


def _syntax_cure(text: str, error: str) -> str:
    """By what stands where the parser stopped. The line isn't quoted, since it may hold a secret."""
    if place := re.search(r"line (\d+), column (\d+)", error):
        line, column = text.split("\n")[int(place[1]) - 1], int(place[2]) - 1
        before, rest = line[:column], line[column:]
        if rest and not rest[0].isascii():
            return f"replace the {unicodedata.name(rest[0], 'character').lower()} there with plain ASCII"
        if rest.startswith("```"):
            return "remove the lines of ```"
        if re.search(r"=\s*\d+\s*$", before):
            return "write a number in digits alone, with no unit or comma, and put text in quotes"
        if re.match("(?i)(true|false|yes|no|on|off)\\b", rest):
            return "write true or false, in lower case"
    return "correct it there"


def check(value: object, schema: JsonObject, source: Path | str, key: Key = ()) -> None:
    """Refuse a value that doesn't fit. It stands at `key` in `source`."""
    _check_depth(value, source)
    if fault := fault_of(schema, value):
        raise schema_error(fault, source, key)


def _check_depth(value: object, source: Path | str) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        level = [inner for each in containers for inner in (each.values() if isinstance(each, dict) else each)]
        if not level:
            return
    raise UsageError(f"{source}: values nest more than {MAX_DEPTH} deep; flatten them")


def schema_error(fault: SchemaFault, source: Path | str, key: Key = ()) -> UsageError:
    problem = fault.problem
    if fault.hint and problem.startswith("must match"):  # The hint says in words what the pattern asks.
        problem = "has the wrong form"
    cure = fault.hint or ("add it" if fault.kind == "missing" else _TYPE_CURES.get(problem))
    return config_error(source, (*key, *fault.path), problem.replace("an object", "a table"), cure)


def config_error(source: Path | str, key: Key, problem: str, cure: str | None = None) -> UsageError:
    ending = f"; {cure[0].lower()}{cure[1:].removesuffix('.')}" if cure else ""
    return _located(source, key, f" {problem}{ending}")


def key_error(source: Path | str, key: Key, cause: UsageError) -> UsageError:
    """An error that a key's value led to."""
    return _located(source, key, f": {cause}")


def _located(source: Path | str, key: Key, detail: str) -> ConfigError:
    error = ConfigError(f"{source}: {field_name(key)}{detail}")
    error.source, error.key, error.detail = source, key, detail
    return error
