"""Where segments begin and end, and when a still picture is repeated. No I/O; times are in milliseconds."""

from dataclasses import dataclass
from typing import NamedTuple

from deskspec.generated.computer_recording import MAX_GAP_S, STILL_FPS


class Size(NamedTuple):
    """A picture's size in pixels."""

    width: int
    height: int

    def within(self, max_edge: int | None) -> "Size":
        """Scaled down to `max_edge`, then to the even sides that H.264 needs."""
        longer = max(self)
        edge = min(max_edge or longer, longer)
        return Size(*(max(2, side * edge // longer // 2 * 2) for side in self))


@dataclass(frozen=True)
class ClosedSegment:
    """A closed segment: when its first and last frames were on the screen, and until when the last is shown."""

    size: Size
    first_ms: int
    last_ms: int
    until_ms: int
    frames: int


class SegmentPosition(NamedTuple):
    """The segment that a frame closes, if any, and the frame's time in the one that it is part of."""

    closes: ClosedSegment | None
    offset_ms: int


class Segmenter:
    """Assigns frames to segments."""

    def __init__(self, fps: int, max_segment_s: int) -> None:
        self.frame_ms = 1000 // fps
        self.repeat_ms = 1000 // min(fps, STILL_FPS)
        self.last_ms = 0
        self._max_segment_ms = max_segment_s * 1000
        self._size = Size(0, 0)
        self._first_ms = 0
        self._frames = 0

    def place(self, at_ms: int, size: Size) -> SegmentPosition:
        at_ms = max(at_ms, self.last_ms + 1)
        closes = None
        if at_ms - self.last_ms > MAX_GAP_S * 1000:
            closes = self.close()
        elif size != self._size or at_ms - self._first_ms >= self._max_segment_ms:
            closes = self.close(until_ms=at_ms)
        if not self._frames:
            self._size, self._first_ms = size, at_ms
        self._frames += 1
        self.last_ms = at_ms
        return SegmentPosition(closes, at_ms - self._first_ms)

    def close(self, until_ms: int | None = None) -> ClosedSegment | None:
        frames, self._frames = self._frames, 0
        if not frames:
            return None
        return ClosedSegment(self._size, self._first_ms, self.last_ms, until_ms or self.last_ms + self.frame_ms, frames)

    @property
    def repeat_deadline_ms(self) -> int:
        """When to stop waiting for a new picture. Half a step late, or a frame's jitter would earn a repeat."""
        return self.last_ms + self.repeat_ms * 3 // 2

    def repeat_time(self, now_ms: int) -> int:
        """The time for a repeat made now. An encoder that is behind skips repeats."""
        return max(self.last_ms + self.repeat_ms, now_ms - self.repeat_ms)
