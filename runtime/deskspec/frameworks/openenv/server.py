"""Runs OpenEnv's application on our listener, and owns the episodes and desktops of its sessions."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from openenv.core.env_server import create_fastapi_app
from starlette.datastructures import Headers
from starlette.routing import Mount
from starlette.types import ASGIApp, Receive, Scope, Send

from deskspec._util.concurrency import TaskScope, run_shielded
from deskspec.contract import CodedError
from deskspec.frameworks.desktops import SharedDesktops
from deskspec.frameworks.openenv.environment import DesktopAction, DesktopObservation, SuiteEnvironment
from deskspec.frameworks.openenv.episode import SteppedEpisode
from deskspec.generated import core
from deskspec.generated.openenv_messages import NAME, Reset
from deskspec.server import Access
from deskspec.server.calls import Interrupted, Interruptible
from deskspec.server.http import error_response
from deskspec.server.listener import Listener
from deskspec.server.serving import BulkSocketRoute, serve_routes
from deskspec.tasks import Task

_SESSION_PATH = "/ws"
_STATELESS_PATHS = ("/reset", "/step")  # OpenEnv answers each with a new environment, so no episode could go on.
_HEALTH_PATH = "/health"


@asynccontextmanager
async def serve_suite(
    tasks: Sequence[Task], listener: Listener, access: Access, *, sessions: int, state: Path | None
) -> AsyncIterator[None]:
    """Serve while the block runs. Leaving it ends the episodes, and stops the desktops."""
    loop = asyncio.get_running_loop()
    running: set[SteppedEpisode] = set()

    async def close(episode: SteppedEpisode) -> None:
        await run_shielded(episode.aclose())
        running.discard(episode)

    async with aclosing(SharedDesktops(sessions)) as desktops, TaskScope("ending an episode") as endings:

        def new_episode(task: Task, seed: int, options: Reset) -> SteppedEpisode:
            running.add(episode := SteppedEpisode(desktops, state, task, seed, options))
            return episode

        def close_later(episode: SteppedEpisode) -> None:
            loop.call_soon_threadsafe(lambda: endings.start(close(episode)))

        factory = partial(SuiteEnvironment, tasks, new_episode, close_later)
        app = create_fastapi_app(factory, DesktopAction, DesktopObservation, sessions, env_name=NAME, mode="simulation")
        guarded = _Guarded(app, access)
        # A trainer that is busy with its model answers no pings.
        socket = BulkSocketRoute(_SESSION_PATH, guarded, max_message_bytes=core.DEFAULT_MAX_BODY_BYTES)
        try:
            async with serve_routes([socket, Mount("", guarded)], listener, access, guarded.interrupt):
                yield
        finally:
            await asyncio.gather(*map(close, list(running)))


class _Guarded:
    """OpenEnv's application, behind the control token if there is one."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        self._requests: set[Interruptible] = set()

    def interrupt(self) -> None:
        """Cancel the requests and sessions under way, as the server is stopping."""
        for request in self._requests:
            request.interrupt()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["path"] != _HEALTH_PATH:
                self._access.admit_controller(Headers(scope=scope).get("authorization"))
            if scope["path"] in _STATELESS_PATHS:
                raise core.UnsupportedError("an episode needs a session", hint="use OpenEnv's client, which opens one")
        except CodedError as error:
            await error_response(error)(scope, receive, send)
            return
        self._requests.add(request := Interruptible())
        try:
            with suppress(Interrupted):
                await request.run(self._app(scope, receive, send))
        finally:
            self._requests.remove(request)
