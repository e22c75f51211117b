"""One episode, from its beginning to its summary."""

import asyncio
import logging
import secrets
import shutil
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from deskspec.computer import Fault
from deskspec.contract import Image
from deskspec.episodes.activity import Activity, could_be_agents
from deskspec.episodes.journal import Journal
from deskspec.episodes.replies import ReplyLog
from deskspec.episodes.store import LONGEST_CAUSE, EpisodeStore
from deskspec.episodes.turns import Turn
from deskspec.episodes.video import EpisodeVideo
from deskspec.generated.elements import ElementList
from deskspec.generated.episode_format import (
    MOST_TOLERATED_FAULTS,
    CallEvent,
    Cause,
    ElementsEvent,
    Event,
    FaultEvent,
    Summary,
)
from deskspec.generated.episodes import BeginRequest, EndRequest
from deskspec.generated.view import PERSON_ROLE

logger = logging.getLogger(__name__)

UNFINISHED = Cause(part="server", message="the episode is still running, or its server was killed")
_CUT_OFF = "the desktop was shut down or changed hands before the episode was ended"

EndedBy = Literal["end", "shutdown"]
StartVideo = Callable[[Path, float], Awaitable[EpisodeVideo]]
"""Starts the video, given the episode's folder and the monotonic time at which it began."""


class RunningEpisode:
    """An episode in progress. Await `begin` once, and if that returns, `end` once. Neither may be cancelled."""

    _journal: Journal
    replies: ReplyLog

    def __init__(self, store: EpisodeStore, activity: Activity, request: BeginRequest) -> None:
        self.zero, now = time.monotonic(), datetime.now(UTC)
        self.id = f"ep-{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}-{secrets.token_hex(3)}"
        self._store, self._folder = store, store.path / self.id
        self._activity = activity
        self._earlier_takeovers = activity.takeovers - activity.person_has_control
        self._header = Summary(
            episode_id=self.id,
            name=request.name,
            metadata=request.metadata or {},
            task=request.task,
            seed=request.seed,
            agent=request.agent,
            attempt=request.attempt,
            folder=str(self._folder),
            started_at=now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            finished=False,
            valid=False,
            calls=0,
            errors=0,
            person_calls=0,
        )
        self._listening = ExitStack()
        self._video: EpisodeVideo | None = None
        self._cause: Cause | None = None
        self._calls = self._errors = self._person_calls = 0
        self.tolerated: list[Cause] = []
        self.invalidated = asyncio.Event()
        self.turn: Turn | None = None

    def summary(self, **fields: object) -> Summary:
        so_far = {
            "cause": self._cause or UNFINISHED,
            "tolerated_faults": self.tolerated[:MOST_TOLERATED_FAULTS] or None,
            "taken_over": self._is_taken_over() or None,
            "turn": self.turn and self.turn.record(),
            "video": self._video and self._video.video,
        }
        return self._header.model_copy(update={**so_far, **fields})

    async def begin(self, start_video: StartVideo | None) -> None:
        activity = self._activity
        early: list[tuple[Event, Image | None]] = []
        with activity.listening(lambda *published: early.append(published), self.zero):
            await asyncio.to_thread(self._store.create, self.summary())
        self._journal = Journal(self._folder, self._lose_log)
        self.replies = ReplyLog(self._journal, self._now)
        for event, image in early:
            self._record(event, image)
        self._listening.enter_context(activity.listening(self._record, self.zero))
        if start_video is None:
            return
        try:
            self._video = await start_video(self._folder, self.zero)
        except BaseException:
            self._listening.close()
            await self._journal.close()
            await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)
            raise
        await self._save(self.summary())

    def fault(self, fault: Fault, t: float | None = None) -> None:
        """Record a fault in this episode only, without publishing it."""
        tolerated = self._activity.tolerates(fault) or None
        self._record(FaultEvent(t=t or self._now(), part=fault.part, message=fault.message, tolerated=tolerated), None)

    def add_elements(self, listed: ElementList, call: int | None) -> None:
        """They aren't published, since a live view has no use for them."""
        self._record(ElementsEvent(t=self._now(), call=call, screen=listed), None)

    async def end(self, ended_by: EndedBy, grade: EndRequest) -> Summary:
        self._listening.close()
        if ended_by == "shutdown":
            self.fault(Fault(part="shutdown", message=_CUT_OFF))
        duration_s, taken_over = self._now(), self._is_taken_over() or None
        try:
            problem = await self._video.finish() if self._video else None
        except Exception as error:  # The log and the summary must still be finished.
            logger.exception("the video of %s wasn't finished", self.id)
            problem = f"the recording broke: {error!r}"
        if problem:
            self.fault(Fault(part="recording", message=problem, agent_could_cause=True), duration_s)
        await self._journal.close()

        def finished() -> Summary:
            counts = {"calls": self._calls, "errors": self._errors, "person_calls": self._person_calls}
            verdict: dict[str, object] = {"valid": not self._cause, "cause": self._cause, "taken_over": taken_over}
            if not self._cause and not taken_over:
                verdict |= {"score": grade.score, "reason": grade.reason, "grader_error": grade.grader_error}
            return self.summary(finished=True, ended_by=ended_by, duration_s=duration_s, **verdict, **counts)

        await self._save(finished())
        return finished()

    def _record(self, event: Event, image: Image | None) -> None:
        if isinstance(event, FaultEvent):
            self._count_fault(event.part, event.message, is_tolerated=bool(event.tolerated))
        elif isinstance(event, CallEvent):
            self._activity.agent_has_begun |= could_be_agents(event)
            self._calls += event.outcome == "running"
            self._errors += event.outcome == "error"
            self._person_calls += event.outcome == "running" and event.role == PERSON_ROLE
        self._journal.add(event, image)

    def _lose_log(self, message: str) -> None:
        self._count_fault("log", message, is_tolerated=self._activity.agent_has_begun)

    def _count_fault(self, part: str, message: str, *, is_tolerated: bool) -> None:
        cause = Cause(part=part, message=message[:LONGEST_CAUSE])
        if is_tolerated:
            # Half the places are kept for new parts, so that a flood of crashes can't hide that the log is incomplete.
            is_new_part = part not in {known.part for known in self.tolerated}
            if is_new_part or (cause not in self.tolerated and len(self.tolerated) < MOST_TOLERATED_FAULTS // 2):
                logger.warning("the episode %s stays valid, since its agent could have caused: %s", self.id, message)
                self.tolerated.append(cause)
        elif self._cause is None:
            logger.warning("the episode %s is invalid: %s", self.id, repr(message)[1:-1])
            self._cause = cause
            self.invalidated.set()

    def _is_taken_over(self) -> bool:
        return self._person_calls > 0 or self._activity.takeovers > self._earlier_takeovers

    async def _save(self, summary: Summary) -> None:
        try:
            await asyncio.to_thread(self._store.save, summary)
        except OSError as error:
            self._lose_log(f"the summary can't be written: {error.strerror}")

    def _now(self) -> float:
        return round(time.monotonic() - self.zero, 4)
