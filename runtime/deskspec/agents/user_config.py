"""The MCP servers in a user's own config. An edit changes one entry, atomically, and keeps the rest as written."""

import contextlib
import fcntl
import json
import logging
import os
import re
import secrets
import stat
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Table

from deskspec._util.files import atomic_write, opened_folder
from deskspec.agents.adapter import SHAPE_ERRORS, McpConfigFile
from deskspec.contract import JsonObject, UsageError
from deskspec.generated.agent_runs import McpServer

logger = logging.getLogger(__name__)

LOCK_TIMEOUT_S = 10  # An edit takes milliseconds, so a holder that takes this long is stuck.
BOM = "\ufeff"
_LAYOUT_ERROR = "its layout can't be kept, so make this change by hand"


def list_servers(config: McpConfigFile) -> list[McpServer]:
    with _as_usage_error(config.path):
        entries = _Document(config).entries()
    servers = []
    for name, entry in entries.items():
        try:
            servers.append(config.decode(name, entry))
        except SHAPE_ERRORS:
            logger.warning("%s: the MCP server %r is skipped, because its entry isn't understood", config.path, name)
    return servers


def add_server(config: McpConfigFile, server: McpServer) -> None:
    with _as_usage_error(config.path):
        config.path.resolve().parent.mkdir(0o700, parents=True, exist_ok=True)
        _edit(config, server.name, config.encode(server))


def remove_server(config: McpConfigFile, name: str) -> bool:
    with _as_usage_error(config.path):
        return config.path.exists() and _edit(config, name, None)


def _edit(config: McpConfigFile, name: str, entry: JsonObject | None) -> bool:
    """Set or remove an entry, and say whether there was one."""
    target = config.path.resolve()  # A link stays a link.
    with _locked(target.parent):
        document = _Document(config)
        existed = name in document.entries()
        if existed or entry is not None:
            _replace(target, document.edited(name, entry))
        return existed


class _Document:
    """A parsed config file. It remembers its byte-order mark, indent and line endings, so that an edit keeps them."""

    def __init__(self, config: McpConfigFile) -> None:
        self._key, self._is_toml = config.key, config.path.suffix == ".toml"
        try:
            text = config.path.read_bytes().decode()
        except FileNotFoundError:
            text = ""
        self._bom = BOM if text.startswith(BOM) else ""
        self._text = text.removeprefix(BOM)
        self._values = self._parse(self._text)
        if not isinstance(self._values, dict) or not isinstance(self._values.get(self._key, {}), dict):
            raise ValueError(f"it must be a mapping in which {self._key!r} maps names to servers")

    def entries(self) -> JsonObject:
        return dict(self._values.get(self._key, {}))

    def edited(self, name: str, entry: JsonObject | None) -> bytes:
        if self._is_toml:
            text = _toml_with_entry(self._text.replace("\r\n", "\n"), self._key, name, entry)
        else:
            entries = {**self.entries(), name: entry}
            if entry is None:
                del entries[name]
            text = self._as_json({**self._values, self._key: entries})
        if "\r\n" in self._text:
            text = text.replace("\n", "\r\n")
        return (self._bom + text).encode(errors="backslashreplace")  # Which is JSON's escape for half a character.

    def _parse(self, text: str) -> Any:
        if self._is_toml:
            return tomllib.loads(text)
        return json.loads(text, object_pairs_hook=_without_repeats) if text.strip() else {}

    def _as_json(self, values: JsonObject) -> str:
        indent = re.search(r"^[ \t]+", self._text, re.MULTILINE)
        return json.dumps(values, indent=indent[0] if indent else 2, ensure_ascii=False, allow_nan=False) + "\n"


def _without_repeats(pairs: list[tuple[str, Any]]) -> JsonObject:
    """Writing the file back would lose one of the two."""
    values: JsonObject = {}
    for key, value in pairs:
        if key in values:
            raise ValueError(f"the key {key!r} is there twice")
        values[key] = value
    return values


@contextlib.contextmanager
def _as_usage_error(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} was left as it is: it is not UTF-8 text") from error
    except json.JSONDecodeError as error:
        raise UsageError(f"{path} was left as it is: it is not plain JSON ({error})") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} was left as it is: it is not TOML ({error})") from error
    except OSError as error:
        raise UsageError(f"{path} was left as it is: {error.strerror or error}") from error
    except (ValueError, RuntimeError) as error:
        raise UsageError(f"{path} was left as it is: {error}") from error


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock is on the folder, since the file is replaced and a lock file would be litter."""
    with opened_folder(folder) as fd:
        deadline = time.monotonic() + LOCK_TIMEOUT_S
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise TimeoutError("another program keeps its folder locked")
            time.sleep(0.01)
        yield


def _replace(target: Path, content: bytes) -> None:
    """A new file has mode 0600, since entries may hold secrets. An old one keeps its mode and owner."""
    with atomic_write(target, mode=0o600, sync=True) as file:
        with contextlib.suppress(FileNotFoundError):
            old = target.stat()
            if not old.st_mode & stat.S_IWUSR:
                raise PermissionError("it is read-only")
            os.fchown(file.fileno(), old.st_uid, old.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
        file.write(content)


def _toml_with_entry(text: str, key: str, name: str, entry: JsonObject | None) -> str:
    """The text with the table `key.name` set, or removed for None. It is read back to see that only that changed."""
    wanted: JsonObject = {key: {}} | tomllib.loads(text)
    wanted[key].pop(name, None)
    if entry is not None:
        wanted[key][name] = entry
    try:
        edited = _edit_toml(text, key, name, entry)
        is_exact = {key: {}} | tomllib.loads(edited) == wanted
    except (TOMLKitError, tomllib.TOMLDecodeError) as error:
        raise ValueError(_LAYOUT_ERROR) from error
    if not is_exact:
        raise ValueError(_LAYOUT_ERROR)
    return edited


def _edit_toml(text: str, key: str, name: str, entry: JsonObject | None) -> str:
    document = tomlkit.parse(text)
    entries: Any = document.get(key, {})
    old = entries.get(name)
    if entry is not None and (isinstance(entries, InlineTable) or isinstance(old, InlineTable)):
        entries[name] = _inline(entry)
        return tomlkit.dumps(document)
    new = "" if entry is None else _section(key, name, entry)
    if isinstance(old, Table) and not old.is_super_table():
        # To tomlkit the comments that end a table are part of it, but they are about what follows.
        marker, closing = secrets.token_hex(16), _closing_comments(old)
        entries[name] = tomlkit.table().add(marker, 0)
        return re.sub(rf"^.*\n[ \t]*{marker} = 0\n*", lambda _: new + closing, tomlkit.dumps(document), flags=re.M)
    if old is not None:
        del entries[name]
    rest = tomlkit.dumps(document)
    if _comments(rest) != _comments(text):
        raise ValueError(_LAYOUT_ERROR)
    return "\n\n".join(filter(None, [rest.rstrip("\n"), new])) if new else rest


def _section(key: str, name: str, entry: JsonObject) -> str:
    header = f"[{tomlkit.key([key, name]).as_string()}]\n"
    return header + tomlkit.dumps({field: _inline(value) for field, value in entry.items()})


def _inline(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({field: _inline(inner) for field, inner in value.items()})
    return table


def _closing_comments(table: Table) -> str:
    """The comments and blank lines after a table's last value."""
    lines, closing = table.as_string().splitlines(keepends=True), ""
    while lines and lines[-1].strip()[:1] in ("", "#"):
        closing = lines.pop() + closing
    return closing


def _comments(text: str) -> list[str]:
    return re.findall(r"^[ \t]*#.*", text, flags=re.M)
