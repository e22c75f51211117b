"""The name under which an episode stores a picture, which a client can work out for itself."""

import hashlib

from deskspec.contract import Image
from deskspec.generated.episode_format import FRAMES_FOLDER


def frame_path(image: Image) -> str:
    kind = image.mime_type.removeprefix("image/")
    suffix = kind if kind.isascii() and kind.isalnum() else "bin"
    return f"{FRAMES_FOLDER}/{hashlib.sha256(image.data).hexdigest()[:32]}.{suffix}"
