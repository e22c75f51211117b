"""The first files of a new extension."""

import os
import re
import unicodedata
from pathlib import Path

from deskspec.codegen import meta_schema, names
from deskspec.codegen.emit.rendering import json_text, templates
from deskspec.codegen.generate import python_package
from deskspec.contract import UsageError

_SPEC_FOLDER = "spec"
_META_SCHEMA = "spec.schema.json"
_LONGEST_NAME = 24  # leaves room in a tool's name, which clients hold to 64 characters
# Names that the files already use for something else.
_TAKEN = frozenset({"api", "core", "context", "iterator", "test"})


class Scaffold:
    """A new extension's files. Their names come from the folder's, so that several can be loaded side by side."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.name = _name(folder.resolve().name)
        self.package = f"{self.name}_api"
        self.handler_module = f"{self.name}_handler"
        self.handler_class = names.pascal(self.name)

    def write(self) -> list[Path]:
        """Write it all, or nothing if something is in the way. Return what was made."""
        files = {self._folder / name: text for name, text in self._files().items()}
        spec, package = self._folder / _SPEC_FOLDER, self._folder / self.package
        if taken := [path for path in (spec, package, *files) if os.path.lexists(path)]:
            raise UsageError(f"{taken[0]} is in the way; move it, or choose another folder")
        try:
            spec.mkdir(parents=True)
            for path, text in files.items():
                with path.open("x", encoding="utf-8") as file:
                    file.write(text)
        except OSError as error:
            raise UsageError(f"can't write {error.filename}: {error.strerror}; choose another folder") from None
        python_package(spec, package).write()
        return [*files, package]

    def _files(self) -> dict[str, str]:
        sources = {
            f"{_SPEC_FOLDER}/{self.name}.yaml": "spec.yaml",
            f"{self.handler_module}.py": "handler.py",
            f"test_{self.name}.py": "test.py",
            "ruff.toml": "ruff.toml",
        }
        environment = templates()
        rendered = {
            name: environment.get_template(f"scaffold/{source}.j2").render(vars(self), meta_schema=_META_SCHEMA)
            for name, source in sources.items()
        }
        return {**rendered, _META_SCHEMA: json_text(meta_schema())}


def _name(folder_name: str) -> str:
    """A name that will do for a module, a tool and a URI."""
    plain = unicodedata.normalize("NFKD", folder_name).encode("ascii", "ignore").decode()
    if not re.search("[A-Za-z0-9]", plain):
        return "extension"
    name = names.snake(plain)[:_LONGEST_NAME].rstrip("_")
    is_free = name not in _TAKEN and names.module_name(name) == name and names.type_name(name) == names.pascal(name)
    return name if is_free else f"my_{name}"
