"""One MP4 from a recording's segments."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from av.container import OutputContainer
from av.filter import Graph
from av.video.frame import PictureType

from deskspec._util.files import atomic_path
from deskspec.contract import UsageError
from deskspec.recording.clips import Clip, belongs_to_recording, find_clips

_TICKS_PER_S = 1000
_TICK = Fraction(1, _TICKS_PER_S)
# A second encoding should lose little, and isn't racing a screen. Without B-frames, packets come in the frames' order.
_ENCODER_OPTIONS = {"preset": "veryfast", "crf": "20", "bf": "0", "g": "50"}


@dataclass(frozen=True, kw_only=True)
class JoinedVideo:
    """The result of `join_recording`."""

    path: Path
    seconds: float
    width: int
    height: int
    segments: int
    reencoded: bool
    problems: Sequence[str]
    """A line for each file that is missing or damaged. The picture before such a hole stays until after it."""


def join_recording(folder: str | os.PathLike[str], out: str | os.PathLike[str]) -> JoinedVideo:
    """Write all that can be played of the recording in `folder` to `out`, which is replaced whole or not at all.

    It blocks. Raise `UsageError` if there is nothing to play, or `out` can't be written.
    """
    out = Path(out)
    try:
        with _replacing(out) as draft:
            clips, problems = find_clips(Path(folder))
            width, height = max((clip.size for clip in clips), key=lambda size: size[0] * size[1])
            can_copy = all(clip.parameters and clip.parameters == clips[0].parameters for clip in clips)
            if not can_copy:
                width, height = width + width % 2, height + height % 2
            with av.open(str(draft), "w", format="mp4", options={"movflags": "+faststart"}) as output:
                packets = _copied(clips, output) if can_copy else _encoded(clips, output, width, height)
                seconds = _write(packets, output)
    except (OSError, av.FFmpegError) as error:
        raise UsageError(f"can't write {out}: {error.strerror}") from error
    return JoinedVideo(
        path=out,
        seconds=seconds,
        width=width,
        height=height,
        segments=len(clips),
        reencoded=not can_copy,
        problems=problems,
    )


@contextmanager
def _replacing(out: Path) -> Iterator[Path]:
    target = Path(os.path.realpath(out))
    if belongs_to_recording(target) or belongs_to_recording(out):
        raise UsageError(f"{out} is a name that the recording itself uses: choose another")
    if target.exists() and not target.is_file():
        raise UsageError(f"{out} is not a regular file: name one, such as video.mp4")
    with atomic_path(target) as draft:
        draft.touch(exist_ok=False)
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())


def _write(packets: "Iterable[av.Packet[av.VideoStream]]", output: OutputContainer) -> float:
    """Give the video's length. An MP4 shows each frame until the next, so a gap needs no filling."""
    end = 0
    last_dts: int | None = None
    for packet in packets:
        assert packet.pts is not None
        assert packet.dts is not None
        if last_dts is not None and packet.dts <= last_dts:  # Rounding, or a manifest whose segments overlap.
            packet.pts, packet.dts = packet.pts + last_dts + 1 - packet.dts, last_dts + 1
        last_dts, end = packet.dts, max(end, packet.pts + (packet.duration or 0))
        output.mux(packet)
    return end / _TICKS_PER_S


def _ticks(time: int | None, source: av.VideoStream) -> int:
    assert source.time_base
    return round((time or 0) * source.time_base / _TICK)


def _offset(clip: Clip, source: av.VideoStream) -> int:
    return round(clip.start_s * _TICKS_PER_S) - _ticks(source.start_time, source)


def _copied(clips: Sequence[Clip], output: OutputContainer) -> "Iterator[av.Packet[av.VideoStream]]":
    with clips[0].open() as container:
        track = output.add_stream_from_template(container.streams.video[0])
    track.time_base = _TICK
    for clip in clips:
        with clip.open() as container:
            source = container.streams.video[0]
            offset = _offset(clip, source)
            for packet in clip.packets(container):
                packet.pts, packet.dts = offset + _ticks(packet.pts, source), offset + _ticks(packet.dts, source)
                packet.duration = _ticks(packet.duration, source)
                packet.stream, packet.time_base = track, _TICK
                yield packet


def _encoded(
    clips: Sequence[Clip], output: OutputContainer, width: int, height: int
) -> "Iterator[av.Packet[av.VideoStream]]":
    track = output.add_stream("libx264", options=_ENCODER_OPTIONS)
    track.width, track.height, track.pix_fmt = width, height, "yuv420p"
    track.time_base = track.codec_context.time_base = _TICK
    with clips[0].open() as container:
        for name in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(track.codec_context, name, getattr(container.streams.video[0].codec_context, name))
    last_pts = -1
    for clip in clips:
        for frame in _fitted_frames(clip, width, height):
            frame.pts = last_pts = max(frame.pts or 0, last_pts + 1)
            frame.time_base, frame.pict_type = _TICK, PictureType.NONE
            yield from track.encode(frame)
    end = round((clips[-1].start_s + clips[-1].seconds) * _TICKS_PER_S)
    for packet in track.encode(None):
        if packet.pts == last_pts:
            packet.duration = max(end - last_pts, 1)
        yield packet


def _fitted_frames(clip: Clip, width: int, height: int) -> Iterator[av.VideoFrame]:
    """As large as fits without distortion, centred on black, and timed in the joined video's ticks."""
    with clip.open() as container:
        source = container.streams.video[0]
        graph = Graph()
        graph.link_nodes(
            graph.add_buffer(template=source),
            graph.add("scale", f"{width}:{height}:force_original_aspect_ratio=decrease:force_divisible_by=2"),
            graph.add("format", "yuv420p"),
            graph.add("pad", f"{width}:{height}:-1:-1"),
            graph.add("buffersink"),
        ).configure()
        offset = _offset(clip, source)
        for packet in chain(clip.packets(container), [None]):
            for frame in source.decode(packet):
                graph.vpush(frame)
                fitted = graph.vpull()
                fitted.pts = offset + _ticks(frame.pts, source)
                yield fitted
