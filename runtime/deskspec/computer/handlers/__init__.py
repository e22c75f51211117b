"""One handler for each computer extension. Requests arrive valid, so these check only what no schema can say."""

from deskspec.computer.context import ComputerContext
from deskspec.computer.handlers.base import ComputerTools
from deskspec.computer.handlers.controls import (
    ClipboardControl,
    DisplayControl,
    ExecControl,
    ReadyStatus,
    SettlingControl,
    SpacesControl,
    WindowsControl,
)
from deskspec.computer.handlers.keyboard import KeyboardTools
from deskspec.computer.handlers.pointer import PointerTools
from deskspec.contract import Handler
from deskspec.generated.computer import Platform

__all__ = ["handlers_for"]


def handlers_for(computer: ComputerContext, platform: Platform) -> list[Handler]:
    """The extensions that this driver has the groups for."""
    driver = computer.driver
    handlers = [
        ComputerTools(computer, platform),
        ReadyStatus(computer),
        DisplayControl(computer),
        SpacesControl(computer),
        SettlingControl(computer),
    ]
    if driver.pointer:
        handlers.append(PointerTools(computer, driver.pointer))
    if driver.keyboard:
        handlers.append(KeyboardTools(computer, driver.keyboard))
    if driver.commands:
        handlers.append(ExecControl(computer, driver.commands))
    if driver.windows:
        handlers.append(WindowsControl(computer, driver.windows))
    if driver.clipboard:
        handlers.append(ClipboardControl(computer, driver.clipboard))
    return handlers
