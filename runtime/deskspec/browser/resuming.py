"""What a snapshot keeps of a running browser beyond its profile. It lies in the profile until the next launch."""

import json
import logging

from deskspec.contract.validation import Validator
from deskspec.data import Home
from deskspec.generated.browser import SAVED_SESSION, SCHEMAS, SavedSession

log = logging.getLogger(__name__)

_LARGEST = 32 << 20  # Above a full jar of the largest cookies.


def keep_session(home: Home, profile: str, session: SavedSession) -> None:
    _write(home, profile, json.dumps(session.to_wire()).encode())


def take_session(home: Home, profile: str) -> SavedSession | None:
    """Only one launch gets it. The session's programs can write the file, so it may hold anything."""
    stored = b""
    if file := home.open(f"{profile}/{SAVED_SESSION}"):
        with file:
            stored = file.read(_LARGEST)
    if not stored:
        return None
    _write(home, profile, b"")
    try:
        saved = json.loads(stored)
    except (ValueError, RecursionError):
        saved = None
    if Validator(SCHEMAS["SavedSession"]).fault(saved):
        log.warning("the browser starts at its start pages, since its %s is damaged", SAVED_SESSION)
        return None
    return SavedSession.from_wire(saved)


def _write(home: Home, profile: str, content: bytes) -> None:
    with home.staging() as staging:
        with staging.open(f"{profile}/{SAVED_SESSION}") as draft:
            draft.write(content)
        staging.commit()
