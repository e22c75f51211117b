"""Checking a spec. A rule is an id and a small function that yields places and messages."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from deskspec.codegen.build import method_path
from deskspec.codegen.load import Document, Location, load_document
from deskspec.codegen.problems import Problem
from deskspec.codegen.spec import Definition, Spec, module_name, operations_of, schemas_of
from deskspec.contract import JsonObject
from deskspec.contract.schemas import branches_of, types_of, walk
from deskspec.contract.validation import Fault, Validator, nearest

META_SCHEMA = Path(__file__).with_name("meta-schema.yaml")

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


def _against_meta_schema(spec: Spec) -> list[Problem]:
    validator = Validator(load_document(META_SCHEMA).data)
    return [
        document.problem(fault.path, "unknown-key" if fault.kind == "unknown" else "meta-schema", _told(fault))
        for document in spec.documents
        for fault in validator.faults(document.data)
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
            pattern = re.compile(schema.get("pattern", "")).pattern
        except re.error as error:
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
    for location, schema in schemas_of(document):
        for key in ("properties", "items", "oneOf", "anyOf") if "$ref" in schema else ():
            if key in schema:
                yield (
                    (*location, key),
                    f"{key} beside $ref would change the target's shape; make a definition of its own",
                )


def _clashes(spec: Spec, document: Document) -> Findings:
    earlier = spec.documents[: spec.documents.index(document)]
    owners = {claim: other for other in earlier for _, claim in _claims(other)}
    for location, claim in _claims(document):
        if claim in owners:
            yield location, f"{claim} is already taken in {owners[claim].path.name}"
        owners[claim] = document


def _claims(document: Document) -> Findings:
    yield (), f"the module {module_name(document)}"
    if "extension" in document.data:
        yield ("extension",), f"the URI {document.data['extension']}"
    for code in document.data.get("errors", {}):
        yield ("errors", code), f"the code {code}"
    for location, kind, name, keys in operations_of(document):
        yield location, f"the path {method_path(document, name, keys)}" if kind == "method" else f"the {kind} {name}"


def _sides(spec: Spec, document: Document) -> Iterator[tuple[Location, JsonObject]]:
    for location, _, _, keys in operations_of(document):
        for side in ("request", "response"):
            if side in keys:
                yield (*location, side), spec.standalone(keys[side], document)


def _not_objects(spec: Spec, document: Document) -> Findings:
    for location, schema in _sides(spec, document):
        if types_of(schema) != ["object"] or "properties" not in schema or branches_of(schema):
            yield location, f"a {location[-1]} must have `type: object` and `properties`, so that it can gain fields"


def _tools_not_flat(spec: Spec, document: Document) -> Findings:
    for location, request in _sides(spec, document):
        if location[0] != "tools" or location[-1] != "request":
            continue
        for path, schema in walk(request):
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
        properties = spec.standalone(written, document).get("properties")
        for name in written.get("required", ()):
            if properties is not None and name not in properties:
                yield (*location, "required"), f"{name} is required but isn't among the properties"
        if "x-text" in written and written["x-text"] not in written.get("required", ()):
            yield (*location, "x-text"), f"x-text must name a required property, and {written['x-text']} isn't one"


def _unknown_bounds(spec: Spec, document: Document) -> Findings:
    params = spec.standalone(document.data.get("params", {}), document)
    for location, request in _sides(spec, document):
        for path, schema in walk(request) if location[-1] == "request" else ():
            for param in schema.get("x-bounds", {}).values():
                node: JsonObject | None = params
                for key in param.split("."):
                    node = (node or {}).get("properties", {}).get(key)
                if node is None:
                    yield (*location, *path), f"x-bounds names {param}, which this extension's params don't have"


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
    },
    {
        "not-an-object": _not_objects,
        "tool-not-flat": _tools_not_flat,
        "unknown-property": _unknown_properties,
        "unknown-bound": _unknown_bounds,
        "bad-default": _bad_defaults,
        "bad-example": _bad_examples,
    },
]
