"""The rules that turn the wire's names into Python's. Generated names are public, so these rules don't change."""

import keyword
import re
import unicodedata
from functools import cache

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")

# Listed rather than asked of pydantic, so that its next release can't rename a user's field.
_TAKEN_BY_MODELS = frozenset(
    """self construct copy dict from_orm json parse_file parse_obj parse_raw schema schema_json update_forward_refs
    validate model_computed_fields model_config model_construct model_copy model_dump model_dump_json model_extra
    model_fields model_fields_set model_json_schema model_parametrized_name model_post_init model_rebuild
    model_validate model_validate_json model_validate_strings register mro from_wire to_wire unchecked""".split()  # noqa: SIM905
)
_TAKEN_BY_HANDLERS = frozenset(
    """extension card_params capabilities live_values card_entry served request_schema advertised_params
    advertised_shapes listed_schema admits_agents""".split()  # noqa: SIM905
)
_TAKEN_BY_PACKAGES = frozenset({"clients", "schemas", "spec", "card", "call", "close", "aclose", "transport"})
_TAKEN_BY_MODULES = frozenset({"URI", "EXTENSION", "SCHEMAS", "ERRORS"})


def _words(name: str) -> list[str]:
    spaced = _WORD_BREAK.sub(" ", unicodedata.normalize("NFKC", name))
    words = "".join(letter if letter != "_" and f"a{letter}".isidentifier() else " " for letter in spaced).split()
    words = words or [f"u{ord(letter):04x}" for letter in name] or ["empty"]
    return words if words[0].isidentifier() else [f"n{words[0]}", *words[1:]]


def _escaped(name: str, taken: frozenset[str] = frozenset()) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name in taken else name


@cache
def snake(name: str) -> str:
    return "_".join(_words(name)).lower()


@cache
def pascal(name: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in _words(name))


def module_name(file_stem: str) -> str:
    return _escaped(snake(file_stem), _TAKEN_BY_PACKAGES)


def type_name(key: str) -> str:
    return _escaped(pascal(key), _TAKEN_BY_MODULES)


def field_name(property_name: str, *, beside_image: bool = False) -> str:
    return _escaped(snake(property_name), _TAKEN_BY_MODELS | {"image"} if beside_image else _TAKEN_BY_MODELS)


def spelt_out(property_name: str) -> str:
    """For a property whose field name another has too: with code points for all but small letters and digits."""
    return re.sub(r"[^a-z0-9]", lambda found: f" u{ord(found[0]):04x} ", property_name)


def operation_name(name: str, module: str) -> str:
    return _escaped(snake(snake(name).removeprefix(f"{module}_")), _TAKEN_BY_HANDLERS)


def constant_name(name: str) -> str:
    return _escaped(snake(name).upper(), _TAKEN_BY_MODULES)


def error_name(code: str) -> str:
    return f"{pascal(code)}Error"


def slug(uri: str) -> str:
    """The part of a method's default path that comes from its extension's URI."""
    return re.sub(r"/v[0-9]+$", "", uri.removeprefix("urn:").removeprefix("agentenv:")).replace(":", "/")
