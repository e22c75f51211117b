"""How two schemas differ in the values that they accept. Whether that breaks anyone is for the rules to say."""

from itertools import combinations

from deskspec.codegen.diff.keywords import (
    NOTES,
    SHAPE,
    Difference,
    Differences,
    Kind,
    admitted_types,
    canonical,
    keyword_differences,
    label_of,
    tags_of,
    values_of,
)
from deskspec.contract import JsonObject
from deskspec.contract.schemas import branches_of, map_children, resolved, types_of

_ANYTHING: JsonObject = {}
_FLAGS = frozenset({"uniqueItems", "writeOnly", "x-refuse-null", "x-blank-is-absent", "x-image"})


def differences(old: JsonObject, new: JsonObject) -> list[Difference]:
    """Compare two schemas that are complete in themselves."""
    return list(_Comparison(old, new).of(old, new, ""))


class _Comparison:
    """Walks two schemas together, and follows each cycle once."""

    def __init__(self, old: JsonObject, new: JsonObject) -> None:
        self._old_cycles, self._new_cycles = old.get("$defs", {}), new.get("$defs", {})
        # The values keep each pair alive, so that no other can get its ids.
        self._met: dict[tuple[int, int], tuple[JsonObject, JsonObject]] = {}

    def of(self, old: JsonObject, new: JsonObject, path: str) -> Differences:
        if not (old or new):
            return
        if "$ref" in old or "$ref" in new:
            if (id(old), id(new)) in self._met:
                return
            self._met[id(old), id(new)] = old, new
        old, new = _aligned(_resolved(old, self._old_cycles), _resolved(new, self._new_cycles))
        yield from keyword_differences(old, new, path)
        yield from self._branches(old, new, path)
        shared = admitted_types(old) & admitted_types(new)
        if "array" in shared:
            yield from self.of(old.get("items", _ANYTHING), new.get("items", _ANYTHING), f"{path}[]")
        if "object" in shared:
            yield from self._properties(old, new, path)
            yield from self._other_properties(old, new, path)

    def _properties(self, old: JsonObject, new: JsonObject, path: str) -> Differences:
        before, after = old.get("properties", {}), new.get("properties", {})
        was_required, is_required = set(old.get("required", ())), set(new.get("required", ()))
        for name in sorted({*before, *after, *was_required, *is_required}):
            where = f"{path}.{name}"
            if name in before and name not in after:
                yield Difference("removed", where, "it is gone")
                continue
            if name in before:
                yield from self.of(before[name], after[name], where)
            elif name in after and isinstance(old.get("additionalProperties"), dict):
                yield from self.of(old["additionalProperties"], after[name], where)
            elif name in after and old.get("additionalProperties") is False:
                yield Difference("looser", where, "it is new, where no other property was allowed")
            elif name in after:
                yield Difference("added", where, "it is new")
            if name in is_required - was_required:
                yield Difference("tighter", where, "it is now required")
            elif name in was_required - is_required:
                yield Difference("looser", where, "it is no longer required")

    def _other_properties(self, old: JsonObject, new: JsonObject, path: str) -> Differences:
        before, after = old.get("additionalProperties", True), new.get("additionalProperties", True)
        if before is not False and after is not False:
            before, after = (_ANYTHING if each is True else each for each in (before, after))
            yield from self.of(before, after, f"{path}.*")
        elif before is not after:
            verdict = "refused" if after is False else "allowed"
            yield Difference("tighter" if after is False else "looser", path, f"other properties are now {verdict}")
        if "propertyNames" in old or "propertyNames" in new:
            names = [{"type": "string", **each.get("propertyNames", {})} for each in (old, new)]
            yield from self.of(names[0], names[1], f"{path}{{names}}")

    def _branches(self, old: JsonObject, new: JsonObject, path: str) -> Differences:
        if not (branches_of(old) and branches_of(new)):
            if branches_of(old) or branches_of(new):
                kind: Kind = "tighter" if branches_of(new) else "looser"
                yield Difference(kind, path, f"it {'now' if branches_of(new) else 'no longer'} must fit one of a list")
            return
        before = [_resolved(branch, self._old_cycles) for branch in branches_of(old)]
        after = [_resolved(branch, self._new_cycles) for branch in branches_of(new)]
        pairs = _paired(before, after)
        found = [each for i, j in pairs.items() for each in self.of(branches_of(old)[i], branches_of(new)[j], path)]
        gone = (branch for index, branch in enumerate(before) if index not in pairs)
        come = (branch for index, branch in enumerate(after) if index not in pairs.values())
        found += [Difference("tighter", path, f"it can no longer be {label_of(branch)}") for branch in gone]
        found += [Difference("looser", path, f"it can now be {label_of(branch)}") for branch in come]
        yield from found
        # Where a value must fit exactly one form and could fit two, a wider form can refuse more.
        overlaps = [("oneOf" in each and not _disjoint(forms)) for each, forms in ((old, before), (new, after))]
        is_mixed = any("oneOf" in each and "anyOf" in each for each in (old, new))
        has_changed = ("oneOf" in old) != ("oneOf" in new) or any(each.kind != "text" for each in found)
        if (any(overlaps) and has_changed) or (is_mixed and _outline(old) != _outline(new)):
            yield Difference("unknown", path, "a oneOf whose forms may overlap has changed")


