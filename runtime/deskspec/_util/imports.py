"""Importing late: names that a package exports lazily, and extras that may be missing."""

import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path

IDLE_NUMPY = {"OPENBLAS_THREAD_TIMEOUT": "4"}
"""For a process of our own. Without it, each of numpy's threads spins for a while after the import."""


def lazy_exports(package: str, names_by_module: Mapping[str, Sequence[str]]) -> Callable[[str], object]:
    """A `__getattr__` for the package. A module's name may be relative to it."""
    modules = {name: module for module, names in names_by_module.items() for name in names}

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(modules[name], package), name)

    return find


def install_command(extra: str) -> str:
    """The command that adds an extra to this environment. A clone's own .venv has no pip."""
    clone = Path(sys.prefix).resolve().parent
    if Path(sys.prefix).name == ".venv" and Path(__file__).resolve().is_relative_to(clone / "runtime"):
        return f"{shlex.quote(str(clone / 'scripts/setup'))} --extra {extra}"
    return f'pip install "/path/to/clone[{extra}]"'
