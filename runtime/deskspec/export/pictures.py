"""The pictures of an export: stored frames as they are, and the others made once."""

import hashlib
from pathlib import Path

from PIL import Image as Pillow

from deskspec.adapters.pictures import Filter, checksum, encoded, resized, size_of
from deskspec.client.frames import frame_path
from deskspec.contract import Image
from deskspec.export.errors import DamagedError
from deskspec.generated.episode_format import Picture

# More than any format shows. An agent may write its own replies, and must not exhaust an export's memory.
_MOST_PIXELS = 2**25


class PictureStore:
    """Gives the file of each picture. Those that it makes go in `scratch`, so that their number costs no memory."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch

    def file(self, episode: Path, picture: Picture | str) -> Path:
        """A text is the path of a frame, to be given as it is."""
        path, frame = _read_frame(episode, picture if isinstance(picture, str) else picture.frame)
        if isinstance(picture, str) or picture.filter is None:
            return path
        box = (picture.box[0], picture.box[1], picture.box[2], picture.box[3]) if picture.box else None
        padded_to = (picture.padded_to[0], picture.padded_to[1]) if picture.padded_to else None
        return self._made(path, frame, (picture.width, picture.height), box, picture.filter, picture.crc32, padded_to)

    def frame_size(self, episode: Path, name: str) -> tuple[int, int]:
        return size_of(_read_frame(episode, name)[1])

    def at_size(self, episode: Path, name: str, size: tuple[int, int]) -> Path:
        """The frame as an adapter would show it."""
        path, frame = _read_frame(episode, name)
        return path if size_of(frame) == size else self._made(path, frame, size, None, "lanczos", None)

    def _made(
        self,
        path: Path,
        frame: bytes,
        size: tuple[int, int],
        box: tuple[int, int, int, int] | None,
        resampling: Filter,
        crc32: int | None,
        padded_to: tuple[int, int] | None = None,
    ) -> Path:
        for width, height in (size, padded_to or size):
            if width * height > _MOST_PIXELS:
                raise DamagedError(f"a picture of {width}x{height} is too large to make")
        key = hashlib.sha256(repr((path.name, size, box, resampling, padded_to)).encode()).hexdigest()[:32]
        if not (made := self._scratch / f"{key}.png").exists():
            try:
                picture = resized(frame, size, box, resampling, padded_to)
            except (OSError, Pillow.DecompressionBombError):
                raise DamagedError(f"{path.name} isn't a picture that can be read") from None
            if crc32 not in (None, checksum(picture.tobytes())):
                cure = "export it with the version of Pillow that showed it"
                raise DamagedError(f"resizing {path.name} doesn't give the picture that was shown; {cure}")
            made.write_bytes(encoded(picture))
        return made


def _read_frame(episode: Path, name: str) -> tuple[Path, bytes]:
    """An episode may come from a stranger. Only a file that has its own hash as its name is taken for a frame."""
    path = episode / name
    try:
        is_inside = path.is_file() and path.resolve().is_relative_to(episode.resolve())
        frame = path.read_bytes() if is_inside else None
    except OSError as error:
        raise DamagedError(f"can't read {name}: {error.strerror}") from None
    if frame is None:
        raise DamagedError(f"{name} is missing")
    if frame_path(Image(frame, f"image/{path.suffix[1:]}")) != name:
        raise DamagedError(f"{name} has changed since it was stored")
    return path, frame
