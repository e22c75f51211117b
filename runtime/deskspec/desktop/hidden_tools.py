"""The groups of hidden tools that `--tools` enables."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from deskspec.contract import UsageError
from deskspec.generated import clipboard, elements, windows

if TYPE_CHECKING:
    from deskspec.server.dispatcher import Dispatcher

GROUPS = {
    "elements": (elements.AGENT_LIST.name, elements.CLICK.name),
    "windows": (windows.AGENT_LIST.name, windows.AGENT_ACTIVATE.name),
    "clipboard": (clipboard.AGENT_READ.name, clipboard.AGENT_WRITE.name),
}


def check_groups(groups: object) -> None:
    if isinstance(groups, str) or not isinstance(groups, Sequence):
        raise UsageError(f'tools is {groups!r:.200}; give a list, as in ["elements", "windows"]')
    for group in groups:
        if not isinstance(group, str) or group not in GROUPS:
            raise UsageError(f"there are no tools called {group!r:.200}; choose from {', '.join(GROUPS)}")


def enable_groups(dispatcher: "Dispatcher", groups: Sequence[str]) -> None:
    """For every role, once the first boot's handlers are served."""
    dispatcher.enabling_hint = partial(_enabling_hint, dispatcher.enabling_hint)
    for group in groups:
        names = GROUPS[group]
        if names[0] not in dispatcher.endpoints["tool"]:
            raise UsageError(f"this desktop's driver has no {group}; leave that out of --tools")
        dispatcher.enable_tools(names)


def _enabling_hint(usual: Callable[[str], str], tool: str) -> str:
    group = next((group for group, names in GROUPS.items() if tool in names), None)
    return f'start with --tools {group} or tools=["{group}"], or {usual(tool)}' if group else usual(tool)
