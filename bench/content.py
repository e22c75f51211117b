"""What the pages show. It is seeded, so every run encodes the same pixels."""

import io
import random
from pydoc_data.topics import topics

import numpy as np
from PIL import Image

_SEED = 1
_WORDS = 20_000  # Fills a 4K screen.
_GRAIN = 1.5  # Standard deviation, in levels of 255.


def text() -> str:
    """Words from Python's manual, shuffled."""
    return " ".join(random.Random(_SEED).choices(topics["execmodel"].split(), k=_WORDS))


def photo(width: int, height: int) -> bytes:
    """A PNG that is as hard on a lossless encoder as a photograph: smooth shapes under sensor grain."""
    generator = np.random.default_rng(_SEED)
    levels = generator.normal(128, _GRAIN, (height, width, 1)).repeat(3, axis=2)
    for cell, weight in ((256, 0.6), (64, 0.25), (16, 0.08)):
        coarse = generator.integers(0, 256, (height // cell + 2, width // cell + 2, 3), dtype=np.uint8)
        smooth = Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)
        levels += weight * (np.asarray(smooth) - 128.0)
    file = io.BytesIO()
    Image.fromarray(levels.clip(0, 255).astype(np.uint8)).save(file, "PNG", compress_level=1)
    return file.getvalue()
