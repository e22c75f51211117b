"""What differs between agents' command lines. An adapter is pure: it starts nothing, and touches no file."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, TypeAlias

from deskspec.contract import JsonObject
from deskspec.generated.agent_runs import Failure, McpServer, Notice, Session, Text, Thinking, ToolCall, ToolResult


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """One run's prompt and options, already checked against the adapter. No name in it starts with `-`."""

    prompt: str = field(repr=False)
    cwd: Path
    scratch: Path
    """The private folder in which `Invocation.files` will be. It is removed after the run."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The run's whole environment, over which `Invocation.env` is laid."""
    model: str | None = None
    effort: str | None = None
    session_id: str | None = None
    allowed_tools: Sequence[str] | None = None
    """The only built-in tools, in the CLI's own names. Empty means none, and None means all."""
    denied_tools: Sequence[str] = ()
    """In the CLI's own names, each once. A deny outranks `auto_approve`."""
    thinking: bool = False
    auto_approve: bool = False
    mcp_servers: Sequence[McpServer] = field(default=(), repr=False)
    """The caller chose these, so their tools are approved also without `auto_approve`."""
    is_probe: bool = False
    """A health check: take away all that can be taken away, such as the user's servers, and save no session."""
    is_confined: bool = False
    """The kernel holds it to its own files, `cwd` and `readable_paths`, less `hidden_paths`."""
    readable_paths: Sequence[Path] = ()
    hidden_paths: Sequence[Path] = ()


@dataclass(frozen=True)
class Invocation:
    """How to start the CLI. Every user can read `args`: the prompt goes in `stdin`, and secrets in `env` or `files`."""

    args: Sequence[str]
    """What follows the executable."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    stdin: str = field(default="", repr=False)
    files: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Text by its path below the scratch folder. Each gets mode 0600."""


@dataclass(frozen=True)
class UsageDelta:
    """Usage that wasn't reported before: the runner adds these up. None is not known."""

    cost_usd: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True)
class Verdict:
    """The outcome that the CLI itself reports. The last one counts, and a run without one has failed."""

    ok: bool
    reason: str | None = None


Parsed: TypeAlias = Session | Text | Thinking | ToolCall | ToolResult | Notice | Failure | UsageDelta | Verdict
Parser: TypeAlias = Callable[[JsonObject], Iterable[Parsed]]
"""Reads one line of output. If it trips over the line's shape (see `SHAPE_ERRORS`), the rest of that line is skipped.

The runner drops each `Session` but the first, empty texts, and `Thinking` that wasn't asked for.
"""

SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError)
"""What reading JSON of an unexpected shape raises."""


@dataclass(frozen=True)
class Exchange:
    """One step of a dialogue: write `say`, then read until `is_answered` holds for all the output so far."""

    say: str
    is_answered: Callable[[bytes], bool]


@dataclass(frozen=True)
class ModelQuery:
    """How to ask for the models. Without a `dialogue` the CLI must exit with 0; after one it is ended."""

    invocation: Invocation
    read: Callable[[bytes], list[str]]
    """The models in the whole output. It raises one of `SHAPE_ERRORS` for output that isn't a list of models."""
    dialogue: Sequence[Exchange] = ()
    fails_on_stderr: bool = False


@dataclass(frozen=True)
class McpConfigFile:
    """The user's own file of MCP servers: TOML if its name ends in `.toml`, otherwise JSON."""

    path: Path
    key: str
    """The top-level key whose value maps names to entries."""
    encode: Callable[[McpServer], JsonObject]
    decode: Callable[[str, JsonObject], McpServer]
    """From a name and its entry. It raises one of `SHAPE_ERRORS` for a malformed one."""


@dataclass(frozen=True)
class OwnFiles:
    """The files and folders in the user's home that a CLI needs."""

    folders: Sequence[Path] = ()
    """Where it writes: its login, which it may renew, its conversations and its caches."""
    settings: Sequence[Path] = ()
    """What it only reads. Those inside `folders` are named because they can make a later run execute a command."""


class CliAdapter(ABC):
    """The interface to one kind of agent's CLI: how to start it, and how to read its output.

    An option that it doesn't declare is refused. `command` raises `UsageError` to refuse anything else.
    """

    executable: ClassVar[str]
    tool_names: ClassVar[Mapping[str, Sequence[str]]] = {}
    """The CLI's own names for each `DeniableTool` that it can deny. Empty for a tool that it doesn't have."""
    native_names: ClassVar[Sequence[str]] = ()
    """Its other built-in tools, which can be denied as they are. A CLI passes over a name that it doesn't know."""
    rule_forms: ClassVar[Mapping[str, str]] = {}
    """How else a deny can be spelt, as for an MCP tool: a regex by the form that a user is shown.

    `{server}` stands for a server of the run. The group `tool` must be a built-in tool, and the group `other` is any
    server whose name doesn't look like a mistyped tool's.
    """
    takes_allow_list: ClassVar[bool] = False
    """Whether the built-in tools can be restricted to a list. Approving them in advance isn't that."""
    efforts: ClassVar[Sequence[str] | None] = ()
    """The efforts that it takes. None is any, for the CLI to judge."""

    def own_files(self, home: Path, env: Mapping[str, str]) -> OwnFiles:
        return OwnFiles()

    @abstractmethod
    def command(self, request: RunRequest) -> Invocation: ...

    @abstractmethod
    def parser(self) -> Parser:
        """A parser for one run, which may remember that run's earlier lines."""

    @abstractmethod
    def models(self) -> ModelQuery: ...

    @abstractmethod
    def mcp_config(self, home: Path, env: Mapping[str, str]) -> McpConfigFile: ...
