"""The clipboard group: methods for the controller, and the same as hidden tools. No error quotes the text."""

from deskspec.computer.context import ComputerContext
from deskspec.computer.driver import Clipboard
from deskspec.contract import Context
from deskspec.generated.clipboard import (
    MAX_TEXT_BYTES,
    READ_TIMEOUT_S,
    AgentReadRequest,
    AgentWriteRequest,
    ClipboardHandler,
    ClipboardTooLargeError,
    Content,
    Params,
    ReadRequest,
    WriteRequest,
    Written,
)


class ClipboardControl(ClipboardHandler):
    def __init__(self, computer: ComputerContext, clipboard: Clipboard) -> None:
        self._computer = computer
        self._clipboard = clipboard

    def card_params(self) -> Params:
        return Params(selections=list(self._clipboard.selections), max_text_bytes=MAX_TEXT_BYTES)

    async def read(self, request: ReadRequest, context: Context) -> Content:
        return await self._clipboard.read(request.selection, request.timeout_s or READ_TIMEOUT_S)

    async def write(self, request: WriteRequest, context: Context) -> Written:
        if (size := len(request.text.encode())) > MAX_TEXT_BYTES:
            raise ClipboardTooLargeError(f"text: it has {size} bytes as UTF-8, and the most is {MAX_TEXT_BYTES}")
        async with self._computer.queue.turn(
            context.role
        ):  # So that it can't come between the keys of another's paste.
            await self._clipboard.write(request.selection, request.text)
        return Written(length=len(request.text))

    async def agent_read(self, request: AgentReadRequest, context: Context) -> Content:
        await self._computer.readiness.require()
        content = await self.read(ReadRequest(), context)
        if content.text and len(content.text) > request.max_length:
            return Content(kind="text", text=content.text[: request.max_length], truncated=True)
        return content

    async def agent_write(self, request: AgentWriteRequest, context: Context) -> Written:
        await self._computer.readiness.require()
        return await self.write(WriteRequest(text=request.text), context)
