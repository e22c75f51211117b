"""A schema in words: its type, its rules, and a table row for each field inside it."""

from collections.abc import Iterator
from dataclasses import dataclass

from deskspec.codegen import names
from deskspec.codegen.emit.markdown import anchor, code, line, literal
from deskspec.codegen.load import Document
from deskspec.codegen.spec import Definition, Spec, module_name
from deskspec.contract import JsonObject
from deskspec.contract.schemas import branches_of, types_of

_RANGES = (
    ("minimum", "maximum", ""),
    ("minLength", "maxLength", " character"),
    ("minItems", "maxItems", " item"),
    ("minProperties", "maxProperties", " field"),
)
_VALUES = {"exclusiveMinimum": "More than", "exclusiveMaximum": "Less than", "default": "Default:"}
_TEXTS = {
    "pattern": "Matches",
    "format": "Format:",
    "contentEncoding": "Encoding:",
    "contentMediaType": "Media type:",
    "x-error": "A bad value gets",
}
_FLAGS = {
    "uniqueItems": "No item twice.",
    "x-blank-is-absent": '`""` counts as left out.',
    "x-refuse-null": "null is refused.",
    "writeOnly": "Never sent back.",
    "deprecated": "**Deprecated.**",
}


@dataclass(frozen=True)
class Row:
    """One row of a table of fields."""

    name: str
    type: str
    required: bool
    description: str


class Wording:
    """Describes schemas for one page. It records the outside types that it links to, which the page then shows too."""

    def __init__(self, spec: Spec, page: Document) -> None:
        self._spec = spec
        self._page = page
        self.borrowed: list[Definition] = []

    def heading(self, definition: Definition) -> str:
        own = self._spec.is_own(definition.document)
        return f"Type {code(names.type_name(definition.key) if own else self._spec.full_name(definition))}"

    def type(self, schema: JsonObject, source: Document) -> str:
        if "$ref" in schema:
            return self._link(self._spec.target(schema, source))
        if "const" in schema or "enum" in schema:
            return _either([literal(value) for value in schema.get("enum", [schema.get("const")])])
        if types := types_of(schema):
            return _either([self._named_type(name, schema, source) for name in types])
        return _either([self.type(branch, source) for branch in branches_of(schema)]) or "any"

    def rules(self, schema: JsonObject) -> str:
        rules = [_range(schema.get(low), schema.get(high), unit) for low, high, unit in _RANGES]
        rules += [f"{words} {literal(schema[keyword])}." for keyword, words in _VALUES.items() if keyword in schema]
        rules += [f"{words} {code(schema[keyword])}." for keyword, words in _TEXTS.items() if keyword in schema]
        rules += [words for keyword, words in _FLAGS.items() if schema.get(keyword)]
        rules += [f"The card's {code(param)} sets its `{rule}`." for rule, param in schema.get("x-bounds", {}).items()]
        rules += ["No other fields."] if schema.get("additionalProperties") is False else []
        for keyword, words in (("items", "item"), ("additionalProperties", "value"), ("propertyNames", "name")):
            if isinstance(inner := schema.get(keyword), dict) and (about := self.about(inner)):
                rules.append(f"Each {words}: {about}")
        for keyword, words in (("oneOf", "exactly"), ("anyOf", "at least")):
            branches = schema.get(keyword, ())
            if branches and all(branch.keys() == {"required"} for branch in branches):
                sets = [" with ".join(map(code, branch["required"])) for branch in branches]
                rules.append(f"Give {words} one of {_either(sets)}.")
        rules += [about for branch in branches_of(schema) if (about := self.about(branch))]
        return " ".join(filter(None, rules))

    def about(self, schema: JsonObject) -> str:
        return f"{line(schema.get('description', ''))} {self.rules(schema)}".strip()

    def rows(self, schema: JsonObject, source: Document, path: str = "", form: str = "") -> Iterator[Row]:
        """The fields of an object, and of those written inside it. A named type has a table of its own."""
        for name, inner in schema.get("properties", {}).items():
            inner_path = f"{path}.{name}" if path else name
            yield self._row(code(inner_path) + form, inner, source, required=name in schema.get("required", ()))
            yield from self.rows(inner, source, inner_path, form)
        for keyword, step in (("items", "[]"), ("additionalProperties", ".*")):
            if isinstance(inner := schema.get(keyword), dict):
                yield from self.rows(inner, source, (path + step).removeprefix("."), form)
        objects = [branch for branch in branches_of(schema) if "properties" in branch]
        for number, branch in enumerate(branches_of(schema), start=1):
            label = f" ({line(branch.get('title', f'form {number}'))})" if len(objects) > 1 else ""
            yield from self.rows(branch, source, path, form + label)

    def _row(self, name: str, schema: JsonObject, source: Document, *, required: bool) -> Row:
        """A named scalar is spelt out in place, which saves the reader a jump."""
        target = self._spec.final_target(schema, source).schema if "$ref" in schema else schema
        kind = self.type(schema, source)
        if "$ref" in schema and target.get("type") in ("string", "integer", "number", "boolean"):
            return Row(name, f"{kind} ({target['type']})", required, self.about({**target, **schema}))
        return Row(name, kind, required, self.about({"description": target.get("description", ""), **schema}))

    def _named_type(self, name: str, schema: JsonObject, source: Document) -> str:
        inner = schema.get({"array": "items", "object": "additionalProperties"}.get(name, ""))
        if not isinstance(inner, dict) or (name == "object" and schema.get("properties")):
            return name
        words = self.type(inner, source)
        return f"{'array' if name == 'array' else 'map'} of {f'({words})' if ' or ' in words else words}"

    def _link(self, definition: Definition) -> str:
        own = self._spec.is_own(definition.document)
        if not own and definition not in self.borrowed:
            self.borrowed.append(definition)
        page = f"{module_name(definition.document)}.md" if own and definition.document is not self._page else ""
        return f"[{line(names.type_name(definition.key))}]({page}#{anchor(self.heading(definition))})"


def _either(choices: list[str]) -> str:
    choices = list(dict.fromkeys(choices))
    return " or ".join(filter(None, [", ".join(choices[:-1]), *choices[-1:]]))


def _range(low: float | None, high: float | None, unit: str) -> str:
    last = low if high is None else high
    if last is None:
        return ""
    start = "At most" if low is None else "At least" if high is None else "Exactly" if low == high else f"From {low} to"
    return f"{start} {last}{unit}{'s' if unit and last != 1 else ''}."
