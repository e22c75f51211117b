"""The side of a desktop that faces its holder: the server, its tokens and its episodes."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from deskspec.client.local import announced
from deskspec.computer.context import ComputerContext
from deskspec.desktop.config import DesktopConfig
from deskspec.desktop.state import State
from deskspec.episodes.activity import Activity
from deskspec.episodes.handler import Episodes
from deskspec.generated.launch import ServerInfo
from deskspec.hosting.running import server_info
from deskspec.process import Session
from deskspec.server import Access
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.listener import Listener
from deskspec.server.serving import serve
from deskspec.viewer.live import LiveView


class Front:
    def __init__(
        self,
        config: DesktopConfig,
        listener: Listener,
        session: Session,
        state: State,
        dispatcher: Dispatcher,
        parts: ComputerContext,
        activity: Activity,
        new_episodes: Callable[[], Episodes],
    ) -> None:
        self._config, self._listener, self._session, self._dispatcher = config, listener, session, dispatcher
        self._parts, self._activity, self._new_episodes = parts, activity, new_episodes
        self._state = state
        self._stack = AsyncExitStack()

    async def open(self) -> ServerInfo:
        config, listener, session = self._config, self._listener, self._session
        access = Access(config.control_token, is_open=config.open, behind_gateway=config.behind_gateway)
        episodes = self._new_episodes()
        self._stack.push_async_callback(episodes.aclose)
        self._dispatcher.add(episodes)
        view = LiveView(config.name, self._parts, self._activity, access)
        self._stack.enter_context(view.keeping_history())
        await self._stack.enter_async_context(
            serve(self._dispatcher, listener, access, max_body_bytes=config.max_body_bytes, routes=view.routes())
        )
        display, view_url = session.env.get("DISPLAY"), view.url(listener.url)
        home, state = str(session.home), str(self._state.path)
        info = server_info(listener, access, home=home, state=state, display=display, view_url=view_url)
        self._stack.enter_context(announced(info))
        return info

    async def reopen(self, meanwhile: Callable[[], Awaitable[None]]) -> ServerInfo:
        """Drop every connection, end the episode, and after `meanwhile` serve on the same port with new tokens."""
        spare = self._listener.socket.dup()  # The server closes the one that it was given.
        try:
            await self.aclose()
        finally:
            self._listener.socket = spare
        await meanwhile()
        self._dispatcher.pause.reason = "the computer is changing hands"  # Lets handlers be replaced.
        try:
            return await self.open()
        finally:
            self._dispatcher.pause.end()

    async def aclose(self) -> None:
        await self._stack.aclose()
