"""Finding the episodes in a folder, and leaving out those whose result doesn't count."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from deskspec.contract import UsageError
from deskspec.episodes.reading import read_summary
from deskspec.generated.episode_format import EVENTS_FILE, SUMMARY_FILE, Summary
from deskspec.generated.run_format import EPISODES_FOLDER
from deskspec.results.reading import is_run, read_results, read_run


@dataclass(frozen=True)
class _Results:
    """What a run's results say of its episodes."""

    is_scored: dict[str, bool]
    attempts: set[tuple[str | None, int | None]]


class EpisodeSource:
    """A run, a folder of episodes, a desktop's state folder, or one episode."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UsageError(f"{folder} isn't a folder; give a run, a folder of episodes or one episode")
        self._given, self._results = folder, None
        self._parent = folder / EPISODES_FOLDER if is_run(folder) or (folder / EPISODES_FOLDER).is_dir() else folder
        holder = folder.absolute().parent if _has_failed_grader(folder) else self._parent.absolute()
        if holder.name == EPISODES_FOLDER and is_run(run := holder.parent):
            read_run(run)  # It refuses a newer format.
            self._results = results = _Results({}, set())
            for result in read_results(run):
                results.attempts.add((result.task, result.attempt))
                results.is_scored.update({result.episode: result.valid} if result.episode else {})

    def folders(self) -> Iterator[Path]:
        """Oldest first. A folder that a run's results name is given even if it is gone."""
        if _is_episode(self._given):
            yield self._given
            return
        try:
            names = set(os.listdir(self._parent)) if self._parent.exists() else set()  # noqa: PTH208 - fewer objects
        except OSError as error:
            raise UsageError(f"can't read {self._parent}: {error.strerror}") from None
        names = {name for name in names if not name.startswith(".") and _is_episode(self._parent / name)}
        names |= {Path(name).name for name in self._results.is_scored} if self._results else set()
        if not names:
            if run := next((path for path in sorted(self._given.glob("*")) if is_run(path)), None):
                raise UsageError(f"{self._given} is a folder of runs; give one of them, such as {run}")
            raise UsageError(f"{self._given} holds no episode; give a run, a folder of episodes or one episode")
        yield from (self._parent / name for name in sorted(names))

    def why_left_out(self, summary: Summary, *, taken_over: bool) -> str | None:
        results = self._results
        if results and summary.episode_id not in results.is_scored:
            if (summary.task, summary.attempt) in results.attempts:
                return "superseded"
            return "without a result" if summary.valid else "invalid"
        if summary.taken_over or summary.person_calls:
            return "taken over" if not taken_over else None if summary.valid else "invalid"
        if summary.valid and summary.grader_error and not results:
            return "with a failed grader"  # Only a run's results say whether the grader is broken or the score stands.
        return None if summary.valid and (not results or results.is_scored[summary.episode_id]) else "invalid"


def _has_failed_grader(folder: Path) -> bool:
    try:
        return _is_episode(folder) and bool(read_summary(folder).grader_error)
    except UsageError:  # It is reported as damaged when it is read.
        return False


def _is_episode(folder: Path) -> bool:
    has_files = any(os.path.exists(folder / name) for name in (SUMMARY_FILE, EVENTS_FILE))  # noqa: PTH110 - never raises
    return has_files or (folder.name.startswith("ep-") and folder.is_dir())
