"""One episode of a task, and whose fault it is when something goes wrong."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from deskspec._util.text import valid_text
from deskspec.contract import CodedError
from deskspec.desktop import AsyncDesktopClient, DesktopClient
from deskspec.episodes.running import UNFINISHED
from deskspec.generated import core
from deskspec.generated.episode_format import Cause, Summary
from deskspec.generated.episodes import LONGEST_REASON
from deskspec.tasks.awaiting import call_checked
from deskspec.tasks.calling import FunctionThread, call_plain, describe, from_users_code, is_async, within
from deskspec.tasks.clients import AsyncTaskClient, AttemptSites, TaskClient
from deskspec.tasks.loops import UsersCall
from deskspec.tasks.task import Task

logger = logging.getLogger(__name__)

ABANDONED = Cause(part="shutdown", message="the environment was reset or closed before the episode was over")
TAKEN_OVER = Cause(part="person", message="a person took over, so the result isn't the agent's")
HELD_UP = Cause(
    part="event_loop",
    message="an `async def` blocked the loop that attempts share; await its slow calls, or make it a plain `def`",
)

# After any other error, the server may be about to report a fault.
_AGENTS_MISTAKES = (
    core.InvalidArgumentError,
    core.InvalidParamsError,
    core.OutOfBoundsError,
    core.PermissionDeniedError,
    core.RequestTooLargeError,
    core.StaleFrameError,
    core.TargetUnavailableError,
    core.UnsupportedError,
)
_FAULT_WAIT_S = 1  # A call can fail a moment before the server learns which part died.
_FAULT_POLL_S = 0.02
LONGEST_NOTE = 65_536
_LONGEST_NAME = 200
_LONGEST_ID = 1000


class TaskEpisode:
    """The controller's side of one episode: the set-up, the grade and the verdict. The caller lets the agent act.

    No failure of the desktop or the task is raised. The first becomes `cause`, and then nothing more is done.

    Once the agent has acted, an error is a failure only if the server has a fault that explains it. The agent may have
    brought about any other, and must not escape its grade that way.
    """

    def __init__(
        self, task: Task, desktop: AsyncDesktopClient, thread: FunctionThread, plain: DesktopClient | None = None
    ) -> None:
        """Plain functions run on `thread`, with the connections of `plain` if it is given."""
        self._task, self._desktop, self._thread, self._plain = task, desktop, thread, plain
        self._sites, self._own_clients = AttemptSites(task.folder or Path()), ExitStack()
        self._last_call: UsersCall | None = None
        self.has_acted = False
        self.goal: Any = None
        self.prompt = ""
        self.cause: Cause | None = None
        self.summary: Summary | None = None
        self.score: float | None = None
        """None until the end, and then if there is a `cause`."""
        self.reason: str | None = None
        self.grader_error: str | None = None

    async def begin(self, rng: np.random.Generator, *, agent: str, **options: Any) -> None:
        """Begin the episode, with these options of `episodes.begin`, and set the task up."""
        name = self._task.name and valid_text(self._task.name)
        async with self.recording_failure("desktop"):
            self.summary = await self._desktop.episodes.begin(
                name=name and name[:_LONGEST_NAME],
                task=name and name[:_LONGEST_ID],
                agent=valid_text(agent)[:_LONGEST_ID],
                **options,
            )
        await self.check()
        if self.cause is None:
            async with self.recording_failure("setup"):
                await within(self._limit_s(self._task.setup_timeout_s), "setup", self._set_up(rng))
        if self.cause is None:
            await self.note("prompt", self.prompt)

    async def check(self) -> None:
        """A fault needn't fail any call: the X server may be back before the next one."""
        async with self.recording_failure("desktop"):
            self.cause = self.cause or await self._fault()

    async def look_behind(self, error: Exception) -> None:
        """Take as the cause any fault that the server has, or is about to have, behind an agent's error."""
        deadline = time.monotonic() + (_FAULT_WAIT_S if isinstance(error, CodedError) else 0)
        with suppress(Exception):
            while self.cause is None:
                self.cause = await self._fault()
                if self.cause or time.monotonic() >= deadline:
                    return
                await asyncio.sleep(_FAULT_POLL_S)

    async def note_refusal(self, error: CodedError) -> None:
        """Note that an action of the agent's failed, unless a fault is behind it."""
        if not isinstance(error, _AGENTS_MISTAKES):
            await self.look_behind(error)
        if self.cause is None:
            await self.note("refusal", str(error))

    async def fail(self, part: str, error: Exception) -> None:
        """The server's own account of a fault comes first, since an error is often only its effect."""
        await self.look_behind(error)
        if part == "setup":
            self.excuse_if_held_up()
        if self.cause is None:
            trace = from_users_code(error) if part == "setup" else error
            logger.error("the episode is invalid, since its %s failed", part, exc_info=trace)
            self.cause = Cause(part=part, message=describe(error)[:LONGEST_REASON])

    async def call_async(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Await a user's function, on the loop that is meant for those."""
        self._last_call = UsersCall()
        return await self._last_call.run(function, *arguments)

    def excuse_if_held_up(self) -> None:
        """The function that has just failed isn't judged if another attempt may have taken its time."""
        if self._last_call and self._last_call.was_held_up:
            self.cause = self.cause or HELD_UP

    async def take_picture(self) -> None:
        """For the replay, which would be blank if the agent took none."""
        with suppress(Exception):  # If a fault is behind it, `check` finds that.
            await self._desktop.computer.screenshot()

    @asynccontextmanager
    async def recording_failure(self, part: str) -> AsyncIterator[None]:
        try:
            yield
        except Exception as error:
            await self.fail(part, error)

    async def note(self, kind: str, text: str, data: dict[str, Any] | None = None) -> None:
        async with self.recording_failure("desktop"):
            await self._desktop.episodes.note(kind=kind, text=valid_text(text[:LONGEST_NOTE]), data=data)

    async def finish(self, after_grade: "AfterGrade | None" = None, *, with_picture: bool = False) -> None:
        """Grade the episode and end it. A fault during the grading still makes it invalid."""
        if self.cause is None:
            with suppress(Exception):  # If a fault is behind it, `check` finds that.
                await self._desktop.settling.wait()
            if with_picture:
                await self.take_picture()
            await self._grade()
            if after_grade and self.cause is None:
                await after_grade(self)
            await self.check()
        if self.cause is None:
            text = f"{self.score:g}: {self.reason}" if self.reason else f"{self.score:g}"
            await self.note("grade", text, {"score": self.score} | ({"reason": self.reason} if self.reason else {}))
        await self._end(None)

    async def call_grader(self) -> tuple[float, str | None]:
        """The score and the reason as things stand. Nothing is recorded, and the grader's failure is raised."""
        limit_s = self._limit_s(self._task.grade_timeout_s)
        return _read_grade(await within(limit_s, "grade", self._call(self._task.grade, self.goal)))

    async def abandon(self, why: Cause) -> None:
        """End it as invalid, as it has no grade. That leaves `cause` alone, since the desktop is healthy."""
        await self.check()
        if self.cause is None:
            await self.note("abandoned", why.message)
        await self._end(why)

    async def aclose(self) -> None:
        """Stop the sites, and cut off a function that still runs."""
        self._thread.close()
        self._own_clients.close()
        await self._sites.aclose(self._desktop)

    async def _end(self, cut_off: Cause | None) -> None:
        if self.summary:
            if self.cause:
                await self.note("invalid", self.cause.message, {"part": self.cause.part})
            async with self.recording_failure("desktop"):
                running = await self._running()
                self.summary = await self._desktop.episodes.end(
                    episode_id=running.episode_id,
                    score=self.score,
                    reason=self.reason,
                    grader_error=self.grader_error,
                    cause=(self.cause or cut_off) if running.cause == UNFINISHED else None,
                )
                if self.summary.cause != cut_off:
                    self.cause = self.cause or self.summary.cause
                if self.summary.taken_over:
                    self.cause = self.cause or TAKEN_OVER
        if self.cause or cut_off:
            self.score = self.reason = self.grader_error = None

    async def _set_up(self, rng: np.random.Generator) -> None:
        task = self._task
        self.goal = await self._call(task.setup, rng) if task.setup else None
        prompt: object = task.prompt
        if callable(prompt) and is_async(prompt):
            prompt = await self.call_async(prompt, self.goal)
        elif callable(prompt):
            self._last_call = None
            prompt = await call_plain(self._thread, prompt, self.goal)
        if not isinstance(prompt, str):
            raise TypeError(f"the prompt is {prompt!r:.200}, which isn't text")
        self.prompt = prompt

    async def _grade(self) -> None:
        task = self._task
        try:
            self.score, self.reason = await self.call_grader()
        except Exception as error:
            self.excuse_if_held_up()
            if self.cause:
                return
            self.score, self.grader_error = float(task.fallback_reward), describe(error)[:LONGEST_REASON]
            folder = self.summary and self.summary.folder
            message = "the grader failed in %s; the fallback reward, %g, stands unless an evaluation finds it broken"
            logger.error(message, folder, self.score, exc_info=from_users_code(error))
            await self.note("grader_error", self.grader_error)

    async def _call(self, function: Callable[[Any, Any], Any], argument: object) -> Any:
        if is_async(function):
            return await self.call_async(call_checked, function, AsyncTaskClient(self._desktop, self._sites), argument)
        self._last_call = None
        self._plain = self._plain or self._own_clients.enter_context(DesktopClient(self._desktop.info))
        return await call_plain(self._thread, function, TaskClient(self._plain, self._sites), argument)

    def _limit_s(self, seconds: float) -> float | None:
        """A thread that was lent can't be left behind in a function."""
        return None if self._thread.is_lent else seconds

    async def _fault(self) -> Cause | None:
        running = await self._running()
        if running.cause != UNFINISHED:
            return running.cause
        if running.tolerated_faults and not self.has_acted:  # The server took the calls of `setup` for the agent's.
            return running.tolerated_faults[0]
        return TAKEN_OVER if running.taken_over else None

    async def _running(self) -> Summary:
        running = (await self._desktop.episodes.status()).running
        if running is None:
            raise core.TargetUnavailableError("the episode isn't running; only the environment may end it")
        return running


AfterGrade = Callable[[TaskEpisode], Awaitable[None]]


def _read_grade(grade: Any) -> tuple[float, str | None]:
    if grade is None:
        raise ValueError("the grade is None, which isn't a finite number; is a `return` missing?")
    score, reason = grade if isinstance(grade, tuple | list) and len(grade) == 2 else (grade, None)
    if isinstance(score, str | bytes) or not hasattr(score, "__float__") or not math.isfinite(score):
        raise ValueError(f"the grade is {grade!r:.200}, which isn't a finite number")
    if not isinstance(reason, str | None):
        raise ValueError(f"the grade is {grade!r:.200}, whose reason isn't text")
    return float(score), valid_text(reason[:LONGEST_REASON]) if reason else None
