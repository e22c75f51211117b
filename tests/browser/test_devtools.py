"""The pipe, with the test in the browser's place."""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskspec.browser import BrowserGoneError, DevTools, DevToolsError, DevToolsTimeoutError, Event
from deskspec.browser.devtools import DISCONNECTED, MessageSplitter
from tests.support.waiting import eventually


@given(st.lists(st.binary(max_size=12).map(lambda data: data.replace(b"\0", b""))), st.lists(st.integers(0, 99)))
def test_however_a_stream_is_cut_it_gives_the_messages_within_the_limit(messages, cuts):
    stream, framer = b"".join(message + b"\0" for message in messages), MessageSplitter(limit=8)
    reads = [stream[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    assert [each for read in reads for each in framer.feed(read)] == [each for each in messages if len(each) <= 8]


def test_a_message_split_inside_a_character_and_two_in_one_read():
    framer = MessageSplitter()
    reads = [b'"caf', b"\xc3", b'\xa9"\0', b"1\x002\0"]
    assert [[json.loads(each) for each in framer.feed(read)] for read in reads] == [[], [], ["café"], [1, 2]]


class Peer:
    def __init__(self, incoming, outgoing):
        self.incoming, self.outgoing = incoming, outgoing

    async def calls(self):
        return [json.loads(each) for each in (await eventually(self.incoming.read)).split(b"\0")[:-1]]

    def say(self, *messages):
        self.outgoing.write(b"".join(json.dumps(message).encode() + b"\0" for message in messages))


@asynccontextmanager
async def connection(devtools):
    (its_reading, writing), (reading, its_writing) = os.pipe(), os.pipe()
    os.set_blocking(its_reading, False)
    with os.fdopen(its_reading, "rb", 0) as incoming, os.fdopen(its_writing, "wb", 0) as outgoing:
        async with devtools.connected(reading, writing):
            yield Peer(incoming, outgoing)


async def test_answers_find_their_calls_in_any_order():
    async with connection(devtools := DevTools()) as peer:
        both = asyncio.gather(devtools.call("A.a", {"x": 1}, session="s"), devtools.call("B.b"), return_exceptions=True)
        first, second = await peer.calls()
        assert first == {"id": first["id"], "method": "A.a", "params": {"x": 1}, "sessionId": "s"}
        peer.say({"id": second["id"], "error": {"message": "no such thing"}}, {"id": first["id"], "result": {"y": 2}})
        result, error = await both
    assert result == {"y": 2}
    assert (type(error), str(error)) == (DevToolsError, "B.b: no such thing")


async def test_events_outlast_a_failing_listener_a_late_answer_and_garbage(caplog):
    devtools, heard = DevTools(), []
    devtools.listen(lambda event: event.params["missing"])
    devtools.listen(heard.append)
    async with connection(devtools) as peer:
        with pytest.raises(DevToolsTimeoutError, match=r"A\.slow"):
            await devtools.call("A.slow", timeout_s=0.01)
        peer.outgoing.write(b"{\0")
        peer.say({"id": (await peer.calls())[0]["id"], "result": {}}, {"method": "A.done", "sessionId": "s"})
        await eventually(lambda: heard)
    assert heard == [Event("A.done", {}, "s"), Event(DISCONNECTED, {})]
    assert "a listener failed on A.done" in caplog.text


async def test_a_call_ends_with_its_tab_or_its_browser():
    async with connection(devtools := DevTools()) as peer:
        of_tab = asyncio.create_task(devtools.call("A.a", session="s"))
        of_browser = asyncio.create_task(devtools.call("B.b"))
        await peer.calls()
        peer.say({"method": "Target.detachedFromTarget", "params": {"sessionId": "s"}})
        with pytest.raises(DevToolsError, match="tab has closed"):
            await of_tab
        peer.outgoing.close()
        with pytest.raises(BrowserGoneError, match=r"during B\.b"):
            await of_browser
        with pytest.raises(BrowserGoneError, match="isn't running"):
            await devtools.call("C.c")
