"""Screen recordings: their manifests, their files, replays and the limit."""

import base64
import hashlib
import re
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from deskspec.conformance.behaviour.expecting import refused, same
from deskspec.conformance.behaviour.shell import fresh_name, last_error_line, require, run
from deskspec.conformance.check import Check, Failed, Unverified, expect
from deskspec.conformance.routing import methods_of
from deskspec.conformance.subject import Subject
from deskspec.contract import CodedError
from deskspec.generated import computer_exec, core
from deskspec.generated.computer_recording import (
    LIST_RECORDINGS,
    RECORDINGS_FOLDER,
    URI,
    Manifest,
    Segment,
    StartResponse,
)

_LENGTH_S = 2
_FPS = 5
_PIECE_BYTES = 512 << 10
_MAX_FILE_BYTES = 256 << 20  # Far more than two seconds of any screen.
_MEASURES = ("started_at", "ended_at", "width", "height", "frames", "bytes", "sha256")
_RECORDING_ID = re.compile("rec-[0-9a-f]{12}")
_READ = """import base64, sys
file = open(sys.argv[1], "rb")
file.seek(int(sys.argv[2]))
sys.stdout.write(base64.b64encode(file.read(int(sys.argv[3]))).decode())"""


class _Recordings:
    """Starts recordings, and at its end stops and removes those and no others."""

    def __init__(self, subject: Subject) -> None:
        require(subject, "rm", "rmdir")  # Nothing is recorded that couldn't be removed.
        self._subject, self._client = subject, subject.client.computer_recording
        self.fps: int = min(_FPS, subject.params(URI).get("fps", {}).get("max", _FPS))
        self._ids: set[str] = set()
        self._unanswered: set[str] = set()

    def start(self, request_id: str) -> StartResponse:
        self._unanswered.add(request_id)
        try:
            started = self._client.start(request_id=request_id, fps=self.fps)
        except CodedError as error:
            if error.applied == "no":
                self._unanswered.discard(request_id)
            raise
        self._ids.add(started.recording_id)
        self._unanswered.discard(request_id)
        return started

    def start_in_a_free_slot(self, request_id: str) -> StartResponse:
        try:
            return self.start(request_id)
        except core.LimitExceededError as error:
            if _capturing(self._subject) == len(self._ids):
                raise
            raise Unverified(f"recordings of others may be taking the computer's slots: {error.message}") from error

    def __enter__(self) -> "_Recordings":
        return self

    def __exit__(self, *exception: object) -> None:
        for request_id in list(self._unanswered):  # Only a replay can tell the id of a start that was interrupted.
            with suppress(CodedError):
                self.start(request_id)
        with ExitStack() as stack:
            stack.callback(run, self._subject, "rmdir", RECORDINGS_FOLDER)
            for recording_id in self._ids:
                stack.callback(self._remove, recording_id)

    def _remove(self, recording_id: str) -> None:
        with suppress(CodedError):
            self._client.end(recording_id=recording_id)
        if _RECORDING_ID.fullmatch(recording_id):  # Any other could name a folder that isn't this recording's.
            run(self._subject, "rm", "-rf", "--", f"{RECORDINGS_FOLDER}/{recording_id}")


@contextmanager
def _sample(subject: Subject) -> Iterator[tuple[Manifest, int]]:
    """A short recording that has ended, and its rate."""
    with _Recordings(subject) as recordings:
        recording_id = recordings.start_in_a_free_slot(fresh_name()).recording_id
        expect(_RECORDING_ID.fullmatch(recording_id), f"the id: expected rec- and 12 hex digits, saw {recording_id!r}")
        time.sleep(_LENGTH_S)
        yield subject.client.computer_recording.end(recording_id=recording_id), recordings.fps


def covers_its_time(subject: Subject) -> str:
    manifest, fps = subject.shared(_sample)
    same("`ended_by`", manifest.ended_by, "end")
    spans, slack_s = [_span(segment) for segment in _measured(manifest)], 2 / fps
    length_s, frames = spans[-1][1] - spans[0][0], sum(segment.frames or 0 for segment in manifest.segments)
    least_s = _LENGTH_S - slack_s
    expect(length_s >= least_s, f"a recording of {_LENGTH_S} s: expected {least_s:g} s or more, saw {length_s:.2f} s")
    expect(frames >= fps, f"{_LENGTH_S} s at {fps} fps: expected at least {fps} frames, saw {frames}")
    for (_, ended), (began, _) in pairwise(spans):
        expect(began - ended <= slack_s, f"a gap: expected at most {slack_s:g} s, saw {began - ended:.2f} s")
    return f"{frames} frames in {length_s:.1f} s"


def files_match(subject: Subject) -> None:
    require(subject, "python3")
    manifest, fps = subject.shared(_sample)
    for segment in _measured(manifest):
        content, name = _fetch(subject, f"{RECORDINGS_FOLDER}/{segment.path}"), segment.path
        same(f"the size of {name}, by the manifest", len(content), segment.bytes)
        same(f"the SHA-256 of {name}, by the manifest", hashlib.sha256(content).hexdigest(), segment.sha256)
        try:
            track = video_track(content)
        except ValueError as error:
            raise Failed(f"{name}: expected an MP4 with video, saw {error}") from error
        told = (segment.width, segment.height, segment.frames)
        same(
            f"the width, height and frames of {name}, by the manifest", (track.width, track.height, track.frames), told
        )
        began, ended = _span(segment)
        expect(
            abs(track.duration_s - (ended - began)) <= 2 / fps,
            f"the length of {name}, by the manifest: expected {ended - began:.2f} s, saw {track.duration_s:.2f} s",
        )


