"""A spec that may have faults. They are cut out as they are found, so that the rest can still be judged.

What was cut is remembered as in doubt, and a rule says nothing that depends on it: one slip is one line.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from deskspec.codegen.load import Document, Location
from deskspec.codegen.spec import Spec, split_reference, stem_of
from deskspec.contract.validation import Fault

Findings = Iterator[tuple[Location, str | None]]
"""Places and what is wrong there. No message means that it follows from a fault that has been told."""

# Wherever these keys stand for themselves, no verdict depends on them.
_NOTES = frozenset({"summary", "description", "$comment"})


class Draft(Spec):
    def __init__(self, documents: list[Document], unread_stems: Iterable[str]) -> None:
        super().__init__(documents)
        self._unread_stems = set(unread_stems)
        self._doubts = {document: set(document.unread) for document in documents}

    @property
    def has_doubts(self) -> bool:
        return bool(self._unread_stems) or any(self._doubts.values())

    def doubt(self, document: Document, location: Location) -> None:
        if location[-1] not in _NOTES or {"properties", "$defs", "errors"}.intersection(location[-2:-1]):
            self._doubts[document].add(location)

    def cut(self, document: Document, location: Location) -> None:
        """Remove a key. A list goes whole, so that the places of its other items don't shift."""
        while isinstance(location[-1], int):
            location = location[:-1]
        self.doubt(document, location)
        parent = value_at(document, location[:-1]) or {}
        if location[:-1] == ("$defs",) and location[-1] in parent:
            parent[location[-1]] = {}  # references to it must still lead somewhere
        else:
            parent.pop(location[-1], None)

    def is_intact(self, document: Document, location: Location) -> bool:
        """Whether nothing is in doubt at a place, inside it or around it."""
        doubts = self._doubts.get(document, ())
        return not any(doubt[: len(location)] == location[: len(doubt)] for doubt in doubts)

    def is_sound(self, document: Document, location: Location) -> bool:
        """Whether the schema at a place is intact, and so is all that it refers to."""
        if not self.has_doubts:
            return True
        return self.is_intact(document, location) and all(
            self.is_intact(definition.document, ("$defs", definition.key))
            for definition in self.reached([(value_at(document, location) or {}, document)])
        )

    def may_define(self, reference: str, source: Document) -> bool:
        """Whether a reference that dangles points into something that is in doubt."""
        file, key = split_reference(reference)
        if document := self.document_named(file, source):
            return not self.is_intact(document, ("$defs", key))
        return stem_of(file) in self._unread_stems

    def may_declare(self, code: str) -> bool:
        """Whether an error code that wasn't found may be in something that is in doubt."""
        return bool(self._unread_stems) or not all(self.is_intact(each, ("errors", code)) for each in self.documents)


Rule = Callable[[Draft, Document], Findings]


def value_at(document: Document, location: Location) -> Any:
    """None if there is none."""
    value = document.data
    try:
        for step in location:
            value = value[step]
    except LookupError:
        return None
    return value


def told(fault: Fault) -> str:
    return fault.message + (f" ({fault.hint})" if fault.hint else "")
