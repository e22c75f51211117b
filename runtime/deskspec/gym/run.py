"""One episode of a task, a step at a time, for a caller that has no event loop."""

import asyncio
import math
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from deskspec.adapters import plans
from deskspec.adapters.replies import ReplyRecorder
from deskspec.contract import CodedError
from deskspec.desktop import AsyncDesktopClient, DesktopClient
from deskspec.generated.episode_format import Cause
from deskspec.gym.actions import Action
from deskspec.gym.screen import Pixels, ScaledScreen, described
from deskspec.tasks import Task
from deskspec.tasks.calling import FunctionThread
from deskspec.tasks.episode import ABANDONED, TaskEpisode

_AGENT = "gymnasium"


@dataclass(frozen=True)
class Controller:
    """A desktop's two clients, and the event loop of the async one, which runs on another thread."""

    plain: DesktopClient
    awaited: AsyncDesktopClient
    loop: asyncio.AbstractEventLoop


class EpisodeRun:
    """Sends a policy's actions within a `TaskEpisode`, which sets up, grades and says whose fault a failure is."""

    def __init__(self, task: Task, controller: Controller, size: tuple[int, int], *, with_elements: bool) -> None:
        self._elements: list[dict[str, Any]] | None = [] if with_elements else None
        self._controller, self._screen = controller, ScaledScreen(controller.plain, size)
        # The functions of a task that the caller built may use what belongs to the caller's thread.
        self._thread = FunctionThread(is_lent=task.folder is None)
        self._episode = TaskEpisode(task, controller.awaited, self._thread, controller.plain)
        self._recorder = ReplyRecorder(controller.plain.transport.protocol, _AGENT)
        self._refusal: CodedError | None = None
        self.pixels: Pixels = np.zeros((size[1], size[0], 3), np.uint8)
        self.steps = 0
        self.is_over = False

    @property
    def cause(self) -> Cause | None:
        return self._episode.cause

    def info(self) -> dict[str, Any]:
        episode = self._episode
        info: dict[str, Any] = {
            "prompt": episode.prompt,
            "episode_folder": episode.summary.folder if episode.summary else "",
            "invalid": self.cause is not None,
        }
        if self._elements is not None:
            info["elements"] = self._elements
        if self.cause:
            return info | {"cause": {"part": self.cause.part, "message": self.cause.message}}
        if episode.reason:
            info["reason"] = episode.reason
        if episode.grader_error:
            info["grader_error"] = episode.grader_error
        if self._refusal:
            message = "; ".join(filter(None, (self._refusal.message, self._refusal.hint)))
            info["refusal"] = {"code": self._refusal.code, "message": message}
        return info

    def reset_desktop(self) -> None:
        try:
            self._controller.plain.reset()
        except CodedError as error:
            self._episode.cause = Cause(part="reset", message=error.message)

    def begin(self, rng: np.random.Generator, seed: int | None, *, video: bool) -> None:
        episode, metadata = self._episode, {} if seed is None else {"seed": seed}
        has_elements = self._elements is not None
        try:
            self._run(
                episode.begin(rng, agent=_AGENT, seed=seed, metadata=metadata, video=video, elements=has_elements)
            )
        except BaseException:
            self._run(episode.aclose())
            raise
        if self.cause is None:
            try:
                self.pixels = self._screen.observe()
            except CodedError as error:
                self._run(episode.fail("desktop", error))
            self._list_elements()
            self._run(episode.check())

    def act(self, action: Action) -> None:
        self._refusal = None
        if self.steps == 0:
            self._run(self._episode.check())
        if self.cause is None:
            self._episode.has_acted = True
            self._recorder.show([], self._screen.shown)
            self._recorder.begin_reply()
            try:
                self.pixels = self._screen.act(action)
            except CodedError as error:
                self._refuse(error)
            if self.cause is None:
                self._record(action)
            self._list_elements()
            self._run(self._episode.check())
        self.steps += 1

    def finish(self) -> float:
        """End the episode, and give its grade: NaN if it is invalid, even by a fault during the grading."""
        self._end(self._episode.finish())
        return math.nan if self._episode.score is None else self._episode.score

    def abandon(self) -> None:
        if not self.is_over:
            self._end(self._episode.abandon(ABANDONED))

    def _end(self, ending: Coroutine[Any, Any, None]) -> None:
        self._run(ending)
        self.is_over = True
        self._run(self._episode.aclose())

    def _record(self, action: Action) -> None:
        said = described(action)
        refusal = self._refusal.message if self._refusal else None
        recording = self._recorder.end_reply([said], refusal, "done" if said["kind"] == "done" else None)
        plans.run(recording, self._controller.plain.transport)

    def _list_elements(self) -> None:
        if self._elements is not None:
            self._elements = []
            if self.cause is None:
                with suppress(CodedError):  # If a fault is behind it, `check` finds that.
                    self._elements = self._screen.elements()

    def _refuse(self, error: CodedError) -> None:
        self._refusal = error
        self._run(self._episode.note_refusal(error))
        if self.cause is None:
            with suppress(CodedError):  # The last observation stands.
                self.pixels = self._screen.observe()

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        done = asyncio.run_coroutine_threadsafe(work, self._controller.loop)
        try:
            self._thread.serve_until(done)
        finally:
            done.cancel()  # After Ctrl-C.
