"""Frames with their pixels."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypedDict, cast

from PIL import Image

from deskspec.conformance.check import Failed
from deskspec.conformance.subject import Subject
from deskspec.contract import ModelWithImage
from deskspec.generated import computer, computer_pointer

Colour = tuple[int, int, int]


class FrameArguments(TypedDict):
    """The arguments that make a point mean the same whatever the computer's defaults and latest frame."""

    frame_id: str
    space: computer.Space


def frame_arguments(frame: computer.ScreenshotResponse) -> FrameArguments:
    return {"frame_id": frame.frame_id, "space": "frame"}


def picture_of(result: ModelWithImage) -> Image.Image:
    if result.image is None:
        raise Failed("a new frame: expected an image block, saw none")
    try:
        return Image.open(io.BytesIO(result.image.data)).convert("RGB")
    except OSError as error:
        raise Failed(f"a new frame: expected {result.image.mime_type}, saw bytes that don't decode") from error


def colour_at(picture: Image.Image, x: int, y: int) -> Colour:
    return cast(Colour, picture.getpixel((x, y)))


@contextmanager
def pointer_put_back(subject: Subject) -> Iterator[None]:
    if not subject.declares(computer_pointer.URI):
        yield
        return
    client = subject.client
    was = client.computer_pointer.position().screen
    try:
        yield
    finally:
        frame = client.computer.screenshot()
        x, y = (was.x + 0.5) * frame.width / frame.display.width, (was.y + 0.5) * frame.height / frame.display.height
        if 0 <= x < frame.width and 0 <= y < frame.height:
            client.computer_pointer.move(x=x, y=y, **frame_arguments(frame))
