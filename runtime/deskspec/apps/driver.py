"""The interface of a driver whose screen is one of the desktop's apps."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from deskspec.apps.app import App, AppHost
from deskspec.computer import Driver
from deskspec.contract import Handler
from deskspec.process import Session

if TYPE_CHECKING:
    from deskspec.computer.context import ComputerContext

if TYPE_CHECKING:
    from deskspec.apps.declaration import AppDefinition


class AppDriver(Driver):
    """A driver that shows one app and no desktop, as the headless browser's does.

    That app has no window to wait for and no entry in a menu, and it is ready before the other apps start.
    """

    @abstractmethod
    def missing_apps(self, apps: "Sequence[AppDefinition]") -> Sequence[str]:
        """The names of the apps to add, if none of these can be shown."""

    @abstractmethod
    def choose_app(self, apps: "Sequence[AppDefinition]") -> "AppDefinition":
        """The one to show, with any settings that the driver needs. This is called once, in a thread."""

    @abstractmethod
    def building(self, session: Session) -> AbstractAsyncContextManager[Callable[[AppHost], App]]:
        """At each boot: hold whatever the app needs, and give the function that builds it."""

    @abstractmethod
    def showing(self, app: App, computer: "ComputerContext") -> AbstractAsyncContextManager[Sequence[Handler]]:
        """Show the app that was built, and give the handlers that the computer serves for it."""
