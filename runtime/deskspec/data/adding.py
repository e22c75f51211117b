"""Writing the parts of a `data/add` into a home, all or none."""

import errno
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from itertools import groupby
from typing import BinaryIO

from deskspec._util.concurrency import entered_in_thread, run_blocking
from deskspec.data.connections import Connections, TransferSettings
from deskspec.data.home import Home
from deskspec.data.incoming import Draft, Incoming
from deskspec.data.staging import PartlyWrittenError, Staging
from deskspec.data.tree import PathError
from deskspec.data.waiting import Waiting
from deskspec.generated import core


async def add_files(
    home: Home, files: Sequence[Incoming], settings: TransferSettings, drafts: Waiting[BinaryIO]
) -> None:
    """Fetch every file, then put them all in place. The last for a path wins."""
    by_path = await run_blocking(lambda: {file.path: file for file in files})
    try:
        async with entered_in_thread(home.staging()) as staging, aclosing(Connections(settings)) as connections:
            for is_inline, run in groupby(files, lambda file: isinstance(file.source, bytes)):
                if is_inline:  # One hop to a thread for them all, since there may be thousands.
                    await run_blocking(_stage_inline, staging, list(run))
                    continue
                for file in run:
                    if isinstance(file.source, Draft):
                        with drafts.take(file.source.key) as draft:
                            await run_blocking(staging.adopt, file.path, draft, executable=file.executable)
                        continue
                    async with entered_in_thread(staging.open(file.path, executable=file.executable)) as draft:
                        await file.write_to(draft, connections)
            await run_blocking(staging.commit)
    except PathError as error:
        raise by_path[error.path].bad_path(str(error)) from None
    except PartlyWrittenError as error:
        raise core.AddFailedError(str(error), hint="Send the same parts again.") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            hint = "Free some space. A file that is replaced needs room for both versions."
            raise core.DiskFullError("the home's disk is full; nothing was written", hint=hint) from None
        raise core.AddFailedError(f"the home can't be written: {str(error.strerror).lower()}", applied="no") from None


def _stage_inline(staging: Staging, files: Iterable[Incoming]) -> None:
    for file in files:
        assert isinstance(file.source, bytes)
        with staging.open(file.path, executable=file.executable) as draft:
            draft.write(file.source)
