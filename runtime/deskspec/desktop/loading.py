"""Importing an object that the user names."""

import importlib
import sys
from pathlib import Path
from typing import TypeVar

from deskspec.contract import UsageError

_T = TypeVar("_T")


def load_instance(reference: str, kind: type[_T]) -> _T:
    """The object at `module:name` or `file.py:name`. A class is called with no arguments."""
    module_name, _, name = reference.rpartition(":")
    if not module_name or not name:
        raise UsageError(f"{reference!r} names no {kind.__name__}; write module:Class or path/to/file.py:Class")
    folder = Path.cwd()
    if module_name.endswith(".py"):
        folder, module_name = Path(module_name).resolve().parent, Path(module_name).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        found = getattr(importlib.import_module(module_name), name)
        instance = found() if isinstance(found, type) and issubclass(found, kind) else found
    except Exception as error:
        raise UsageError(f"can't load {reference} from {folder}: {type(error).__name__}: {error}") from error
    if not isinstance(instance, kind):
        raise UsageError(f"{reference} isn't a {kind.__name__}; name a subclass of it, or an instance")
    return instance
