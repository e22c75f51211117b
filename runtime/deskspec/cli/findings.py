"""Printing what `lint` and `diff` find: as text, as JSON, or as GitHub's workflow commands."""

import json
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from deskspec.codegen.diff import Change
    from deskspec.codegen.problems import Problem

_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})

format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json", "github"]),
    default="text",
    show_default=True,
    help="`github` annotates the spec's lines in GitHub Actions.",
)


@dataclass(frozen=True)
class Findings:
    """What one run found, and which of its changes fail it."""

    problems: "Sequence[Problem]" = ()
    changes: "Sequence[Change]" = ()
    failing_impacts: Collection[str] = ()
    accepted_names: Collection[str] = ()

    def is_accepted(self, change: "Change") -> bool:
        return change.is_breaking and change.name in self.accepted_names

    def fails(self, change: "Change") -> bool:
        return change.impact in self.failing_impacts and not self.is_accepted(change)

    @property
    def passed(self) -> bool:
        return all(problem.is_warning for problem in self.problems) and not any(map(self.fails, self.changes))

    def echo(self, style: str) -> None:
        for line in {"text": self._text, "json": self._json, "github": self._github}[style]():
            click.echo(line)

    def _text(self) -> list[str]:
        return [*map(str, self.problems), *map(self._line, self.changes)]

    def _line(self, change: "Change") -> str:
        return f"{change}{' (accepted)' * self.is_accepted(change)}"

    def _json(self) -> list[str]:
        from deskspec.generated import toolchain_report as report

        problems = [
            report.Problem(
                file=str(each.file),
                line=each.line,
                rule=each.rule,
                severity="warning" if each.is_warning else "fault",
                message=each.message,
            )
            for each in self.problems
        ]
        changes = [
            report.Change(
                name=each.name,
                impact=each.impact,
                rule=each.rule,
                subject=each.subject,
                detail=each.detail,
                reached_by=list(each.reached_by),
                accepted=self.is_accepted(each),
                fails=self.fails(each),
                file=str(each.file) if each.file else None,
                line=each.line,
            )
            for each in self.changes
        ]
        return [json.dumps(report.Report(passed=self.passed, problems=problems, changes=changes).to_wire(), indent=2)]

    def _github(self) -> list[str]:
        lines = [
            _annotation("warning" if each.is_warning else "error", each.rule, each.message, each.file, each.line)
            for each in self.problems
        ]
        for each in self.changes:
            level = "error" if self.fails(each) else "warning" if each.is_breaking else "notice"
            lines.append(_annotation(level, each.rule, self._line(each), each.file, each.line))
        return lines


def _annotation(level: str, title: str, message: str, file: Path | None, line: int | None) -> str:
    properties = {"file": file and _from_workspace(file), "line": line, "title": title}
    listed = ",".join(f"{key}={str(value).translate(_PROPERTY_ESCAPES)}" for key, value in properties.items() if value)
    return f"::{level} {listed}::{message.translate(_MESSAGE_ESCAPES)}"


def _from_workspace(file: Path) -> Path:
    """GitHub finds a file from the repository's root, whichever folder the step runs in."""
    root, whole = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve(), file.parent.resolve() / file.name
    return whole.relative_to(root) if whole.is_relative_to(root) else file
