"""A spec as others use it: schemas, OpenAPI, test vectors, a reference and a TypeScript package."""

from collections.abc import Callable, Sequence
from pathlib import Path

from deskspec.codegen.emit import json_schemas, openapi, reference, typescript, vectors
from deskspec.codegen.generate import load_modules
from deskspec.codegen.model import Module
from deskspec.codegen.output import MANIFEST, Output
from deskspec.contract import UsageError

_FOLDERS: dict[str, Callable[[Sequence[Module]], dict[str, str]]] = {
    "schemas": json_schemas.emit,
    "typescript": typescript.emit,
    "vectors": vectors.emit,
    "reference": reference.emit,
}


def publication(spec: Path, out: Path, only: str | None = None) -> Output:
    """All that the spec publishes, ready to be written at `out` or compared with it.

    With `only`, `out` is that one folder.
    """
    modules = load_modules(spec)
    if only:
        if (out / MANIFEST).exists() and (out / only).is_dir():
            raise UsageError(f"{out} holds a whole publication, which {only} alone would replace; choose another --out")
        return Output(out, _FOLDERS[only](modules)).apart_from(spec)
    files = {f"{folder}/{name}": text for folder, emit in _FOLDERS.items() for name, text in emit(modules).items()}
    return Output(out, {**files, **openapi.emit(modules)}).apart_from(spec)
