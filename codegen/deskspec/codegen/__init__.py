"""The generator. It imports nothing that it generates, so it runs when that is broken."""

from deskspec.codegen.generate import load_modules, python_package
from deskspec.codegen.lint import lint_spec
from deskspec.codegen.meta import meta_schema
from deskspec.codegen.problems import Problem, SpecError
from deskspec.codegen.spec import installed_spec

__all__ = ["Problem", "SpecError", "installed_spec", "lint_spec", "load_modules", "meta_schema", "python_package"]
