"""All the recordings of one computer."""

import asyncio
import errno
import importlib
import logging
import secrets
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from deskspec._util.concurrency import entered_in_thread, run_shielded
from deskspec.computer import Driver, RecordHints
from deskspec.contract import UsageError
from deskspec.contract.fitting import fault_of
from deskspec.data.connections import TransferSettings
from deskspec.data.folder import GuardedFolder
from deskspec.generated import computer_recording as wire
from deskspec.generated.computer_recording import SCHEMAS, RecordingLimits
from deskspec.generated.core import (
    DiskFullError,
    InvalidArgumentError,
    LimitExceededError,
    TargetUnavailableError,
    WriteNamespaceGrant,
)
from deskspec.process import User
from deskspec.recording.files import UNFINISHED, RecordingFiles
from deskspec.recording.polling import PollingRecorder

if TYPE_CHECKING:
    from deskspec.recording.recording import Recording

logger = logging.getLogger(__name__)

TEARDOWN_UPLOAD_S = 10  # A store that stalls must not hold up Ctrl-C for longer. What isn't sent stays on disk.
_FIRST_PICTURE_S = {"capture": 5, "stream": 1}  # A stream may be a native recorder's, silent for a whole segment.


@dataclass(frozen=True)
class Destination:
    """Where each recording gets a folder: `root/subfolder`. The root must exist, and `user` owns what is made in it."""

    root: Path
    user: User | None = None
    subfolder: str | None = None

    def folder_for(self, recording_id: str) -> GuardedFolder:
        return GuardedFolder(self.root, self.user, *filter(None, (self.subfolder, recording_id)))


class RecordingManager:
    """Starts recordings within the limits, and remembers them. Get one from `open_recording_manager`."""

    def __init__(
        self, driver: Driver, limits: wire.RecordingLimits, transfers: TransferSettings | None, scratch: Path
    ) -> None:
        self.limits = limits
        self.scratch = scratch
        """Holds the directories of native recorders. Only a process that is killed leaves it behind."""
        self._transfers = transfers
        self.source: wire.Source = "stream" if driver.recorder else "capture"
        self.max_fps = limits.max_fps if driver.recorder else min(limits.max_fps, wire.MAX_POLLING_FPS)
        self.default_fps = min(wire.DEFAULT_FPS, self.max_fps)
        self._recorder = driver.recorder or PollingRecorder(driver)
        self._has_cursor = bool(driver.recorder or driver.pointer)
        self._recordings: dict[str, Recording] = {}
        self._starting = asyncio.Lock()

    @property
    def capturing(self) -> list["Recording"]:
        return [recording for recording in self._recordings.values() if recording.is_capturing]

    def find(self, recording_id: str) -> "Recording":
        if recording_id not in self._recordings:
            raise InvalidArgumentError(f"recording_id: there is no recording {recording_id[:40]!r}")
        return self._recordings[recording_id]

    async def start(
        self,
        destination: Destination,
        *,
        fps: int | None = None,
        max_edge: int | None = None,
        cursor: bool = True,
        upload: WriteNamespaceGrant | None = None,
    ) -> "Recording":
        """Start a recording, and wait briefly for its first picture, so that it shows what the caller does next."""
        fps, cursor = fps or self.default_fps, cursor and self._has_cursor
        if not 1 <= fps <= self.max_fps:
            raise InvalidArgumentError(f"fps: {fps} is not from 1 to {self.max_fps}")
        async with self._starting:
            if len(self.capturing) >= self.limits.max_concurrent:
                raise LimitExceededError(f"{len(self.capturing)} recordings are already running", hint="end one first")
            await self._forget_oldest()
            recording_id = f"rec-{secrets.token_hex(6)}"
            folder = destination.folder_for(recording_id)
            directory = await asyncio.to_thread(_prepare, folder, self.scratch)
            from deskspec.recording.recording import Recording

            hints = RecordHints(
                fps=fps, cursor=cursor, max_edge=max_edge, max_segment_s=self.limits.max_segment_s, directory=directory
            )
            header = wire.Manifest(
                recording_id=recording_id,
                scope="display",
                format=wire.FORMAT,
                fps=fps,
                cursor=cursor,
                source=self.source,
                ended_by="error",
                error=UNFINISHED,
                segments=[],
            )
            recording = Recording(
                self._recorder,
                hints,
                RecordingFiles(folder),
                header,
                max_duration_s=self.limits.max_duration_s,
                upload=upload,
                transfers=self._transfers,
            )
            self._recordings[recording_id] = recording
        with suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_PICTURE_S[self.source]):
                await recording.wait_for_source()
        return recording

    async def end_all(self, reason: wire.Reason) -> list[wire.Manifest]:
        """End each recording that has had no `end`, and give their manifests, oldest first."""
        unended = [recording for recording in self._recordings.values() if not recording.is_ended]
        async with asyncio.TaskGroup() as group:
            ends = [group.create_task(recording.end(reason)) for recording in unended]
        return [end.result() for end in ends]

    async def close(self) -> None:
        try:
            async with asyncio.timeout(TEARDOWN_UPLOAD_S):
                await self.end_all("teardown")
        except TimeoutError:
            logger.warning("recordings were not all uploaded within %s s; the rest stays on disk", TEARDOWN_UPLOAD_S)
        finally:
            for recording in self._recordings.values():
                await recording.close()

    async def _forget_oldest(self) -> None:
        stopped = [recording for recording in self._recordings.values() if not recording.is_capturing]
        for is_ended in (True, False):
            alike = [recording for recording in stopped if recording.is_ended == is_ended]
            for recording in alike[: -wire.REMEMBERED_RECORDINGS]:
                await recording.close()
                del self._recordings[recording.id]


