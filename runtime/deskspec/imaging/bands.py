"""Encoding a screen in bands of rows, so that those which stayed the same are reused and threads share the rest."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Generic, TypeVar

import numpy as np

from deskspec.imaging.pixels import BAND_ROWS, Layout, Pixels, Samples

Band = TypeVar("Band")

_BANDS_WORTH_SHARING = 4  # fewer are done about as soon as another thread has woken


class BandEncoder(Generic[Band]):
    """Keeps the last picture to compare with. Any thread may call it at any time."""

    def __init__(self, encode_band: Callable[[Samples, Layout], Band]) -> None:
        self._encode_band = encode_band
        # Read and replaced whole, and never changed, which is why no lock is needed.
        self._last: tuple[Pixels, tuple[Band, ...]] | None = None

    def encode(self, pixels: Pixels, helpers: Executor | None) -> tuple[Band, ...]:
        """The bands, top first. When much has changed, a thread of `helpers` shares the work if one is free."""
        tops = range(0, pixels.height, BAND_ROWS)
        bands = self._unchanged(pixels, tops)
        pending = deque(top for top in tops if top not in bands)

        def work() -> None:
            while (top := _take(pending)) is not None:
                bands[top] = self._encode_band(pixels.array[top : top + BAND_ROWS], pixels.layout)

        helper = helpers.submit(work) if helpers and len(pending) >= _BANDS_WORTH_SHARING else None
        work()
        if helper and not helper.cancel():
            helper.result()
        self._last = (pixels, encoded := tuple(bands[top] for top in tops))
        return encoded

    def _unchanged(self, pixels: Pixels, tops: range) -> dict[int, Band]:
        last = self._last
        if not last or (last[0].layout, last[0].array.shape) != (pixels.layout, pixels.array.shape):
            return {}
        word = np.uint64 if pixels.array[0].size % 8 == 0 else np.uint8
        old, new = (picture.array.reshape(pixels.height, -1).view(word) for picture in (last[0], pixels))
        # A band that changed usually shows it in any one row, which is far cheaper to compare.
        return {
            top: band
            for top, band, is_same in zip(tops, last[1], pixels.known_same(last[0]), strict=True)
            if is_same
            or (
                old[top].tobytes() == new[top].tobytes()
                and (old[top : top + BAND_ROWS] == new[top : top + BAND_ROWS]).all()
            )
        }


def _take(pending: deque[int]) -> int | None:
    try:
        return pending.popleft()
    except IndexError:
        return None
