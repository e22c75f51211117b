"""One client: an agent over MCP and a controller over HTTP, with one role and a seeded choice of calls."""

import base64
import random
import string
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Literal, TypeVar

from bench.soak.outcome import Input
from deskspec.client import AsyncClient
from deskspec.contract import CodedError
from deskspec.generated import computer, core, data_objects

SCREEN = (1280, 800)
OWN_KEYS = ("ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "Home", "End", "PageUp", "PageDown")
"""One for each client. A client also has its own digit to begin texts with, and its own columns of pixels."""

_T = TypeVar("_T")
_PAGE_X, _PAGE_Y = range(40, 1240), range(240, 760)  # Clear of the browser's bars and the window's edges.
_ASCII = string.ascii_letters + string.punctuation + "    \n"
_NON_LATIN = "".join(  # Far more than there are spare keys, so they are rebound all the time.
    chr(point) for start, count in [(0x3B1, 17), (0x430, 32), (0x5D0, 27), (0x4E00, 200), (0x1F600, 40)]
    for point in range(start, start + count)
)  # fmt: skip
_SIGNATURES = {"png": b"\x89PNG", "jpeg": b"\xff\xd8\xff"}


class WrongAnswerError(Exception):
    """A call succeeded with the wrong result, or should have been refused."""


class Caller:
    """Makes one client's calls, and remembers the input that was acknowledged."""

    def __init__(self, number: int, seed: int, agent: AsyncClient, controller: AsyncClient) -> None:
        self.inputs: list[Input] = []
        self.notches = 0
        self._number, self._agent, self._controller = number, agent, controller
        self._random = random.Random(f"{seed}/{number}")
        self._frame_id: str | None = None
        self._file = f"Documents/client-{number}.bin"
        self._content: bytes | None = None
        # In percent. Input is the dear part: the browser handles it, and the recording encodes what it draws.
        self._mix: dict[Callable[[], Awaitable[None]], float] = {
            self._click: 12,
            self._type_ascii: 3.5,
            self._type_non_latin: 0.5,
            self._key: 2,
            self._scroll: 1.9,
            self._drag: 0.05,
            self._click_and_settle: 0.05,
            self._png: 3,
            self._jpeg: 2,
            self._zoom: 3,
            self._pointer_position: 12,
            self._refused_tool: 16,
            self._refused_method: 10,
            self._command: 3,
            self._data_add: 3,
            self._data_get: 8,
            self._browser_record: 4,
            self._readiness: 1,
            self._recordings: 15,
        }

    async def make_calls(self, count: int) -> None:
        for step in self._random.choices(list(self._mix), list(self._mix.values()), k=count):
            await step()

    async def _click(self, *, screenshot: bool = False) -> None:
        x, y = self._point()
        button = self._random.choice(["left", "left", "left", "right", "middle"])
        count = self._random.choice([1, 1, 1, 2, 3])
        modifiers = self._modifiers()
        await self._in_frame(
            self._agent.computer.click, x=x, y=y, button=button, count=count, modifiers=modifiers, screenshot=screenshot
        )
        where = f"{'+'.join([*modifiers, button])} {x},{y}"
        self.inputs.append((f"down {where}", f"up {where}") * count)

    async def _click_and_settle(self) -> None:
        await self._click(screenshot=True)

    async def _drag(self) -> None:
        start, end = self._point(), self._point()
        await self._in_frame(self._agent.computer.drag, path=[[*start], [*end]], duration_ms=0)
        self.inputs.append((f"down left {start[0]},{start[1]}", f"up left {end[0]},{end[1]}"))

    async def _scroll(self) -> None:
        x, y = self._point()
        amount = self._random.randint(1, 5)
        await self._in_frame(self._agent.computer.scroll, x=x, y=y, direction="down", amount=amount)
        self.notches += amount

    async def _type_ascii(self) -> None:
        await self._type(_ASCII, longest=12)

    async def _type_non_latin(self) -> None:
        await self._type(_NON_LATIN, longest=6)

    async def _type(self, alphabet: str, longest: int) -> None:
        text = f"{self._number}{''.join(self._random.choices(alphabet, k=self._random.randint(1, longest)))}"
        await self._agent.computer.type_text(text=text)
        self.inputs.append(tuple(f"text {character}" for character in text))

    async def _key(self) -> None:
        keys, repeat = [*self._modifiers(), OWN_KEYS[self._number]], self._random.randint(1, 3)
        await self._agent.computer.key(keys=keys, repeat=repeat)
        self.inputs.append((f"key {'+'.join(keys)}",) * repeat)

    async def _png(self) -> None:
        await self._screenshot("png")

    async def _jpeg(self) -> None:
        await self._screenshot("jpeg")

    async def _screenshot(self, kind: Literal["png", "jpeg"]) -> None:
        frame = await self._agent.computer.screenshot(format=kind)
        _expect_picture(frame, kind, SCREEN)
        self._frame_id = frame.frame_id

    async def _zoom(self) -> None:
        left, top, width, height = (self._random.randint(1, 400) for _ in range(4))
        frame = await self._in_frame(self._agent.computer.screenshot, region=[left, top, left + width, top + height])
        _expect_picture(frame, "png", (width, height))

    async def _pointer_position(self) -> None:
        await self._in_frame(self._agent.computer_pointer.position)

    async def _refused_tool(self) -> None:
        tools = self._agent.computer
        match self._random.randrange(3):
            case 0:
                await _expect_refusal(tools.key(keys=["ctrl+c"]), core.InvalidArgumentError)
            case 1:
                await _expect_refusal(tools.type_text(text="never\0typed"), core.InvalidArgumentError)
            case _:
                await _expect_refusal(tools.click(x=500, y=500, frame_id="f0"), core.StaleFrameError)

    async def _refused_method(self) -> None:
        """An agent's token doesn't open the controller's methods."""
        await _expect_refusal(self._agent.computer_exec.run(argv=["true"], request_id="never"), core.UnauthorizedError)

    async def _command(self) -> None:
        word = self._random.randbytes(16).hex()
        result = await self._controller.computer_exec.run(argv=["echo", word], request_id=word)
        _expect("a command's result", (result.exit_code, result.stdout), (0, f"{word}\n"))

    async def _data_add(self) -> None:
        self._content = self._random.randbytes(self._random.randint(1, 32_768))
        file = core.FileWithBytes(bytes=base64.b64encode(self._content).decode())
        part = core.FilePart(file=file, metadata={data_objects.URI: {"path": self._file}})
        await self._controller.core.data_add(parts=[part])

    async def _data_get(self) -> None:
        parts = (await self._controller.core.data_get(paths=[self._file])).to_wire()["parts"]
        contents = [base64.b64decode(part["file"]["bytes"]) for part in parts]
        _expect(self._file, contents, [self._content] if self._content else [])

    async def _browser_record(self) -> None:
        record = await self._controller.app("chromium").browser.record()
        _expect("tabs and launches", ([tab.title for tab in record.tabs], len(record.launches)), (["Soak"], 1))

    async def _readiness(self) -> None:
        status = await self._controller.computer_ready.status()
        _expect(f"readiness in {status}", status.ready, True)

    async def _recordings(self) -> None:
        listed = await self._controller.computer_recording.list_recordings()
        _expect("running recordings", len(listed.recordings), 1)

    async def _in_frame(self, tool: Callable[..., Awaitable[_T]], **arguments: Any) -> _T:
        """As an agent does, look again when the other clients' screenshots have pushed our frame out."""
        if self._frame_id is not None:
            with suppress(core.StaleFrameError):
                return await tool(frame_id=self._frame_id, **arguments)
        await self._png()
        return await tool(frame_id=self._frame_id, **arguments)

    def _point(self) -> tuple[int, int]:
        return self._random.choice(_PAGE_X[self._number :: len(OWN_KEYS)]), self._random.choice(_PAGE_Y)

    def _modifiers(self) -> list[str]:
        return ["Shift"] if self._random.random() < 0.2 else []


def _expect(what: str, got: object, expected: object) -> None:
    if got != expected:
        raise WrongAnswerError(f"{what}: {got!r:.200}, not {expected!r:.200}")


def _expect_picture(frame: computer.ScreenshotResponse, kind: str, size: tuple[int, int]) -> None:
    _expect("a frame's size", (frame.width, frame.height), size)
    _expect("an image's start", frame.image and frame.image.data[: len(_SIGNATURES[kind])], _SIGNATURES[kind])


async def _expect_refusal(call: Awaitable[object], error: type[CodedError]) -> None:
    try:
        result = await call
    except error as refusal:
        _expect(f"applied, after {refusal.code}", refusal.applied, "no")
    else:
        raise WrongAnswerError(f"{result!r:.200}, not {error.code}")
