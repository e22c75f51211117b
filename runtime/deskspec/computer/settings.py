"""The computer's settings: read once from JSON, then changed by the controller."""

import json

from deskspec.computer.driver import KeyTiming
from deskspec.contract import UsageError
from deskspec.contract.fitting import fault_of
from deskspec.generated.computer import SCHEMAS, SETTINGS_VARIABLE, Settings


def load_settings(text: str | None) -> Settings:
    """Read the value of the settings variable. None or a blank means the defaults."""
    if text is None or not text.strip():
        return Settings()
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f'{SETTINGS_VARIABLE} is not JSON ({error}); write it like {{"queue_wait_s": 5}}') from None
    if fault := fault_of(SCHEMAS["Settings"], value):
        problem = f"{fault.message}; {fault.hint}" if fault.hint else fault.message
        raise UsageError(f"{SETTINGS_VARIABLE}: {' '.join(problem.split())}")
    return Settings.from_wire(value)


class LiveSettings:
    """The settings in force."""

    def __init__(self, initial: Settings) -> None:
        self.initial = self.current = initial

    def change(self, **values: object) -> None:
        """Take values that are already validated. None leaves one as it is."""
        self.current = self.current.model_copy(
            update={key: value for key, value in values.items() if value is not None}
        )

    @property
    def key_timing(self) -> KeyTiming:
        return KeyTiming(self.current.tap_hold_ms, self.current.type_delay_ms)
