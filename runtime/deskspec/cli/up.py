"""`deskspec up` and `deskspec mcp`."""

import gc
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from deskspec.cli.serving import options, own_command, parse_size, run_until_signalled, server_options, welcome

if TYPE_CHECKING:
    from deskspec.desktop.config import DesktopConfig
    from deskspec.generated.launch import ServerInfo

_folder, _count = click.Path(path_type=Path), click.IntRange(1)
desktop_options = options(
    click.option("--config", type=_folder, metavar="FILE", help="A TOML file that describes the computer; flags win."),
    click.option("--app", "apps", multiple=True, metavar="NAME_OR_DIR", help="Add an app. May be repeated."),
    click.option("--handler", "handlers", multiple=True, metavar="MODULE:OBJECT", help="Add a handler of your own."),
    click.option("--tools", multiple=True, metavar="NAMES", help="Give agents any of elements,windows,clipboard."),
    click.option("--size", metavar="WxH", callback=parse_size, help="The screen.  [default: 1280x800]"),
    click.option("--home", type=_folder, metavar="DIR", help="A home to keep, in place of a fresh one."),
    click.option("--seed", type=_folder, metavar="DIR", help="Files to copy into the home."),
    click.option("--state", type=_folder, metavar="DIR", help="Where to keep episodes, recordings and snapshots."),
    click.option("--display", metavar=":N", help="Drive a running X server."),
    click.option("--driver", metavar="NAME", help="browser, which needs no X server; or MODULE:CLASS."),
    click.option("--user", metavar="NAME", help="As root, who runs the session.  [default: nobody]"),
    click.option("--sandbox/--no-sandbox", help="Turn the network off too; or don't confine programs at all."),
    click.option("--sandbox-network", is_flag=True, help="A sandbox that shares this machine's network."),
    click.option("--sandbox-port", type=int, multiple=True, metavar="PORT", help="A loopback port that it may reach."),
    click.option("--sandbox-read", type=_folder, multiple=True, metavar="PATH", help="A path that it may read."),
    click.option("--locked/--no-locked", help="No terminal, developer tools, or addresses other than the web's."),
    click.option("--clock", metavar="TIME", help="The time at each start and reset, such as 2026-03-02T09:00:00Z."),
    click.option("--time-zone", metavar="NAME", help="The programs' time zone, such as Europe/Berlin."),
    click.option("--spare/--no-spare", help="Boot the apps ahead of the next reset.  [default: spare]"),
    click.option("--max-memory-mib", type=_count, metavar="N", help="The programs' memory.  [default: 4096]"),
    click.option("--max-files-mib", type=_count, metavar="N", help="Their new files.  [default: 10240]"),
    click.option("--max-threads", type=_count, metavar="N", help="Their threads.  [default: 4096]"),
    click.option("--allow-private-urls", is_flag=True, help="Let data/add fetch from private addresses."),
    click.option("--recording", metavar="LIMITS", help="Such as max_fps=60,max_segment_s=30; or off."),
)


@click.command()
@desktop_options
@server_options(default_port="18765")
def up(as_json: bool, verbose: bool, **chosen: Any) -> None:
    """Start a desktop and serve it until Ctrl-C."""
    gc.disable()
    import asyncio

    from deskspec.desktop.lone import run_desktop
    from deskspec.generated.core import DEFAULT_PORT

    config = desktop_config(chosen, DEFAULT_PORT)

    async def serve() -> None:
        async with run_desktop(config, on_imported=_resume_gc) as desktop:
            click.echo(json.dumps(desktop.info.to_wire()) if as_json else _welcome(desktop.info, config))
            await asyncio.Future()

    run_until_signalled(serve(), verbose=verbose)


@click.command()
@desktop_options
@server_options(default_port="0")
def mcp(as_json: bool, verbose: bool, **chosen: Any) -> None:
    """Serve a desktop over stdio, for a chat client's config.

    The desktop also listens on a port, so `deskspec call` reaches it. As stdout carries MCP, --json prints to stderr.
    """
    # Whatever else writes to stdout, a user's driver for one, would corrupt the protocol.
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    gc.disable()
    from deskspec.desktop.lone import run_desktop

    config = desktop_config(chosen, 0)

    async def serve() -> None:
        async with run_desktop(config, on_imported=_resume_gc) as desktop:
            from deskspec.server.stdio import serve_stdio

            if as_json:
                click.echo(json.dumps(desktop.info.to_wire()), err=True)
            await serve_stdio(desktop.dispatcher, source, sink, max_line_bytes=config.max_body_bytes)

    run_until_signalled(serve(), verbose=verbose)


def _resume_gc() -> None:
    """Modules never become garbage. Searching them for it slows the start, and later stalls a call now and then."""
    gc.freeze()
    gc.enable()


def desktop_config(chosen: dict[str, Any], default_port: int) -> "DesktopConfig":
    from deskspec.computer.settings import load_settings
    from deskspec.desktop.config import DesktopConfig
    from deskspec.desktop.drivers import choose_by_variables, require_proxy
    from deskspec.generated.computer import SETTINGS_VARIABLE
    from deskspec.generated.core import CONTROL_TOKEN_VARIABLE
    from deskspec.process.sandbox import Sandbox

    source = click.get_current_context().get_parameter_source
    given = {name: value for name, value in chosen.items() if source(name) != ParameterSource.DEFAULT}
    if "recording" in given:
        given["recording"] = _recording_limits(given["recording"])
    if "tools" in given:
        given["tools"] = [name.strip() for names in given["tools"] for name in names.split(",") if name.strip()]
    if mib := given.pop("max_body_mib", None):
        given["max_body_bytes"] = mib * 2**20
    variable = choose_by_variables(given)
    if given.keys() & {"apps", "config", "driver"}:
        from deskspec.apps.settings import deployed_settings

        given["app_settings"] = deployed_settings(os.environ)
    network, ports, paths = (given.pop(f"sandbox_{name}", ()) for name in ("network", "port", "read"))
    wants_sandbox = given.pop("sandbox", None)
    if wants_sandbox is False and (network or ports or paths):
        raise click.UsageError("--no-sandbox can't be given with a sandbox's flags.")
    config = DesktopConfig(
        **given,
        settings=load_settings(os.environ.get(SETTINGS_VARIABLE)).model_dump(exclude_unset=True),
        control_token=os.environ.get(CONTROL_TOKEN_VARIABLE),
    )
    if variable:
        require_proxy(config, variable)
    if wants_sandbox is False:
        config.sandbox = False
    elif wants_sandbox or network or ports or paths:  # The flags add to the file's sandbox.
        base = config.sandbox if isinstance(config.sandbox, Sandbox) else Sandbox()
        config.sandbox = Sandbox(
            network=bool(network) or base.network, ports=[*base.ports, *ports], read_only=[*base.read_only, *paths]
        )
    if not config.is_chosen("port"):
        config.port = default_port
    return config


def _recording_limits(text: str) -> dict[str, int] | None:
    if text == "off":
        return None
    try:
        return {name.strip(): int(value) for name, value in (pair.split("=") for pair in text.split(","))}
    except ValueError:
        raise click.UsageError("--recording takes off, or limits such as max_fps=60,max_segment_s=30.") from None


def _welcome(info: "ServerInfo", config: "DesktopConfig") -> str:
    look = f"{own_command()} call computer_screenshot --out screen.png --url {info.url}"
    return welcome("desktop", info, config.open, f"Or look at it yourself, from another terminal:\n\n  {look}")
