"""Finding the playable video in a recording's folder. docs/evidence/recording.md describes the folder."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer

from deskspec.contract import UsageError
from deskspec.generated.computer_recording import MANIFEST_NAME, MANIFEST_VERSION, RECORDINGS_FOLDER, Manifest, Segment

_SEGMENT_NAME = re.compile(r"([0-9]{4,9})(\.open)?\.mp4")
_LONGEST_S = 7 * 86400  # Far beyond any recording, and within the longest pause that an MP4 can hold.
_NAMED_RECORDINGS = 5  # As many as fit into a line of advice.


@dataclass(frozen=True)
class Clip:
    """The playable start of a segment, which is usually all of it."""

    path: Path
    frames: int
    seconds: float
    size: tuple[int, int]
    parameters: bytes | None
    """Clips with the same H.264 parameter sets can share a track. None for what a browser may not play."""
    start_s: float = 0
    """Since the first clip's start."""

    def open(self) -> InputContainer:
        try:
            return _open(self.path)
        except av.FFmpegError as error:
            raise UsageError(f"{self.path} changed while it was read: end the recording, or try again") from error

    def packets(self, container: InputContainer) -> "Iterator[av.Packet[av.VideoStream]]":
        return islice(_packets(container), self.frames)


def belongs_to_recording(path: Path) -> bool:
    """Whether a file has a name that recordings use, in a folder that holds one."""
    return _is_part(path.name) and _is_recording(path.parent)


def find_clips(folder: Path) -> tuple[list[Clip], list[str]]:
    """The clips in order, and a line for each thing that is wrong. Raise `UsageError` if there is no clip."""
    folder = _choose_recording(folder)
    problems: list[str] = []
    entries, files = _read_manifest(folder / MANIFEST_NAME, problems), _segment_files(folder)
    if not files:
        uploaded = any(entry.uploaded for entry in entries.values())
        cure = "they were uploaded, so download them into it" if uploaded else "nothing was recorded"
        raise UsageError(f"{folder} has no segments: {cure}")
    clips: list[Clip] = []
    clock = 0.0  # When the next segment starts, unless the manifest knows better.
    expected = 0
    for index in sorted({*entries, *files}):
        if index > expected:
            names = f"{expected:04}.mp4 is" if index == expected + 1 else f"{expected:04}.mp4 to {index - 1:04}.mp4 are"
            problems.append(f"{names} missing")
        expected = index + 1
        entry = entries.get(index)
        if entry and entry.started_at:
            started_at = _timestamp(entry.started_at)
            if not any(earlier.started_at for earlier in entries.values() if earlier.index < index):
                clips = [replace(clip, start_s=clip.start_s + started_at - clock) for clip in clips]
            clock = started_at
        if index not in files:
            problems.append(f"{index:04}.mp4 is missing{': it was uploaded' if entry and entry.uploaded else ''}")
        elif clip := _inspect(files[index], entry, problems):
            clips.append(replace(clip, start_s=clock))
            clock += clip.seconds
        if entry and entry.ended_at:
            clock = max(clock, _timestamp(entry.ended_at))
    if not clips:
        raise UsageError(f"nothing in {folder} can be played: {'; '.join(problems)}")
    starts = [_timestamp(entry.started_at) for entry in entries.values() if entry.started_at]
    if starts and (lost_s := clips[0].start_s - min(starts)) > 0:
        problems.append(f"the video starts {lost_s:.1f} s into the recording")
    return [replace(clip, start_s=clip.start_s - clips[0].start_s) for clip in clips], problems


def _is_part(name: str) -> bool:
    return name == MANIFEST_NAME or bool(_SEGMENT_NAME.fullmatch(name))


def _is_recording(folder: Path) -> bool:
    with suppress(OSError):
        return any(_is_part(path.name) for path in folder.iterdir())
    return False


def _choose_recording(folder: Path) -> Path:
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        raise UsageError(f"can't read the folder {folder} ({error.strerror}): name a recording's folder") from error
    if _is_recording(folder):
        return folder
    if folder / RECORDINGS_FOLDER in children:
        return _choose_recording(folder / RECORDINGS_FOLDER)
    recordings = [child for child in children if _is_recording(child)]
    if len(recordings) == 1:
        return recordings[0]
    if not recordings:
        raise UsageError(f"{folder} has no segments such as 0000.mp4: name a recording's folder")
    recordings.sort(key=lambda recording: recording.stat().st_mtime, reverse=True)
    names = ", ".join(map(str, recordings[:_NAMED_RECORDINGS])) + (", ..." if recordings[_NAMED_RECORDINGS:] else "")
    raise UsageError(f"{folder} holds {len(recordings)} recordings. Choose one (newest first): {names}")


