"""Where a task takes place: on a new desktop, on a running one, or on none. Each can keep an episode."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from deskspec.agents.connection import AgentConnection, connection_to
from deskspec.client import AsyncClient
from deskspec.client.local import local_servers, locate
from deskspec.contract import CodedError, UsageError
from deskspec.desktop.config import DesktopConfig
from deskspec.desktop.lone import run_desktop
from deskspec.desktop.state import open_state
from deskspec.episodes.activity import Activity
from deskspec.episodes.handler import Episodes
from deskspec.generated import core
from deskspec.hosting import run_handlers

_CALL_TIMEOUT_S = 120  # For one call to a running desktop. The longest, ending an episode, joins its video.


@dataclass(frozen=True)
class RunTarget:
    """Where a task runs: the server that keeps its episode and, if it has a desktop, the agent's way in."""

    url: str
    controller: AsyncClient
    control_token: str | None = field(repr=False)
    connection: AgentConnection | None = None
    view_url: str | None = None
    fetch_into: Path | None = None
    """Where the episode is copied to, if another process keeps it."""
    private: Sequence[Path] = ()
    """Folders to keep from the agent, beside the desktop's home and state folder."""


@asynccontextmanager
async def new_desktop(config: DesktopConfig) -> AsyncIterator[RunTarget]:
    async with run_desktop(config) as desktop:
        info = desktop.info
        async with AsyncClient(info.url, token=info.control_token) as controller:
            connection = await _agent_connection(controller, info.url)
            yield RunTarget(info.url, controller, info.control_token, connection, info.view_url)


@asynccontextmanager
async def running_desktop(url: str, token: str | None, state: Path) -> AsyncIterator[RunTarget]:
    url, local_token = await asyncio.to_thread(locate, url)
    token = token or local_token or os.environ.get(core.CONTROL_TOKEN_VARIABLE)
    view_url = await asyncio.to_thread(_local_view_url, url) if local_token else None
    async with AsyncClient(url, token=token, timeout_s=_CALL_TIMEOUT_S) as controller:
        try:
            connection = await _agent_connection(controller, url)
        except core.UnreachableError as error:
            raise UsageError(f"{error.message}; check --url, or leave it out to start a desktop") from None
        except core.UnauthorizedError:
            raise UsageError(f"{url} needs its control token; set {core.CONTROL_TOKEN_VARIABLE} to it") from None
        except CodedError as error:
            raise UsageError(f"{url} isn't a desktop that can be used ({error.message}); check --url") from None
        episodes = await asyncio.to_thread(_episodes_folder, state)
        yield RunTarget(url, controller, token, connection, view_url, episodes, [state])


@asynccontextmanager
async def no_desktop(state: Path) -> AsyncIterator[RunTarget]:
    """A server with only the episodes extension, so that the run is stored just as a desktop would store it."""

    async def no_fault() -> None:
        return None

    episodes = Episodes(await asyncio.to_thread(_episodes_folder, state), Activity(), None, None, no_fault)
    async with (
        aclosing(episodes),
        run_handlers([episodes]) as info,
        AsyncClient(info.url, token=info.control_token) as controller,
    ):
        yield RunTarget(info.url, controller, info.control_token)


async def _agent_connection(controller: AsyncClient, url: str) -> AgentConnection:
    minted = await controller.tokens.mint(role=core.DEFAULT_ROLE)
    skill = await controller.skill.get(name="desktop")
    return connection_to(url, minted.token, skill.skill_md)


def _local_view_url(url: str) -> str | None:
    port = urlsplit(url).port
    return next((server.view_url for server in local_servers() if urlsplit(server.url).port == port), None)


def _episodes_folder(state: Path) -> Path:
    """Made and checked as a desktop's is, with no home to keep it out of."""
    with open_state(state, Path(os.devnull), keep_files=True) as opened:
        return opened.episodes
