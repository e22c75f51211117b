"""Pixels to H.264 in MP4. Importing this loads FFmpeg, and everything in it blocks."""

from contextlib import ExitStack
from fractions import Fraction
from typing import BinaryIO, cast

import av
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from deskspec.imaging import Pixels
from deskspec.recording.repeats import RepeatFrameWriter
from deskspec.recording.segmenter import Size

_MILLISECOND = Fraction(1, 1000)
_FORMATS = {"RGB": "rgb24", "RGBA": "rgba", "BGRA": "bgra", "BGRX": "bgra"}
_X264 = {
    "preset": "ultrafast",
    "tune": "zerolatency",  # A frame's packet comes out at once, so a kill finds nothing held back.
    "qp": "28",  # A rate factor would need a study of each picture, which doubles the time for a small change.
    "forced-idr": "1",
    # The scaler's matrix. Left unsaid, players guess another for large pictures.
    "colorspace": "smpte170m",
    "color_primaries": "bt709",
    "color_trc": "iec61966-2-1",
    "color_range": "tv",
}
_PLAIN = {"movflags": "+faststart", "video_track_timescale": "1000"}
_FRAGMENTED = {
    "movflags": "+empty_moov+default_base_moof",
    "frag_duration": "400000",  # Microseconds: what a kill costs, besides the wait for the next frame.
    "flush_packets": "1",
    "video_track_timescale": "1000",
}


class Converter:
    """Converts pixels into the video encoder's format."""

    def __init__(self, max_edge: int | None) -> None:
        self._max_edge = max_edge
        self._scaler = VideoReformatter()

    def convert(self, pixels: Pixels) -> av.VideoFrame:
        native = Size(pixels.width, pixels.height)
        even, size = native.within(None), native.within(self._max_edge)
        # An odd row or column is cut off, since scaling by one pixel would blur all the others.
        samples = pixels.array[: even.height, : even.width]
        frame = av.VideoFrame.from_numpy_buffer(samples, _FORMATS[pixels.layout])
        # At the same size only the colour planes are resampled, and the cheapest way saves a third of the time.
        method = "POINT" if size == even else "BILINEAR"
        return self._scaler.reformat(frame, size.width, size.height, "yuv420p", interpolation=method, threads=1)


class SegmentWriter:
    """Encodes once and writes twice: to `fragmented`, which outlives a kill, and to `plain`, which is whole at the end.

    Nothing is read back from `fragmented`, so whoever can write to it can't feed our demuxer.
    """

    def __init__(self, size: Size, fps: int, *, plain: BinaryIO, fragmented: BinaryIO) -> None:
        self._held: av.Packet[av.VideoStream] | None = None
        self._picture: av.VideoFrame | None = None
        with ExitStack() as stack:
            self._plain = stack.enter_context(av.open(_path_of(plain), "w", "mp4", container_options=_PLAIN))
            self._stream = self._plain.add_stream("libx264", rate=fps, options=dict(_X264))
            self._stream.time_base = _MILLISECOND
            codec = self._stream.codec_context
            codec.width, codec.height, codec.pix_fmt = size.width, size.height, "yuv420p"
            codec.time_base, codec.gop_size, codec.thread_count = _MILLISECOND, 2 * fps, 1
            self._plain.start_encoding()
            self._repeats = RepeatFrameWriter(size, codec.extradata or b"")
            self._fragmented = stack.enter_context(
                av.open(_path_of(fragmented), "w", "mp4", container_options=_FRAGMENTED)
            )
            self._fragmented.add_stream_from_template(self._stream)
            self._containers = stack.pop_all()

    def write(self, picture: av.VideoFrame, offset_ms: int) -> None:
        packet = self._encode(picture, offset_ms)
        self._fragmented.mux(packet)
        self._release(until_ms=offset_ms)
        self._held = packet

    def finish(self, duration_ms: int) -> None:
        with self._containers:
            self._release(until_ms=duration_ms)

    def abandon(self) -> None:
        self._containers.close()

    def _encode(self, picture: av.VideoFrame, offset_ms: int) -> "av.Packet[av.VideoStream]":
        is_repeat, self._picture = picture is self._picture, picture
        needs_keyframe = self._repeats.since_keyframe + 1 >= self._stream.codec_context.gop_size
        if is_repeat and self._repeats.are_possible and not needs_keyframe:
            return self._packet(self._repeats.repeat(), offset_ms)
        picture.pts, picture.time_base = offset_ms, _MILLISECOND
        picture.pict_type = PictureType.I if needs_keyframe else PictureType.NONE
        [packet] = self._stream.encode(picture)
        if packet.is_keyframe:
            self._repeats.since_keyframe = 0
            return packet
        return self._packet(self._repeats.numbered(bytes(packet)), offset_ms)

    def _packet(self, content: bytes, offset_ms: int) -> "av.Packet[av.VideoStream]":
        packet = cast("av.Packet[av.VideoStream]", av.Packet(content))
        packet.stream, packet.time_base = self._stream, _MILLISECOND
        packet.pts = packet.dts = offset_ms
        return packet

    def _release(self, until_ms: int) -> None:
        """A packet is held until we know how long its picture is shown."""
        if self._held is not None:
            self._held.duration = until_ms - (self._held.pts or 0)
            self._plain.mux(self._held)


def _path_of(file: BinaryIO) -> str:
    # FFmpeg opens the file a second time to move the index. This path leads to it whatever has become of its name.
    return f"/proc/self/fd/{file.fileno()}"
