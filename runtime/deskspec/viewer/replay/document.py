"""The replay's HTML: the page's files and the episode's data in one document, which may run nothing else."""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path

from deskspec._util.files import atomic_write
from deskspec.contract import UsageError
from deskspec.viewer.replay.content import MEDIA_TYPES, Replay

_STYLES = ("pages/theme.css", "replay/page/replay.css")
_PARTS = ("media", "episode", "list", "timeline", "player", "summary", "details", "replay")
_SCRIPTS = ("pages/actions.js", *(f"replay/page/{name}.js" for name in _PARTS))
_BODY = "replay/page/replay.html"
_PIECE_BYTES = 3 << 20  # Media is held a piece at a time here, and no string outgrows a browser's limit there.


def document(replay: Replay, *, embed_media: bool) -> Iterator[str]:
    """The HTML in pieces. Media that is not embedded is looked for at `media/NAME`, beside the page."""
    style, script = _read(*_STYLES), _read(*_SCRIPTS)
    media = "blob:" if embed_media else "'self'"
    connect, body = ("'none'", "<body>") if embed_media else ("'self'", "<body data-served>")
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src {media} data:; "
        f"media-src {media}; connect-src {connect}; base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'"
    )
    yield (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta name="referrer" content="no-referrer">\n<link rel="icon" href="data:,">\n'
        f"<title>deskspec replay</title>\n<style>{style}</style>\n</head>\n{body}\n{_read(_BODY)}"
    )
    # Without a "<", no text can end the element or open a comment in it.
    data = json.dumps(replay.data, separators=(",", ":")).replace("<", "\\u003c")
    yield f'<script id="episode" type="application/json">{data}</script>\n'
    if embed_media:
        yield from _embedded(replay.media)
    yield f"<script>{script}</script>\n</body>\n</html>\n"


def _embedded(media: Mapping[str, Path]) -> Iterator[str]:
    for name, path in media.items():
        kind = MEDIA_TYPES[path.suffix]
        with path.open("rb") as file:
            while piece := file.read(_PIECE_BYTES):
                yield f'<script data-media="{name}" type="{kind}">{base64.b64encode(piece).decode()}</script>\n'


def _read(*names: str) -> str:
    return "\n".join(files("deskspec.viewer").joinpath(name).read_text("utf-8") for name in names)


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def write_replay(replay: Replay, out: Path) -> None:
    """Replace `out` whole or not at all."""
    # Browsers go by the suffix, and it keeps a slip from replacing one of the episode's own files.
    if out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{out} doesn't end in .html: name a file such as replay.html")
    try:
        with atomic_write(out) as file:
            file.writelines(map(str.encode, document(replay, embed_media=True)))
    except OSError as error:
        raise UsageError(f"can't write {out}: {error.strerror}") from error
