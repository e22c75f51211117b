"""The operations that reset a desktop: `data/reset`, and the snapshots."""

import errno
import secrets
from collections.abc import Collection
from functools import partial
from pathlib import Path

from deskspec._util.concurrency import run_blocking, run_shielded
from deskspec.contract import Context
from deskspec.data.handler import HomeData
from deskspec.data.snapshots import PENDING, SnapshotStore
from deskspec.desktop.homes import FreshHome, is_recording
from deskspec.desktop.reset import Resetter, describe
from deskspec.generated import core, snapshots


class ResettableData(core.CoreHandler):
    """The data plane of a home that we made."""

    def __init__(self, files: HomeData, home: FreshHome, resetter: Resetter) -> None:
        self._files, self._home, self._resetter = files, home, resetter

    def capabilities(self) -> Collection[core.Capability]:
        return ("reset", *self._files.capabilities())

    async def data_reset(self, request: core.DataResetRequest, context: Context) -> core.DataResetResponse:
        seed = self._home.seed
        return await self._resetter.reset(self._home, lambda: (core.DataResetResponse(), seed.image), seed.open)

    async def data_add(self, request: core.DataAddRequest, context: Context) -> core.DataAddResponse:
        return await self._files.data_add(request, context)

    async def data_get(self, request: core.DataGetRequest, context: Context) -> core.DataGetResponse:
        return await self._files.data_get(request, context)


class Snapshots(snapshots.SnapshotsHandler):
    def __init__(self, folder: Path, home: FreshHome, resetter: Resetter) -> None:
        self._store, self._home, self._resetter = SnapshotStore(folder), home, resetter

    async def save(self, request: snapshots.SaveRequest, context: Context) -> snapshots.Snapshot:
        try:
            return await run_shielded(self._save(request.name))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise core.DiskFullError("the disk has no room for the snapshot", applied="unknown") from None
            raise core.ExtensionFailedError(f"the home can't be saved: {describe(error)}") from None

    async def _save(self, name: str) -> snapshots.Snapshot:
        """It gets its name only once the desktop has come back from it."""
        store, pending = self._store, PENDING + secrets.token_hex(8)
        save = partial(store.save, pending, self._home.mirror, is_recording)
        try:
            saved = await self._resetter.while_stopped(save, then=partial(store.rename, pending, name))
        finally:
            await run_blocking(store.delete, pending)
        return saved.model_copy(update={"name": name})

    async def list(self, request: snapshots.ListRequest, context: Context) -> snapshots.ListResponse:
        return snapshots.ListResponse(snapshots=await run_blocking(self._store.summaries))

    async def restore(self, request: snapshots.RestoreRequest, context: Context) -> snapshots.Snapshot:
        return await self._resetter.reset(self._home, partial(self._store.load_whole, request.name), self._store.open)

    async def delete(self, request: snapshots.DeleteRequest, context: Context) -> snapshots.DeleteResponse:
        deleted = await self._resetter.between_resets(partial(self._store.delete, request.name))
        return snapshots.DeleteResponse(deleted=deleted)
