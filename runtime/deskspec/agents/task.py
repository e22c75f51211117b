"""One task: an agent, a desktop for it, and the episode that they leave."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from deskspec._util.concurrency import TaskScope, in_background, run_shielded
from deskspec.agents.agent import Agent
from deskspec.agents.confinement import refuse_token_in_argv
from deskspec.agents.connection import PLACEHOLDER, instructions, with_instructions, with_server
from deskspec.agents.notes import NoteBuilder, text_notes
from deskspec.agents.options import RunOptions, without_token
from deskspec.agents.run import Run
from deskspec.agents.targets import RunTarget
from deskspec.contract import CodedError, JsonObject, UsageError
from deskspec.generated import episodes
from deskspec.generated.agent_runs import Event, Result
from deskspec.generated.agent_task import TaskReport
from deskspec.generated.episode_format import Summary
from deskspec.process import GuardianError

EventCallback = Callable[[Event], Awaitable[None]]

_LONGEST_NAME = 80  # Of an episode: what a replay's heading has room for.
_CHECK_EVERY_S = 2


class RecordedTask(ABC):
    """Runs an agent on one prompt, and records the run as an episode.

    A subclass's constructor checks the options, so that a mistake is found before any desktop starts.
    """

    def __init__(self, prompt: str, metadata: JsonObject) -> None:
        self._prompt, self._metadata = prompt, metadata
        self._cancelled = asyncio.Event()
        self._problem: str | None = None
        self.report: TaskReport | None = None
        """Set once the episode has ended, also if `execute` was cancelled."""

    async def execute(self, target: RunTarget, on_event: EventCallback) -> None:
        """Cancelling this ends the agent, and is raised once the episode is complete."""
        async with TaskScope("the agent's task") as tasks:
            work = tasks.start(self._record(target, on_event), awaited=True)
            try:
                await asyncio.wait([work])
            finally:
                self._cancel()
                await run_shielded(work)

    @abstractmethod
    async def _follow(self, target: RunTarget, begun: Summary, tell: EventCallback) -> Result:
        """Run the agent until it ends or is cancelled, and `tell` each event. The last is the result."""

    def _instructions(self, target: RunTarget) -> str:
        """What the agent is told of the desktop before the prompt."""
        return ""

    def _cancel(self) -> None:
        self._cancelled.set()

    async def _record(self, target: RunTarget, on_event: EventCallback) -> None:
        notes = NoteBuilder()

        async def tell(event: Event) -> None:
            await self._note(target, notes.of(event))
            await on_event(event)

        begun = await self._begin(target)
        try:
            async with in_background(self._watch(target, begun), "watching the episode"):
                await self._note(target, text_notes("skill", self._instructions(target)))
                await self._note(target, text_notes("prompt", self._prompt))
                result = await self._follow(target, begun, tell)
        finally:
            episode = await self._end(target, begun)
        self.report = TaskReport(result=result, episode=episode, episode_problem=self._problem)

    async def _begin(self, target: RunTarget) -> Summary:
        name = " ".join(self._prompt.strip().splitlines()[0].split())
        name = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
        try:
            return await target.controller.episodes.begin(name=name, metadata=self._metadata)
        except episodes.EpisodeRunningError as error:
            raise UsageError(f"{error.message} on that desktop; wait for it, or call episodes.end") from None
        except CodedError as error:
            raise UsageError(f"an episode can't begin: {error}") from None

    async def _note(self, target: RunTarget, notes: Iterable[episodes.NoteRequest]) -> None:
        if self._problem:
            return
        try:
            for note in notes:
                await target.controller.episodes.note(kind=note.kind, text=note.text, data=note.data)
        except CodedError as error:
            self._abort(error.message)

    async def _watch(self, target: RunTarget, begun: Summary) -> None:
        """Poll the episode. While the agent is silent, no failed note would show that it has ended."""
        try:
            running: Summary | None = begun
            while running and running.episode_id == begun.episode_id:
                await asyncio.sleep(_CHECK_EVERY_S)
                running = (await target.controller.episodes.status()).running
            self._abort("someone else ended it")
        except CodedError as error:
            self._abort(error.message)

    def _abort(self, reason: str) -> None:
        """An agent whose desktop or episode is gone would only spend money, so that ends the run."""
        self._problem = self._problem or f"the episode broke off: {reason}"
        self._cancel()

    async def _end(self, target: RunTarget, begun: Summary) -> Summary | None:
        try:
            summary = await target.controller.episodes.end(episode_id=begun.episode_id)
            if target.fetch_into:
                summary = summary.model_copy(update={"folder": str(await _fetched(target, summary, target.fetch_into))})
        except CodedError as error:
            self._problem = f"the episode is left on the desktop's machine, in {begun.folder}: {error.message}"
            return None
        if summary.cause:
            self._problem = f"the episode is invalid: {summary.cause.part}: {summary.cause.message}"
        elif summary.taken_over:
            self._problem = self._problem or "a person took over the desktop, so the result isn't the agent's alone"
        return summary


class AgentTask(RecordedTask):
    """A task for a coding agent's CLI."""

    def __init__(self, agent: Agent, prompt: str, options: RunOptions, *, has_desktop: bool) -> None:
        if has_desktop and options.get("sandbox") is None:
            options = {**options, "sandbox": True}
        agent.check(prompt, **with_server(options, PLACEHOLDER if has_desktop else None))
        chosen = {key: value for key in ("model", "effort", "auto_approve") if (value := options.get(key))}
        super().__init__(prompt, {"agent": agent.kind, **chosen})
        self._agent, self._options = agent, options
        self._run: Run | None = None

    async def execute(self, target: RunTarget, on_event: EventCallback) -> None:
        if self._options.get("sandbox"):
            refuse_token_in_argv(target.control_token)
        await super().execute(target, on_event)

    def _instructions(self, target: RunTarget) -> str:
        return instructions(target.connection) if target.connection else ""

    def _cancel(self) -> None:
        super()._cancel()
        if self._run:
            self._run.cancel()

    async def _follow(self, target: RunTarget, begun: Summary, tell: EventCallback) -> Result:
        prompt = with_instructions(self._prompt, target.connection) if target.connection else self._prompt
        options = without_token(with_server(self._options, target.connection), target.control_token)
        state = Path(begun.folder).parent.parent
        options["hidden_paths"] = [*options.get("hidden_paths", ()), *target.private, state]
        try:
            async with self._agent.stream(prompt, **options) as self._run:
                if self._cancelled.is_set():
                    self._run.cancel()
                async for event in self._run:
                    await tell(event)
                return await self._run.result()
        except (UsageError, GuardianError, OSError) as error:  # The program is there, and yet doesn't start.
            result = Result(status="failed", text="", reason=str(error), duration_s=0)
            await tell(result)
            return result


async def _fetched(target: RunTarget, summary: Summary, into: Path) -> Path:
    folder = into / summary.episode_id
    if await asyncio.to_thread(folder.is_dir):  # The desktop has the same state folder.
        return folder
    return await target.controller.download_episode(summary.episode_id, into=into)
