"""One task: an agent, a desktop for it, and the episode that they leave."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from deskspec._util.concurrency import run_shielded
from deskspec.agents.agent import Agent
from deskspec.agents.confinement import refuse_visible
from deskspec.agents.notes import SERVER_NAME, Notes, in_full
from deskspec.agents.options import RunOptions, without_token
from deskspec.agents.run import Run
from deskspec.agents.targets import AgentConnection, RunTarget
from deskspec.contract import CodedError, UsageError
from deskspec.generated import episodes
from deskspec.generated.agent_runs import Event, HttpServer, Result
from deskspec.generated.agent_task import TaskReport
from deskspec.generated.episode_format import Summary
from deskspec.process import GuardianError

Onlooker = Callable[[Event], Awaitable[None]]

_LONGEST_NAME = 80  # Of an episode: what a replay's heading has room for.
_CHECK_EVERY_S = 2
_PLACEHOLDER = AgentConnection("http://127.0.0.1/mcp", "token", "")


class Task:
    """Making one refuses what the agent would refuse, so a mistake is found before any desktop starts."""

    def __init__(self, agent: Agent, prompt: str, options: RunOptions, *, has_desktop: bool) -> None:
        if has_desktop and options.get("sandbox") is None:
            options = {**options, "sandbox": True}
        agent.check(prompt, **_with_server(options, _PLACEHOLDER if has_desktop else None))
        self._agent, self._prompt, self._options = agent, prompt, options
        self._run: Run | None = None
        self._is_cancelled = False
        self._problem: str | None = None
        self.report: TaskReport | None = None
        """Set once the episode has ended, also if `carry_out` was cancelled."""

    async def carry_out(self, venue: RunTarget, onlooker: Onlooker) -> None:
        """Cancelling this ends the agent, and is raised once the episode is complete."""
        work = asyncio.create_task(self._record(venue, onlooker))
        try:
            await asyncio.wait([work])
        finally:
            self._cancel()
            await run_shielded(work)

    def _cancel(self) -> None:
        self._is_cancelled = True
        if self._run:
            self._run.cancel()

    async def _record(self, venue: RunTarget, onlooker: Onlooker) -> None:
        if self._options.get("sandbox"):
            refuse_visible(venue.control_token)
        begun = await self._begin(venue)
        watch = asyncio.create_task(self._watch(venue, begun))
        try:
            if venue.handout:
                await self._note(venue, in_full("skill", _instructions(venue.handout)))
            await self._note(venue, in_full("prompt", self._prompt))
            result = await self._follow(venue, begun, onlooker)
        finally:
            watch.cancel()
            await asyncio.wait([watch])
            episode = await self._end(venue, begun)
        self.report = TaskReport(result=result, episode=episode, episode_problem=self._problem)

    async def _begin(self, venue: RunTarget) -> Summary:
        name = " ".join(self._prompt.strip().splitlines()[0].split())
        name = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
        chosen = {key: value for key in ("model", "effort", "auto_approve") if (value := self._options.get(key))}
        try:
            return await venue.controller.episodes.begin(name=name, metadata={"agent": self._agent.kind, **chosen})
        except episodes.EpisodeRunningError as error:
            raise UsageError(f"{error.message} on that desktop; wait for it, or call episodes.end") from None
        except CodedError as error:
            raise UsageError(f"an episode can't begin: {error}") from None

    async def _follow(self, venue: RunTarget, begun: Summary, onlooker: Onlooker) -> Result:
        prompt = f"{_instructions(venue.handout)}\n\n# Your task\n\n{self._prompt}" if venue.handout else self._prompt
        options = without_token(_with_server(self._options, venue.handout), venue.control_token)
        state = Path(begun.folder).parent.parent
        options["hidden_paths"] = [*options.get("hidden_paths", ()), *venue.private, state]
        notes = Notes()

        async def tell(event: Event) -> None:
            await self._note(venue, notes.of(event))
            await onlooker(event)

        try:
            async with self._agent.stream(prompt, **options) as self._run:
                if self._is_cancelled:
                    self._run.cancel()
                async for event in self._run:
                    await tell(event)
                return await self._run.result()
        except (UsageError, GuardianError, OSError) as error:  # The program is there, and yet doesn't start.
            result = Result(status="failed", text="", reason=str(error), duration_s=0)
            await tell(result)
            return result

    async def _note(self, venue: RunTarget, notes: Iterable[episodes.NoteRequest]) -> None:
        if self._problem:
            return
        try:
            for note in notes:
                await venue.controller.episodes.note(kind=note.kind, text=note.text, data=note.data)
        except CodedError as error:
            self._break_off(error.message)

    async def _watch(self, venue: RunTarget, begun: Summary) -> None:
        """A silent agent gives no note whose failure would show the loss."""
        try:
            running: Summary | None = begun
            while running and running.episode_id == begun.episode_id:
                await asyncio.sleep(_CHECK_EVERY_S)
                running = (await venue.controller.episodes.status()).running
            self._break_off("someone else ended it")
        except CodedError as error:
            self._break_off(error.message)

    def _break_off(self, reason: str) -> None:
        """An agent whose desktop or episode is gone would only spend money, so that ends the run."""
        self._problem = self._problem or f"the episode broke off: {reason}"
        self._cancel()

    async def _end(self, venue: RunTarget, begun: Summary) -> Summary | None:
        try:
            summary = await venue.controller.episodes.end(episode_id=begun.episode_id)
            if venue.fetch_into:
                summary = summary.model_copy(update={"folder": str(await _fetched(venue, summary, venue.fetch_into))})
        except CodedError as error:
            self._problem = f"the episode is left on the desktop's machine, in {begun.folder}: {error.message}"
            return None
        if summary.cause:
            self._problem = f"the episode is invalid: {summary.cause.part}: {summary.cause.message}"
        elif summary.taken_over:
            self._problem = self._problem or "a person took over the desktop, so the result isn't the agent's alone"
        return summary


def _instructions(handout: AgentConnection) -> str:
    """The skill goes in the prompt: every kind takes that, and the user's own folder of skills stays as it is."""
    body = handout.skill_md.partition("\n---\n")[2] if handout.skill_md.startswith("---\n") else handout.skill_md
    return (
        f"You have a computer for the task below, through the tools of the MCP server `{SERVER_NAME}`. "
        f"Any other tools of yours act on another machine.\n\n{body.strip()}"
    )


def _with_server(options: RunOptions, handout: AgentConnection | None) -> RunOptions:
    if handout is None:
        return options
    server = HttpServer(
        name=SERVER_NAME, url=handout.mcp_url, headers={"Authorization": f"Bearer {handout.agent_token}"}
    )
    return {**options, "mcp_servers": [*options.get("mcp_servers", ()), server]}


async def _fetched(venue: RunTarget, summary: Summary, into: Path) -> Path:
    folder = into / summary.episode_id
    if await asyncio.to_thread(folder.is_dir):  # The desktop has the same state folder.
        return folder
    return await venue.controller.download_episode(summary.episode_id, into=into)
