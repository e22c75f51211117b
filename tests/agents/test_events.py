"""From output to events and a verdict."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskspec.agents.adapter import UsageDelta, Verdict
from deskspec.agents.events import LineSplitter, RunState
from deskspec.generated.agent_runs import Failure, Session, Text, Thinking, ToolCall
from tests.agents.fake_cli import FakeAdapter


def new_state(thinking=False):
    return RunState(FakeAdapter().parser(), thinking=thinking)


def added(*things):
    state = new_state()
    for thing in things:
        state.add(thing)
    return state


def read(output, size=1 << 16):
    state = new_state()
    chunks = [output[start : start + size] for start in range(0, len(output), size)]
    return [event for chunk in [*chunks, b""] for event in state.feed(chunk)]


@given(st.lists(st.text("ab\n", min_size=1, max_size=9).map(str.encode), max_size=9))
def test_lines_are_the_same_wherever_the_chunks_end(chunks):
    lines = LineSplitter(limit=4)
    expected = [line if len(line) <= 4 else None for line in b"".join(chunks).split(b"\n") if line]
    assert [line for chunk in [*chunks, b""] for line in lines.feed(chunk)] == expected


def test_output_that_is_no_event_is_skipped():
    noise = [b"hello", b"[1]", b"3", b"null", b'"x"', b"{}", b'{"is": "New"}', b'{"is": "Text", "text": 4}', b"\xff"]
    assert read(b"\n".join([*noise, b'{"a":' * 20_000, b'{"is": "Text", "text": "last"}'])) == [Text(text="last")]


def test_text_is_decoded_across_chunks_and_what_is_broken_is_replaced():
    output = '{"is": "Text", "text": "é😀 '.encode() + b'\xff \\ud83d \\ud83d\\ude00"}\r\n'
    assert read(output, size=1) == [Text(text="é😀 \ufffd \ufffd 😀")]


def test_a_number_that_json_cannot_hold_is_unknown():
    [call] = read(b'{"is": "ToolCall", "id": "1", "name": "n", "arguments": {"a": [NaN, -1e999, 0.5]}}')
    assert call.arguments == {"a": [None, None, 0.5]}


def test_a_line_of_many_megabytes_arrives():
    image = {"mime_type": "image/png", "data": "A" * 8_000_000}
    [event] = read(json.dumps({"is": "ToolResult", "id": "1", "text": "", "images": [image]}).encode())
    assert len(event.images[0].data) == 8_000_000


@pytest.mark.parametrize(
    ("things", "reason"),
    [
        ([], "the agent stopped without a result"),
        ([Verdict(False)], "the agent's result was an error"),
        ([Verdict(False, "busy"), Verdict(True)], None),
        ([Verdict(True), Failure(message="one"), Failure(message="two")], "one"),
        ([Verdict(True), Failure(message="")], "the agent reported an error"),
        ([Failure(message="error"), Verdict(False, "one"), Verdict(False, "two")], "one"),
        ([Verdict(False, "busy"), Failure(message="error"), Verdict(True)], "error"),
    ],
)
def test_the_reason_is_the_most_telling_one(things, reason):
    assert added(*things).reason() == reason


def test_usage_adds_up_and_unknown_is_not_zero():
    spent = [UsageDelta(0.25, None, 0), UsageDelta(0.5), UsageDelta("free", True)]
    result = added(*spent).result("ok", None, 1, 0)
    assert (result.cost_usd, result.input_tokens, result.output_tokens) == (0.75, None, 0)


def test_the_answer_is_the_last_messages_with_no_call_between():
    call = ToolCall(id="1", name="click", arguments={})
    state = added(Text(text="I'll look."), call, Text(text="It is"), Text(text=" "), Text(text="blue."), call)
    assert state.result("ok", None, 1, 0).text == "It is\nblue."


def test_thinking_comes_on_request_and_the_session_once():
    thought = Thinking(text="hm")
    assert (new_state().add(thought), new_state(thinking=True).add(thought)) == ([], [thought])
    assert added(Session(session_id="a")).add(Session(session_id="b")) == []
