"""One socket, from its hello to its close."""

import asyncio
from contextlib import suppress
from typing import get_args

from starlette.types import Message
from starlette.websockets import WebSocket, WebSocketDisconnect

from deskspec.contract import CodedError, Model
from deskspec.contract.validation import Validator
from deskspec.generated import view
from deskspec.generated import view_messages as messages
from deskspec.generated.core import PermissionDeniedError, UnauthorizedError
from deskspec.server import Access
from deskspec.server.encoding import to_json
from deskspec.server.limits import parse_json
from deskspec.viewer.live.capture import SharedCapture
from deskspec.viewer.live.hub import ViewerHub
from deskspec.viewer.live.input import Input, ViewerInput
from deskspec.viewer.live.input_log import InputLog
from deskspec.viewer.live.outbox import Outbox

_Message = messages.Hello | messages.Shown | messages.TakeOver | messages.GiveBack | Input
_MODELS = {model.model_fields["type"].default: model for model in get_args(_Message)}
_VALIDATORS = {name: Validator(messages.SCHEMAS[model.__name__]) for name, model in _MODELS.items()}
_MAX_REASON_BYTES = 123  # All that a close frame holds.


class _TurnedAwayError(Exception):
    def __init__(self, code: int, reason: str) -> None:
        self.code = code
        self.reason = reason.encode("ascii", "replace")[:_MAX_REASON_BYTES].decode()


async def attend(socket: WebSocket, room: ViewerHub, access: Access) -> None:
    try:
        await socket.accept()
        await _admit(socket, room, access)
        await _Viewer(socket, room, access).run()
    except* WebSocketDisconnect:
        pass
    except* _TurnedAwayError as errors:
        error = errors.exceptions[0]
        assert isinstance(error, _TurnedAwayError)
        with suppress(WebSocketDisconnect):
            await _send_raw(socket, {"type": "websocket.close", "code": error.code, "reason": error.reason})


async def _admit(socket: WebSocket, room: ViewerHub, access: Access) -> None:
    try:
        async with asyncio.timeout(view.HELLO_WITHIN_S):
            hello = await _receive(socket)
    except TimeoutError:
        raise _TurnedAwayError(view.CLOSE_NO_HELLO, "no hello came") from None
    if not isinstance(hello, messages.Hello):
        raise _TurnedAwayError(view.CLOSE_BAD_MESSAGE, "the first message must be hello")
    if not access.may_watch(hello.token):
        raise _TurnedAwayError(view.CLOSE_UNAUTHORIZED, "this needs the view token or the control token")
    if room.is_full:
        raise _TurnedAwayError(view.CLOSE_FULL, f"{view.MAX_VIEWERS} viewers are watching already")


class _Viewer:
    def __init__(self, socket: WebSocket, room: ViewerHub, access: Access) -> None:
        self._socket = socket
        self._room = room
        self._access = access
        self._outbox = Outbox(missed=room.history.dropped)
        self._hands = ViewerInput(room.computer, InputLog(room.activity), self._refuse)
        self._shown = asyncio.Event()

    def hear(self, company: messages.Company) -> None:
        self._outbox.put(company)

    def lose_control(self) -> None:
        self._hands.drop()

    async def run(self) -> None:
        """Ends only by an exception."""
        async with self._room.visited_by(self) as camera:
            with self._room.history.following(self._outbox.put_event):
                await self._send(messages.Welcome(name=self._room.name, needs_token=not self._access.may_control("")))
                async with asyncio.TaskGroup() as tasks:
                    for work in (self._listen(), self._show(camera), self._tell(), self._hands.run()):
                        tasks.create_task(work)

    async def _listen(self) -> None:
        while True:
            try:
                self._obey(await _receive(self._socket))
            except CodedError as error:
                self._refuse(error)
            await asyncio.sleep(0)  # Receiving doesn't yield while messages are queued.

    def _obey(self, message: _Message) -> None:
        match message:
            case messages.Hello():
                raise _TurnedAwayError(view.CLOSE_BAD_MESSAGE, "hello came twice")
            case messages.Shown():
                self._shown.set()
            case messages.TakeOver():
                if not self._access.may_control(message.token):
                    raise UnauthorizedError("that isn't the control token")
                self._room.hand_to(self)
            case _ if self._room.in_control is not self:
                raise PermissionDeniedError("this view is read-only until you take over")
            case messages.GiveBack():
                self._room.hand_to(None)
                self._hands.offer(messages.LetGo())
            case _:
                self._hands.offer(message)

    async def _show(self, camera: SharedCapture) -> None:
        serial = 0
        while True:
            serial = await self._send_update(camera, serial)
            await self._shown.wait()

    async def _send_update(self, camera: SharedCapture, since: int) -> int:
        update = await camera.update_since(since)
        if isinstance(update.message, messages.Picture):
            self._shown.clear()
        else:
            self._shown.set()
        await self._send(update.message)
        for png in update.pngs:
            await _send_raw(self._socket, {"type": "websocket.send", "bytes": png})
        return update.serial

    async def _tell(self) -> None:
        while True:
            await self._send(await self._outbox.take())

    def _refuse(self, error: CodedError) -> None:
        self._outbox.put(messages.Refusal(code=error.code, message=error.message))

    async def _send(self, message: Model) -> None:
        await _send_raw(self._socket, {"type": "websocket.send", "text": to_json(message.to_wire()).decode()})


async def _send_raw(socket: WebSocket, message: Message) -> None:
    try:
        await socket.send(message)
    except RuntimeError as error:  # How Starlette and uvicorn say that the socket was closed a moment ago.
        raise WebSocketDisconnect from error


async def _receive(socket: WebSocket) -> _Message:
    try:
        received = await socket.receive()
    except RuntimeError as error:
        raise WebSocketDisconnect from error
    if received["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    try:
        value = parse_json(received["text"])
        validator = _VALIDATORS[value["type"]]
    except (KeyError, TypeError, ValueError):
        raise _TurnedAwayError(view.CLOSE_BAD_MESSAGE, "a message must be a JSON object of a known type") from None
    if fault := validator.fault(value):
        raise _TurnedAwayError(view.CLOSE_BAD_MESSAGE, fault.message)
    message: _Message = _MODELS[value["type"]].from_wire(value)
    return message
