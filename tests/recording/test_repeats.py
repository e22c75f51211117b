"""Repeated pictures bypass the encoder, and a strict decoder can't tell."""

import av
import numpy as np
import pytest

from deskspec.imaging import Pixels
from deskspec.recording.mp4 import Converter, SegmentWriter
from deskspec.recording.segmenter import Size


@pytest.mark.parametrize("size", [Size(2, 2), Size(642, 482), Size(4096, 2048)])
def test_repeats_and_changes_decode_in_any_mix(tmp_path, size):
    levels = [40] * 3 + [80] + [120] * 18 + [160, 200] + [40] * 20
    pictures = {
        level: Converter(None).convert(Pixels(np.full((size.height, size.width, 4), level, np.uint8), "BGRX"))
        for level in set(levels)
    }
    with (tmp_path / "plain").open("w+b") as plain, (tmp_path / "open").open("w+b") as fragmented:
        writer = SegmentWriter(size, 10, plain=plain, fragmented=fragmented)
        for index, level in enumerate(levels):
            writer.write(pictures[level], 100 * index)
        writer.finish(100 * len(levels))
    with av.open(tmp_path / "plain") as container:
        container.streams.video[0].codec_context.options = {"err_detect": "explode+bitstream+careful"}
        packets = [packet for packet in container.demux(video=0) if packet.size]
        corners = [int(frame.to_ndarray()[size.height - 1, -1]) for packet in packets for frame in packet.decode()]
    assert corners == pytest.approx([16 + level * 219 / 255 for level in levels], abs=4)
    assert [index for index, packet in enumerate(packets) if packet.is_keyframe] == [0, 20, 40]
    assert max(packet.size for packet in packets[5:20]) < 16
    numbers = [int.from_bytes(bytes(packet)[5:7]) >> 5 & 15 for packet in packets if not packet.is_keyframe]
    assert numbers == [index % 20 % 16 for index in range(len(levels)) if index % 20]
