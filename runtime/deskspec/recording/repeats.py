"""H.264 frames that say "the same picture again", written without the encoder.

x264 needs 5 to 10 ms to find out that a 1080p picture hasn't changed. The answer is always the same few bytes: a P
slice that skips every macroblock (H.264, 7.3.3 and 7.3.4). The frames that x264 makes afterwards must be numbered
after ours.
"""

import re

from deskspec.recording.segmenter import Size

# Parameter sets for which the bits below are right: Baseline, a 4-bit frame_num, pictures in decoding order, one
# reference, CAVLC and no weighting. x264 writes them for `ultrafast`.
_KNOWN_PARAMETERS = re.compile(rb"\x00\x00\x01\x67\x42..\xda.*\x00\x00\x01\x68\xce", re.DOTALL)
_P_SLICE = b"\x00\x00\x00\x01\x41"
_BEFORE_NUMBER = "1" + "00110" + "1"  # From the first macroblock, type P, parameter set 0.
_AFTER_NUMBER = "000" + "1" + "010"  # Default references and marking, the same quantiser, no deblocking.
_NUMBERS = 16
_NUMBER_SHIFT = 5  # Of frame_num within a slice's first two bytes.
_MACROBLOCK = 16
_FALSE_START_CODE = re.compile(rb"\x00\x00(?=[\x00-\x03])")


class RepeatFrameWriter:
    """Writes repeat frames, and numbers all frames since a keyframe, the encoder's and our own."""

    def __init__(self, size: Size, parameters: bytes) -> None:
        self.are_possible = bool(_KNOWN_PARAMETERS.search(parameters))
        self.since_keyframe = 0
        macroblocks = -(-size.width // _MACROBLOCK) * -(-size.height // _MACROBLOCK)
        bits = f"{_BEFORE_NUMBER}0000{_AFTER_NUMBER}{_exp_golomb(macroblocks)}1"
        bits += "0" * (-len(bits) % 8)
        self._repeat = _P_SLICE + _FALSE_START_CODE.sub(b"\x00\x00\x03", int(bits, 2).to_bytes(len(bits) // 8))

    def repeat(self) -> bytes:
        return self.numbered(self._repeat)

    def numbered(self, p_frame: bytes) -> bytes:
        """A frame that isn't a keyframe, with the next number."""
        self.since_keyframe += 1
        if not self.are_possible:
            return p_frame
        at = p_frame.index(_P_SLICE[1:]) + len(_P_SLICE) - 1
        header = int.from_bytes(p_frame[at : at + 2]) & ~(_NUMBERS - 1 << _NUMBER_SHIFT)
        header |= self.since_keyframe % _NUMBERS << _NUMBER_SHIFT
        return p_frame[:at] + header.to_bytes(2) + p_frame[at + 2 :]


def _exp_golomb(value: int) -> str:
    bits = f"{value + 1:b}"
    return "0" * (len(bits) - 1) + bits
