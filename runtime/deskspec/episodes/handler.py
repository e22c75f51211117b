"""The `episodes` extension, and the ready checks with which an episode begins and ends."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pybase64

from deskspec._util.concurrency import run_shielded
from deskspec.computer import Fault
from deskspec.computer.computer import Computer
from deskspec.computer.readiness import Readiness
from deskspec.contract import Context, Operation
from deskspec.episodes.activity import Activity
from deskspec.episodes.excerpts import Excerpts
from deskspec.episodes.running import EndedBy, RunningEpisode
from deskspec.episodes.steps import StepElements
from deskspec.episodes.store import EpisodeStore
from deskspec.episodes.turns import Turn, Turns
from deskspec.episodes.video import EpisodeVideo
from deskspec.generated import episodes as wire
from deskspec.generated.computer_recording import RecordingLimits
from deskspec.generated.core import InvalidArgumentError, TargetUnavailableError, UnsupportedError
from deskspec.generated.episode_format import LARGEST_VALUE, NoteEvent, Summary, TurnRecord

StandingFault = Callable[[], Awaitable[Fault | None]]
"""Gives a fault that nothing has mended yet, with which an episode is invalid from its beginning."""

_REPORT_WAIT_S = 2  # A check can fail a moment before the driver learns which part died.
# A program on the screen can fail these while the screen's own process is sound: it can crash the only tab, or cut
# other programs off from the X server.
_AGENT_CAN_BREAK = ("display", "capture", "window_manager")


class Episodes(wire.EpisodesHandler):
    """Begins, ends and serves episodes. Close it while the driver still runs.

    Without `limits` there is no video, without `turns` no turn, and without `computer` no desktop.
    """

    def __init__(
        self,
        folder: Path,
        activity: Activity,
        computer: Computer | None,
        limits: RecordingLimits | None,
        standing_fault: StandingFault,
        steps: StepElements | None = None,
        turns: Turns | None = None,
    ) -> None:
        self._steps, self._turns = steps, turns
        self._store = EpisodeStore(folder)
        self._activity, self._computer, self._limits, self._standing_fault = activity, computer, limits, standing_fault
        self._lock = asyncio.Lock()
        self._running: RunningEpisode | None = None
        self._last: Summary | None = None

    def admits_agents(self, method: Operation[Any, Any]) -> bool:
        return method is wire.RECORD_REPLY

    def mcp_headers(self) -> dict[str, str]:
        return {wire.EPISODE_HEADER: self._running.id} if self._running else {}

    async def begin(self, request: wire.BeginRequest, context: Context) -> Summary:
        if len(json.dumps(request.metadata, ensure_ascii=False)) > LARGEST_VALUE:
            raise InvalidArgumentError(f"metadata: it has more than {LARGEST_VALUE:,} characters")
        if request.video and self._limits is None:
            raise UnsupportedError("video: this computer doesn't record", hint="leave out video")
        if request.elements and self._steps is None:
            raise UnsupportedError("elements: this computer lists none", hint="leave out elements")
        async with self._lock:
            if self._running:
                raise wire.EpisodeRunningError(f"the episode {self._running.id} is running", hint="end it first")
            return await run_shielded(self._begin(request))

    async def note(self, request: wire.NoteRequest, context: Context) -> wire.NoteResponse:
        async with self._lock:
            if self._running is None:
                raise wire.NoEpisodeError("no episode is running", hint="add notes between begin and end")
            excerpts, now = Excerpts(withhold=False), time.monotonic()
            note = NoteEvent(
                t=now,
                role=excerpts.text(context.role),
                kind=excerpts.text(request.kind),
                text=request.text and excerpts.text(request.text, LARGEST_VALUE),
                data=request.data and excerpts.of(request.data),
                truncated=excerpts.is_truncated or None,
            )
            self._activity.publish(note)
            return wire.NoteResponse(t=round(now - self._running.zero, 4))

    async def record_reply(self, request: wire.RecordReplyRequest, context: Context) -> wire.RecordReplyResponse:
        async with self._lock:
            episode = self._running
            if episode is None or request.episode_id not in (None, episode.id):
                raise wire.NoEpisodeError("the episode isn't running", hint="record replies between begin and end")
            if context.turn not in (None, episode.turn and episode.turn.id):
                raise wire.NoEpisodeError("this token's turn is not the running episode's latest")
            return wire.RecordReplyResponse(kept=episode.replies.add(request, context))

    async def begin_turn(self, request: wire.BeginTurnRequest, context: Context) -> wire.BeginTurnResponse:
        if self._turns is None:
            raise UnsupportedError("this server has no tools for an agent")
        async with self._lock:
            if (episode := self._running) is None:
                raise wire.NoEpisodeError("no episode is running", hint="begin one first")
            if episode.turn:
                await episode.turn.end()
            episode.turn, token = self._turns.begin(request.role.strip(), request.max_steps, request.timeout_s)
            return wire.BeginTurnResponse(token=token)

    async def wait_turn(self, request: wire.WaitTurnRequest, context: Context) -> TurnRecord:
        turn = self._turn()
        with suppress(TimeoutError):
            await asyncio.wait_for(turn.wait(), wire.TURN_WAIT_S)
        return turn.record()

    async def end_turn(self, request: wire.EndTurnRequest, context: Context) -> TurnRecord:
        return await self._turn().end()

    async def end(self, request: wire.EndRequest, context: Context) -> Summary:
        async with self._lock:
            if self._running and request.episode_id in (None, self._running.id):
                return await run_shielded(self._end(self._running, "end", request))
            if self._last and request.episode_id in (None, self._last.episode_id):
                return self._last
        if request.episode_id is None:
            raise wire.NoEpisodeError("there is no episode to end", hint="begin one first")
        return await asyncio.to_thread(self._store.summary, request.episode_id)

    async def status(self, request: wire.StatusRequest, context: Context) -> wire.StatusResponse:
        return wire.StatusResponse(running=self._running.summary() if self._running else None)

    async def list_episodes(self, request: wire.ListEpisodesRequest, context: Context) -> wire.ListEpisodesResponse:
        summaries = await asyncio.to_thread(self._store.newest, request.limit, request.before)
        return wire.ListEpisodesResponse(episodes=summaries)

    async def files(self, request: wire.EpisodeChoice, context: Context) -> wire.FilesResponse:
        return wire.FilesResponse(
            paths=await asyncio.to_thread(self._store.files, self._not_running(request.episode_id))
        )

    async def fetch(self, request: wire.FetchRequest, context: Context) -> wire.FetchResponse:
        episode_id = self._not_running(request.episode_id)
        content, size = await asyncio.to_thread(self._store.piece, episode_id, request.path, request.offset)
        return wire.FetchResponse(content=pybase64.b64encode_as_string(content), size=size)

    async def delete(self, request: wire.EpisodeChoice, context: Context) -> wire.DeleteResponse:
        await asyncio.to_thread(self._store.delete, self._not_running(request.episode_id))
        if self._last and self._last.episode_id == request.episode_id:
            self._last = None
        return wire.DeleteResponse()

    async def aclose(self) -> None:
        await run_shielded(self._shut_down())

    async def _shut_down(self) -> None:
        async with self._lock:
            if self._running:
                await self._end(self._running, "shutdown", wire.EndRequest())

    async def _begin(self, request: wire.BeginRequest) -> Summary:
        start_video = None
        if self._computer and self._limits and request.video is not False:
            start_video = partial(EpisodeVideo.start, self._computer.driver, self._limits, request.fps)
        fault = await self._standing_fault()
        self._running = episode = RunningEpisode(self._store, self._activity, request)
        try:
            await episode.begin(start_video)
        except BaseException:
            self._running, self._activity.agent_has_begun = None, False
            raise
        if fault:
            episode.fault(Fault(part=fault.part, message=f"before the episode began: {fault.message}"))
        if self._steps and request.elements:
            self._steps.episode = episode
            await self._steps.log()
        return episode.summary()

    async def _end(self, episode: RunningEpisode, ended_by: EndedBy, request: wire.EndRequest) -> Summary:
        if self._steps:
            self._steps.episode = None
        try:
            if episode.turn:
                await episode.turn.end()
            if request.cause:
                episode.fault(Fault(part=request.cause.part, message=request.cause.message))
            if self._computer and ended_by == "end":
                await check_before_end(self._computer, episode)
            self._last = await episode.end(ended_by, request)
        finally:
            self._running, self._activity.agent_has_begun = None, False
        return self._last

    def _turn(self) -> Turn:
        if self._running is None:
            raise wire.NoEpisodeError("no episode is running", hint="begin one first")
        if self._running.turn is None:
            raise TargetUnavailableError("this episode has had no turn", hint="begin one with begin_turn")
        return self._running.turn

    def _not_running(self, episode_id: str) -> str:
        if self._running and self._running.id == episode_id:
            raise wire.EpisodeRunningError(f"episode_id: {episode_id} is running", hint="end it first")
        return episode_id


async def failed_check(readiness: Readiness) -> Fault | None:
    """The first ready check that fails now."""
    for check in await readiness.check():
        if not check.ok:
            return Fault(part=check.name, message=f"the computer wasn't ready: {check.detail}")
    return None


async def check_before_end(computer: Computer, episode: RunningEpisode) -> None:
    """Give the episode the faults that nothing has noticed yet. Apps aren't asked, since an agent may close them."""
    if episode.invalidated.is_set() or computer.readiness.absence:  # A reset that fails reports that itself.
        return
    failed = [check for check in await computer.readiness.check(with_apps=False) if not check.ok]
    if not failed or computer.readiness.absence:
        return
    with suppress(TimeoutError):
        await asyncio.wait_for(episode.invalidated.wait(), _REPORT_WAIT_S)
        return
    tolerated_parts = {fault.part for fault in episode.tolerated}
    for check in failed:
        is_breakable = check.name in _AGENT_CAN_BREAK and (
            computer.driver.runs_in_session or "display" in tolerated_parts
        )
        message = f"the computer wasn't ready at the end: {check.detail}"
        could_cause = is_breakable or check.name in tolerated_parts
        episode.fault(Fault(part=check.name, message=message, agent_could_cause=could_cause))
