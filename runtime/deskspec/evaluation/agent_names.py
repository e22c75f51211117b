"""The agent that `--agent` names."""

import hashlib
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from deskspec import agents
from deskspec.agents.cli_turns import CliAgent
from deskspec.agents.model_turns import ModelAgent
from deskspec.agents.models import VENDORS
from deskspec.agents.models.settings import OPTIONS as MODEL_OPTIONS
from deskspec.agents.models.settings import ModelSettings
from deskspec.agents.options import RunOptions
from deskspec.agents.prices import Price
from deskspec.apps.catalog import expanded
from deskspec.contract import JsonObject, UsageError
from deskspec.contract.validation import nearest
from deskspec.evaluation.digests import code_digest, file_digest
from deskspec.hosting.loading import load_object
from deskspec.tasks import NOOP, ORACLE, Agent, Task, Turn, Usage, function_agent

AgentOptions = Mapping[str, Any]


@dataclass(frozen=True)
class ChosenAgent:
    """An agent, and what a run's folder records of it."""

    agent: Agent
    settings: JsonObject = field(default_factory=dict)
    """What decides how it acts, besides its name. A run resumes only with the same. It never holds a key or a token."""


def _without_options(agent: Agent) -> Callable[[str | None, AgentOptions], ChosenAgent]:
    def choose(model: str | None, options: AgentOptions) -> ChosenAgent:
        if model is not None:
            raise UsageError(f"{agent.name} has no model; write --agent {agent.name}")
        _refuse_options(agent.name, options)
        return ChosenAgent(agent)

    return choose


def _cli(kind: str, model: str | None, options: AgentOptions) -> ChosenAgent:
    _refuse_options(kind, options, allowed=("executable", "effort", "deny", "price"))
    denied = options.get("deny") or ()
    run_options = RunOptions(model=model, effort=options.get("effort"), denied_tools=denied)
    executable = options.get("executable")
    if executable and os.sep in os.fspath(executable):  # An attempt may run in another folder.
        executable = Path(executable).absolute()
    name = kind if model is None else f"{kind}:{model}"
    agent = CliAgent(name, agents.Agent(kind, executable), run_options, Price.of(options.get("price")))
    agent.check()
    return ChosenAgent(agent, _given(effort=options.get("effort"), deny=sorted(denied), price=agent.price))


def _model(vendor: str, model: str | None, options: AgentOptions) -> ChosenAgent:
    _refuse_options(vendor, options, allowed=MODEL_OPTIONS)
    settings = ModelSettings.of(vendor, model, options)
    stored = _given(url=settings.url(), computer_tool=settings.tool_type, price=settings.price)
    if settings.system_prompt:  # Each episode has its text.
        stored["system_prompt"] = hashlib.sha256(settings.system_prompt.encode()).hexdigest()[:16]
    for name in ("temperature", "max_tokens", "pictures"):
        if options.get(name) is not None:
            stored[name] = options[name]
    return ChosenAgent(ModelAgent(settings), stored)


def _given(**settings: object) -> JsonObject:
    """As they are once they have been stored as JSON."""
    return {name: list(value) if isinstance(value, tuple) else value for name, value in settings.items() if value}


KINDS: Mapping[str, Callable[[str | None, AgentOptions], ChosenAgent]] = {
    "oracle": _without_options(ORACLE),
    "noop": _without_options(NOOP),
    **{kind: partial(_cli, kind) for kind in agents.KINDS},
    **{vendor: partial(_model, vendor) for vendor in VENDORS},
}
"""By the word before any colon. Each is given what follows the colon, and the agent's options."""


def choose_agent(agent: str | Agent | Callable[..., object], options: AgentOptions | None = None) -> ChosenAgent:
    """`agent` is a name as `--agent` takes it, a function of (desktop, prompt), or an `Agent`."""
    options = options or {}
    if not isinstance(agent, str):
        _refuse_options("an agent of your own", options)
        return _from_object(agent)
    kind, colon, rest = agent.partition(":")
    if kind in KINDS:
        return KINDS[kind](rest if colon else None, options)
    if agent.removesuffix(":").endswith(".py"):
        raise UsageError(f"{agent!r} names no function; add :function, as in --agent {agent.removesuffix(':')}:agent")
    if not (colon and agent.rpartition(":")[2].isidentifier()):
        match = nearest(kind, KINDS)
        choices = f"give {', '.join(KINDS)}, module:function or file.py:function"
        raise UsageError(f"there is no agent {agent!r}; {f'did you mean {match}?' if match else choices}")
    _refuse_options(agent, options)
    return _from_reference(agent)


class _ImportedAgent:
    """A user's function, by its reference. A copy on another machine imports it from the same folder there."""

    def __init__(self, reference: str, folder: str) -> None:
        self._reference, self._folder = reference, folder
        if folder not in sys.path:
            sys.path.insert(0, folder)
        self.name = Path(reference).name  # The same from any working folder. A hash tells two files of a name apart.
        self.wrapped = function_agent(load_object(reference), self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _ImportedAgent, (self._reference, self._folder)

    async def __call__(self, turn: Turn) -> Usage | None:
        return await self.wrapped(turn)


def _from_reference(reference: str) -> ChosenAgent:
    source, _, name = reference.rpartition(":")
    if source.endswith(".py"):
        path = expanded(source).resolve()
        if not path.is_file():
            raise UsageError(f"there is no file {source}; give the path of the file that defines {name}")
        return ChosenAgent(_ImportedAgent(f"{path}:{name}", str(path.parent)), {"code": file_digest(path)})
    agent = _ImportedAgent(reference, str(Path.cwd()))
    file = getattr(sys.modules[source], "__file__", None)
    return ChosenAgent(agent, {"code": file_digest(Path(file))} if file else {})


def _from_object(agent: Any) -> ChosenAgent:
    if isinstance(getattr(agent, "name", None), str) and callable(agent):
        return ChosenAgent(agent)
    return ChosenAgent(function_agent(agent), {"code": code_digest(agent)})


def kept_from(agent: Agent, tasks: Sequence[Task], run: Path) -> Agent:
    """A CLI is the only kind that reads this machine's files at a model's word."""
    if not isinstance(agent, CliAgent):
        return agent
    sources = [task.source for task in tasks if task.source]
    return agent.kept_from([run, *(source.folder for source in sources)], {source.suite for source in sources})


def _refuse_options(name: str, options: AgentOptions, allowed: Sequence[str] = ()) -> None:
    if unknown := ", ".join(f"--{option.replace('_', '-')}" for option in options if option not in allowed):
        raise UsageError(f"{name} takes no {'such ' * bool(allowed)}options; leave out {unknown}")
