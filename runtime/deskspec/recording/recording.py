"""One recording, from its first frame to the upload of its last file."""

import asyncio
import logging
import shutil
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

from deskspec._util.concurrency import TaskScope, entered_in_thread
from deskspec.computer import Recorder, RecordHints
from deskspec.contract import CodedError
from deskspec.data.connections import TransferSettings
from deskspec.data.uploads import NamespaceUploader
from deskspec.generated.computer_recording import MANIFEST_NAME, EndedBy, Manifest, Reason, Segment
from deskspec.generated.core import WriteNamespaceGrant
from deskspec.recording.encoder import Encoder
from deskspec.recording.feed import Feed, Finish, FrameQueue
from deskspec.recording.files import ManifestWriter, RecordingFiles, describe, json_file, segment_name

logger = logging.getLogger(__name__)


class SegmentUploader:
    """Sends a recording's files to an object store, one at a time. Without a grant it does nothing."""

    def __init__(self, files: RecordingFiles, writer: ManifestWriter, transfers: TransferSettings | None) -> None:
        self._files, self._writer, self._transfers = files, writer, transfers
        self._grant: WriteNamespaceGrant | None = None
        self._uploader: NamespaceUploader | None = None
        self._lock = asyncio.Lock()
        self.is_complete = False
        """Whether the store has every segment and the final manifest."""

    def use(self, grant: WriteNamespaceGrant | None) -> None:
        # The same grant keeps its uploader, which counts what was sent against the grant's limits.
        if grant is not None and grant != self._grant:
            self._grant, self._uploader = grant, NamespaceUploader(grant, self._transfers)

    async def send_new(self) -> None:
        """Try each segment that has not been tried."""
        async with self._lock:
            for segment in self._writer.local if self._uploader else ():
                if segment.upload_error is None:
                    await self._send(segment)

    async def send_rest(self) -> None:
        """Try each segment that is still here."""
        async with self._lock:
            for segment in self._writer.local:
                await self._send(segment)

    async def send_manifest(self) -> None:
        if self._uploader is None:
            return
        manifest = self._writer.manifest()
        try:
            await self._uploader.upload(f"{manifest.recording_id}/{MANIFEST_NAME}", json_file(manifest.to_wire()))
        except CodedError as error:
            logger.warning("the manifest of %s was not uploaded: %s", manifest.recording_id, describe(error))
            return
        if not self._writer.local:
            self.is_complete = True
            await asyncio.to_thread(self._files.remove_manifest_and_folder)

    async def _send(self, segment: Segment) -> None:
        if self._uploader is None:
            return
        try:
            async with entered_in_thread(self._files.reading(segment)) as file:
                await self._uploader.upload(segment.path, file)
        except CodedError as error:
            self._writer.amend(segment, upload_error=describe(error))
        except OSError as error:
            self._writer.amend(segment, upload_error=describe(error), file_error=describe(error))
        except asyncio.CancelledError:
            self._writer.amend(segment, upload_error="CancelledError: the upload was interrupted")
            raise
        else:
            self._writer.amend(segment, uploaded=True, upload_error=None, file_error=None)
            # In this order, a kill never leaves a manifest that points at a file which is gone.
            await self._writer.save()
            await asyncio.to_thread(self._files.folder.remove, segment_name(segment.index))
            return
        await self._writer.save()


class _BackgroundJob:
    """Work that runs in the background after each `schedule`, never twice at once."""

    def __init__(self, tasks: TaskScope, work: Callable[[], Awaitable[None]]) -> None:
        self._due = asyncio.Event()
        self._task = tasks.start(self._run(work), awaited=True)

    def schedule(self) -> None:
        self._due.set()

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        if not self._task.cancelled():
            self._task.result()

    async def _run(self, work: Callable[[], Awaitable[None]]) -> None:
        while await self._due.wait():
            self._due.clear()
            await work()


