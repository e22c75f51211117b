"""An episode's video."""

import asyncio
import shutil
import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from deskspec.computer import Driver
from deskspec.contract import UsageError
from deskspec.generated.computer_recording import Manifest, RecordingLimits
from deskspec.generated.episode_format import SEGMENTS_FOLDER, VIDEO_FILE, Video
from deskspec.recording.manager import Destination, RecordingManager

if TYPE_CHECKING:
    from deskspec.recording.recording import Recording

_LONGEST_MISSING_END_S = 5  # More than a recorder takes to come back after a reset.


class EpisodeVideo:
    """Records one episode, with a `RecordingManager` of its own. Get one from `start`, and `finish` it."""

    def __init__(
        self, folder: Path, manager: RecordingManager, recording: "Recording", video: Video, zero: float
    ) -> None:
        self._folder, self._manager, self._recording, self._zero = folder, manager, recording, zero
        self._zero_s = time.time() - (time.monotonic() - zero)  # By the manifest's clock, which is also taken once.
        self.video = video
        """Until `finish`, its offset is that of the first picture's arrival, which is a little late."""

    @classmethod
    async def start(cls, driver: Driver, limits: RecordingLimits, fps: int | None, folder: Path, zero: float) -> Self:
        """`zero` is the monotonic time at which the episode began."""
        # The limit on duration is for the controller's recordings. An episode gets the longest that there is.
        limits = limits.model_copy(update={"max_duration_s": RecordingLimits().max_duration_s})
        manager = RecordingManager(driver, limits, None, scratch=folder / SEGMENTS_FOLDER)
        recording = await manager.start(Destination(folder, subfolder=SEGMENTS_FOLDER), fps=fps)
        video = Video(offset_s=round(time.monotonic() - zero, 3), fps=fps or manager.default_fps)
        return cls(folder, manager, recording, video, zero)

    async def finish(self) -> str | None:
        """Stop, and leave one video. Give what is wrong with it, if anything."""
        end_s = self._zero_s + time.monotonic() - self._zero
        try:
            manifest = await self._recording.end()
        finally:
            await self._manager.close()
        if manifest.started_at:
            self.video = Video(offset_s=round(_seconds(manifest.started_at) - self._zero_s, 3), fps=self.video.fps)
        unjoined = await asyncio.to_thread(self._join) if manifest.segments else None
        return _problem(manifest, end_s) or unjoined

    def _join(self) -> str | None:
        from deskspec.recording import join_recording

        try:
            problems = join_recording(self._recording.folder, self._folder / VIDEO_FILE).problems
        except UsageError as error:
            return str(error)
        if not problems:
            shutil.rmtree(self._folder / SEGMENTS_FOLDER, ignore_errors=True)
        return "; ".join(problems) or None


def _problem(manifest: Manifest, end_s: float) -> str | None:
    if manifest.ended_by == "error":
        return f"the recording broke: {manifest.error}"
    if manifest.ended_by == "limit":
        return "the recording stopped early: the disk ran low, or it reached the longest duration"
    if manifest.ended_at is None:
        return "the recording got no picture"
    if (missing_s := end_s - _seconds(manifest.ended_at)) > _LONGEST_MISSING_END_S:
        return f"the recording got no picture in the last {missing_s:.0f} s"
    return None


def _seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()
