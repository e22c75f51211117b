"""Checking a spec. A rule is an id and a small function that yields places and messages."""

import keyword
import re
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from deskspec.codegen import names
from deskspec.codegen.build import LIVE_NAME, method_path
from deskspec.codegen.load import Document, Location, load_document
from deskspec.codegen.problems import Problem
from deskspec.codegen.spec import Definition, Spec, module_name, operations_of, schemas_of
from deskspec.contract import JsonObject
from deskspec.contract.schemas import branches_of, types_of, walk
from deskspec.contract.validation import Fault, Validator, nearest

META_SCHEMA = Path(__file__).with_name("meta-schema.yaml")

MAX_INLINED = 20_000  # schemas in one, with references filled in; the card has about thirty

Findings = Iterator[tuple[Location, str]]
Rule = Callable[[Spec, Document], Findings]


def lint(spec: Spec) -> list[Problem]:
    """Every problem of the first stage that has any, since each stage relies on those before it."""
    if problems := _against_meta_schema(spec):
        return problems
    for stage in _STAGES:
        problems = [
            document.problem(location, rule_id, message)
            for rule_id, rule in stage.items()
            for document in spec.documents
            for location, message in rule(spec, document)
        ]
        if problems:
            return problems
    return []


@cache
def _meta_validator() -> Validator:
    return Validator(load_document(META_SCHEMA).data)


def _against_meta_schema(spec: Spec) -> list[Problem]:
    return [
        document.problem(fault.path, "unknown-key" if fault.kind == "unknown" else "meta-schema", _told(fault))
        for document in spec.documents
        for fault in _meta_validator().faults(document.data)
    ]


def _told(fault: Fault) -> str:
    return fault.message + (f" ({fault.hint})" if fault.hint else "")


def _dangling_references(spec: Spec, document: Document) -> Findings:
    for location, schema in schemas_of(document):
        if "$ref" in schema and spec.resolve(schema["$ref"], document) is None:
            known = [f"#/$defs/{key}" for key in document.data.get("$defs", {})]
            match = nearest(schema["$ref"], known)
            hint = f" (did you mean {match}?)" if match else ""
            yield (*location, "$ref"), f"{schema['$ref']} points at nothing{hint}"


def _empty_cycles(spec: Spec, document: Document) -> Findings:
    for key in document.data.get("$defs", {}):
        start = Definition(document, key)
        seen: set[Definition] = set()
        pending = [(start.schema, document)]
        while pending:
            schema, source = pending.pop()
            pending += [(branch, source) for branch in branches_of(schema)]
            if "$ref" in schema and (target := spec.resolve(schema["$ref"], source)) and target not in seen:
                seen.add(target)
                pending.append((target.schema, target.document))
        if start in seen:
            yield ("$defs", key), f"{key} refers to itself with no object or array in between"


def _unportable_patterns(spec: Spec, document: Document) -> Findings:
    for location, schema in schemas_of(document):
        try:
            # Python only warns of sets such as [[:alpha:]], which it reads differently from other languages.
            with warnings.catch_warnings(action="error"):
                pattern = re.compile(schema.get("pattern", "")).pattern
        except (re.error, OverflowError, ValueError, Warning) as error:
            yield (*location, "pattern"), f"the pattern is not valid: {error}"
            continue
        for token in re.findall(r"\\.|\(\?[^:]", pattern):
            if token.startswith("(") or token[1] in "dDwWsSbBAZ":
                yield (*location, "pattern"), f"{token} differs between languages; spell it out, as in [0-9]"


def _undeclared_errors(spec: Spec, document: Document) -> Findings:
    used: list[tuple[Location, str]] = []
    for location, _, _, keys in operations_of(document):
        used += [((*location, "errors", index), code) for index, code in enumerate(keys.get("errors", ()))]
        used += [((*location, "failure"), keys["failure"])] if "failure" in keys else []
    used += [((*where, "x-error"), schema["x-error"]) for where, schema in schemas_of(document) if "x-error" in schema]
    for location, code in used:
        if spec.error_source(code, document) is None:
            yield location, f"the code {code} is declared nowhere; add it under `errors`"


def _misplaced_keys(spec: Spec, document: Document) -> Findings:
    data = document.data
    for key in ("methods", "params"):
        if key in data and "extension" not in data:
            yield (key,), f"{key} go on the card, so the file needs an `extension` URI"
    if "endpoint" in data and len(data.get("methods", {})) != 1:
        yield ("endpoint",), "only an extension with exactly one method has an `endpoint` of its own"
    if "$ref" in data.get("params", {}):
        yield ("params", "$ref"), "write `params` out as an object; its properties may use $ref"
    if data.get("core") and (document is not spec.core or "ExtensionEntry" not in data.get("$defs", {})):
        yield ("core",), "only the protocol's own core.yaml has `core`; remove it"
    for location, schema in schemas_of(document):
        for key in ("type", "properties", "required", "items", "oneOf", "anyOf"):
            if key in schema and "$ref" in schema:
                yield (*location, key), f"{key} beside $ref would change the target's shape; make a new definition"


def _clashes(spec: Spec, document: Document) -> Findings:
    earlier = spec.documents[: spec.documents.index(document)]
    owners = {claim: other for other in earlier for _, claim in _claims(other)}
    for location, claim in _claims(document):
        if claim in owners:
            yield location, f"{claim} is already taken in {owners[claim].path.name}"
        owners[claim] = document