@asynccontextmanager
async def open_recording_manager(
    driver: Driver, limits: wire.RecordingLimits, transfers: TransferSettings | None = None
) -> AsyncIterator[RecordingManager]:
    """Record a driver that is running. Leaving ends each recording as `teardown`."""
    folder = tempfile.TemporaryDirectory(prefix="deskspec-recorder-", ignore_cleanup_errors=True)
    async with entered_in_thread(folder) as scratch:
        manager = RecordingManager(driver, limits, transfers, Path(scratch))
        try:
            yield manager
        finally:
            await run_shielded(manager.close())


def _prepare(folder: GuardedFolder, scratch: Path) -> Path:
    """Do what blocks, and give a directory for a native recorder."""
    importlib.import_module("deskspec.recording.recording")  # It loads FFmpeg.
    try:
        folder.make()
        if folder.free_bytes() < wire.MIN_FREE_BYTES:
            raise OSError(errno.ENOSPC, "Too little space")
        return Path(tempfile.mkdtemp(dir=scratch))
    except OSError as error:
        folder.remove_if_empty()
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            hint = f"a recording needs {wire.MIN_FREE_BYTES // 2**20} MiB free"
            raise DiskFullError("the disk is too full to record", hint=hint) from None
        raise TargetUnavailableError(
            f"can't make a folder in {folder.path.parent}: {error.strerror}",
            hint="it must be a folder that the session's user can write to, and not a link",
        ) from error


def recording_limits(driver: Driver, chosen: Mapping[str, object] | None) -> RecordingLimits | None:
    """The driver's limits with the user's laid over them, or None if either has turned recording off."""
    if not isinstance(driver.recording, RecordingLimits | None):
        raise UsageError(f"{type(driver).__name__}.recording must be a RecordingLimits or None")
    if driver.recording is None and chosen:
        raise UsageError(f"{type(driver).__name__} can't be recorded; leave out the recording limits")
    if driver.recording is None or chosen is None:
        return None
    limits = {**driver.recording.to_wire(), **chosen}
    if fault := fault_of(SCHEMAS["RecordingLimits"], limits):
        raise UsageError("recording: " + "; ".join(filter(None, (fault.message, fault.hint))))
    return RecordingLimits.from_wire(limits)
