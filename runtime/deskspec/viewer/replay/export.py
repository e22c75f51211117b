"""A replay as one file that needs no server."""

import secrets
from pathlib import Path

from deskspec.contract import UsageError
from deskspec.viewer.replay.content import Replay
from deskspec.viewer.replay.document import document


def write_replay(replay: Replay, out: Path) -> None:
    """Replace `out` whole or not at all."""
    # Browsers go by the suffix, and it keeps a slip from replacing one of the episode's own files.
    if out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{out} doesn't end in .html: name a file such as replay.html")
    draft = out.with_name(f".replay-{secrets.token_hex(6)}")
    try:
        file = draft.open("x", encoding="utf-8", newline="")
        try:
            with file:
                file.writelines(document(replay, embed_media=True))
            draft.replace(out)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"can't write {out}: {error.strerror}") from error
