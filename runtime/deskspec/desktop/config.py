"""Everything that can be chosen about a desktop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from deskspec.computer import Driver
from deskspec.contract import UsageError
from deskspec.hosting.loading import HandlerSource
from deskspec.process.sandbox import Sandbox
from deskspec.server.limits import MAX_BODY_BYTES

if TYPE_CHECKING:
    from deskspec.apps.declaration import AppDefinition
    from deskspec.process import User

BROWSER_APP = "chromium"
"""The app that the browser driver runs."""


@dataclass(kw_only=True)
class DesktopConfig:
    size: tuple[int, int] = (1280, 800)
    display: str | None = None
    """A running X display to drive, such as ":0", in place of a new one."""
    driver: Driver | str | None = None
    """`browser` for a headless Chromium with no X server; or a driver of your own, or `module:Class`."""
    home: Path | str | None = None
    """Made if missing, and never wiped or removed. Without it the desktop gets a fresh home."""
    seed: Path | str | None = None
    """A folder whose content is copied into the home."""
    state: Path | str | None = None
    """The server's own folder, for episodes, recordings and snapshots. Without it, a temporary one."""
    keep_files: bool = True
    """Whether a fresh home or state folder is kept at exit if it has episodes, recordings, snapshots or work."""
    user: str | None = None
    """Who runs the session when we are root; `nobody` when left out."""
    sandbox: bool | Sandbox = False
    """Keep the programs from the machine's files, processes and network. True is `Sandbox()`."""
    settings: Mapping[str, object] = field(default_factory=dict)
    recording: Mapping[str, object] | None = field(default_factory=dict)
    """Limits to lay over the driver's, such as `{"max_fps": 60}`. None turns recording off."""
    apps: Sequence[Path | str] = ()
    """Apps by name or folder, after those of `config`."""
    app_settings: Mapping[str, Mapping[str, object]] = field(default_factory=dict, repr=False)
    """The last layer of the apps' settings, by app."""
    handlers: Sequence[HandlerSource] = ()
    """Extensions of your own to serve too: each a handler, its class, or `module:object`."""
    config: Path | str | None = None
    """A TOML file that describes the whole computer. What is chosen here wins over it."""
    name: str = "deskspec"
    host: str = "127.0.0.1"
    port: int = 0
    open: bool = False
    """Let MCP clients in without a token, and everyone to the other routes unless `control_token` is given."""
    control_token: str | None = field(default=None, repr=False)
    max_body_bytes: int = MAX_BODY_BYTES
    allow_private_urls: bool = False
    """Let `data/add` fetch a plain URL from a loopback, link-local or private address."""

    def __new__(cls, **chosen: Any) -> Self:
        # A value that was passed wins over the file even if it equals the default, so the names are kept.
        self = super().__new__(cls)
        self._chosen = set(chosen)
        return self

    def __post_init__(self) -> None:
        self._chosen: set[str]
        if self.config is not None:
            from deskspec.apps.computer_file import options_under

            options = options_under({name: getattr(self, name) for name in self._chosen}, Path(self.config))
            vars(self).update(options)
            self._chosen.update(options)
        match self.size:
            case (Integral(), Integral()):
                pass
            case other:
                raise UsageError(f"size is {other!r:.200}; give (width, height), as in (1280, 800)")

    @property
    def is_browser_alone(self) -> bool:
        return self.driver == "browser"

    def is_chosen(self, name: str) -> bool:
        """Whether the caller or the file gave this field."""
        return name in self._chosen

    def load_apps(self, user: "User | None" = None) -> "list[AppDefinition]":
        """The file's apps and then `apps`, with all their settings. `user` is the session's, if it isn't us."""
        if self.config is None and not self.apps and not self.is_browser_alone:
            return []
        from deskspec.apps.computer_file import load_apps

        apps = self.apps
        if self.is_browser_alone and not isinstance(apps, str | Path):
            apps = [*apps, BROWSER_APP]
        return load_apps(apps, None if self.config is None else Path(self.config), self.app_settings, user)
