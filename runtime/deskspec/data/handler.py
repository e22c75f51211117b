"""The data plane of a home: files in and out, inline."""

import asyncio
import mimetypes
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

import pybase64

from deskspec.contract import Context, UsageError
from deskspec.data.home import Home
from deskspec.data.tree import PathError, check_path, is_relative_path
from deskspec.generated import core, data_objects

MAX_INLINE_BYTES = 32 << 20  # An inline export is held in memory about four times over.
MAX_INLINE_FILES = 10_000  # Empty files cost memory too.


class HomeData(core.CoreHandler):
    """`data/add` writes files under the home. `data/get` returns those under `paths`, or else `default_paths`."""

    def __init__(
        self,
        home: Home,
        default_paths: Sequence[str],
        *,
        max_inline_bytes: int = MAX_INLINE_BYTES,
        max_inline_files: int = MAX_INLINE_FILES,
    ) -> None:
        for path in default_paths:
            try:
                check_path(path)
            except PathError as error:
                raise UsageError(f"the data path {error}") from None
        self._home = home
        self._default_paths = tuple(default_paths)
        self._max_bytes, self._max_files = max_inline_bytes, max_inline_files

    def capabilities(self) -> Collection[core.Capability]:
        return ("add", "get")

    async def data_add(self, request: core.DataAddRequest, context: Context) -> core.DataAddResponse:
        await asyncio.to_thread(self._add, request.parts)
        return core.DataAddResponse()

    async def data_get(self, request: core.DataGetRequest, context: Context) -> core.DataGetResponse:
        # The wire lets a server answer inline even when it is offered a `write_namespace`.
        paths = self._default_paths if request.paths is None else request.paths
        return core.DataGetResponse(parts=await asyncio.to_thread(self._get, paths))

    def _add(self, parts: Sequence[core.Part]) -> None:
        fields = {}
        try:
            with self._home.staging() as staging:
                for index, part in enumerate(parts):
                    path, content = _read_part(part, f"parts[{index}]")
                    fields[path] = f"{_marker_field(f'parts[{index}]')}.path"
                    with staging.open(path) as file:
                        file.write(content)
                staging.commit()
        except PathError as error:
            raise core.InvalidArgumentError(f"{fields[error.path]}: {error}") from None

    def _get(self, paths: Sequence[str]) -> list[core.Part]:
        parts: list[core.Part] = []
        room = self._max_bytes
        try:
            for path in filter(is_relative_path, self._home.walk(paths)):
                if file := self._home.open(path):
                    with file:
                        content = file.read(room + 1)
                    room -= len(content)
                    if room < 0 or len(parts) >= self._max_files:
                        raise core.RequestTooLargeError(
                            f"paths: an inline export holds at most {self._max_bytes} bytes in {self._max_files} files",
                            hint="Ask for fewer paths at a time.",
                        )
                    parts.append(_inline_part(path, content))
        except PathError as error:
            raise core.InvalidArgumentError(f"paths[{paths.index(error.path)}]: {error}") from None
        return parts


def _marker_field(part_field: str) -> str:
    return f'{part_field}.metadata["{data_objects.URI}"]'


def _read_part(part: core.Part, field: str) -> tuple[str, bytes]:
    if not isinstance(part, core.FilePart):
        raise core.InvalidArgumentError(f"{field}.kind: only file parts can be added, not {part.kind!r}")
    marker = (part.metadata or {}).get(data_objects.URI)
    if not isinstance(marker, dict) or not isinstance(path := marker.get("path"), str):
        raise core.InvalidArgumentError(f"{_marker_field(field)}.path: give the file's path under the home")
    if marker.get("read") is not None or not isinstance(part.file, core.FileWithBytes):
        source = f"{field}.file.uri" if marker.get("read") is None else f"{_marker_field(field)}.read"
        raise core.UnsupportedError(f"{source}: this server fetches nothing", hint="Send the content in file.bytes.")
    try:
        return path, pybase64.b64decode(part.file.bytes, validate=True)
    except ValueError:
        raise core.InvalidArgumentError(f"{field}.file.bytes: must be padded base64, with no white space") from None


def _inline_part(path: str, content: bytes) -> core.FilePart:
    mime_type, compression = mimetypes.guess_type(f"/{path}")  # The slash keeps a name from reading as a URL.
    file = core.FileWithBytes(
        bytes=pybase64.b64encode_as_string(content),
        name=PurePosixPath(path).name,
        mime_type=mime_type if mime_type and not compression else "application/octet-stream",
    )
    return core.FilePart(file=file, metadata={data_objects.URI: data_objects.Marker(path=path).to_wire()})
