"""An episode's steps as the rows of an export."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from deskspec.contract import JsonObject
from deskspec.export.log import Outline
from deskspec.export.messages import assistant_message, image_part, json_text, shown_messages, text_of, text_part
from deskspec.export.pictures import PictureStore
from deskspec.export.steps import Step, StepReader
from deskspec.generated.export_format import ChatMessage, ChatRow, StepRow

Row = JsonObject
"""A `StepRow` or a `ChatRow` on the wire, except that `images` has the paths of files."""

_LARGEST_INTEGER = 2**63 - 1


@dataclass
class Exchange:
    """The messages that lead to one reply, and the reply."""

    step: Step
    shown: list[ChatMessage]
    images: list[Path]
    reply: ChatMessage


def step_rows(outline: Outline, store: PictureStore) -> Iterator[Row]:
    number, images, latest, texts, words = 0, list[Path](), list[Path](), list[str](), list[str]()
    for exchange in recorded_exchanges(outline, store):
        step = exchange.step
        images += exchange.images
        texts.append(text_of(exchange.shown))
        words.append(text_of([exchange.reply]))
        if step.only_looks:
            continue
        row = StepRow(
            **_about(outline),
            step=number,
            format=step.format,
            prompt=step.prompt,
            system=step.system,
            tools=json_text(step.tools) if step.tools else "",
            images=[str(path) for path in images or latest],
            images_are_new=bool(images),
            observation="\n".join(filter(None, texts)),
            reply=json_text(step.said),
            text="\n".join(filter(None, words)),
            error=step.error,
        )
        yield row.to_wire()
        number, latest, images, texts, words = number + 1, images[-1:] or latest, [], [], []


def recorded_exchanges(outline: Outline, store: PictureStore) -> Iterator[Exchange]:
    for step in StepReader(outline):
        shown, indices = shown_messages(step.shown, len(step.pictures))
        images = [store.file(outline.folder, step.pictures[index]) for index in indices]
        yield Exchange(step, shown, images, assistant_message(step.said))


def chat_rows(
    outline: Outline, exchanges: Iterable[Exchange], steps_per_row: int | None, *, verbatim: bool
) -> Iterator[Row]:
    """A later row of an episode starts afresh, with the prompts and the picture that the model last had."""
    remaining, number, latest = iter(exchanges), 0, list[Path]()
    for first in remaining:
        step, opening = first.step, first.shown
        images = list(first.images or latest)
        if number:
            opening = [ChatMessage(role="user", content=[image_part()] * len(images))]
        messages = [*_prompts(step, opening), first.reply]
        count = 1
        for exchange in islice(remaining, steps_per_row and steps_per_row - 1):
            messages += [*exchange.shown, exchange.reply]
            images += exchange.images
            count += 1
        row = ChatRow(
            **_about(outline),
            step=number,
            format=step.format,
            verbatim=verbatim,
            tools=json_text(step.tools) if step.tools else "",
            messages=messages,
            images=[str(path) for path in images],
        )
        yield row.to_wire()
        number, latest = number + count, images[-1:]


def _prompts(step: Step, shown: list[ChatMessage]) -> list[ChatMessage]:
    """The messages before a row's first reply. The task goes in front of the first picture."""
    system = [ChatMessage(role="system", content=[text_part(step.system)])] if step.system else []
    task = [text_part(step.prompt)] if step.prompt and step.prompt not in text_of(shown) else []
    parts = list(chain(task, *(message.content for message in shown)))
    return [*system, ChatMessage(role="user", content=parts)] if parts else system


def _about(outline: Outline) -> dict[str, Any]:
    summary = outline.summary
    agent, seed = summary.agent or summary.metadata.get("agent"), summary.metadata.get("seed")
    return {
        "episode": summary.episode_id,
        "task": summary.task or summary.name or "",
        "agent": agent if isinstance(agent, str) else "",
        "seed": _fitting(seed if summary.seed is None else summary.seed),
        "attempt": _fitting(summary.attempt),
        "score": outline.score,
    }


def _fitting(value: object) -> int | None:
    return value if type(value) is int and abs(value) <= _LARGEST_INTEGER else None
