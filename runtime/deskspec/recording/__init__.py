"""Video of a computer's screen. FFmpeg is loaded when the first recording starts."""

from typing import TYPE_CHECKING

from deskspec.recording.handler import HomeRecordings
from deskspec.recording.limits import recording_limits
from deskspec.recording.studio import Destination, Studio, open_studio

if TYPE_CHECKING:
    from deskspec.recording.join import JoinedVideo, join_recording

__all__ = [
    "Destination",
    "HomeRecordings",
    "JoinedVideo",
    "Studio",
    "join_recording",
    "open_studio",
    "recording_limits",
]


def __getattr__(name: str) -> object:
    # Joining brings FFmpeg, which a desktop that records nothing shouldn't pay for.
    if name not in ("JoinedVideo", "join_recording"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from deskspec.recording import join

    return getattr(join, name)
