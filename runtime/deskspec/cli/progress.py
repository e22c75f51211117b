"""What `deskspec agent run` shows on stderr. Control characters in an agent's text are escaped."""

import json
import os
import re
import shlex
import sys
from contextlib import suppress

import click

from deskspec.agents.notes import desktop_tool
from deskspec.cli.serving import own_command
from deskspec.generated import agent_runs as runs
from deskspec.generated.agent_task import TaskReport

# Control characters but tab and newline, those that reorder or break a line, and half surrogates.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LOG_WIDTH = 200  # Of a tool's line, where stderr is no terminal.
_NARROWEST = 40


def escape_controls(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


class ProgressPrinter:
    """Prints a run's events. A message waits until more follows, since the last is the answer and goes to stdout."""

    def __init__(self) -> None:
        self._pending: list[str] = []

    def begin(self, kind: str, view_url: str | None) -> None:
        _print(click.style(f"{kind} is at work.", bold=True) + " Ctrl-C stops it.")
        if view_url:
            _print(_labelled("Watch", view_url))
        _print("")

    def show(self, event: runs.Event) -> None:
        match event:
            case runs.Text():
                self._pending.append(event.text)
            case runs.Thinking():
                self._flush()
                _print(click.style(_line(event.text, "  "), dim=True, italic=True))
            case runs.ToolCall():
                self._flush()
                arguments = (
                    f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in event.arguments.items()
                )
                line = _line(" ".join([desktop_tool(event.name) or event.name, *arguments]), "  > ")
                name, space, rest = line.removeprefix("  > ").partition(" ")
                _print(click.style(f"  > {name}", fg="cyan") + space + click.style(rest, dim=True))
            case runs.ToolResult(is_error=True):
                _print(click.style(_line(event.text, "    failed: "), fg="yellow"))
            case runs.Notice() | runs.Failure():
                _print(click.style(_line(event.message, "  ! "), fg="yellow"))
            case runs.Result():
                if event.status != "ok":
                    self._flush()
                _print("")

    def end(self, report: TaskReport) -> None:
        result = report.result
        if result.status == "ok":
            gap = "\n" if sys.stdout.isatty() else ""  # Below the answer.
            _print(gap + click.style("Done", fg="green", bold=True) + f" in {_figures(result)}")
        else:
            word = "Failed" if result.status == "failed" else "Stopped"
            _print(click.style(word, fg="red", bold=True) + f" after {_figures(result)}")
            _print(_labelled("Reason", result.reason or ""))
        if report.episode_problem:
            _print(click.style(_labelled("Problem", report.episode_problem), fg="red"))
        if result.session_id:
            _print(_labelled("Resume", f"--resume {shlex.quote(result.session_id)}"))
        if report.episode:
            _print(_labelled("Replay", f"{own_command()} replay {shlex.quote(report.episode.folder)}"))

    def _flush(self) -> None:
        for text in self._pending:
            _print("\n".join(f"  {line}".rstrip() for line in escape_controls(text.strip()).split("\n")))
        self._pending.clear()


def _figures(result: runs.Result) -> str:
    figures = [f"{result.duration_s:,.1f} s"]
    if result.cost_usd is not None:
        figures.append(f"${result.cost_usd:,.{2 if result.cost_usd >= 1 else 4}f}")
    counts = {"in": result.input_tokens, "out": result.output_tokens}
    return ", ".join([*figures, *(f"{count:,} tokens {way}" for way, count in counts.items() if count is not None)])


def _labelled(label: str, value: str) -> str:
    return f"  {label:<9}" + escape_controls(value).replace("\n", "\n" + " " * 11)


def _line(text: str, lead: str) -> str:
    """One line that fits the terminal."""
    try:
        width = max(os.get_terminal_size(sys.stderr.fileno()).columns or _LOG_WIDTH, _NARROWEST)
    except OSError:
        width = _LOG_WIDTH
    line = lead + " ".join(escape_controls(text[: 4 * width]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def _print(text: str) -> None:
    with suppress(OSError):  # A terminal that has gone must not cost the episode.
        click.echo(text, err=True, color=False if os.environ.get("NO_COLOR") else None)
