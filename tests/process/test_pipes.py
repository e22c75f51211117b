"""The pipe reader's ways of reading."""

import os

import pytest

from deskspec.process.pipes import PipeReader


@pytest.mark.parametrize(
    ("head", "tail", "kept"),
    [
        (3, 0, (b"abc", b"", True)),
        (0, 2, (b"", b"ef", True)),
        (2, 2, (b"ab", b"ef", True)),
        (4, 2, (b"abcd", b"ef", False)),
        (6, 0, (b"abcdef", b"", False)),
    ],
)
async def test_it_keeps_the_ends_and_says_whether_it_dropped_any(head, tail, kept):
    with PipeReader().keep(head=head, tail=tail) as pipe:
        os.write(pipe.writer, b"abc")
        assert pipe.poll()
        os.write(pipe.writer, b"def")
    assert (pipe.head, pipe.tail, pipe.truncated) == kept


async def test_a_streams_last_chunk_can_be_read_after_it_is_closed():
    with PipeReader() as pipe:
        os.write(pipe.writer, b"first")
        assert await pipe.read() == b"first"
        os.write(pipe.writer, b"last")
    assert [await pipe.read(), await pipe.read()] == [b"last", b""]
