"""Everything that can be chosen about a desktop."""

# ruff: noqa: RUF009  (`_default` gives a field)

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deskspec.computer import Driver
from deskspec.contract import UsageError
from deskspec.desktop.hidden_tools import check_groups
from deskspec.generated.launch import MAX_FILES_MIB, MAX_MEMORY_MIB, MAX_THREADS
from deskspec.hosting.loading import HandlerSource
from deskspec.process.clock import read_clock
from deskspec.process.sandbox import Sandbox
from deskspec.server.limits import MAX_BODY_BYTES

if TYPE_CHECKING:
    from deskspec.apps.declaration import AppDefinition
    from deskspec.process import User


@dataclass(frozen=True, eq=False)
class _Unset:
    """Stands in a field that the caller left out, and holds its default."""

    value: object

    def __repr__(self) -> str:
        return repr(self.value)


def _default(value: object, *, repr: bool = True) -> Any:
    return field(default=_Unset(value), repr=repr)


@dataclass(kw_only=True)
class DesktopConfig:
    """A desktop's options. Those left out come from the computer's file, and then from the defaults."""

    size: tuple[int, int] = _default((1280, 800))
    display: str | None = _default(None)
    """A running X display to drive, such as ":0", in place of a new one."""
    driver: Driver | str | None = _default(None)
    """`browser` for a headless Chromium with no X server; or a driver of your own, or `module:Class`."""
    open_web: bool = _default(False)
    """Run the browser driver's Chromium headful, on a virtual display, for sites that turn a headless one away."""
    home: Path | str | None = _default(None)
    """Made if missing, and never wiped or removed. Without it the desktop gets a fresh home."""
    seed: Path | str | None = _default(None)
    """A folder whose content is copied into the home."""
    state: Path | str | None = _default(None)
    """The server's own folder, for episodes, recordings and snapshots. Without it, a temporary one."""
    keep_files: bool = _default(True)
    """Whether a fresh home or state folder is kept at exit if it has episodes, recordings, snapshots or work."""
    user: str | None = _default(None)
    """Who runs the session when we are root; `nobody` when left out."""
    sandbox: bool | Sandbox | None = _default(None)
    """What the programs may reach. True is `Sandbox()`. Left out, a lone desktop has one with the network on."""
    locked: bool = _default(False)
    """Keep an agent to the apps: no terminal, no developer tools, and only web addresses in the browser."""
    clock: datetime | str | None = _default(None)
    """The time that programs see at each start and reset, and which runs on. One without a zone is in `time_zone`."""
    time_zone: str | None = _default(None)
    """An IANA name, such as "Europe/Berlin". With a `clock`, it is UTC when left out."""
    spare: bool = _default(True)
    """Once a lone desktop has been reset, boot its apps a second time in the background, so that resets are quick."""
    max_memory_mib: int = _default(MAX_MEMORY_MIB)
    max_files_mib: int = _default(MAX_FILES_MIB)
    """For new and changed files, since the start or the last reset."""
    max_threads: int = _default(MAX_THREADS)
    settings: Mapping[str, object] = _default({})
    recording: Mapping[str, object] | None = _default({})
    """Limits to lay over the driver's, such as `{"max_fps": 60}`. None turns recording off."""
    apps: Sequence[Path | str | Mapping[str, Any]] = _default(())
    """Apps by name or folder, or as tables like those of a computer's file, after those of `config`."""
    app_settings: Mapping[str, Mapping[str, object]] = _default({}, repr=False)
    """The last layer of the apps' settings, by app."""
    handlers: Sequence[HandlerSource] = _default(())
    """Extensions of your own to serve too: each a handler, its class, or `module:object`."""
    tools: Sequence[str] = _default(())
    """The hidden tools that agents have from the start: any of `elements`, `windows` and `clipboard`."""
    config: Path | str | None = _default(None)
    """A TOML file that describes the whole computer. What is chosen here wins over it."""
    name: str = _default("deskspec")
    host: str = _default("127.0.0.1")
    port: int = _default(0)
    open: bool = _default(False)
    """Let MCP clients in without a token, and everyone to the other routes unless `control_token` is given."""
    behind_gateway: bool = _default(False)
    """List the tools that are hidden by default, and leave it to a gateway to hide them."""
    control_token: str | None = _default(None, repr=False)
    max_body_bytes: int = _default(MAX_BODY_BYTES)
    allow_private_urls: bool = _default(False)
    """Let `data/add` fetch a plain URL from a loopback, link-local or private address."""

    _unchosen: Mapping[str, object] = field(default_factory=dict, repr=False, compare=False)
    """The values from the file or the defaults, which `dataclasses.replace` passes on as if they were chosen."""

    def __post_init__(self) -> None:
        """The caller's choices win, even those that equal a default. Then come the file's, and then the defaults."""
        defaults = {each.name: each.default.value for each in fields(self) if isinstance(each.default, _Unset)}
        chosen = {name: getattr(self, name) for name in defaults if self._was_given(name)}
        options = {}
        if chosen.get("config") is not None:
            from deskspec.apps.computer_file import options_under

            options = options_under(chosen, Path(chosen["config"]))
        self._in_file = set(options)
        resolved = copy.deepcopy(defaults) | chosen | options
        self._unchosen = {name: copy.copy(resolved[name]) for name in resolved.keys() - chosen.keys()}
        vars(self).update(resolved)
        for name in ("max_memory_mib", "max_files_mib", "max_threads"):
            if type(quota := getattr(self, name)) is not int or quota < 1:
                raise UsageError(f"{name} is {quota!r:.200}; give a whole number above 0")
        check_groups(self.tools)
        for name in ("locked", "spare"):
            if not isinstance(choice := getattr(self, name), bool):
                raise UsageError(f"{name} is {choice!r:.200}; give True or False")
        read_clock(self.clock, self.time_zone)
        match self.size:
            case (Integral(), Integral()):
                pass
            case other:
                raise UsageError(f"size is {other!r:.200}; give (width, height), as in (1280, 800)")

    def is_chosen(self, name: str) -> bool:
        """Whether the caller or the file gave this field."""
        return name in self._in_file or self._was_given(name)

    def _was_given(self, name: str) -> bool:
        value = getattr(self, name)
        return not isinstance(value, _Unset) and (name not in self._unchosen or value != self._unchosen[name])

    def load_apps(
        self, user: "User | None" = None, missing: "Callable[[Sequence[AppDefinition]], Sequence[str]] | None" = None
    ) -> "list[AppDefinition]":
        """The file's apps and then `apps`, with all their settings. `user` is the session's, if it isn't us.

        `missing` is shown those apps, and names any that must be added.
        """
        if self.config is None and not self.apps and not missing:
            return []
        from deskspec.apps.computer_file import load_apps

        return load_apps(
            self.apps, None if self.config is None else Path(self.config), self.app_settings, user, missing
        )
