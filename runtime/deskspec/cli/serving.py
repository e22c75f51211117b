"""What the serving commands share: their options, their welcome, their logging, and running until a signal."""

import errno
import json
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from deskspec.generated.launch import ServerInfo

_Command = TypeVar("_Command", bound=Callable[..., Any])
Decorator = Callable[[_Command], _Command]

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def options(*decorators: Callable[[Any], Any]) -> Decorator[Any]:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def server_options(default_port: str, protocol: str = "MCP") -> Decorator[Any]:
    host, port = f"{protocol}_HOST", f"{protocol}_PORT"
    gateway = click.option("--behind-gateway", is_flag=True, help="List hidden tools, for a gateway to hide.")
    return options(
        click.option("--host", envvar=host, default="127.0.0.1", show_default=True, help="Where to listen."),
        click.option(
            "--port",
            envvar=port,
            type=click.IntRange(0, 65535),
            metavar="PORT",
            help=f"0 is any free one.  [default: {default_port}]",
        ),
        click.option("--name", envvar="ENVIRONMENT_NAME", help="The name on the card."),
        click.option("--open", is_flag=True, help="Ask for no token, unless AGENTENV_CONTROL_TOKEN is set."),
        *([gateway] if protocol == "MCP" else []),
        click.option("--max-body-mib", type=click.IntRange(1), metavar="N", help="The largest request.  [default: 64]"),
        click.option("--json", "as_json", is_flag=True, help="Once ready, print the addresses and tokens as JSON."),
        click.option("--verbose", is_flag=True, help="Log every call."),
    )


def parse_size(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([0-9]{1,6})[xX]([0-9]{1,6})", text.strip())):
        raise click.BadParameter(f"{text!r} isn't a size like 1280x800.")
    return int(match[1]), int(match[2])


def own_command() -> str:
    """How the user runs us from another terminal."""
    return "deskspec" if shutil.which("deskspec") else shlex.quote(str(Path(sys.argv[0]).absolute()))


def welcome(what: str, info: "ServerInfo", is_open: bool, advice: str) -> str:
    from deskspec.generated.core import PLAIN_RESULTS_QUERY

    headers = {} if is_open else {"headers": {"Authorization": f"Bearer {info.agent_token}"}}
    url = f"{info.mcp_url}?{PLAIN_RESULTS_QUERY}"
    config = json.dumps({"mcpServers": {what: {"type": "http", "url": url, **headers}}})
    facts = {
        "URL": info.url,
        "Watch": info.view_url,
        "Home": info.home,
        "Display": info.display,
        "Control token": info.control_token,
    }
    return "\n".join(
        [
            click.style(f"The {what} is ready.", bold=True) + " Ctrl-C stops it.\n",
            *(f"  {label:<15}{value}" for label, value in facts.items() if value),
            f"\nGive it to an agent, in an MCP client's config:\n\n  {config}\n\n{advice}\n",
        ]
    )


def run_until_signalled(work: Coroutine[Any, Any, None], *, verbose: bool) -> None:
    """The first signal cancels the work, and later ones don't cut its clean-up short."""
    import asyncio
    import logging

    from deskspec._util.concurrency import TaskScope
    from deskspec._util.memory import use_one_heap
    from deskspec.contract import UsageError
    from deskspec.server import CallFormatter

    use_one_heap()
    to_stderr = logging.StreamHandler(sys.stderr)
    to_stderr.setFormatter(CallFormatter("deskspec: %(message)s"))
    logging.basicConfig(handlers=[to_stderr], level=logging.WARNING)
    logging.getLogger("deskspec").setLevel(logging.DEBUG if verbose else logging.INFO)

    async def run() -> None:
        async with TaskScope("the command") as tasks:
            task = tasks.start(work, awaited=True)
            for number in _STOP_SIGNALS:
                if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup's stays ignored
                    asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
            await tasks.join()
        if not task.cancelled():
            task.result()

    try:
        asyncio.run(run())
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        place = error.filename or "a file"
        raise UsageError(f"there is no space left for {place}; free some, or set TMPDIR to another disk") from None