def _resolved(schema: JsonObject, cycles: dict[str, JsonObject]) -> JsonObject:
    """The schema with its own reference followed, and without flags that are off."""
    return {key: value for key, value in resolved(schema, cycles).items() if value or key not in _FLAGS}


def _aligned(old: JsonObject, new: JsonObject) -> tuple[JsonObject, JsonObject]:
    """If one is nothing but a union, write the other as one too."""
    if branches_of(old) and not branches_of(new) and SHAPE.isdisjoint(old):
        return old, _as_union(new)
    if branches_of(new) and not branches_of(old) and SHAPE.isdisjoint(new):
        return _as_union(old), new
    return old, new


def _as_union(schema: JsonObject) -> JsonObject:
    shape = {key: value for key, value in schema.items() if key in SHAPE}
    rest = {key: value for key, value in schema.items() if key not in SHAPE}
    return {**rest, "anyOf": [{**shape, "type": name} for name in types_of(schema)] or [shape or _ANYTHING]}


def _paired(before: list[JsonObject], after: list[JsonObject]) -> dict[int, int]:
    """Which branch became which: first those that read the same, then by their tags, then by their types."""
    pairs: dict[int, int] = {}
    for likeness in (_outline, label_of, admitted_types, lambda branch: admitted_types(branch) - {"fraction"}):
        free = {index: likeness(branch) for index, branch in enumerate(after) if index not in pairs.values()}
        for index, branch in enumerate(before):
            wanted = likeness(branch)
            if index not in pairs and (match := next((j for j in free if free[j] == wanted), None)) is not None:
                pairs[index] = match
                del free[match]
    return pairs


def _outline(schema: JsonObject) -> JsonObject:
    """A schema without its notes, its order and the names of its cycles."""
    bare = {key: schema[key] for key in schema.keys() - NOTES - {"$ref", "$defs"}}
    inner = map_children(bare, _outline)
    for key in inner.keys() & {"enum", "required", "oneOf", "anyOf"}:
        inner[key] = sorted(inner[key], key=canonical)
    return {**inner, "type": sorted(types_of(schema))}


def _disjoint(branches: list[JsonObject]) -> bool:
    """Whether types, values or a required tag plainly keep any value from fitting two branches."""
    for one, other in combinations(branches, 2):
        shared = admitted_types(one) & admitted_types(other)
        ours, theirs = values_of(one), values_of(other)
        tags = tags_of(one).keys() & tags_of(other).keys() & {*one.get("required", ()), *other.get("required", ())}
        by_tag = shared == {"object"} and any(tags_of(one)[name] != tags_of(other)[name] for name in tags)
        if shared and not by_tag and (ours is None or theirs is None or ours & theirs):
            return False
    return True
