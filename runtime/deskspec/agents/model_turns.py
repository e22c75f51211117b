"""A model as the agent of a task."""

import asyncio
from dataclasses import dataclass

from deskspec.agents.adapter import UsageDelta
from deskspec.agents.events import added
from deskspec.agents.models.endpoint import AccessError, ApiError
from deskspec.agents.models.loop import ModelLoop
from deskspec.agents.models.settings import ModelSettings
from deskspec.agents.notes import NoteBuilder
from deskspec.contract import UsageError
from deskspec.generated.agent_runs import Event
from deskspec.tasks import ModelOutageError, Turn, Usage
from deskspec.tasks.agents import ModelAccessError


@dataclass(frozen=True)
class ModelAgent:
    """Runs a `ModelLoop` on each turn, with the model's words as the episode's notes."""

    settings: ModelSettings

    @property
    def name(self) -> str:
        return self.settings.name

    async def __call__(self, turn: Turn) -> Usage:
        notes, total = NoteBuilder(), UsageDelta()

        async def record(event: Event | UsageDelta) -> None:
            nonlocal total
            if isinstance(event, UsageDelta):
                total = added(total, event)
                turn.usage = Usage(total.input_tokens, total.output_tokens, total.cost_usd)
            else:
                for note in notes.of(event):
                    await turn.note(note.kind, note.text or "", note.data)

        try:
            loop = ModelLoop(self.settings, turn.prompt, record)
        except UsageError as error:  # A cluster's node may lack the key.
            raise ModelAccessError(str(error)) from None
        try:
            async with turn.async_client() as desktop:
                await loop.run(desktop)
        except AccessError as error:
            raise ModelAccessError(str(error)) from None
        except ApiError as error:
            raise ModelOutageError(str(error)) from None
        except asyncio.CancelledError:
            if outage := loop.outage(turn.timeout_s):
                raise ModelOutageError(outage) from None
            raise
        return turn.usage
