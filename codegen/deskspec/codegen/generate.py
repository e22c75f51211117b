"""The whole pipeline: load, lint, build the typed model, emit."""

from pathlib import Path

from deskspec.codegen.emit import package_data, python
from deskspec.codegen.lint import checked_modules
from deskspec.codegen.model import Module
from deskspec.codegen.output import Output
from deskspec.codegen.problems import SpecError


def load_modules(path: Path) -> list[Module]:
    """The typed model of the spec in a folder or a file. Raise `SpecError` if it has faults."""
    modules, faults = checked_modules(path)
    if faults:
        raise SpecError(faults)
    return modules


def python_package(spec: Path, out: Path) -> Output:
    """The package that the spec generates, ready to be written at `out` or compared with it."""
    modules = load_modules(spec)
    return Output(out, {**python.emit(modules), **package_data.emit(modules)}).apart_from(spec)