def replays_a_start(subject: Subject) -> None:
    with _Recordings(subject) as recordings:
        first = recordings.start_in_a_free_slot(request_id := fresh_name())
        same("the reply to a repeated `request_id`", recordings.start(request_id).to_wire(), first.to_wire())


def keeps_its_limit(subject: Subject) -> None:
    limit = subject.params(URI).get("max_concurrent")
    if not isinstance(limit, int):
        raise Failed(f"the card's `max_concurrent`: expected an integer, saw {limit!r}")
    with _Recordings(subject) as recordings:
        for _ in range(limit - (_capturing(subject) or 0)):
            recordings.start_in_a_free_slot(fresh_name())
        refused(f"a recording beyond {limit}", core.LimitExceededError, lambda: recordings.start(fresh_name()))


def _capturing(subject: Subject) -> int | None:
    """How many recordings are running, if the computer can tell."""
    if LIST_RECORDINGS.name not in methods_of(subject.params(URI)):
        return None
    return len(subject.client.computer_recording.list_recordings().recordings)


def _measured(manifest: Manifest) -> list[Segment]:
    expect(manifest.segments, "the manifest: expected a segment, saw none")
    for segment in manifest.segments:
        missing = [name for name in _MEASURES if getattr(segment, name) is None]
        expect(not missing, f"segment {segment.index}: expected every measure, saw no {', '.join(missing)}")
    return manifest.segments


def _span(segment: Segment) -> tuple[float, float]:
    times = (segment.started_at or "", segment.ended_at or "")
    try:
        began, ended = (datetime.fromisoformat(text).timestamp() for text in times)
    except ValueError as error:
        raise Failed(f"segment {segment.index}: expected times in ISO 8601, saw {times}") from error
    return began, ended


def _fetch(subject: Subject, path: str) -> bytes:
    fitting = computer_exec.Params.from_wire(subject.params(computer_exec.URI)).max_output_bytes // 4 * 3
    size, content = max(1, min(_PIECE_BYTES, fitting)), b""
    while len(content) < _MAX_FILE_BYTES:
        result = run(subject, "python3", "-I", "-S", "-c", _READ, path, str(len(content)), str(size))
        expect(result.exit_code == 0, f"{path}: expected a readable file, saw {last_error_line(result)}")
        content += (piece := base64.b64decode(result.stdout))
        if len(piece) < size:
            break
    return content


CHECKS = tuple(
    Check(check_id, name, check, "full", (URI,), (URI,))
    for check_id, name, check in (
        ("recording.manifest", "A manifest covers the time that was recorded", covers_its_time),
        ("recording.files", "The files are what the manifest says", files_match),
        ("recording.replay", "A repeated start gives the first result", replays_a_start),
        ("recording.limit", "No more recordings start than the card allows", keeps_its_limit),
    )
)


@dataclass(frozen=True)
class Track:
    """What an MP4's index says of its video. It is read as the protocol's own readers do, without a decoder."""

    width: int
    height: int
    frames: int
    duration_s: float


def video_track(content: bytes) -> Track:
    """The first video track. Raise ValueError if there is none, or the file is malformed."""
    try:
        _find(content, b"ftyp")
        for name, track in _boxes(_find(content, b"moov")):
            if name == b"trak" and _find(track, b"mdia", b"hdlr")[8:12] == b"vide":
                return _measure(track)
    except (struct.error, IndexError, ZeroDivisionError) as error:
        raise ValueError("a box that is cut short or malformed") from error
    raise ValueError("no video track")


def _measure(track: bytes) -> Track:
    header, media = _find(track, b"tkhd"), _find(track, b"mdia", b"mdhd")
    width, height = struct.unpack_from(">II", header, 88 if header[0] else 76)
    timescale, duration = struct.unpack_from(">IQ", media, 20) if media[0] else struct.unpack_from(">II", media, 12)
    times = _find(track, b"mdia", b"minf", b"stbl", b"stts")
    [entries] = struct.unpack_from(">I", times, 4)
    frames = sum(struct.unpack_from(">I", times, 8 + 8 * index)[0] for index in range(entries))
    return Track(width >> 16, height >> 16, frames, duration / timescale)


def _find(content: bytes, *path: bytes) -> bytes:
    for wanted in path:
        found = [payload for name, payload in _boxes(content) if name == wanted]
        if not found:
            raise ValueError(f"no {wanted.decode()} box")
        content = found[0]
    return content


def _boxes(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 0
    while start < len(content):
        size, name = struct.unpack_from(">I4s", content, start)
        header = 8
        if size == 1:
            [size], header = struct.unpack_from(">Q", content, start + 8), 16
        size = size or len(content) - start
        if size < header or start + size > len(content):
            raise ValueError(f"a {name.decode('latin-1')!r} box that overruns its parent")
        yield name, content[start + header : start + size]
        start += size
