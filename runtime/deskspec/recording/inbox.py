"""What waits for a recording's thread."""

import threading
from dataclasses import dataclass

from deskspec.computer import RecordedFrame, RecordedSegment

MAX_WAITING_FRAMES = 2  # Enough to ride out a keyframe. Each is a whole screen: 8 MiB at 1080p.


@dataclass(frozen=True)
class Outage:
    """The source has failed, so its last picture may no longer be true."""


@dataclass(frozen=True)
class Finish:
    """The recording stopped at this time, by `time.monotonic`."""

    at: float


Item = RecordedFrame | RecordedSegment | Outage | Finish


class Inbox:
    """`put` never waits. When the thread is behind, the newest waiting frame gives way to a newer one."""

    def __init__(self) -> None:
        self._items: list[Item] = []
        self._changed = threading.Condition()

    def put(self, item: Item) -> None:
        with self._changed:
            frames = [index for index, waiting in enumerate(self._items) if isinstance(waiting, RecordedFrame)]
            if isinstance(item, RecordedFrame) and len(frames) >= MAX_WAITING_FRAMES:
                del self._items[frames[-1]]
            self._items.append(item)
            self._changed.notify()

    def take(self, timeout_s: float | None) -> Item | None:
        with self._changed:
            return self._items.pop(0) if self._changed.wait_for(lambda: self._items, timeout_s) else None
