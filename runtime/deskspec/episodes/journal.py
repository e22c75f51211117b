"""Appending events and their pictures to an episode's folder, from a thread."""

import asyncio
import json
import os
import queue
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from deskspec.client.frames import frame_path
from deskspec.contract import Image
from deskspec.generated.episode_format import EVENTS_FILE, Event

# Some seconds of the busiest callers. A disk that is further behind won't catch up, and no call may wait for it.
MAX_WAITING_EVENTS = 4096
MAX_WAITING_IMAGE_BYTES = 128 * 2**20


class Journal:
    """Writes the event log until `close`. `on_loss` is called on the event loop if something isn't written.

    A picture is given up before its event is, and writing goes on once a full disk has room again.
    """

    def __init__(self, folder: Path, on_loss: Callable[[str], None]) -> None:
        self._folder, self._on_loss = folder, on_loss
        self._loop = asyncio.get_running_loop()
        self._waiting: queue.SimpleQueue[tuple[Event | None, Image | None] | None] = queue.SimpleQueue()
        self._image_bytes_in = self._image_bytes_out = 0  # One for each thread, so that neither needs a lock.
        self._is_broken = False
        thread = ThreadPoolExecutor(1, thread_name_prefix="deskspec-episode")
        self._writing = self._loop.run_in_executor(thread, self._write_all)
        thread.shutdown(wait=False)
        self._writing.add_done_callback(self._report)

    @property
    def is_behind(self) -> bool:
        """Whether half of the room for what waits to be written is taken."""
        image_bytes = self._image_bytes_in - self._image_bytes_out
        return self._waiting.qsize() > MAX_WAITING_EVENTS // 2 or image_bytes > MAX_WAITING_IMAGE_BYTES // 2

    def add(self, event: Event | None, image: Image | None) -> None:
        if self._is_broken:
            return
        if self._waiting.qsize() >= MAX_WAITING_EVENTS:
            self._on_loss("the disk didn't keep up with the log, so events are missing")
            return
        if image and self._image_bytes_in - self._image_bytes_out + len(image.data) > MAX_WAITING_IMAGE_BYTES:
            self._on_loss("the disk didn't keep up with the log, so pictures are missing")
            image = None
        self._image_bytes_in += len(image.data) if image else 0
        self._waiting.put((event, image))

    async def close(self) -> None:
        self._waiting.put(None)
        await asyncio.wait([self._writing])

    def _report(self, writing: asyncio.Future[None]) -> None:
        if error := writing.exception():
            self._is_broken = True
            self._waiting = queue.SimpleQueue()
            self._lose(error)

    def _lose(self, error: BaseException) -> None:
        self._on_loss(f"the log can't be written: {getattr(error, 'strerror', None) or repr(error)}")

    def _write_all(self) -> None:
        with (self._folder / EVENTS_FILE).open("ab", buffering=0) as log:
            while item := self._waiting.get():
                event, image = item
                fields = event.to_wire() if event else {}
                if image:  # Before its line, so that no line names a file which isn't whole.
                    with self._surviving_failure():
                        fields["frame"] = self._store(image)
                    self._image_bytes_out += len(image.data)
                if event:
                    with self._surviving_failure():
                        _append(log, json.dumps(fields, separators=(",", ":")).encode() + b"\n")

    @contextmanager
    def _surviving_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._loop.call_soon_threadsafe(self._lose, error)

    def _store(self, image: Image) -> str:
        name = frame_path(image)
        if not (path := self._folder / name).exists():
            path.parent.mkdir(exist_ok=True)
            try:
                path.write_bytes(image.data)
            except OSError:
                path.unlink(missing_ok=True)  # The same picture may come again.
                raise
        return name


def _append(log: BinaryIO, line: bytes) -> None:
    """The whole line or none of it, since a part would invalidate the next one."""
    written = 0
    try:
        while written < len(line):
            written += log.write(line[written:])
    except OSError:
        log.truncate(log.seek(0, os.SEEK_END) - written)
        raise
