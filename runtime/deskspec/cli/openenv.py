"""`deskspec openenv`."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from deskspec.cli.serving import run_until_signalled


@click.command()
@click.argument("suite")
@click.option("--sessions", type=click.IntRange(1), default=4, show_default=True, help="The most clients at once.")
@click.option("--only", multiple=True, metavar="GLOB", help="Serve only the tasks with such an id or tag.")
@click.option("--state", type=click.Path(path_type=Path), metavar="DIR", help="Keep the episodes in DIR/episodes.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Where to listen.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="PORT", help="0 is any free one.  [default: 8000]")
@click.option("--open", is_flag=True, help="Ask for no token, even beyond loopback.")
def openenv(
    suite: str, sessions: int, only: Sequence[str], state: Path | None, host: str, port: int | None, open: bool
) -> None:
    """Serve a suite as an OpenEnv environment until Ctrl-C.

    SUITE is a folder of tasks, or a built-in suite's name. Once ready, it prints the URL for OpenEnv's client. If
    AGENTENV_CONTROL_TOKEN is set, clients must send it.
    """
    import asyncio

    from deskspec._util.imports import install_command
    from deskspec.contract import UsageError
    from deskspec.desktop.state import open_state
    from deskspec.evaluation.selection import select
    from deskspec.generated.core import CONTROL_TOKEN_VARIABLE
    from deskspec.generated.openenv_messages import DEFAULT_PORT
    from deskspec.server import Access
    from deskspec.server.listener import Listener
    from deskspec.tasks import load_suite

    tasks = select(load_suite(suite), only)
    token = os.environ.get(CONTROL_TOKEN_VARIABLE)
    with Listener(host, DEFAULT_PORT if port is None else port) as listener:
        if not (listener.is_loopback or token or open):
            raise UsageError(f"other machines could use the desktops; set {CONTROL_TOKEN_VARIABLE}, or add --open")
        try:
            from deskspec.frameworks.openenv.server import serve_suite
        except ImportError as error:  # Not only a missing one: the extra `import` replaces the mcp that it needs.
            if (error.name or "").startswith("deskspec"):
                raise
            raise UsageError(f"serving OpenEnv needs an extra; run: {install_command('openenv')}") from None
        if state:
            with open_state(state, Path(os.devnull), keep_files=True) as checked:
                state = checked.path

        async def run() -> None:
            async with serve_suite(tasks, listener, Access(token, is_open=True), sessions=sessions, state=state):
                click.echo(listener.url)
                click.echo(f"Tasks: {len(tasks)}. Clients at once: {sessions}. Ctrl-C stops it.", err=True)
                await asyncio.Future()

        run_until_signalled(run(), verbose=False)
