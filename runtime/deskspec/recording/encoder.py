"""The work of a recording's thread: from a source's items to segments in the folder."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import BinaryIO, NamedTuple

import av

from deskspec.computer import RecordedFrame, RecordedSegment, RecordHints
from deskspec.generated.computer_recording import MIN_FREE_BYTES, Segment
from deskspec.recording.feed import Finish, FrameQueue, Item, Outage
from deskspec.recording.files import RecordingFiles, open_segment_name
from deskspec.recording.mp4 import Converter, SegmentWriter
from deskspec.recording.segmenter import ClosedSegment, Segmenter, Size

_DISK_CHECK_S = 5


class _OpenSegment(NamedTuple):
    """The segment that is being written, and its files."""

    writer: SegmentWriter
    plain: BinaryIO
    files: ExitStack


class Encoder:
    """Encodes queued frames into segment files, in a thread of its own."""

    def __init__(
        self, queue: FrameQueue, files: RecordingFiles, hints: RecordHints, on_segment: Callable[[Segment], object]
    ) -> None:
        self._queue, self._files, self._fps, self._on_segment = queue, files, hints.fps, on_segment
        self._segmenter = Segmenter(hints.fps, hints.max_segment_s)
        self._converter = Converter(hints.max_edge)
        self._picture: av.VideoFrame | None = None
        self._open: _OpenSegment | None = None
        self._index = 0

    def run(self) -> None:
        """Work until told to finish, or until the disk runs low."""
        try:
            next_disk_check = 0.0
            while not isinstance(item := self._queue.take(self._timeout_s()), Finish):
                self._handle(item)
                del item  # Or a whole screen would be kept until the next one.
                if time.monotonic() >= next_disk_check:
                    next_disk_check = time.monotonic() + _DISK_CHECK_S
                    if self._files.folder.free_bytes() < MIN_FREE_BYTES:
                        break
            else:
                if _ms(item.at) - self._segmenter.last_ms >= self._segmenter.frame_ms:
                    self._show(_ms(item.at))
            self._close(self._segmenter.close())
        finally:
            try:
                self._abandon()
            finally:
                self._files.remove_if_blank(open_segment_name(self._index))

    def _timeout_s(self) -> float | None:
        return None if self._picture is None else self._segmenter.repeat_deadline_ms / 1000 - time.monotonic()

    def _handle(self, item: Item | None) -> None:
        match item:
            case None:
                self._show(self._segmenter.repeat_time(_ms(time.monotonic())))
            case RecordedFrame():
                self._picture = self._converter.convert(item.pixels)
                self._show(_ms(min(item.captured_at, time.monotonic())))
            case Outage():
                self._drop_picture()
            case RecordedSegment():
                self._drop_picture()
                self._add_native(item)

    def _drop_picture(self) -> None:
        self._picture = None
        self._close(self._segmenter.close())

    def _show(self, at_ms: int) -> None:
        if self._picture is None:
            return
        size = Size(self._picture.width, self._picture.height)
        placement = self._segmenter.place(at_ms, size)
        self._close(placement.closes)
        self._open = self._open or self._begin(size)
        self._open.writer.write(self._picture, placement.offset_ms)

    def _begin(self, size: Size) -> _OpenSegment:
        self._files.folder.remove(open_segment_name(self._index))  # The session may have taken the name.
        with ExitStack() as files:
            plain = files.enter_context(self._files.folder.scratch())
            fragmented = files.enter_context(self._files.folder.create(open_segment_name(self._index)))
            writer = SegmentWriter(size, self._fps, plain=plain, fragmented=fragmented)
            return _OpenSegment(writer, plain, files.pop_all())

    def _close(self, cut: ClosedSegment | None) -> None:
        if cut is None or self._open is None:
            return
        segment, self._open = self._open, None
        name = open_segment_name(self._index)
        with segment.files:
            segment.writer.finish(cut.until_ms - cut.first_ms)
            self._add(cut, segment.plain)
        self._files.folder.remove(name)

    def _add_native(self, native: RecordedSegment) -> None:
        first_ms, last_ms = _ms(native.started_at), _ms(native.ended_at)
        with native.path.open("rb") as content:
            self._add(
                ClosedSegment(Size(native.width, native.height), first_ms, last_ms, last_ms, native.frames), content
            )
        native.path.unlink()

    def _add(self, cut: ClosedSegment, content: BinaryIO) -> None:
        self._on_segment(self._files.add_segment(self._index, cut, content))
        self._index += 1

    def _abandon(self) -> None:
        """After a failure the open segment stays on disk, as it does after a kill."""
        if self._open:
            with self._open.files, suppress(av.FFmpegError):
                self._open.writer.abandon()


def _ms(seconds: float) -> int:
    return round(seconds * 1000)