def _segment_files(folder: Path) -> Mapping[int, Path]:
    files: dict[int, Path] = {}
    for path in sorted(folder.iterdir()):  # A closed segment sorts before its open twin.
        if (match := _SEGMENT_NAME.fullmatch(path.name)) and path.is_file():
            files.setdefault(int(match[1]), path)
    return files


def _read_manifest(path: Path, problems: list[str]) -> Mapping[int, Segment]:
    fault = "missing"
    if path.is_file():
        try:
            fields = dict(json.loads(path.read_bytes()))
            if (version := fields.pop("version", MANIFEST_VERSION)) != MANIFEST_VERSION:
                raise UsageError(f"{path} has version {version}, which this deskspec can't read: upgrade it")
            manifest = Manifest.from_wire(fields)
            segments = manifest.segments
            if manifest.error:
                problems.append(f"the recording did not end normally, so its end may be missing ({manifest.error})")
            times = [_timestamp(time) for entry in segments for time in (entry.started_at, entry.ended_at) if time]
            if not times or max(times) - min(times) <= _LONGEST_S:
                return {segment.index: segment for segment in segments}
            fault = "wrong about the times"
        except (OSError, TypeError, ValueError, RecursionError):
            fault = "unreadable"
    problems.append(f"{path.name} is {fault}, so any pause between segments is left out")
    return {}


def _timestamp(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def _open(path: Path) -> InputContainer:
    # The agent can write to this folder. Left to guess the format, FFmpeg would follow a playlist to other files.
    return av.open(str(path.absolute()), "r", format="mp4", metadata_errors="ignore")


def _packets(container: InputContainer) -> "Iterator[av.Packet[av.VideoStream]]":
    return (packet for packet in container.demux(container.streams.video[0]) if packet.size)


def _inspect(path: Path, entry: Segment | None, problems: list[str]) -> Clip | None:
    clip, is_whole, is_changed = None, False, False
    with suppress(OSError, av.FFmpegError):
        is_vouched_for = False
        if entry and entry.sha256:
            with path.open("rb") as file:
                is_vouched_for = hashlib.file_digest(file, "sha256").hexdigest() == entry.sha256
            is_changed = not is_vouched_for
        with _open(path) as container:
            if container.streams.video:
                clip, is_whole = _playable_start(path, container, must_decode=not is_vouched_for)
    if not is_whole:
        fault = "was cut short" if ".open" in path.suffixes else "is damaged"
        problems.append(
            f"{path.name} {fault}: {f'its first {clip.seconds:.1f} s' if clip else 'none of it'} can be played"
        )
    elif is_changed:
        problems.append(f"{path.name} plays, but is not the file that the manifest lists")
    return clip


def _playable_start(path: Path, container: InputContainer, *, must_decode: bool) -> tuple[Clip | None, bool]:
    """The clip, and whether it is the whole file. One bad frame would stop a browser, so it ends before the first."""
    stream = container.streams.video[0]
    decoder = stream.codec_context
    if decoder is None or stream.time_base is None:
        return None, False
    decoder.options = {"err_detect": "explode"}
    frames, end, is_whole = 0, 0, False
    with suppress(av.FFmpegError):
        for packet in _packets(container):
            if packet.is_corrupt or packet.pts is None or not (frames or packet.is_keyframe):
                break
            if must_decode and any(frame.is_corrupt for frame in decoder.decode(packet)):
                break
            frames, end = frames + 1, max(end, packet.pts + (packet.duration or 0))
        else:
            is_whole = frames >= stream.frames
    if not frames:
        return None, False
    seconds = float((end - (stream.start_time or 0)) * stream.time_base)
    parameters = decoder.extradata if (decoder.name, decoder.pix_fmt) == ("h264", "yuv420p") else None
    return Clip(path, frames, seconds, (decoder.width, decoder.height), parameters), is_whole