def _claims(document: Document) -> Findings:
    yield (), f"the module {module_name(document)}"
    if any(operations_of(document)):
        yield from (((), f"the name {names.pascal(module_name(document))}{end}") for end in ("Client", "AsyncClient"))
    if "extension" in document.data:
        yield ("extension",), f"the URI {document.data['extension']}"
    for code in document.data.get("errors", {}):
        yield ("errors", code), f"the code {code}"
    for location, kind, name, keys in operations_of(document):
        yield location, f"the path {method_path(document, name, keys)}" if kind == "method" else f"the {kind} {name}"


def _keywords_as_live_names(spec: Spec, document: Document) -> Findings:
    for location, _, _, keys in operations_of(document):
        for name in LIVE_NAME.findall(keys.get("live_description", "")):
            if keyword.iskeyword(name) or name.startswith("_"):
                yield (*location, "live_description"), f"{name} can't name a field in Python; choose another"


def _too_large(spec: Spec, document: Document) -> Findings:
    for location, root in schemas_of(document):
        linked: set[Definition] = set()
        pending, size = [(root, document)], 0
        while pending and size <= MAX_INLINED:
            schema, source = pending.pop()
            for _, inner in walk(schema):
                size += 1
                if "$ref" in inner and (target := spec.target(inner, source)) not in linked:
                    pending.append((target.schema, target.document))
                    linked |= {target} if spec.is_cyclic(target) else set()
        if size > MAX_INLINED:
            yield location, f"with its references filled in, this holds more than {MAX_INLINED:,} schemas"
            return


def _sides(spec: Spec, document: Document) -> Iterator[tuple[Location, JsonObject]]:
    for location, _, _, keys in operations_of(document):
        for side in ("request", "response"):
            if side in keys:
                yield (*location, side), spec.standalone(keys[side], document)


def _not_objects(spec: Spec, document: Document) -> Findings:
    if types_of(document.data.get("params", {})) not in ([], ["object"]):
        yield ("params",), "params must have `type: object` and `properties`"
    for location, schema in _sides(spec, document):
        if types_of(schema) != ["object"] or "properties" not in schema or branches_of(schema):
            yield location, f"a {location[-1]} must have `type: object` and `properties`, so that it can gain fields"


def _tools_not_flat(spec: Spec, document: Document) -> Findings:
    for location, request in _sides(spec, document):
        if location[0] != "tools" or location[-1] != "request":
            continue
        for path, schema in walk({**request, "$defs": {}}):
            if "$ref" in schema:
                yield (*location, *path), "a tool's request can't hold a cycle, since many MCP clients refuse $ref"
            elif branches_of(schema) or len(types_of(schema)) > 1:
                yield (*location, *path), "a tool's request can't hold a union, since many MCP clients refuse one"
            elif types_of(schema) == ["array"] and "items" not in schema:
                yield (*location, *path), "an array in a tool's request needs `items`"


def _unknown_properties(spec: Spec, document: Document) -> Findings:
    for location, written in schemas_of(document):
        if "required" not in written and "x-text" not in written:
            continue
        whole = spec.standalone(written, document)
        properties = whole.get("properties")
        for name in written.get("required", ()):
            if properties is not None and name not in properties:
                yield (*location, "required"), f"{name} is required but isn't among the properties"
        if (text := written.get("x-text")) is not None and not (
            text in whole.get("required", ()) and types_of((properties or {}).get(text, {})) == ["string"]
        ):
            yield (*location, "x-text"), f"x-text must name a required string, and {text} isn't one"


def _unknown_bounds(spec: Spec, document: Document) -> Findings:
    params = spec.standalone(document.data.get("params", {}), document)
    for location, request in _sides(spec, document):
        for path, schema in walk(request) if location[-1] == "request" else ():
            for bound, param in schema.get("x-bounds", {}).items():
                node: JsonObject | None = params
                for key in param.split("."):
                    node = (node or {}).get("properties", {}).get(key)
                if node is None:
                    yield (*location, *path), f"x-bounds names {param}, which this extension's params don't have"
                elif not _can_bound(node, bound):
                    yield (*location, *path), f"x-bounds names {param}, whose type doesn't suit {bound}"


def _can_bound(param: JsonObject, bound: str) -> bool:
    types = set(types_of(param)) - {"null"}
    return bool(types) and types <= ({"array"} if bound == "enum" else {"integer", "number"})


def _bad_defaults(spec: Spec, document: Document) -> Findings:
    for location, schema in schemas_of(document):
        if "default" in schema and (fault := Validator(spec.standalone(schema, document)).fault(schema["default"])):
            yield (*location, "default"), f"the default doesn't fit: {_told(fault)}"


def _bad_examples(spec: Spec, document: Document) -> Findings:
    for location, _, _, keys in operations_of(document):
        for side in ("request", "response"):
            # An example with a field that the schema lacks is a slip, whatever the wire would tolerate.
            schema = {"additionalProperties": False, **spec.standalone(keys.get(side, {}), document)}
            for index, example in enumerate(keys.get("examples", ())):
                for fault in Validator(schema).faults(example.get(side, {})):
                    yield (*location, "examples", index, side, *fault.path), f"in the {side}, {_told(fault)}"


_STAGES: list[dict[str, Rule]] = [
    {
        "dangling-ref": _dangling_references,
        "empty-cycle": _empty_cycles,
        "pattern": _unportable_patterns,
        "undeclared-error": _undeclared_errors,
        "misplaced-key": _misplaced_keys,
        "clash": _clashes,
        "live-name": _keywords_as_live_names,
    },
    {"too-large": _too_large},
    {
        "not-an-object": _not_objects,
        "tool-not-flat": _tools_not_flat,
        "unknown-property": _unknown_properties,
        "unknown-bound": _unknown_bounds,
        "bad-default": _bad_defaults,
        "bad-example": _bad_examples,
    },
]
RULE_IDS = frozenset(rule_id for stage in _STAGES for rule_id in stage)
