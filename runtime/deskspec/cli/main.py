"""The `deskspec` command. Subcommands import what they need when they run, so that `--help` is quick."""

import os
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module

import click

from deskspec._util.imports import IDLE_NUMPY

EXIT_MISTAKE = 2
EXIT_INTERRUPTED = 130

_COMMANDS = {
    **{name: f"{name}:{name}" for name in ("up", "call", "agent", "task", "openenv", "app", "replay", "doctor")},
    **{name: f"toolchain:{name}" for name in ("new", "generate", "lint", "diff", "publish")},
    "mcp": "up:mcp",
    "eval": "evaluate:eval_",
    "video": "replay:video",
    "export": "exporting:export",
    "import": "importing:import_",
    "serve": "serve:serve",
    "mock": "serve:mock",
    "check": "check:check",
}


class _LazyCommands(Mapping[str, click.Command]):
    """The subcommands by name. Looking one up imports its module, and no other."""

    def __getitem__(self, name: str) -> click.Command:
        module, attribute = _COMMANDS[name].split(":")
        command: click.Command = getattr(import_module(f"deskspec.cli.{module}"), attribute)
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(_COMMANDS)

    def __len__(self) -> int:
        return len(_COMMANDS)


@click.group(
    commands=_LazyCommands(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="deskspec")
def deskspec() -> None:
    """A real Linux desktop for AI agents, over MCP, with a precise contract."""


def main() -> None:
    """Run a command. A user's mistake is one line and exit 2."""
    for name, value in IDLE_NUMPY.items():
        os.environ.setdefault(name, value)
    try:
        sys.exit(deskspec.main(prog_name="deskspec", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(EXIT_MISTAKE)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "deskspec"
        message = error.format_message()
        _refuse(f"{message}{'' if message.endswith(('.', '?', '?)')) else '.'} See `{command} --help`.")
    except click.Abort:
        sys.exit(EXIT_INTERRUPTED)
    except Exception as error:
        from deskspec.contract.errors import SeveralUsageError, UsageError

        if not isinstance(error, UsageError):
            raise
        _refuse(*(error.args if isinstance(error, SeveralUsageError) else [str(error)]))


def _refuse(*messages: str) -> None:
    for message in messages:
        click.echo(f"deskspec: {' '.join(message.splitlines())}", err=True)
    sys.exit(EXIT_MISTAKE)