class Recording:
    """One recording, which starts capturing at once. Its owner must `close` it. It removes the hints' directory."""

    def __init__(
        self,
        source: Recorder,
        hints: RecordHints,
        files: RecordingFiles,
        header: Manifest,
        *,
        max_duration_s: float,
        upload: WriteNamespaceGrant | None,
        transfers: TransferSettings | None,
    ) -> None:
        self.id = header.recording_id
        self.folder = files.folder.path
        self.started_at = files.timestamp(int(time.monotonic() * 1000))
        self.is_ended = False
        """Whether an `end` has gone through. One that stopped by itself is neither this nor capturing."""
        self._writer = ManifestWriter(files, header)
        self._uploader = SegmentUploader(files, self._writer, transfers)
        self._uploader.use(upload)
        self._stopped: asyncio.Future[EndedBy] = asyncio.get_running_loop().create_future()
        self._ending = asyncio.Lock()
        self._tasks = TaskScope("a recording")
        self._saves = _BackgroundJob(self._tasks, self._writer.save)
        self._uploads = _BackgroundJob(self._tasks, self._uploader.send_new)
        self._source_responded = asyncio.Event()
        self._capture = self._tasks.start(self._run(source, files, hints, max_duration_s), awaited=True)

    @property
    def is_capturing(self) -> bool:
        return not self._stopped.done()

    async def wait_for_source(self) -> None:
        await self._source_responded.wait()

    def stop(self, reason: EndedBy) -> None:
        """Stop capturing. The first reason counts."""
        if self.is_capturing:
            self._stopped.set_result(reason)

    async def end(self, reason: Reason = "end", upload: WriteNamespaceGrant | None = None) -> Manifest:
        """Stop, and upload what is left. Once that is done, only a call with a grant does anything."""
        if self.is_capturing:
            self._uploader.use(upload)  # Or the open segment would leave under the old grant as it closes.
        self.stop(reason)
        await asyncio.shield(self._capture)
        async with self._ending:
            if not self.is_ended or (upload is not None and not self._uploader.is_complete):
                self._uploader.use(upload)
                await self._uploader.send_rest()
                await self._uploads.stop()
                await self._writer.check_files()
                await self._writer.save()
                await self._uploader.send_manifest()
                self.is_ended = True
            return self._writer.manifest()

    async def close(self) -> None:
        """Stop, give up any upload, and leave the folder in order."""
        self.stop("teardown")
        try:
            await asyncio.shield(self._capture)
        finally:
            await self._uploads.stop()
        await self._tasks.aclose()
        if not self.is_ended:
            await self._writer.save()

    async def _run(self, source: Recorder, files: RecordingFiles, hints: RecordHints, max_duration_s: float) -> None:
        loop = asyncio.get_running_loop()
        # Whatever holds pixels is local to this call, since an ended recording is remembered for long.
        queue = FrameQueue()
        feed = Feed(self._tasks, source, hints, queue, self._source_responded)
        self._saves.schedule()
        with ThreadPoolExecutor(1, thread_name_prefix="deskspec-recording") as thread:
            encoder = Encoder(queue, files, hints, lambda segment: loop.call_soon_threadsafe(self._add, segment))
            encoding = loop.run_in_executor(thread, encoder.run)
            try:
                ends = (self._stopped, feed.task, encoding)
                await asyncio.wait(ends, timeout=max_duration_s, return_when=asyncio.FIRST_COMPLETED)
            finally:
                was_asked_to_stop = not self.is_capturing
                # The encoder ends by itself only if it fails or the disk runs low.
                self.stop("limit")
                finish = Finish(time.monotonic())
                source_error = feed.fatal_error
                try:
                    await feed.stop()
                    if was_asked_to_stop:
                        await feed.add_last_frame()
                finally:
                    queue.put(finish)
            await asyncio.wait([encoding])
        if error := encoding.exception() or source_error:
            logger.warning("the recording %s broke: %r", self.id, error)
        self._writer.conclude("error" if error else self._stopped.result(), error)
        await self._saves.stop()
        await self._writer.save()
        await asyncio.to_thread(shutil.rmtree, hints.directory, ignore_errors=True)

    def _add(self, segment: Segment) -> None:
        self._writer.add(segment)
        self._saves.schedule()
        self._uploads.schedule()
