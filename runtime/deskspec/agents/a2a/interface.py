"""What a served agent is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from deskspec.agents.a2a.trajectory_store import TaskLog
from deskspec.contract import JsonObject
from deskspec.generated.a2a_answers import AGENT_FAILED, ErrorType
from deskspec.generated.agent_config import Config
from deskspec.generated.agent_runs import HttpServer

SKILL_FILE = "SKILL.md"


@dataclass(frozen=True)
class InstalledSkill:
    """A skill that a controller has added to the agent."""

    description: str
    files: Mapping[str, bytes] = field(repr=False)
    """By their paths in the skill's folder."""

    @property
    def skill_md(self) -> str:
        return self.files[SKILL_FILE].decode()


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """One task. Its config is as of its submission, and its servers and skills as of its start."""

    task_id: str
    context_id: str
    parts: Sequence[JsonObject]
    """The message's parts, in A2A 0.3's form: each has a `kind` of `text`, `data` or `file`."""
    metadata: JsonObject
    config: Config
    mcp_servers: Mapping[str, HttpServer] = field(repr=False)
    """Their headers include the role."""
    skills: Mapping[str, InstalledSkill]
    session: str | None
    """The last `Answer.session` of this context."""
    trajectory: TaskLog
    progress: Callable[[str], None]
    """Tell the clients that stream this task what is going on."""

    @property
    def text(self) -> str:
        return "\n\n".join(part["text"] for part in self.parts if part["kind"] == "text")


@dataclass(frozen=True)
class Answer:
    """How a task ended. It has failed if there is an `error`."""

    text: str = ""
    structured_output: object = None
    """Any JSON value."""
    usage: Mapping[str, object] = field(default_factory=dict)
    """Those that are known of `tool_call_count`, `input_tokens`, `output_tokens`, `total_tokens`, `cost_usd` and
    `provider_details`."""
    session: str | None = None
    """For the context's next task. No client sees it."""
    error: str | None = None
    error_code: str = AGENT_FAILED
    error_type: ErrorType = "agent_error"
    """`infra_error` tells the client that another try may succeed."""


AgentFunction: TypeAlias = Callable[[Assignment], Awaitable[Answer | str]]
