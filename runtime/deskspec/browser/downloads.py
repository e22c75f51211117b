"""Reading a finished download."""

import contextlib
import hashlib
import os
from pathlib import Path

from deskspec.contract.model import JsonObject
from deskspec.data import Home, PathError


def measure(home: Home, path: str) -> JsonObject:
    """The file's `size` and `sha256`, or neither if it is gone or a link leads out of the home. It blocks."""
    for root in (home.path, home.path.resolve()):
        with contextlib.suppress(ValueError, OSError, PathError):
            if file := home.open(os.fspath(Path(path).relative_to(root))):
                with file:
                    digest = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
                    return {"size": file.tell(), "sha256": digest.hexdigest()}
    return {}
