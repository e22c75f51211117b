"""An app's typed settings: their schema, their layers and their secrets. No message repeats a value."""

import copy
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deskspec.apps.toml_file import Key, check, config_error, schema_error
from deskspec.contract import JsonObject, UsageError
from deskspec.contract.schemas import walk
from deskspec.contract.validation import SchemaFault, Validator
from deskspec.generated.app_files import APP_SETTINGS_VARIABLE, SCHEMAS


@dataclass(frozen=True)
class SettingsLayer:
    """Some settings, and where a person wrote them."""

    values: Mapping[str, Any] = field(repr=False)
    source: Path | str = "the settings"
    key: Key = ()


class SettingError(UsageError):
    """A class refuses one of its settings. `AppDefinition.build` says where that was written."""

    def __init__(self, fault: SchemaFault) -> None:
        super().__init__(str(schema_error(fault, SettingsLayer.source)))
        self.fault = fault


def checked_schema(declared: JsonObject, source: Path, key: str, *, allow_secrets: bool) -> JsonObject:
    """The schema of a table that takes no setting but the declared ones."""
    schema = {"type": "object", "properties": {}, "additionalProperties": False, **declared}
    if schema["type"] != "object":
        raise config_error(source, (key, "type"), 'must be "object"', f"declare each setting under {key}.properties")
    for name in schema.get("required", ()):
        if name not in schema["properties"]:
            raise config_error(source, (key, "required"), f"names {name}", f"declare it under {key}.properties")
    parts = list(walk(schema, (key,)))
    for path, part in parts:
        if part.get("writeOnly") and not allow_secrets:
            raise config_error(source, (*path, "writeOnly"), "would put a secret into an image", "make it a setting")
        try:
            re.compile(part.get("pattern", ""))
        except (re.error, OverflowError, RecursionError) as error:
            reason = error.msg if isinstance(error, re.error) else "it is too large"
            raise config_error(source, (*path, "pattern"), f"isn't a regular expression ({reason})") from None
    for path, part in parts:
        if "default" in part:
            check(_with_defaults(part["default"], part), part, source, (*path, "default"))
    return schema


def merged(schema: JsonObject, layers: Sequence[SettingsLayer], *, missing: str | None) -> JsonObject:
    """Later layers win, field by field at the top level, and defaults fill the rest.

    `missing` is the cure for a required setting that no layer has; None lets that pass.
    """
    each_layer = {
        keyword: rule for keyword, rule in schema.items() if keyword in ("properties", "additionalProperties")
    }
    values: JsonObject = {}
    for layer in layers:
        check(_with_defaults(dict(layer.values), schema), each_layer, layer.source, layer.key)
        values.update(layer.values)
    values = dict(_with_defaults(values, schema))
    if missing is not None and (fault := Validator(schema).fault(values)):
        first = layers[0]
        if fault.kind == "missing":
            raise config_error(first.source, (*first.key, *fault.path), fault.problem, missing)
        raise schema_error(fault, first.source, first.key)
    return values


def holds_secret(schema: JsonObject, name: str) -> bool:
    """Whether a setting is a secret, or has one inside."""
    own = schema["properties"].get(name, {})
    return bool(schema.get("writeOnly")) or any(part.get("writeOnly") for _, part in walk(own))


def deployed_settings(environ: Mapping[str, str]) -> dict[str, JsonObject]:
    """The last layer, by app."""
    try:
        by_app: dict[str, JsonObject] = json.loads(environ.get(APP_SETTINGS_VARIABLE, "").strip() or "{}")
    except (ValueError, RecursionError) as error:
        example = '{"mail": {"user": "ann"}}'
        raise UsageError(f"{APP_SETTINGS_VARIABLE} is not JSON ({error}); write it like {example}") from None
    check(by_app, SCHEMAS["SettingsByApp"], APP_SETTINGS_VARIABLE)
    return by_app


def _with_defaults(value: Any, schema: JsonObject) -> Any:
    if isinstance(value, list | tuple):
        return [_with_defaults(item, schema.get("items", {})) for item in value]
    if not isinstance(value, Mapping):
        return value
    named, others = schema.get("properties", {}), schema.get("additionalProperties")
    defaults = {name: copy.deepcopy(part["default"]) for name, part in named.items() if "default" in part}
    others = others if isinstance(others, dict) else {}
    return {name: _with_defaults(inner, named.get(name, others)) for name, inner in {**defaults, **value}.items()}
