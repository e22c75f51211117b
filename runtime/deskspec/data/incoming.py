"""`data/add`: checking its parts, fetching their content, and writing them into a home, all or none."""

import errno
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, BinaryIO, Self

import pybase64

from deskspec._util.concurrency import entered_in_thread, run_blocking
from deskspec.contract import CodedError
from deskspec.contract.validation import Validator, field_name
from deskspec.data.connections import Connections, TransferSettings
from deskspec.data.downloads import download_object, download_url, is_https
from deskspec.data.home import Home
from deskspec.data.pending import PendingTransfers
from deskspec.data.staging import PartlyWrittenError, Staging
from deskspec.data.tree import PathError, check_path
from deskspec.generated import core, data_objects
from deskspec.server.coercion import Coercion

_MARKER = f'metadata["{data_objects.URI}"]'


@dataclass(frozen=True)
class Draft:
    """Content that `files.append` has collected."""

    key: str


@dataclass(frozen=True)
class IncomingFile:
    """A file part that has been checked. Nothing has been fetched yet."""

    part_field: str
    """How messages name the part, such as `parts[2]`."""
    source: bytes | str | data_objects.ReadObject | Draft = field(repr=False)
    """The content itself, a plain URL, a grant, or a draft."""
    marked_path: object
    executable: bool = False

    @classmethod
    def from_part(cls, part: core.Part, part_field: str) -> Self:
        """Raise `invalid_argument` for a bad part. It decodes inline content, so call it in a thread."""
        if not isinstance(part, core.FilePart):
            raise core.InvalidArgumentError(f"{part_field}.kind: only file parts can be added, not {part.kind!r}")
        marker = (part.metadata or {}).get(data_objects.URI)
        marker = marker if isinstance(marker, dict) else {}
        if not isinstance(executable := marker.get("executable"), bool | None):
            raise core.InvalidArgumentError(f"{part_field}.{_MARKER}.executable: must be true or false")
        source: bytes | str | data_objects.ReadObject | Draft
        if marker.get("draft") is not None:
            source = Draft(str(marker["draft"]))
        elif marker.get("read") is not None:
            source = _read_object(marker["read"], f"{part_field}.{_MARKER}.read")
        else:
            source = _content_or_url(part.file, f"{part_field}.file")
        return cls(part_field, source, marker.get("path"), bool(executable))

    @property
    def path(self) -> str:
        """The marker's path. A part needs a good one only if this is read."""
        if not isinstance(self.marked_path, str):
            raise self.bad_path("give the file's path under the home")
        try:
            check_path(self.marked_path)
        except PathError as error:
            raise self.bad_path(str(error)) from None
        return self.marked_path

    def bad_path(self, problem: str) -> core.InvalidArgumentError:
        return core.InvalidArgumentError(f"{self.part_field}.{_MARKER}.path: {problem}")

    async def write_to(self, file: BinaryIO, connections: Connections) -> None:
        """Stream the content into an empty, seekable file. After a failure the file holds nothing of use."""
        if isinstance(self.source, Draft):
            raise core.InvalidArgumentError(f"{self.part_field}.{_MARKER}.draft: this takes no drafts")
        try:
            if isinstance(self.source, bytes):
                await run_blocking(file.write, self.source)
            elif isinstance(self.source, str):
                await download_url(connections, self.source, self.path, file)
            else:
                await download_object(connections, self.source, file)
        except CodedError as error:
            source_field = "file.uri" if isinstance(self.source, str) else f"{_MARKER}.read"
            error.message = f"{self.part_field}.{source_field}: {error.message}"
            raise


def _read_object(value: Any, value_field: str) -> data_objects.ReadObject:
    schema = data_objects.SCHEMAS["ReadObject"]
    value = Coercion(schema, "never")(value)
    if fault := Validator(schema).fault(value):
        where = f"{value_field}.{field_name(fault.path)}" if fault.path else value_field
        raise core.InvalidArgumentError(f"{where}: {fault.problem}", hint=fault.hint)
    source = data_objects.ReadObject.from_wire(value)
    if (source.size_bytes or 0) > source.max_bytes:
        raise core.InvalidArgumentError(f"{value_field}.size_bytes: must be at most max_bytes")
    return source


def _content_or_url(file: core.FileWithBytes | core.FileWithUri, file_field: str) -> bytes | str:
    # A file with both may have been read as either model, and its bytes come first.
    fields = file.to_wire()
    if not isinstance(fields.get("bytes"), str):
        if not is_https(fields["uri"]):
            raise core.InvalidArgumentError(f"{file_field}.uri: must be an https URL")
        return str(fields["uri"])
    return from_base64(fields["bytes"], f"{file_field}.bytes")


def from_base64(text: str, text_field: str) -> bytes:
    try:
        return pybase64.b64decode(text, validate=True)
    except ValueError:
        raise core.InvalidArgumentError(f"{text_field}: must be padded base64, with no white space") from None


async def add_files(
    home: Home, files: Sequence[IncomingFile], settings: TransferSettings, drafts: PendingTransfers[BinaryIO]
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


def _stage_inline(staging: Staging, files: Iterable[IncomingFile]) -> None:
    for file in files:
        assert isinstance(file.source, bytes)
        with staging.open(file.path, executable=file.executable) as draft:
            draft.write(file.source)
