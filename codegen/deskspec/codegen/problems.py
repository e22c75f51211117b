"""What is wrong with a spec, and where."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, order=True)
class Problem:
    """A fault or a warning at one line of a spec file."""

    file: Path
    line: int
    rule: str
    message: str
    is_warning: bool = False
    """A matter of style, which stops nothing."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.rule} {'warning: ' if self.is_warning else ''}{self.message}"


class SpecError(Exception):
    """A spec that can't be used, with every problem that was found."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))
