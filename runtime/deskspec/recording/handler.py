"""The `computer-recording` extension."""

import asyncio

from deskspec._util.concurrency import run_shielded
from deskspec.contract import Context
from deskspec.data import Home
from deskspec.generated import computer_recording as wire
from deskspec.generated.core import UnsupportedError
from deskspec.recording.manager import Destination, RecordingManager


class HomeRecordings(wire.ComputerRecordingHandler):
    """Records into the session's home."""

    def __init__(self, manager: RecordingManager, home: Home) -> None:
        self._manager = manager
        self._destination = Destination(home.path, home.user, wire.RECORDINGS_FOLDER)
        self._started: dict[str, wire.StartResponse] = {}
        self._starting = asyncio.Lock()

    def card_params(self) -> wire.Params:
        manager = self._manager
        return wire.Params(
            formats=[wire.FORMAT],
            scopes=["display"],
            fps=wire.ParamsFps(default=manager.default_fps, max=manager.max_fps),
            cursor=True,
            source=manager.source,
            max_segment_s=manager.limits.max_segment_s,
            max_concurrent=manager.limits.max_concurrent,
            max_duration_s=manager.limits.max_duration_s,
        )

    async def start(self, request: wire.StartRequest, context: Context) -> wire.StartResponse:
        async with self._starting:
            if request.request_id in self._started:
                return self._started[request.request_id]
            # A caller who gives up must find the recording under its id, and not start a second one.
            return await run_shielded(self._start(request))

    async def end(self, request: wire.EndRequest, context: Context) -> wire.Manifest:
        return await self._manager.find(request.recording_id).end(request.reason, request.upload)

    async def end_all(self, request: wire.EndAllRequest, context: Context) -> wire.EndAllResponse:
        return wire.EndAllResponse(manifests=await self._manager.end_all(request.reason))

    async def list_recordings(
        self, request: wire.ListRecordingsRequest, context: Context
    ) -> wire.ListRecordingsResponse:
        capturing = [
            wire.Capturing(recording_id=each.id, started_at=each.started_at) for each in self._manager.capturing
        ]
        return wire.ListRecordingsResponse(recordings=capturing)

    async def reset(self) -> None:
        """End each recording, and free the request ids for the next episode."""
        await self._manager.end_all("reset")
        self._started.clear()

    async def _start(self, request: wire.StartRequest) -> wire.StartResponse:
        if request.scope == "window" or request.window is not None:
            raise UnsupportedError("a single window can't be recorded", hint="leave out scope and window")
        recording = await self._manager.start(
            self._destination, fps=request.fps, max_edge=request.max_edge, cursor=request.cursor, upload=request.upload
        )
        response = wire.StartResponse(recording_id=recording.id, started_at=recording.started_at, format=wire.FORMAT)
        self._started[request.request_id] = response
        if len(self._started) > wire.REMEMBERED_STARTS:
            del self._started[next(iter(self._started))]
        return response
