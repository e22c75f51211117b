"""The files in a recording's folder: its segments, and a manifest that is kept current."""

import asyncio
import hashlib
import io
import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import BinaryIO

from deskspec._util.concurrency import run_blocking
from deskspec.contract import CodedError
from deskspec.data.folder import GuardedFolder
from deskspec.generated.computer_recording import MANIFEST_NAME, MANIFEST_VERSION, EndedBy, Manifest, Segment
from deskspec.recording.segmenter import ClosedSegment

logger = logging.getLogger(__name__)

UNFINISHED = "Unfinished: the recording was still running when this manifest was written"


def segment_name(index: int) -> str:
    return f"{index:04}.mp4"


def open_segment_name(index: int) -> str:
    return f"{index:04}.open.mp4"


def json_file(value: object) -> io.BytesIO:
    return io.BytesIO(json.dumps(value, indent=2).encode() + b"\n")


class ChangedFileError(OSError):
    """A segment's file is not what we wrote."""

    def __init__(self) -> None:
        super().__init__("the file was changed on the computer")


class RecordingFiles:
    """Writes and verifies one recording's segments and manifest. Every method blocks."""

    def __init__(self, folder: GuardedFolder) -> None:
        self.folder = folder
        # Taken once, so that a clock that is set meanwhile doesn't part the manifest from the video.
        self._epoch_ms = round((time.time() - time.monotonic()) * 1000)

    def timestamp(self, monotonic_ms: int) -> str:
        seconds, milliseconds = divmod(self._epoch_ms + monotonic_ms, 1000)
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{milliseconds:03}Z"

    def add_segment(self, index: int, cut: ClosedSegment, content: BinaryIO) -> Segment:
        digest = _digest(content)
        self.folder.put(segment_name(index), content)
        return Segment(
            index=index,
            path=f"{self.folder.path.name}/{segment_name(index)}",
            started_at=self.timestamp(cut.first_ms),
            ended_at=self.timestamp(cut.last_ms),
            width=cut.size.width,
            height=cut.size.height,
            frames=cut.frames,
            bytes=content.tell(),
            sha256=digest,
            uploaded=False,
        )

    @contextmanager
    def reading(self, segment: Segment) -> Iterator[BinaryIO]:
        """The file, if it still has the content that the manifest vouches for."""
        with self.folder.open(segment_name(segment.index)) as file:
            if _size(file) != segment.bytes or _digest(file) != segment.sha256:
                raise ChangedFileError
            yield file

    def check_segment(self, segment: Segment) -> None:
        """Raise if the file is gone or has another size. Reading a day's video would hold up `end`."""
        with self.folder.open(segment_name(segment.index)) as file:
            if _size(file) != segment.bytes:
                raise ChangedFileError

    def write_manifest(self, manifest: Manifest) -> None:
        self.folder.put(MANIFEST_NAME, json_file({"version": MANIFEST_VERSION, **manifest.to_wire()}))

    def remove_if_blank(self, name: str) -> None:
        """A full disk still lets a file be made, which then holds nothing."""
        with suppress(OSError), self.folder.open(name) as file:
            if not _size(file):
                self.folder.remove(name)

    def remove_manifest_and_folder(self) -> None:
        self.folder.remove(MANIFEST_NAME)
        self.folder.remove_if_empty()


def _size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _digest(file: BinaryIO) -> str:
    file.seek(0)
    digest: str = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.seek(0)
    return digest


def describe(error: BaseException) -> str:
    """An error as the manifest gives it."""
    if isinstance(error, CodedError):
        return f"{error.code}: {error.message}"
    return f"{type(error).__name__}: {error}"


class ManifestWriter:
    """Keeps a manifest, and saves it. `header` has the fields that are known from the start."""

    def __init__(self, files: RecordingFiles, header: Manifest) -> None:
        self._files, self._header = files, header
        self._segments: dict[int, Segment] = {}
        self._saving = asyncio.Lock()

    @property
    def local(self) -> list[Segment]:
        return [segment for segment in self._segments.values() if not segment.uploaded]

    def add(self, segment: Segment) -> None:
        self._segments[segment.index] = segment

    def amend(self, segment: Segment, **fields: object) -> None:
        """Entries are replaced, so a manifest that was given out never changes."""
        self.add(self._segments[segment.index].model_copy(update=fields))

    def conclude(self, ended_by: EndedBy, error: BaseException | None) -> None:
        self._header = self._header.model_copy(update={"ended_by": ended_by, "error": error and describe(error)})

    def manifest(self) -> Manifest:
        segments = list(self._segments.values())
        span = {"started_at": segments[0].started_at, "ended_at": segments[-1].ended_at} if segments else {}
        return self._header.model_copy(update={"segments": segments, **span})

    async def check_files(self) -> None:
        """Mark the segments that are no longer on the computer as we left them."""
        local = self.local
        faults = await asyncio.to_thread(lambda: [self._fault(segment) for segment in local])
        for segment, fault in zip(local, faults, strict=True):
            if fault:
                self.amend(segment, file_error=fault)

    async def save(self) -> None:
        async with self._saving:
            try:
                # Waited for when cancelled too, or an older manifest could land on a newer one.
                await run_blocking(self._files.write_manifest, self.manifest())
            except OSError as error:
                logger.warning("can't write the manifest in %s: %s", self._files.folder.path, error)

    def _fault(self, segment: Segment) -> str | None:
        try:
            self._files.check_segment(segment)
        except OSError as error:
            return describe(error)
        return None
