"""The whole pipeline: load, lint, build the typed model, emit."""

from pathlib import Path

from deskspec.codegen.build import build
from deskspec.codegen.emit import package_data, python
from deskspec.codegen.lint import lint
from deskspec.codegen.model import Module
from deskspec.codegen.output import Output
from deskspec.codegen.problems import Problem, SpecError
from deskspec.codegen.spec import Spec


def load_modules(path: Path) -> list[Module]:
    """The typed model of the spec in a folder or a file. Raise `SpecError` if it has faults."""
    spec = Spec.load(path)
    try:
        if problems := lint(spec):
            raise SpecError(problems)
        return build(spec)
    except RecursionError:
        raise SpecError([Problem(path, 1, "too-deep", "references lead through too many definitions")]) from None


def python_package(spec: Path, out: Path) -> Output:
    """The package that the spec generates, ready to be written at `out` or compared with it."""
    modules = load_modules(spec)
    return Output(out, {**python.emit(modules), **package_data.emit(modules)})
