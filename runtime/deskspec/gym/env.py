"""The Gymnasium environment."""

import asyncio
import multiprocessing
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from deskspec._util.concurrency import entered_on_own_loop
from deskspec.contract import UsageError
from deskspec.desktop import AsyncDesktopClient, Desktop, DesktopClient
from deskspec.desktop.drivers import screen_size
from deskspec.desktop.lone import run_desktop
from deskspec.desktop.state import open_state
from deskspec.generated.launch import ServerInfo
from deskspec.gym.actions import Action
from deskspec.gym.run import Controller, EpisodeRun
from deskspec.gym.screen import Pixels, kind_of
from deskspec.gym.spaces import action_space
from deskspec.tasks import Task, task_desktop

Step = tuple[Pixels, float, bool, bool, dict[str, Any]]


class DesktopEnv(gymnasium.Env[Pixels, Action]):
    """A task on a real desktop, which starts at the first `reset`.

    The reward is 0 until the last step, which has the grade and is terminated. AN INVALID EPISODE'S LAST REWARD IS NaN:
    the environment failed or a person took over, so there is no score. That step is truncated, with `info["invalid"]`
    and `info["cause"]`. Drop the episode.

    With `elements`, `info["elements"]` lists what each step shows, with boxes in the observation's pixels.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 2}  # noqa: RUF012 - Gymnasium's own form

    def __init__(
        self,
        task: Task | Path | str,
        *,
        observation_size: tuple[int, int] | None = None,
        video: bool = False,
        elements: bool = False,
        render_mode: str | None = None,
    ) -> None:
        if isinstance(task, Path | str):
            task = Task.load(task)
        if not isinstance(task, Task):
            raise UsageError(f"task is {task!r:.200}; give a deskspec.Task, or a task's folder")
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise UsageError(f"there is no render_mode {render_mode!r}; use rgb_array, or watch at the view_url")
        if video and task.desktop.recording is None:
            raise UsageError("video needs a desktop that records; leave out either it or recording=None")
        self.task, self.render_mode, self._video = task, render_mode, video
        self._with_elements = elements
        self.metadata = dict(self.metadata)  # Vector environments write to it.
        self._size = width, height = _observation_size(observation_size, task.desktop)
        self.observation_space = gymnasium.spaces.Box(0, 255, (height, width, 3), np.uint8)
        self.action_space = action_space(self._size)
        self._desktop_scope, self._env_scope = ExitStack(), ExitStack()
        self._state: Path | None = None
        self._controller: Controller | None = None
        self._run: EpisodeRun | None = None
        self._is_closing = False

    @property
    def desktop(self) -> DesktopClient:
        """The controller's client. After an invalid episode, `reset` replaces it."""
        if self._controller is None:
            raise ResetNeeded("there is no desktop until reset() is called")
        return self._controller.plain

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Pixels, dict[str, Any]]:
        if options:
            raise UsageError("reset takes no options; vary an episode in the task's setup")
        super().reset(seed=seed)
        last, self._run = self._run, None
        if last:
            last.abandon()
        is_healthy = last is not None and last.cause is None
        if not is_healthy:  # Whatever broke, a new desktop doesn't have it.
            self._stop()
            self._start()
        assert self._controller
        run = EpisodeRun(self.task, self._controller, self._size, with_elements=self._with_elements)
        if is_healthy:
            run.reset_desktop()
        run.begin(self.np_random, seed, video=self._video)
        self._run = run
        return run.pixels.copy(), run.info()

    def step(self, action: Action) -> Step:
        run = self._run
        if run is None or run.is_over:
            raise ResetNeeded("no episode is running; call reset()")
        is_done = kind_of(action) == "done"
        run.act(action)
        if is_done or run.cause is not None or run.steps >= self.task.max_steps:
            return self._last_step()
        return run.pixels.copy(), 0.0, False, False, run.info()

    def _last_step(self) -> Step:
        assert self._run
        run = self._run
        reward = run.finish()
        return run.pixels.copy(), reward, run.cause is None, run.cause is not None, run.info()

    def render(self) -> Any:
        """The latest observation, if `render_mode` is `rgb_array`."""
        if self.render_mode is None:
            return None
        if self._run is None:
            raise ResetNeeded("there is nothing to render until reset() is called")
        return self._run.pixels.copy()

    def close(self) -> None:
        self._is_closing = True
        last, self._run, self._state = self._run, None, None
        with self._env_scope:
            try:
                if last:
                    last.abandon()
            finally:
                self._stop()

    def _start(self) -> None:
        self._is_closing = False
        self._env_scope.enter_context(_exit_on_sigterm(lambda: self._is_closing))
        config = task_desktop(self.task)
        if not config.is_chosen("keep_files"):
            config.keep_files = False
        if config.state is None:  # Ours, so that all the episodes are in one folder though desktops are replaced.
            opening = open_state(None, Path(), keep_files=self.task.desktop.keep_files)
            self._state = self._state or self._env_scope.enter_context(opening).path
            config.state = self._state
        info = self._desktop_scope.enter_context(entered_on_own_loop(run_desktop(config, expects_resets=True))).info
        # On a loop apart from the server's, which a task's async function must not hold up.
        self._controller = self._desktop_scope.enter_context(entered_on_own_loop(_controlling(info)))

    def _stop(self) -> None:
        self._controller = None
        self._desktop_scope.close()


class GradeAtTimeLimit(gymnasium.Wrapper[Pixels, Action, Pixels, Action], gymnasium.utils.RecordConstructorArgs):
    """Grades an episode that `max_episode_steps` cuts off. `make` puts it around Gymnasium's `TimeLimit`."""

    def __init__(self, env: gymnasium.Env[Pixels, Action]) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        gymnasium.Wrapper.__init__(self, env)

    def step(self, action: Action) -> Step:
        pixels, reward, terminated, truncated, info = self.env.step(action)
        if truncated and not terminated and not info["invalid"]:
            return cast("DesktopEnv", self.unwrapped)._last_step()
        return pixels, float(reward), terminated, truncated and not terminated, info


@asynccontextmanager
async def _controlling(info: ServerInfo) -> AsyncIterator[Controller]:
    with DesktopClient(info) as plain:
        async with AsyncDesktopClient(info) as awaited:
            yield Controller(plain, awaited, asyncio.get_running_loop())


@contextmanager
def _exit_on_sigterm(is_closing: Callable[[], bool]) -> Iterator[None]:
    """A vector's worker gets SIGTERM when its script exits. As an exception, that lets it close its environment."""
    is_worker = multiprocessing.current_process().daemon and threading.current_thread() is threading.main_thread()
    if not is_worker or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def unwind(number: int, frame: object) -> None:
        signal.signal(number, lambda *_: None)  # A second one would cut the closing short.
        if not is_closing():  # As it is after Ctrl-C, which reaches the worker and its script alike.
            raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _observation_size(size: tuple[int, int] | None, desktop: Desktop) -> tuple[int, int]:
    screen = screen_size(desktop)
    match screen if size is None else size:
        case None:
            raise UsageError("the screen of a driver of your own has no size until it runs; give observation_size")
        case (int(width), int(height)) if width > 0 and height > 0:
            if screen and (width > screen[0] or height > screen[1]):
                raise UsageError(f"observation_size is {size!r}; give one no larger than the screen's {screen}")
            return width, height
    raise UsageError(f"observation_size is {size!r}; give (width, height)")
