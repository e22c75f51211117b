"""What an agent is asked to do, and how that is judged."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from inspect import iscoroutinefunction
from typing import Any, SupportsFloat

import numpy as np

from deskspec.contract import UsageError
from deskspec.desktop import Desktop, DesktopClient


@dataclass(frozen=True, kw_only=True)
class Task:
    """A prompt, a set-up and a grader. Each environment that runs it starts a desktop of its own from `desktop`."""

    prompt: str | Callable[[Any], str]
    """The text, or a function of the goal that gives it."""
    grade: Callable[[DesktopClient, Any], SupportsFloat]
    """Given the desktop and the goal at the end of a valid episode, it gives the reward."""
    setup: Callable[[DesktopClient, np.random.Generator], Any] | None = None
    """Prepares the desktop after each reset. What it returns is the episode's goal."""
    desktop: Desktop = field(default_factory=Desktop)
    max_steps: int = 50
    fallback_reward: float = 0.0
    """The reward if `grade` raises or gives no number, which an agent can bring about. Make it the lowest grade."""
    name: str | None = None
    """What its episodes are called."""

    def __post_init__(self) -> None:
        if not isinstance(self.prompt, str):
            _check_function("prompt", self.prompt, "goal")
        _check_function("grade", self.grade, "desktop, goal")
        if self.setup is not None:
            _check_function("setup", self.setup, "desktop, rng")
        if not isinstance(self.max_steps, int) or self.max_steps < 1:
            raise UsageError(f"max_steps is {self.max_steps!r}; give a whole number from 1 up")
        if not isinstance(self.fallback_reward, int | float) or not math.isfinite(self.fallback_reward):
            raise UsageError(f"fallback_reward is {self.fallback_reward!r}; give the task's lowest grade, as a number")
        if not isinstance(self.desktop, Desktop):
            raise UsageError("desktop must be a Desktop(...) that hasn't been entered; the environment starts it")
        if self.desktop.home is not None or self.desktop.display is not None:
            raise UsageError("a desktop with `home` or `display` can't be reset; leave them out, and use `seed`")


def _check_function(name: str, function: object, parameters: str) -> None:
    if not callable(function) or iscoroutinefunction(function):
        raise UsageError(f"{name} is {function!r}; give a plain, not async, function of ({parameters})")
