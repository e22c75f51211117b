"""`deskspec eval`."""

import logging
import shlex
import traceback
from pathlib import Path
from typing import Any

import click

from deskspec.cli.model_options import MODEL_KINDS, MODEL_OPTIONS, model_options, take_given

EXIT_INCOMPLETE = 1
_AGENT_OPTIONS = (*MODEL_OPTIONS, "executable", "effort", "deny")


@click.command("eval")
@click.argument("suite")
@click.option(
    "--agent",
    required=True,
    metavar="AGENT",
    help=f"oracle, noop, module:function, file.py:function, KIND:MODEL where KIND is {MODEL_KINDS}, or a coding "
    "agent's kind such as claude_code or codex:MODEL.",
)
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="The run's folder. Default: runs/SUITE-AGENT."
)
@click.option("--attempts", type=click.IntRange(1), default=1, metavar="N", help="At each task. Default: 1.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Desktops at a time. Default: one for each core.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="Attempt n has the seed N + n - 1. Default: 0."
)
@click.option("--only", multiple=True, metavar="GLOB", help="Only tasks whose id or tag matches. May be repeated.")
@click.option("--max-steps", type=click.IntRange(1), metavar="N", help="In place of each task's limit on steps.")
@click.option("--timeout", "timeout_s", type=float, metavar="SECONDS", help="In place of each task's limit on time.")
@click.option("--driver", metavar="DRIVER", help="`browser` runs tasks that need only Chromium without an X server.")
@click.option("--video", is_flag=True, help="Record each episode's screen too.")
@click.option(
    "--retries", type=click.IntRange(0), default=3, metavar="N", help="After a fault or an outage. Default: 3."
)
@click.option("--ray", is_flag=False, flag_value="auto", metavar="[ADDRESS]", help="Run on a Ray cluster.")
@model_options
@click.option("--executable", metavar="PATH", help="A coding agent's program, if it isn't the one on PATH.")
@click.option("--effort", metavar="LEVEL", help="How hard a coding agent thinks, in its own words, such as high.")
@click.option("--deny", multiple=True, metavar="TOOL", help="Take away a coding agent's own tool. May be repeated.")
def eval_(suite: str, agent: str, **options: Any) -> int:
    """Score an agent on SUITE: a folder of tasks, or a name such as miniwob.

    The same command resumes a run that was stopped. Exit 0 if every attempt has a score, whatever it is; 1 if one
    has none; 2 on a mistake, such as a faulty task file or a key that is refused; and 130 after Ctrl-C.
    """
    from deskspec.cli.serving import own_command
    from deskspec.evaluation import evaluate

    given = take_given(options, _AGENT_OPTIONS)
    if logging.lastResort:
        logging.lastResort.addFilter(_FirstOfEachFailure())
        logging.lastResort.setFormatter(_Escaping())
    try:
        evaluation = evaluate(suite, agent, agent_options=given, **options)
    except KeyboardInterrupt:
        click.echo("deskspec: stopped. What finished is kept, and the same command resumes.", err=True)
        raise click.Abort from None
    click.echo(f"\n{evaluation}")
    if evaluation.stopped:
        from deskspec.evaluation.table import one_line

        click.echo(f"STOPPED EARLY: {one_line(evaluation.stopped)}")
    if not evaluation.is_complete:
        click.echo("The same command tries again what has no score.")
    click.echo(f"\nOpen the report: {own_command()} replay {shlex.quote(str(evaluation.folder))}")
    return 0 if evaluation.is_complete else EXIT_INCOMPLETE


class _FirstOfEachFailure(logging.Filter):
    """Lets a traceback through once. A fault in an agent or a task would otherwise print it in every attempt."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[object] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.exc_info:
            return True
        kind, _, trace = record.exc_info
        key = kind, *((frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(trace))
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new


class _Escaping(logging.Formatter):
    """An error may quote the agent or the screen, whose control characters the terminal would obey."""

    def format(self, record: logging.LogRecord) -> str:
        from deskspec.cli.progress import escape_controls

        return escape_controls(super().format(record))
