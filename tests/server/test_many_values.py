"""A small body of very many values is refused before it is parsed, on every transport."""

import json
import subprocess
from contextlib import suppress

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskspec.generated import computer_ready, core, tokens
from deskspec.server import limits
from deskspec.server.coercion import Coercion
from tests.data.test_streaming import mib_of
from tests.support.command import CHECKOUT, DESKSPEC, started

FAKE = ("--driver", "tests.support.fake_driver:FakeDriver")
FLOOD = b"[" + b"[]," * 20_000_000 + b"[]]"
MOST_MIB = 20


def call_with(value):
    params = b'{"name":"computer_key","arguments":{"keys":%b}}' % value
    return b'{"jsonrpc":"2.0","id":7,"method":"tools/call","params":%b}' % params


def test_http_refuses_it_in_little_memory():
    with started(*FAKE) as up:
        headers = {"Authorization": f"Bearer {up.info.control_token}"}
        idle = mib_of(up.process, "VmRSS")
        with httpx.Client(base_url=up.info.url, headers=headers, trust_env=False, timeout=60) as http:
            for path in (core.RPC_PATH, core.MCP_PATH, tokens.MINT.path):
                reply = http.post(path, content=call_with(FLOOD))
                assert reply.json()["error"]["code"] == "request_too_large"
            assert mib_of(up.process, "VmHWM") - idle < MOST_MIB
            as_text = http.post(core.MCP_PATH, content=call_with(b'"%b"' % FLOOD)).json()
            assert as_text["result"]["structuredContent"]["code"] == "request_too_large"
            assert http.get(computer_ready.STATUS.path).json()["ready"]
        assert mib_of(up.process, "VmHWM") - idle < 2 * 60 + MOST_MIB  # As for any text that long.


def test_stdio_refuses_it_in_little_memory_under_its_id():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([DESKSPEC, "mcp", *FAKE], cwd=CHECKOUT, **pipes) as server:

        def ask(line):
            server.stdin.write(line + b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline())

        ping = b'{"jsonrpc":"2.0","id":1,"method":"ping"}'
        ask(ping)
        idle = mib_of(server, "VmRSS")
        reply = ask(call_with(FLOOD))
        assert (reply["id"], "200,000 values" in reply["error"]["message"]) == (7, True)
        assert ask(b'{"method":"ping","params":[%b0],"jsonrpc":"2.0","id":"last"}' % (b"0," * 300_000))["id"] == "last"
        assert ask(ping)["result"] == {}
        assert mib_of(server, "VmHWM") - idle < MOST_MIB


def test_json_in_several_texts_counts_together():
    coercion = Coercion({"type": "array", "items": {"type": "array"}}, "everything")
    text = json.dumps([0] * 150_000)
    for _ in range(2):
        assert len(coercion([text])[0]) == 150_000
    with pytest.raises(core.RequestTooLargeError):
        coercion([text, text])


TEXTS = st.text('"\\,[{é', max_size=12)
VALUES = st.recursive(TEXTS | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=30)


@given(st.text('\\"a', max_size=80))
def test_a_backslash_escapes_the_next_byte_unless_it_is_escaped_itself(text):
    expected = [False]
    for character in text:
        expected.append(character == "\\" and not expected[-1])
    assert limits._escaped(text.encode()).tolist() == expected


@given(VALUES, st.integers(1, 9))
def test_the_guard_is_not_misled_by_strings_wherever_the_chunks_end(value, chunk):
    text, count = json.dumps(value).encode(), limits.count_values(value)

    def passes(limit):
        guard = limits.ValueGuard()
        with pytest.MonkeyPatch.context() as patch, suppress(core.RequestTooLargeError):
            patch.setattr(limits, "MAX_VALUES", limit)
            for start in range(0, len(text), chunk):
                guard.feed(text[start : start + chunk])
            return True
        return False

    assert passes(count)
    assert count < 3 or not passes((count - 2) // 2)
