"""A recording's manifest, kept current on disk."""

import asyncio
import logging

from deskspec._util.concurrency import run_shielded
from deskspec.contract import CodedError
from deskspec.generated.computer_recording import EndedBy, Manifest, Segment
from deskspec.recording.files import RecordingFiles

logger = logging.getLogger(__name__)

UNFINISHED = "Unfinished: the recording was still running when this manifest was written"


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
                await run_shielded(asyncio.to_thread(self._files.write_manifest, self.manifest()))
            except OSError as error:
                logger.warning("can't write the manifest in %s: %s", self._files.folder.path, error)

    def _fault(self, segment: Segment) -> str | None:
        try:
            self._files.check_segment(segment)
        except OSError as error:
            return describe(error)
        return None
