"""Sending a recording's files to an object store."""

import asyncio
import logging

from deskspec._util.concurrency import entered_in_thread
from deskspec.contract import CodedError
from deskspec.data.connections import TransferSettings
from deskspec.data.uploads import NamespaceUploader
from deskspec.generated.computer_recording import MANIFEST_NAME, Segment
from deskspec.generated.core import WriteNamespaceGrant
from deskspec.recording.files import RecordingFiles, json_file, segment_name
from deskspec.recording.manifest import ManifestWriter, describe

logger = logging.getLogger(__name__)


class SegmentUploader:
    """Uploads one file at a time. Without a grant it does nothing."""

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
