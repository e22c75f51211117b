"""The faults that the soak injects, what each must lead to, and finding the processes to kill."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Fault:
    """What goes wrong in mid-episode. With neither `cause` nor `tolerated`, the episode must list no fault."""

    is_victim: Callable[[psutil.Process], bool] | None = None
    cause: Collection[str] = ()
    """The episode must be invalid, because of one of these parts."""
    tolerated: str | None = None
    """The episode must be valid, and list this part among its tolerated faults."""


def is_browser(process: psutil.Process) -> bool:
    return process.name().startswith("chrom")


def is_guardian(process: psutil.Process) -> bool:
    return "deskspec-guardian" in process.cmdline()


def _is_main_browser(process: psutil.Process) -> bool:
    command = " ".join(process.cmdline())
    return is_browser(process) and "--remote-debugging-pipe" in command and "--type=" not in command


def _is_renderer(process: psutil.Process) -> bool:
    return is_browser(process) and "--type=renderer" in " ".join(process.cmdline())


NONE, X_SERVER, WORKER, RAISES, CANCELLED = "none", "X server", "worker", "rollout raises", "rollout cancelled"
FAULTS: Mapping[str, Fault] = {
    NONE: Fault(),
    X_SERVER: Fault(lambda process: process.name() == "Xvfb", cause=("x_server", "display")),
    "browser": Fault(_is_main_browser, tolerated="app chromium"),
    "tab": Fault(_is_renderer, tolerated="app chromium"),
    "guardian": Fault(is_guardian, cause=("server",)),
    WORKER: Fault(lambda process: process.ppid() == psutil.Process().pid, cause=("server",)),
    RAISES: Fault(),
    CANCELLED: Fault(cause=("shutdown",)),
}


def descendants(is_wanted: Callable[[psutil.Process], bool]) -> list[psutil.Process]:
    """Of this process, so that nothing else can be a victim."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if is_wanted(process):
                found.append(process)
    return found


def victims(is_victim: Callable[[psutil.Process], bool], marker: list[str]) -> list[psutil.Process]:
    """Those that are most closely related to the process whose command is `marker`, and so are its desktop's."""
    candidates = descendants(is_victim)
    for marked in descendants(lambda process: process.cmdline() == marker):
        for ancestor in marked.parents():
            family = {ancestor, *ancestor.children(recursive=True)}
            if found := [process for process in candidates if process in family]:
                return found
            if ancestor == psutil.Process():
                break
    return []
