"""OpenEnv's `Environment`, of which its server makes one for each client."""

import secrets
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any, ClassVar, NoReturn

from openenv.core import env_server
from openenv.core.env_server.types import EnvironmentMetadata

from deskspec.contract import JsonObject, UsageError
from deskspec.contract.schemas import published
from deskspec.contract.validation import Validator, nearest
from deskspec.frameworks.openenv.episode import SteppedEpisode, require_format
from deskspec.generated import openenv_messages as wire
from deskspec.tasks import Task

_SEEDS = 2**31


class DesktopAction(env_server.Action):
    """Carries the spec's `Action`. We check it ourselves, since OpenEnv's client would only say "Invalid message"."""

    model_config: ClassVar = {"extra": "allow"}

    @classmethod
    def model_json_schema(cls, *arguments: Any, **options: Any) -> JsonObject:
        return published(wire.SCHEMAS["Action"])


class DesktopObservation(env_server.Observation):
    """Carries the spec's `Observation`."""

    model_config: ClassVar = {"extra": "allow"}

    @classmethod
    def model_json_schema(cls, *arguments: Any, **options: Any) -> JsonObject:
        return published(wire.SCHEMAS["Observation"])


class SuiteEnvironment(env_server.Environment):
    """One client's episodes. OpenEnv also makes one to answer each plain request, so it holds nothing until a reset.

    The server owns the episodes: `new_episode` makes one, and `close_later` has it closed, from any thread.
    """

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(
        self,
        tasks: Sequence[Task],
        new_episode: Callable[[Task, int, wire.Reset], SteppedEpisode],
        close_later: Callable[[SteppedEpisode], object],
    ) -> None:
        super().__init__()
        self._tasks, self._new_episode, self._close_later = tasks, new_episode, close_later
        self._episode: SteppedEpisode | None = None
        self._episode_id: str | None = None

    async def reset_async(self, **arguments: Any) -> DesktopObservation:
        options = wire.Reset.from_wire(_checked("Reset", arguments))
        seed = secrets.randbelow(_SEEDS) if options.seed is None else options.seed
        task = self._choose(options, seed)
        require_format(options)
        if self._episode:
            await self._episode.aclose()  # At once, so that its desktop can serve the next.
            self._close_later(self._episode)
        self._episode = episode = self._new_episode(task, seed, options)
        self._episode_id = options.episode_id
        await episode.begin()
        return _observation(episode)

    async def step_async(self, action: DesktopAction, **_: Any) -> DesktopObservation:
        episode = self._episode
        if episode is None or (episode.is_over and episode.cause is None):
            raise UsageError("no episode is running; call reset()")
        if not episode.is_over:  # A loop that steps before it looks at `done` must learn of a failed reset too.
            await episode.step(wire.Action.from_wire(_checked("Action", action.model_extra)))
        return _observation(episode)

    def reset(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError("await reset_async, as OpenEnv's server does")

    def step(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError("await step_async, as OpenEnv's server does")

    @property
    def state(self) -> env_server.State:
        return env_server.State(episode_id=self._episode_id, step_count=self._episode.steps if self._episode else 0)

    def close(self) -> None:
        if self._episode:
            self._close_later(self._episode)

    def get_metadata(self) -> EnvironmentMetadata:
        description = "Tasks on real Linux desktops."
        return EnvironmentMetadata(name=wire.NAME, description=description, version=version("deskspec"))

    def list_splits(self) -> list[str]:
        return [wire.SPLIT]

    def list_tasks(self, split: str) -> list[JsonObject]:
        tasks = self._tasks if split == wire.SPLIT else ()
        listed = (wire.ListedTask(id=str(task.name), index=n, tags=list(task.tags)) for n, task in enumerate(tasks))
        return [entry.to_wire() for entry in listed]

    def num_tasks(self, split: str) -> int:
        return len(self.list_tasks(split))

    def get_task(self, split: str, index: int) -> JsonObject:
        return self.list_tasks(split)[index]

    def get_task_range(self, split: str, start: int | None = None, stop: int | None = None) -> list[JsonObject]:
        return self.list_tasks(split)[start:stop]

    def _choose(self, options: wire.Reset, seed: int) -> Task:
        tasks = self._tasks
        if options.task is None:
            if (index := seed % len(tasks) if options.index is None else options.index) >= len(tasks):
                raise UsageError(f"there is no task at index {index}; the last is at {len(tasks) - 1}")
            return tasks[index]
        if options.index is not None:
            raise UsageError("give task or index, not both")
        by_name = {str(task.name): task for task in tasks}
        if options.task not in by_name:
            match = nearest(options.task, by_name)
            cure = f"did you mean {match}?" if match else f"give an id of the suite, such as {tasks[0].name}"
            raise UsageError(f"there is no task {options.task!r:.200}; {cure}")
        return by_name[options.task]


def _checked(shape: str, fields: JsonObject) -> JsonObject:
    """Without the nulls, which a client's model sends for what it leaves out."""
    given = {name: value for name, value in fields.items() if value is not None}
    if fault := Validator(wire.SCHEMAS[shape]).fault(given):
        raise UsageError("; ".join(filter(None, (f"{shape.lower()}: {fault.message}", fault.hint))))
    return given


def _observation(episode: SteppedEpisode) -> DesktopObservation:
    return DesktopObservation(**episode.observation().to_wire(), reward=episode.reward, done=episode.is_over)
