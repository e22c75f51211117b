"""The `deskspec` command. Subcommands import what they need when they run, so that `--help` is quick."""

import sys

import click

from deskspec.cli.agent import agent
from deskspec.cli.app import app
from deskspec.cli.call import call
from deskspec.cli.check import check
from deskspec.cli.doctor import doctor
from deskspec.cli.evaluate import eval_
from deskspec.cli.exporting import export
from deskspec.cli.importing import import_
from deskspec.cli.openenv import openenv
from deskspec.cli.replay import replay, video
from deskspec.cli.serve import mock, serve
from deskspec.cli.task import task
from deskspec.cli.toolchain import diff, generate, lint, new, publish
from deskspec.cli.up import mcp, up

EXIT_MISTAKE = 2
EXIT_INTERRUPTED = 130


@click.group(
    commands=[
        *(up, mcp, call, agent, task, eval_, openenv, app, video, replay, export, doctor),
        *(new, import_, generate, lint, diff, serve, mock, publish, check),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="deskspec")
def deskspec() -> None:
    """A real Linux desktop for AI agents, over MCP, with a precise contract."""


def main() -> None:
    """Run a command. A user's mistake is one line and exit 2."""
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
