"""The Python side of an app. Only an app with hooks, ready checks, tools or extensions of its own needs one."""

import logging
import reprlib
import signal
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args

from deskspec.computer.settling.work import WorkSource
from deskspec.contract import Handler, JsonObject
from deskspec.data import Home
from deskspec.generated import core
from deskspec.generated.app_files import Scope
from deskspec.generated.computer_app import LaunchEntry
from deskspec.process import Session
from deskspec.skills import Skill

if TYPE_CHECKING:
    from deskspec.apps.cdp import CdpTarget
    from deskspec.data.connections import TransferSettings

Hook = Literal["skill", "add_data", "get_data", "reset_data", "catch_up", "open_files"]


@dataclass(frozen=True)
class Command:
    """What a launch runs. `env` is laid over the session's, and `fds` maps the program's descriptors to ours."""

    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    fds: Mapping[int, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Installation:
    """What an install step is told. It has no settings, since those are chosen at each start."""

    name: str
    folder: Path
    build_settings: Mapping[str, Any]
    root: Path
    """Where the system's files are: write to `root / "etc"`, not to /etc."""


@dataclass(frozen=True)
class InstallStep:
    """A function that `deskspec app install` calls. It must be safe to repeat."""

    run: Callable[[Installation], None]
    scope: Scope = "system"


class Program(Protocol):
    """An app's running program."""

    @property
    def pid(self) -> int: ...

    @property
    def returncode(self) -> int | None: ...

    async def wait(self) -> int: ...


class AppHost(ABC):
    """What the computer gives an app."""

    name: str
    folder: Path
    settings: Mapping[str, Any]
    build_settings: Mapping[str, Any]
    session: Session
    home: Home
    transfers: "TransferSettings | None" = None
    """For the stock browser: the rules for uploads under a grant."""

    @abstractmethod
    async def spawn(self, command: Command) -> Program:
        """Start the app's program. The end of its stderr is kept, to explain a launch that fails."""

    @abstractmethod
    async def launches(self) -> Sequence[LaunchEntry]:
        """The launch log of this boot. A `stop` is in it before the program is signalled."""

    @abstractmethod
    async def part_bytes(self, part: core.FilePart) -> bytes:
        """A file part's content, whether it came inline, by grant or by URL."""

    def report_fault(self, message: str) -> None:
        """Say that a part of the running program failed, as the environment's fault."""
        logging.getLogger(__name__).warning("environment fault: %s", message)

    def report_event(self, event: JsonObject) -> None:  # noqa: B027
        """For the stock browser: an event of an episode's log, less its `t` and `app`."""


class App:
    """The base class of an app's Python. Override what you need, and name your class in the app's declaration.

    Raise `UsageError` from the constructor to refuse the settings.
    """

    relaunch_with_server: bool = False
    """Whether a restarted server must relaunch the program, because it held the program's pipes."""

    quit_signal: int = signal.SIGTERM
    """What asks the program to save its files and end, before a snapshot."""

    work_source: WorkSource | None = None
    """For the stock browser: what tells settling of its pages' work."""

    cdp_target: "CdpTarget | None" = None
    """For the stock browser: what serves DevTools clients."""

    report_names: Collection[str] = ()
    """For the stock browser: the paths that `reports` may give."""

    def __init__(self, host: AppHost) -> None:
        self.host = host

    @classmethod
    def install_steps(cls) -> Sequence[InstallStep]:
        """What `deskspec app install` does last, in this order."""
        return ()

    def hooks(self) -> Collection[Hook]:
        """The optional methods that this app overrides."""
        return [name for name in get_args(Hook) if getattr(type(self), name) is not getattr(App, name)]

    def handlers(self) -> Sequence[Handler]:
        """Tools and extensions of the app's own."""
        return ()

    @asynccontextmanager
    async def launched(self, command: Command) -> AsyncIterator[Program]:
        """Start the declared command. The block is left once the program has ended or has been stopped."""
        yield await self.host.spawn(command)

    def hold_start(self) -> None:
        """For the stock browser: it is in a spare, so it must reach no site until `release_start`."""

    def release_start(self) -> Callable[[], Awaitable[None]] | None:
        """For the stock browser: its spare is in use from now on. Give what is left to do of its start."""
        return None

    async def launch_again(self) -> bool:
        """Asked to launch while running: return True if that is dealt with, or False to start another copy."""
        return False

    async def open_files(self, files: Sequence[str]) -> None:
        """Override it to give files to the running program: absolute paths as it sees them, or URLs."""
        raise NotImplementedError

    async def ask_to_quit(self) -> bool:
        """Before a snapshot: return True if you have told the program to end, or False to send it `quit_signal`."""
        return False

    async def problems(self) -> Sequence[str]:
        """Why the app isn't ready, beyond its declared checks."""
        return ()

    async def catch_up(self) -> None:
        """Override it to return once the program has acted on a shortcut. Further input waits for it, up to 1 s."""
        raise NotImplementedError

    async def skill(self) -> Skill:
        """Override it to write the skill for each request, in place of a file."""
        raise NotImplementedError

    async def reports(self) -> Mapping[str, bytes]:
        """For the stock browser: files that the default `data/get` gives beside those under `paths`."""
        return {}

    async def add_data(self, request: core.DataAddRequest) -> None:
        """Override it to serve `data/add`. The program is stopped meanwhile."""
        raise NotImplementedError

    async def get_data(self, request: core.DataGetRequest) -> Sequence[core.Part]:
        """Override it to serve `data/get`. The program keeps running."""
        raise NotImplementedError

    async def reset_data(self) -> None:
        """Override it to serve `data/reset`. The program is stopped meanwhile."""
        raise NotImplementedError


async def own_problems(app: App) -> list[str]:
    """What `App.problems` gives. It is often written without types, so one string or None will do too."""
    found: object = await app.problems()
    if found is None or isinstance(found, str):
        return [found] if found else []
    if not isinstance(found, Sequence) or not all(isinstance(problem, str) for problem in found):
        raise TypeError(f"`problems` must give a list of strings, not {reprlib.repr(found)}")
    return list(found)
