"""A served recording extension, over a driver whose video the test supplies."""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from deskspec.computer import RecordedFrame, Recorder
from deskspec.data import Home
from deskspec.generated.computer_recording import RECORDINGS_FOLDER, ComputerRecordingAsyncClient, RecordingLimits
from deskspec.imaging import Pixels
from deskspec.process.user import session_user
from deskspec.recording.handler import HomeRecordings
from deskspec.recording.manager import open_recording_manager
from tests.support.fake_driver import FakeDriver
from tests.support.serving import Served, served
from tests.support.store import QUICK
from tests.support.video import decode
from tests.support.waiting import eventually

RED, GREEN, BLUE = (220, 30, 30), (30, 200, 30), (30, 30, 220)


def plain(colour, width=64, height=48):
    return Pixels(np.full((height, width, 3), colour, np.uint8), "RGB")


class FakeRecorder(Recorder):
    """Streams what it is shown, and raises what it is given to raise."""

    def __init__(self, first=None):
        self.picture = first or plain(RED)
        self.queues = set()

    def show(self, item):
        if isinstance(item, Pixels):
            self.picture = item
        for queue in self.queues:
            queue.put_nowait(item)

    async def record(self, hints):
        item, queue = self.picture, asyncio.Queue()
        self.queues.add(queue)
        try:
            while isinstance(item, Pixels):
                yield RecordedFrame(item)
                item = await queue.get()
            raise item
        finally:
            self.queues.remove(queue)


@dataclass
class Harness:
    server: Served
    driver: FakeDriver
    root: Path

    @property
    def api(self) -> ComputerRecordingAsyncClient:
        return self.server.client.computer_recording

    async def start(self, request_id="one", **options):
        return (await self.api.start(request_id=request_id, **options)).recording_id

    async def end(self, recording_id, **options):
        return await self.api.end(recording_id=recording_id, **options)

    def on_disk(self, recording_id):
        path = self.root / recording_id / "manifest.json"
        return json.loads(path.read_text()) if path.exists() else {"segments": [], "ended_by": None}

    def videos(self, manifest):
        return [decode(self.root / segment.path) for segment in manifest.segments]

    async def closed(self, recording_id, count):
        """Wait until the manifest on disk lists that many segments."""
        await eventually(lambda: len(self.on_disk(recording_id)["segments"]) >= count)

    async def opened(self, recording_id, index):
        await eventually((self.root / recording_id / f"{index:04}.open.mp4").exists)

    async def cut(self, recording_id, index):
        """Close that segment, by changing the screen's size."""
        await self.opened(recording_id, index)
        self.driver.recorder.show(plain(GREEN, 66 + 2 * index))
        await self.opened(recording_id, index + 1)


@asynccontextmanager
async def open_harness(home, recorder=None, driver=None, **limits):
    driver = driver or FakeDriver(160, 120)
    driver.recorder = recorder
    if user := session_user(None):
        os.chown(home, user.uid, user.gid)
    async with (
        open_recording_manager(driver, RecordingLimits(**limits), QUICK) as manager,
        served([HomeRecordings(manager, Home(home, user))]) as server,
    ):
        yield Harness(server, driver, home / RECORDINGS_FOLDER)
