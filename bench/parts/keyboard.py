"""Typing into a text field in Chromium, checked against what the field then holds."""

import random
import string
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial

from Xlib import XK

from bench.client import Client, Sample
from bench.kiosk import Kiosk, open_kiosk
from bench.report import Options, Report, timing
from bench.servers import open_deskspec, open_reference
from deskspec.x11.connection import Connection, XlibDisplay
from deskspec.x11.input.devices import Devices

_CALLS = 3
_ASCII = string.ascii_letters + string.digits + string.punctuation + " " * 16
_CYRILLIC = [chr(code) for code in range(0x430, 0x450)]
_HAN = [chr(code) for code in range(0x4E00, 0x9FA0)]


@dataclass(frozen=True)
class _Text:
    """A kind of text to type, and how to draw its characters."""

    name: str
    draw: Callable[[random.Random], list[str]]


_PLAIN = _Text("1,000 ASCII", lambda rng: rng.choices(_ASCII, k=1000))
_LONG = _Text("10,000 ASCII", lambda rng: rng.choices(_ASCII, k=10_000))
_TEXTS = (
    _PLAIN,
    _LONG,
    _Text("200 Cyrillic", lambda rng: rng.choices(_CYRILLIC, k=200)),
    # The worst case: no character's key is left from an earlier one.
    _Text("200 Han, all different", lambda rng: rng.sample(_HAN, 200)),
)


async def measure(options: Options) -> Report:
    report = Report("One `computer_type` into Chromium, with both delays at 0, in ms: median (p99).")
    calls = options.calls or _CALLS
    async with open_kiosk(options.sizes[0]) as kiosk:
        async with open_deskspec(kiosk.address) as ours:
            for text in _TEXTS:
                report.rows.append(await _row(kiosk, "deskspec", partial(_call, ours.client), text, calls))
        async with open_reference(kiosk.address) as reference:
            report.rows.append(await _row(kiosk, "reference", partial(_call, reference.client), _PLAIN, calls))
        async with Connection.open(kiosk.address) as connection:
            for text in (_PLAIN, _LONG):
                report.rows.append(await _row(kiosk, "floor", partial(_send_raw, connection), text, calls))
    return report


async def _call(client: Client, text: str) -> Sample:
    return await client.call("computer_type", text=text)


async def _send_raw(connection: Connection, text: str) -> Sample:
    """No server: the key events of an ASCII text, packed before the clock starts and written at once."""

    def send(display: XlibDisplay) -> Sample:
        devices, shift = Devices(display), display.keysym_to_keycode(XK.XK_Shift_L)
        is_shifted = False
        for character in text:
            keycode, level = next(iter(display.keysym_to_keycodes(ord(character))))
            if bool(level) != is_shifted:
                devices.key(shift, down=(is_shifted := bool(level)))
            devices.key(keycode, down=True)
            devices.key(keycode, down=False)
        devices.key(shift, down=False)
        start = time.monotonic()
        display.sync()
        return Sample(start, time.monotonic(), b"")

    return await connection.call(send)


async def _row(
    kiosk: Kiosk, sender: str, type_text: Callable[[str], Awaitable[Sample]], text: _Text, calls: int
) -> dict[str, str]:
    answered, arrived, wrong = [], [], 0
    for seed in range(calls):
        sent = "".join(text.draw(random.Random(seed)))
        await kiosk.show_empty_field()
        sample = await type_text(sent)
        received, last_key = await kiosk.typed(len(sent))
        answered.append(sample.milliseconds)
        arrived.append(1000 * (last_key - sample.start))
        wrong += _differences(sent, received)
    return {
        "Characters": text.name,
        "Server": sender,
        "Calls": str(calls),
        "The call": timing(answered),
        "Until the page has the last": timing(arrived),
        "Lost or wrong": str(wrong),
    }


def _differences(sent: str, received: str) -> int:
    if sent == received:  # Matching takes long for a long text.
        return 0
    matched = sum(block.size for block in SequenceMatcher(None, sent, received, autojunk=False).get_matching_blocks())
    return max(len(sent), len(received)) - matched
