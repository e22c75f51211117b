"""One part of a `data/add`: where it belongs, and where its bytes come from."""

from dataclasses import dataclass, field
from typing import Any, BinaryIO, Self

import pybase64

from deskspec._util.concurrency import run_blocking
from deskspec.contract import CodedError
from deskspec.contract.validation import Validator, field_name
from deskspec.data.connections import Connections
from deskspec.data.downloads import download_object, download_url, is_https
from deskspec.data.tree import PathError, check_path
from deskspec.generated import core, data_objects
from deskspec.server.coercion import Coercion

_MARKER = f'metadata["{data_objects.URI}"]'


@dataclass(frozen=True)
class Draft:
    """Content that `files.append` has collected."""

    key: str


@dataclass(frozen=True)
class Incoming:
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
    return decoded(fields["bytes"], f"{file_field}.bytes")


def decoded(text: str, text_field: str) -> bytes:
    try:
        return pybase64.b64decode(text, validate=True)
    except ValueError:
        raise core.InvalidArgumentError(f"{text_field}: must be padded base64, with no white space") from None
