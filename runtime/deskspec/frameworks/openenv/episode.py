"""One episode of a task, a step at a time, in the shapes of the wire. It knows nothing of the OpenEnv package."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, cast

import numpy as np
import pybase64

from deskspec._util.text import valid_text
from deskspec.adapters import AsyncAdapter
from deskspec.adapters.adapter import DIALECTS, ToolType
from deskspec.adapters.dialect import DEFAULT_SIZE
from deskspec.adapters.text_dialect import TextDialect
from deskspec.client import AsyncClient
from deskspec.client.protocol import Target
from deskspec.contract import CodedError, Image, JsonObject, UsageError
from deskspec.evaluation.scheduling import is_grader_broken
from deskspec.fleet import Pool, PoolError
from deskspec.frameworks.desktops import SharedDesktops
from deskspec.generated import core
from deskspec.generated.episode_format import Cause
from deskspec.generated.openenv_messages import Action, Observation, Reset
from deskspec.tasks import Agent, Outcome, Task
from deskspec.tasks.calling import FunctionThread
from deskspec.tasks.episode import ABANDONED, TaskEpisode
from deskspec.tasks.loops import users_code_apart

_AGENT = "openenv"


class SteppedEpisode:
    """Sends a policy's actions, with an agent's token, within a `TaskEpisode`. It holds a desktop until it is over.

    No failure of the desktop or the task is raised. It becomes `cause`, and ends the episode.
    """

    _pool: Pool
    _episode: TaskEpisode
    _agent: AsyncClient

    def __init__(self, desktops: SharedDesktops, state: Path | None, task: Task, seed: int, options: Reset) -> None:
        self._desktops, self._state = desktops, state
        self._task, self._seed, self._options = task, seed, options
        self._desktop_scope, self._lease_scope = AsyncExitStack(), AsyncExitStack()
        self._lock = asyncio.Lock()  # So that closing waits for a call that is being cancelled.
        self._adapter: AsyncAdapter | None = None
        self._fields: dict[str, Any] = {"task": task.name, "seed": seed, "prompt": "", "screenshot": ""}
        self._news: dict[str, Any] = {}
        """The fields of the latest step alone."""
        self.steps = 0
        self.is_over = self._is_graded = False
        self.reward: float | None = None
        self.cause: Cause | None = None

    def observation(self) -> Observation:
        return Observation(**self._fields, **self._news, invalid=self.cause is not None, cause=self.cause)

    async def begin(self) -> None:
        async with self._lock:
            with users_code_apart():
                await self._begin()

    async def step(self, action: Action) -> None:
        """An action that is the caller's mistake, and not the policy's, is a `UsageError` and costs no step."""
        self._require_usable(action)
        async with self._lock:
            with users_code_apart():
                await self._step(action)

    async def aclose(self) -> None:
        """Free the desktop. An episode that is still running ends without a grade."""
        async with self._lock:
            await self._release()

    async def _begin(self) -> None:
        try:
            self._pool = await self._desktop_scope.enter_async_context(self._desktops.pool_for(self._task, self._state))
            desktop = await self._lease_scope.enter_async_context(self._pool.lease())
        except (PoolError, UsageError, OSError) as error:
            self.cause = Cause(part="desktop", message=valid_text(f"it doesn't start: {error}"))
            await self._release()
            return
        self._episode = episode = TaskEpisode(self._task, desktop, FunctionThread())
        await self._lease_scope.enter_async_context(self._abandoned_unless_graded())
        metadata = {"episode_id": name} if (name := self._options.episode_id) else {}
        rng = np.random.default_rng(self._seed)
        await episode.begin(rng, agent=_AGENT, seed=self._seed, metadata=metadata, video=False)
        self._fields["prompt"] = valid_text(episode.prompt)
        if episode.summary and self._state:
            self._fields["episode_folder"] = episode.summary.folder
        if episode.cause is None:
            async with episode.recording_failure("desktop"):
                await desktop.settling.wait()
                turn = await desktop.episodes.begin_turn(max_steps=self._task.max_steps)
                agent = AsyncClient(desktop.info.url, token=turn.token)
                self._agent = await self._lease_scope.enter_async_context(agent)
                await self._introduce()
            await episode.check()
        if episode.cause:
            await self._finish()

    async def _step(self, action: Action) -> None:
        episode, self._news, is_done = self._episode, {}, action.done
        await episode.check()
        if episode.cause is None:
            episode.has_acted = True
            try:
                if action.tool is not None:
                    await self._call(action.tool, action.arguments or {})
                elif action.reply is not None and self._adapter:
                    self._show(_with_every_call_answered(action.reply, await self._adapter.respond([action.reply])))
                    is_done = is_done or self._adapter.ending is not None
            except core.TurnOverError:  # Replies with several actions have used up the steps.
                is_done = True
            except CodedError as error:
                await self._refuse(error)
            except PoolError as error:
                await episode.fail("desktop", error)
            await episode.check()
        self.steps, self.reward = self.steps + 1, 0.0
        if is_done or episode.cause or self.steps >= self._task.max_steps:
            await self._finish()

    async def _release(self) -> None:
        self.is_over = True
        async with self._desktop_scope:
            await self._lease_scope.aclose()

    @asynccontextmanager
    async def _abandoned_unless_graded(self) -> AsyncIterator[None]:
        async with aclosing(self._episode):
            yield
            if not self._is_graded:
                await self._episode.abandon(ABANDONED)

    def _require_usable(self, action: Action) -> None:
        if action.tool is not None and action.reply is not None:
            raise UsageError("an action has a tool or a reply, not both")
        if action.tool is None and (action.arguments is not None or (action.reply is None and not action.done)):
            raise UsageError('give an action a tool with its arguments, or a reply, or "done": true')
        if action.reply is not None and self._adapter is None:
            raise UsageError('a reply needs the model\'s format; name it in reset, as in reset(format="qwen-3")')
        if action.tool is not None and self._adapter:
            raise UsageError("this episode has a format, so give the model's reply; for tools, reset without one")

    async def _introduce(self) -> None:
        transport = self._agent.transport
        if self._options.format is None:
            self._news["tools"] = await transport.run(transport.protocol.tools())
            await self._look()
            return
        width, height = self._options.size or DEFAULT_SIZE
        name = cast("ToolType", self._options.format)
        self._adapter = adapter = AsyncAdapter(self._agent, name, size=(width, height))
        adapter.record_prompts(task=self._fields["prompt"])
        picture = await adapter.observe()
        asked = {**picture, "content": [{"type": "text", "text": self._fields["prompt"]}, *picture["content"]]}
        self._show([{"role": "system", "content": await adapter.system_prompt()}, asked])

    async def _call(self, tool: str, arguments: JsonObject) -> None:
        transport = self._agent.transport
        reply = await transport.run(transport.protocol.untyped(Target("tool", tool), arguments))
        self._news["result"] = reply.value
        await self._look(reply.image)

    async def _refuse(self, error: CodedError) -> None:
        await self._episode.note_refusal(error)
        self._news["refusal"] = core.Error(code=error.code, message=valid_text(error.message), hint=error.hint)
        if self._adapter:  # The conversation must go on, though an app has stalled.
            self._show([{"role": "user", "content": valid_text(f"Error: {error.message}")}])
        elif self._episode.cause is None:
            with suppress(CodedError, PoolError):  # The last picture stands.
                await self._look()

    async def _look(self, image: Image | None = None) -> None:
        if image := image or (await self._agent.computer.screenshot()).image:
            self._fields["screenshot"] = pybase64.b64encode_as_string(image.data)

    def _show(self, messages: Sequence[JsonObject]) -> None:
        self._news["messages"] = list(messages)
        for message in messages:
            for part in message["content"] if isinstance(message["content"], list) else ():
                if part["type"] == "image_url":
                    self._fields["screenshot"] = part["image_url"]["url"].partition(",")[2]

    async def _finish(self) -> None:
        episode = self._episode
        await episode.finish(with_picture=True)
        self._is_graded = True
        await self._lease_scope.aclose()
        self.cause = episode.cause
        if episode.grader_error and await is_grader_broken(self._task, self.steps > 0, self._attempt):
            self.cause = Cause(part="grader", message=episode.grader_error)
        self.reward = None if self.cause else episode.score
        if self.cause is None:
            self._news |= {"reason": episode.reason, "grader_error": episode.grader_error}
        await self._release()

    async def _attempt(self, agent: Agent) -> Outcome:
        return await self._pool.attempt(self._task, agent, seed=self._seed, retries=0)


def _with_every_call_answered(reply: JsonObject | str, messages: list[JsonObject]) -> list[JsonObject]:
    """An adapter leaves the calls of other tools to its caller, and here there are no others."""
    calls = reply.get("tool_calls") if isinstance(reply, dict) else None
    ids = [call.get("id") for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []
    answered = [message.get("tool_call_id") for message in messages if message["role"] == "tool"]
    refusal = {"role": "tool", "content": "There is no such tool. Act as the system prompt says."}
    return [*({**refusal, "tool_call_id": each} for each in ids if each not in answered), *messages]


def require_format(options: Reset) -> None:
    """Refuse a format that has no system prompt and Chat Completions messages, before a desktop is taken."""
    names = [name for name, dialect in DIALECTS.items() if isinstance(dialect, TextDialect)]
    if options.format is None and options.size:
        raise UsageError("size needs a format; tools work in the screen's own pixels")
    if options.format not in (None, *names):
        raise UsageError(f"there is no text format {options.format!r:.200}; choose one of {', '.join(names)}")
