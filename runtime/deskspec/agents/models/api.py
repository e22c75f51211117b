"""What differs between vendors' APIs. A `ModelApi` only builds and reads JSON: it does no I/O."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from deskspec.adapters import ToolType
from deskspec.agents.adapter import UsageDelta
from deskspec.contract import JsonObject
from deskspec.generated.agent_runs import Notice, Text, Thinking

INSTRUCTIONS = (
    "You are working a Linux computer through its screen, mouse and keyboard. Begin with a screenshot. "
    "Nobody will answer a question or confirm a step, so carry the task out to its end, and then say that it is done."
)


@dataclass(frozen=True)
class Reply:
    """One answer of a model."""

    items: Sequence[JsonObject]
    """What an adapter's `respond` takes."""
    words: Sequence[Text | Thinking | Notice]
    usage: UsageDelta


class NoComputerToolError(Exception):
    """A reply shows that its server has left the computer tool out."""


class ModelApi(ABC):
    """One conversation with a model, in its vendor's format."""

    key_variable: ClassVar[str]
    url_variable: ClassVar[str]
    default_url: ClassVar[str]
    """As the vendor's SDK takes it, so that one value of `url_variable` serves both."""
    path: ClassVar[str]
    tools: ClassVar[Sequence[ToolType]]
    acts_in_text: ClassVar[bool] = False
    """Its actions are told in the system prompt, and not as a tool."""
    sees_first: ClassVar[bool] = False
    """It is shown the screen with the prompt, without asking."""
    # Old screenshots go several at a time, since each change of the history costs the API's cache of it.
    kept_pictures: ClassVar[int] = 3
    most_pictures: ClassVar[int] = 8

    def __init__(self, model: str, prompt: str) -> None:
        self.model = model
        self.instructions = INSTRUCTIONS
        self.max_tokens: int | None = None
        self.temperature: float | None = None
        self.history: list[JsonObject] = [{"role": "user", "content": prompt}]

    @classmethod
    @abstractmethod
    def default_tool(cls, model: str) -> ToolType: ...

    @classmethod
    def path_for(cls, model: str) -> str:
        return cls.path

    def begin(self, observation: JsonObject) -> None:
        """Add the first picture to the prompt, for a model that `sees_first`."""
        raise NotImplementedError

    def refusals(self, results: Sequence[JsonObject]) -> list[str]:
        """What these results tell the model that it got wrong, if that is worth a notice."""
        return []

    def shorten(self) -> bool:
        """Make room in a full context. False means that nothing more can go."""
        return False

    def sampling(self) -> JsonObject:
        return {} if self.temperature is None else {"temperature": self.temperature}

    @abstractmethod
    def headers(self, key: str, betas: Sequence[str]) -> dict[str, str]: ...

    @abstractmethod
    def request(self, tool: JsonObject) -> JsonObject:
        """The body that asks for the next reply."""

    @abstractmethod
    def read(self, body: JsonObject) -> Reply:
        """It raises one of `SHAPE_ERRORS` for a body that isn't a reply."""

    @abstractmethod
    def extend(self, reply: Reply, results: Sequence[JsonObject]) -> bool:
        """Add a reply and its computer calls' results to the history. False means that it called nothing."""

    @abstractmethod
    def pictures(self) -> list[JsonObject]:
        """The parts of the history that hold a screenshot, oldest first."""

    @abstractmethod
    def drop(self, pictures: Sequence[JsonObject]) -> None:
        """Put something small in the place of each of these."""
