"""One viewer's WebSocket, from its hello to its close."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import get_args

from starlette.types import Message
from starlette.websockets import WebSocket, WebSocketDisconnect

from deskspec.contract import CodedError, JsonObject, Model
from deskspec.contract.validation import Validator
from deskspec.generated import view
from deskspec.generated import view_messages as messages
from deskspec.generated.core import PermissionDeniedError, UnauthorizedError
from deskspec.generated.view import MAX_HISTORY
from deskspec.generated.view_messages import Action, Company, Refusal
from deskspec.server import Access
from deskspec.server.encoding import to_json
from deskspec.server.limits import parse_json
from deskspec.viewer.live.capture import SharedCapture
from deskspec.viewer.live.hub import ViewerHub
from deskspec.viewer.live.input import Input, ViewerInput
from deskspec.viewer.live.input_log import InputLog

_Message = messages.Hello | messages.Shown | messages.TakeOver | messages.GiveBack | Input
_MODELS = {model.model_fields["type"].default: model for model in get_args(_Message)}
_VALIDATORS = {name: Validator(messages.SCHEMAS[model.__name__]) for name, model in _MODELS.items()}
_MAX_REASON_BYTES = 123  # All that a close frame holds.

MAX_ACTIONS = 2 * MAX_HISTORY  # A page's worth, since a call is told twice. Older ones are dropped, and counted.


class Outbox:
    """Messages queued for one viewer. Putting never waits. Only the latest `Company` and `Refusal` are kept."""

    def __init__(self, missed: int = 0) -> None:
        self._latest: dict[str, Company | Refusal] = {}
        self._events: deque[JsonObject] = deque(maxlen=MAX_ACTIONS)
        self._missed = missed
        self._filled = asyncio.Event()

    def put(self, message: Company | Refusal) -> None:
        self._latest[message.type] = message
        self._filled.set()

    def put_event(self, event: JsonObject) -> None:
        self._missed += len(self._events) == MAX_ACTIONS
        self._events.append(event)
        self._filled.set()

    async def take(self) -> Company | Refusal | Action:
        while not (self._latest or self._events):
            self._filled.clear()
            await self._filled.wait()
        if self._latest:
            return self._latest.pop(next(iter(self._latest)))
        missed, self._missed = self._missed, 0
        return Action(event=self._events.popleft(), missed=missed)


class _RejectedError(Exception):
    """Closes the socket with this code and reason."""

    def __init__(self, code: int, reason: str) -> None:
        self.code = code
        self.reason = reason.encode("ascii", "replace")[:_MAX_REASON_BYTES].decode()


async def serve_viewer(socket: WebSocket, hub: ViewerHub, access: Access) -> None:
    try:
        await socket.accept()
        await _admit(socket, hub, access)
        await _SocketViewer(socket, hub, access).run()
    except* WebSocketDisconnect:
        pass
    except* _RejectedError as errors:
        error = errors.exceptions[0]
        assert isinstance(error, _RejectedError)
        with suppress(WebSocketDisconnect):
            await _send_raw(socket, {"type": "websocket.close", "code": error.code, "reason": error.reason})


async def _admit(socket: WebSocket, hub: ViewerHub, access: Access) -> None:
    try:
        async with asyncio.timeout(view.HELLO_WITHIN_S):
            hello = await _receive(socket)
    except TimeoutError:
        raise _RejectedError(view.CLOSE_NO_HELLO, "no hello came") from None
    if not isinstance(hello, messages.Hello):
        raise _RejectedError(view.CLOSE_BAD_MESSAGE, "the first message must be hello")
    if not access.may_watch(hello.token):
        raise _RejectedError(view.CLOSE_UNAUTHORIZED, "this needs the view token or the control token")
    if hub.is_full:
        raise _RejectedError(view.CLOSE_FULL, f"{view.MAX_VIEWERS} viewers are watching already")


class _SocketViewer:
    """An admitted viewer: sends it pictures and events, and takes its input."""

    def __init__(self, socket: WebSocket, hub: ViewerHub, access: Access) -> None:
        self._socket = socket
        self._hub = hub
        self._access = access
        self._outbox = Outbox(missed=hub.history.dropped)
        self._input = ViewerInput(hub.computer, InputLog(hub.activity, hub.prompts), self._refuse)
        self._shown = asyncio.Event()

    def on_viewers_changed(self, company: messages.Company) -> None:
        self._outbox.put(company)

    def lose_control(self) -> None:
        self._input.drop()

    async def run(self) -> None:
        """Ends only by an exception."""
        async with self._hub.connected(self) as capture:
            with self._hub.history.subscribed(self._outbox.put_event):
                await self._send(messages.Welcome(name=self._hub.name, needs_token=not self._access.may_control("")))
                async with asyncio.TaskGroup() as tasks:
                    for work in (self._listen(), self._send_pictures(capture), self._send_outbox(), self._input.run()):
                        tasks.create_task(work)

    async def _listen(self) -> None:
        while True:
            try:
                self._handle(await _receive(self._socket))
            except CodedError as error:
                self._refuse(error)
            await asyncio.sleep(0)  # Receiving doesn't yield while messages are queued.

    def _handle(self, message: _Message) -> None:
        match message:
            case messages.Hello():
                raise _RejectedError(view.CLOSE_BAD_MESSAGE, "hello came twice")
            case messages.Shown():
                self._shown.set()
            case messages.TakeOver():
                if not self._access.may_control(message.token):
                    raise UnauthorizedError("that isn't the control token")
                self._hub.give_control(self)
            case _ if self._hub.in_control is not self:
                raise PermissionDeniedError("this view is read-only until you take over")
            case messages.GiveBack():
                self._hub.give_control(None)
                self._input.offer(messages.LetGo())
            case _:
                self._input.offer(message)

    async def _send_pictures(self, capture: SharedCapture) -> None:
        serial = 0
        while True:
            serial = await self._send_update(capture, serial)
            await self._shown.wait()

    async def _send_update(self, capture: SharedCapture, since: int) -> int:
        update = await capture.update_since(since)
        if isinstance(update.message, messages.Picture):
            self._shown.clear()
        else:
            self._shown.set()
        await self._send(update.message)
        for png in update.pngs:
            await _send_raw(self._socket, {"type": "websocket.send", "bytes": png})
        return update.serial

    async def _send_outbox(self) -> None:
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
        raise _RejectedError(view.CLOSE_BAD_MESSAGE, "a message must be a JSON object of a known type") from None
    if fault := validator.fault(value):
        raise _RejectedError(view.CLOSE_BAD_MESSAGE, fault.message)
    message: _Message = _MODELS[value["type"]].from_wire(value)
    return message
