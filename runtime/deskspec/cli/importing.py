"""`deskspec import`."""

import re
import shlex
from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from deskspec._util.imports import install_command
from deskspec.cli.check import printable

if TYPE_CHECKING:
    from deskspec.codegen.importing.source import Source

_RUNNERS = {".py": "python", ".js": "node", ".mjs": "node", ".cjs": "node", ".ts": "npx tsx", ".sh": "sh"}
_ADDRESS = re.compile(
    r"(localhost|[\d.]{7,}|\[[\da-f:]+\]|[\w.-]+(?=:\d))(:\d+)?(/.*)?|[\w-]+(\.[\w-]+)+/(.*/)?(mcp|sse)/?"
)


class _CommandAfterDashes(click.Command):
    """Passes what follows `--` as `command`. click itself can't tell that from an argument."""

    allow_extra_args = True  # so that the refusal below can give the cure

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        if rest and not ctx.resilient_parsing:
            words = shlex.join([ctx.params["source"], *rest])
            raise click.UsageError(f"Give one source. If this is a server's command, end with: -- {words}", ctx)
        ctx.params["command"] = args[end + 1 :]
        return rest


@click.command("import", cls=_CommandAfterDashes)
@click.argument("source", required=False, metavar="[SOURCE | -- COMMAND...]")
@click.option(
    "--out", required=True, type=click.Path(path_type=Path, file_okay=False), metavar="DIR", help="The spec's folder."
)
@click.option("--name", help="The name of the file, and so of its module.  [default: the source's]")
@click.option("--token", help="The server's token. Found by itself for a server that you run on this machine.")
@click.option("--header", "headers", multiple=True, metavar="'NAME: VALUE'", help="Send this too. It may be repeated.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="How long a server may take.",
)
def import_(
    source: str | None,
    command: Sequence[str],
    out: Path,
    name: str | None,
    token: str | None,
    headers: Sequence[str],
    timeout: float,
) -> int:
    """Write a spec from an MCP server, an agentenv server or a JSON Schema.

    SOURCE is a URL, a saved tools/list result or a JSON Schema file. COMMAND starts a stdio server. No tool is called,
    and nothing is overwritten. Whatever can't be carried over is named, with its place.

    \b
      deskspec import tools.json --out spec
      deskspec import http://127.0.0.1:8000/mcp --out spec
      deskspec import --out spec -- uvx mcp-server-time
    """
    from deskspec.codegen.importing.writing import faults_beside, import_spec
    from deskspec.contract import UsageError

    if bool(source) == bool(command):
        raise click.UsageError("Give a file or a URL, or else -- and a server's command, after the options.")
    if name is not None and not re.fullmatch(r"\w[\w-]*", name):
        raise click.UsageError("--name takes letters, digits, _ and -.")
    try:
        files, notes = import_spec(_read(source or "", command, token, headers, timeout), out, name)
    except RecursionError:
        raise UsageError("the source nests too deeply to import; move its inner schemas into $defs") from None
    for note in notes:
        click.echo(printable(str(note)), err=True)
    for path, contents in files.items():
        click.echo(f"{path}: {contents}")
    if faults := faults_beside(out, files):
        click.echo("\n".join(map(str, faults)), err=True)
        click.echo(f"With the other files in {out}, the spec has these faults; correct them, or move those.", err=True)
    return int(bool(faults))


def _read(source: str, command: Sequence[str], token: str | None, headers: Sequence[str], timeout: float) -> "Source":
    from deskspec.codegen.importing.source import read_source
    from deskspec.contract import UsageError

    is_url = source.lower().startswith(("http://", "https://"))
    if _ADDRESS.fullmatch(source) and not Path(source).exists():
        raise UsageError(f"there is no file {source}; if it is a server's address, write http://{source}")
    if not is_url and (runner := _RUNNERS.get(Path(source).suffix)):
        raise UsageError(f"{source} is a program; to start it as a server, end with: -- {runner} {shlex.quote(source)}")
    if (token or headers) and not is_url:
        raise click.UsageError("--token and --header are for a URL that starts with http:// or https://.")
    if not is_url and not command:
        return read_source(Path(source))
    # The extra `openenv` brings mcp 1.x.
    if not (find_spec("mcp") and find_spec("httpx2")) or version("mcp").startswith("1."):
        raise UsageError(f"importing from a server needs an extra; run: {install_command('import')}")
    from deskspec.codegen.importing.servers import from_command, from_url

    return from_command(command, timeout) if command else from_url(source, _headers(source, token, headers), timeout)


def _headers(url: str, token: str | None, lines: Sequence[str]) -> dict[str, str]:
    from deskspec.client.local import locate

    token = token or locate(url)[1]
    headers = {}
    for line in (*([f"Authorization: Bearer {token}"] if token else []), *lines):
        if not (match := re.fullmatch(r"([A-Za-z0-9_-]+):([ -~]*)", line.strip())):
            raise click.UsageError("Write --header as 'NAME: VALUE', and it and --token in ASCII on one line.")
        headers[match[1].lower()] = match[2].strip()
    return headers
