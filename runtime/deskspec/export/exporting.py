"""`export`, which writes the episodes of a folder to one file."""

import math
import os
import pickle
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from deskspec._util.files import DRAFT_PREFIX, atomic_write
from deskspec.contract import UsageError
from deskspec.episodes.reading import read_summary
from deskspec.export.columns import features
from deskspec.export.conversion import Converter
from deskspec.export.errors import DamagedError, UnwritableError
from deskspec.export.files import writer_for
from deskspec.export.log import Outline, outline_of
from deskspec.export.pictures import PictureStore
from deskspec.export.rows import Row, chat_rows, recorded_exchanges, step_rows
from deskspec.export.selection import EpisodeSource
from deskspec.generated.export_format import RECORDED_FORMAT, TOOLS_FORMAT

_SPOOLED_BYTES = 2**20


@dataclass
class Exported:
    """What an export wrote, and what it left out."""

    episodes: int = 0
    rows: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    """How many episodes were left out, by the reason."""
    problems: list[str] = field(default_factory=list)
    """For each episode that is damaged, or that the format can't say: its folder and what is wrong."""
    rewritten: Counter[str] = field(default_factory=Counter)
    """How many episodes were written anew, by the format that they were recorded in."""

    def describe_left_out(self) -> str:
        return ", ".join(f"{count} {reason}" for reason, count in self.left_out.most_common())


def export(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    format: str | None = None,
    min_score: float | None = None,
    max_score: float | None = None,
    only: Sequence[str] | str = (),
    taken_over: bool = False,
    size: tuple[int, int] | None = None,
    system: str | None = None,
    steps_per_row: int | None = None,
) -> Exported:
    """Write a run, a folder of episodes or one episode to a `.parquet` or `.jsonl` file, whole or not at all.

    There is a row for each step. With `format`, an adapter's name or "recorded", there is one chat for each episode.
    `only` has patterns of tasks' ids. It blocks, and raises `UsageError` if there is nothing to write.
    """
    out, exported = Path(out), Exported()
    write, source = writer_for(out), EpisodeSource(Path(folder))
    if any(bound is not None and math.isnan(bound) for bound in (min_score, max_score)):
        raise UsageError("a bound of the score is NaN; give a number")
    if steps_per_row is not None and (format is None or steps_per_row < 1):
        raise UsageError("steps_per_row splits a chat; give a format, and a number from 1")
    if (size or system) and format in (None, RECORDED_FORMAT):
        raise UsageError("size and system are for chats that are written in a model's format; give that format")
    if out.is_dir():
        raise UsageError(f"{out} is a folder; give the name of a file")
    converter = None if format is None or format == RECORDED_FORMAT else Converter(format, size, system)
    choice = _Choice(source, min_score, max_score, [only] if isinstance(only, str) else only, taken_over)
    try:
        # Beside the file, since the system's temporary folder may be in memory.
        with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=out.parent) as scratch, atomic_write(out) as file:
            layout = _Layout(PictureStore(Path(scratch)), format is not None, converter, steps_per_row)
            write(_all_rows(choice, layout, scratch, exported), file, features(chat=layout.is_chat))
            if not exported.rows:
                reasons = "; ".join([exported.describe_left_out(), *exported.problems[:3]])
                raise UsageError(f"nothing was written, as every episode in {folder} was left out: {reasons}")
    except OSError as error:
        raise UsageError(f"can't write {out}: {error.strerror or error}") from None
    return exported


@dataclass(frozen=True)
class _Choice:
    """Which episodes are wanted."""

    source: EpisodeSource
    min_score: float | None
    max_score: float | None
    only: Sequence[str]
    taken_over: bool

    def read(self, folder: Path) -> Outline | str:
        """The episode's outline, or why it is left out."""
        try:
            summary = read_summary(folder)
        except UsageError as error:
            raise DamagedError(str(error).removesuffix("; give the folder of one episode")) from None
        if reason := self.source.why_left_out(summary, taken_over=self.taken_over):
            return reason
        if self.only and not any(fnmatchcase(summary.task or summary.name or "", each) for each in self.only):
            return "of other tasks"
        if summary.score is not None and (reason := self._against(summary.score)):
            return reason
        outline = outline_of(folder, summary)
        return self._against(outline.score) or outline

    def _against(self, score: float | None) -> str | None:
        if score is None:
            return None if self.min_score is None and self.max_score is None else "without a score"
        if self.min_score is not None and score < self.min_score:
            return "scored too low"
        return "scored too high" if self.max_score is not None and score > self.max_score else None


@dataclass(frozen=True)
class _Layout:
    """Which rows an episode gives."""

    store: PictureStore
    is_chat: bool
    converter: Converter | None
    steps_per_row: int | None

    def rows(self, outline: Outline) -> Iterator[Row]:
        if not self.is_chat:
            return step_rows(outline, self.store)
        if self.converter and not self.converter.is_own(outline):
            exchanges = self.converter.exchanges(outline, self.store)
            return chat_rows(outline, exchanges, self.steps_per_row, verbatim=False)
        return chat_rows(outline, recorded_exchanges(outline, self.store), self.steps_per_row, verbatim=True)


def _all_rows(choice: _Choice, layout: _Layout, scratch: str, exported: Exported) -> Iterator[Row]:
    for folder in choice.source.folders():
        # An episode's rows wait here until its last is made, so that a damaged one leaves none in the file.
        with tempfile.SpooledTemporaryFile(_SPOOLED_BYTES, dir=scratch) as spool:
            count, problem = 0, None
            try:
                chosen = choice.read(folder)
                for row in () if isinstance(chosen, str) else layout.rows(chosen):
                    pickle.dump(row, spool)
                    count += 1
            except UnwritableError as error:
                chosen, problem = "that the format can't say", str(error)
            except DamagedError as error:
                chosen, problem = "damaged", str(error)
            except (ValueError, LookupError, TypeError, AttributeError) as error:  # An agent may write its own replies.
                chosen, problem = "damaged", f"an event isn't as its format says ({type(error).__name__})"
            if isinstance(chosen, str) or not count:
                exported.left_out[chosen if isinstance(chosen, str) else "without a step"] += 1
                exported.problems += [f"{folder}: {problem}"] if problem else []
                continue
            spool.seek(0)
            yield from (pickle.load(spool) for _ in range(count))
            exported.episodes, exported.rows = exported.episodes + 1, exported.rows + count
            if layout.converter and not layout.converter.is_own(chosen):
                exported.rewritten[" and ".join(sorted(chosen.formats)) or TOOLS_FORMAT] += 1
