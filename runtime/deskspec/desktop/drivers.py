"""Choosing a desktop's driver, and the apps that go with it. Nothing else knows which drivers are built in."""

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from deskspec.apps.driver import AppDriver
from deskspec.computer import Driver
from deskspec.contract import UsageError
from deskspec.desktop.config import DesktopConfig
from deskspec.hosting.loading import load_instance
from deskspec.process import User

if TYPE_CHECKING:
    from deskspec.apps.declaration import AppDefinition

HEADLESS = "browser"
"""The value of `driver` that chooses the headless one. Without a value, the driver is X11's."""


@dataclass(frozen=True)
class DriverAndApps:
    """A desktop's driver and its apps."""

    driver: Driver
    apps: "list[AppDefinition]"
    shown_app: "AppDefinition | None" = None
    """The one of `apps` that an `AppDriver` shows."""


def load_driver_apps(config: DesktopConfig, driver: Driver, user: User | None = None) -> DriverAndApps:
    """Load the apps. `user` is the session's, if it isn't us. This blocks."""
    if not isinstance(driver, AppDriver):
        return DriverAndApps(driver, config.load_apps(user))
    apps = config.load_apps(user, driver.missing_apps)
    shown = driver.choose_app(apps)
    return DriverAndApps(driver, [shown if app.name == shown.name else app for app in apps], shown)


def twin_driver(config: DesktopConfig, first: DriverAndApps) -> DriverAndApps:
    """A second built-in driver for the same apps, whose programs get the same display name. This blocks."""
    driver = make_driver(config)
    if isinstance(driver, AppDriver):
        driver.choose_app(first.apps)
    else:
        from deskspec.x11 import X11Driver

        assert isinstance(driver, X11Driver)
        assert isinstance(first.driver, X11Driver)
        driver.reserved_name = first.driver.reserved_name
    return replace(first, driver=driver)


def screen_size(config: DesktopConfig) -> tuple[int, int] | None:
    """The size that the screen will have. That of a user's driver isn't known until it runs."""
    if config.driver != HEADLESS:
        return config.size if config.driver is None else None
    from deskspec.headless import HeadlessDriver

    driver = load_driver_apps(config, make_driver(config)).driver
    assert isinstance(driver, HeadlessDriver)
    return driver.size


def choose_by_variables(given: dict[str, Any]) -> str | None:
    """Add to these options what the browser's variables choose, and name the variable. Another screen's option wins."""
    from deskspec.generated.browser import ALONE_VARIABLE, OPEN_WEB_VARIABLE

    values = {name: os.environ.get(name, "") for name in (OPEN_WEB_VARIABLE, ALONE_VARIABLE)}
    for name, value in values.items():
        if value not in ("", "0", "1"):
            raise UsageError(f"{name} is {value[:40]!r}; set it to 1, or leave it out")
    variable = next((name for name, value in values.items() if value == "1"), None)
    if variable is None or "display" in given or given.setdefault("driver", HEADLESS) != HEADLESS:
        return None
    given["open_web"] = variable == OPEN_WEB_VARIABLE
    return variable


def require_proxy(config: DesktopConfig, variable: str) -> None:
    """Whoever sets one of those variables counts on the proxy to keep the browser to its sites."""
    from deskspec.generated.browser import PROXY_VARIABLE

    browser = load_driver_apps(config, make_driver(config)).shown_app
    if not ((browser and browser.settings.get("proxy")) or os.environ.get(PROXY_VARIABLE)):
        raise UsageError(f"{variable} needs a proxy; set {PROXY_VARIABLE}, or unset it and give --driver browser")


def make_driver(config: DesktopConfig) -> Driver:
    if config.open_web and config.driver != HEADLESS:
        raise UsageError('open_web is for the browser alone; give driver="browser" too')
    if config.display is not None and config.is_chosen("size"):
        raise UsageError("a running display keeps its own size; leave out either --size or --display")
    if config.driver is None:
        from deskspec.x11 import X11Driver

        return X11Driver(config.size, config.display)
    if config.display is not None:
        raise UsageError("--display is for the X11 driver; leave out either it or --driver")
    if config.driver == HEADLESS:
        from deskspec.headless import HeadlessDriver

        return HeadlessDriver(config.size, is_size_chosen=config.is_chosen("size"), has_window=config.open_web)
    if config.is_chosen("size"):
        raise UsageError("a driver of your own chooses its screen's size; leave out either --size or --driver")
    if isinstance(config.driver, Driver):
        return config.driver
    if not isinstance(config.driver, str):
        raise UsageError(f"{config.driver!r} isn't a Driver; give an instance of one, or module:Class")
    return load_instance(config.driver, Driver)  # type: ignore[type-abstract]
