"""Telling the user's links in a CLI's own folder from those that a confined run may have put there."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from deskspec.contract import UsageError

_MOST_LINKS = 40  # The kernel's own limit.


def real(path: Path) -> Path:
    """Unlike `Path.resolve`, this doesn't raise for a loop."""
    return Path(os.path.realpath(path))


def is_inside(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def links_to(path: Path) -> Iterator[tuple[Path, Path]]:
    """Each link on the way to a path, with its target."""
    path = path.absolute()
    for _ in range(_MOST_LINKS):
        link = next((each for each in (*reversed(path.parents), path) if os.path.islink(each)), None)  # noqa: PTH114
        if link is None:
            return
        target = link.readlink()
        yield real(link.parent) / link.name, target
        path = link.parent / target / path.relative_to(link)


def require_same_target(path: Path, target: Path, records: Path, *, is_open: bool, is_chosen: bool) -> None:
    """Refuse a path that leads elsewhere than before the first run that could change it.

    A target that `is_open` to the CLI anyway passes. One that `is_chosen` by the user passes from now on.
    """
    record = records / hashlib.sha256(os.fsencode(path)).hexdigest()
    try:
        if is_chosen or not record.exists():
            records.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=records, delete=False) as draft:
                draft.write(os.fsencode(target))
            Path(draft.name).replace(record)
        is_same = record.read_bytes() == os.fsencode(target)
    except OSError as error:
        raise UsageError(
            f"a confined run needs the folder {records}: {error.strerror}; set XDG_STATE_HOME to one of yours"
        ) from None
    if not (is_same or is_open):
        raise UsageError(
            f"{path} now leads to {str(target)!r}, and an earlier run's agent may have made that link: remove it or, "
            "if it is yours, give its target once with --sandbox-read (in Python, readable_paths)"
        )
