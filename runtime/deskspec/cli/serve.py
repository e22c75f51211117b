"""`deskspec serve` and `deskspec mock`."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deskspec.cli.serving import own_command, run_until_signalled, server_options, welcome

if TYPE_CHECKING:
    from deskspec.hosting.loading import HandlerSource


@click.command()
@click.argument("handlers", nargs=-1, required=True, metavar="MODULE:OBJECT...")
@server_options(default_port="18765")
def serve(handlers: Sequence[str], **chosen: Any) -> None:
    """Serve handlers of your own until Ctrl-C.

    OBJECT is a subclass of a generated stub, an instance of one, or a list of those. MODULE is looked for in this
    folder first, and may be a path to a .py file.
    """
    _serve_until_signalled("server", lambda: handlers, **chosen)


def _serve_until_signalled(
    what: str,
    handlers: "Callable[[], Sequence[HandlerSource]]",
    *,
    host: str,
    port: int | None,
    name: str | None,
    open: bool,
    behind_gateway: bool,
    max_body_mib: int | None,
    as_json: bool,
    verbose: bool,
) -> None:
    """`handlers` is called once logging and signals are set up."""
    import asyncio
    import sys
    from contextlib import redirect_stdout

    from deskspec.client.local import announced
    from deskspec.generated import core
    from deskspec.hosting import run_handlers
    from deskspec.server import Access

    stdout = sys.stdout

    async def run() -> None:
        async with run_handlers(
            handlers(),
            name=name,
            host=host,
            port=core.DEFAULT_PORT if port is None else port,
            access=Access(os.environ.get(core.CONTROL_TOKEN_VARIABLE), is_open=open, behind_gateway=behind_gateway),
            max_body_bytes=max_body_mib * 2**20 if max_body_mib else core.DEFAULT_MAX_BODY_BYTES,
        ) as info:
            advice = f"Or list its operations, from another terminal:\n\n  {own_command()} call --url {info.url}"
            with announced(info):
                click.echo(json.dumps(info.to_wire()) if as_json else welcome(what, info, open, advice), stdout)
                await asyncio.Future()

    # What a handler prints must not pass for the ready line.
    with redirect_stdout(sys.stderr if as_json else stdout):
        run_until_signalled(run(), verbose=verbose)


@click.command()
@click.argument("spec", type=click.Path(path_type=Path))
@server_options(default_port="18765")
def mock(spec: Path, **chosen: Any) -> int:
    """Serve a spec from its examples until Ctrl-C.

    SPEC is a folder or one file. A call is validated as on a real server, and then gets the response of the example
    with the same request, or else of the first.
    """
    from deskspec.codegen.problems import SpecError
    from deskspec.hosting import mock_handlers

    try:
        _serve_until_signalled("mock", lambda: mock_handlers(spec), **{**chosen, "name": chosen["name"] or "mock"})
    except SpecError as error:
        click.echo(error, err=True)
        return 1
    return 0
