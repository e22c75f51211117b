"""Looking at what was recorded."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import av
import numpy as np


@dataclass
class Video:
    times: list[float]
    """When each picture is shown, in seconds."""
    pictures: list[np.ndarray]
    """Height x width x RGB."""
    duration_s: float | None
    declared_frames: int
    """As the file's index has it: 0 for a fragmented one."""

    @property
    def size(self):
        height, width, _ = self.pictures[0].shape
        return width, height


def decode(path, *, cut_short=False):
    """Every picture of a path or a file. With `cut_short`, those before the place where it breaks off."""
    with av.open(str(path) if isinstance(path, Path) else path) as container:
        stream = container.streams.video[0]
        video = Video([], [], stream.duration and float(stream.duration * stream.time_base), stream.frames)
        with suppress(*([av.InvalidDataError] if cut_short else [])):
            for frame in container.decode(stream):
                video.times.append(frame.time)
                video.pictures.append(frame.to_ndarray(format="rgb24"))
    return video


def is_colour(samples, colour, tolerance=12):
    """Whether a pixel, or the mean of a patch, is that RGB colour, give or take the codec's loss."""
    return bool(np.abs(np.reshape(samples, (-1, 3)).mean(axis=0) - colour).max() <= tolerance)


def top_boxes(path):
    """The names of an MP4's top-level boxes, in order."""
    data, offset, names = Path(path).read_bytes(), 0, []
    while offset < len(data):
        names.append(data[offset + 4 : offset + 8].decode())
        offset += int.from_bytes(data[offset : offset + 4]) or len(data)
    return names


def seconds_between(earlier, later):
    """Of two times in a manifest."""
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()
