"""Settling a computer's limits on recording."""

from collections.abc import Mapping

from deskspec.computer import Driver
from deskspec.contract import UsageError
from deskspec.contract.validation import Validator
from deskspec.generated.computer_recording import SCHEMAS, RecordingLimits


def recording_limits(driver: Driver, chosen: Mapping[str, object] | None) -> RecordingLimits | None:
    """The driver's limits with the user's laid over them, or None if either has turned recording off."""
    if not isinstance(driver.recording, RecordingLimits | None):
        raise UsageError(f"{type(driver).__name__}.recording must be a RecordingLimits or None")
    if driver.recording is None and chosen:
        raise UsageError(f"{type(driver).__name__} can't be recorded; leave out the recording limits")
    if driver.recording is None or chosen is None:
        return None
    limits = {**driver.recording.to_wire(), **chosen}
    if fault := Validator(SCHEMAS["RecordingLimits"]).fault(limits):
        raise UsageError("recording: " + "; ".join(filter(None, (fault.message, fault.hint))))
    return RecordingLimits.from_wire(limits)
