"""The triggers extension, over HTTP."""

import asyncio
import re

import pytest

from deskspec.agents.a2a import serve_agent
from deskspec.generated import triggers
from tests.agents.a2a.clients import http_client

pytestmark = pytest.mark.anyio

STEP = {"type": "step"}
END = [{"type": "end"}]


async def unused(assignment):
    raise AssertionError("triggers need no task")


@pytest.fixture
async def http():
    async with serve_agent(unused, port=0) as served, http_client(served.url, served.control_token) as client:
        yield client


async def call(http, method, status=200, **request):
    reply = await http.request(method.verb, method.path, json=request or None)
    assert reply.status_code == status, reply.text
    return reply.json()


def matching(pattern):
    return {"type": "conversational", "where": {"message": {"regex": pattern}}}


def nested(depth):
    return STEP if depth == 1 else {"type": "any", "of": [nested(depth - 1)]}


async def test_a_controller_steers_a_conversation(http):
    card = (await http.get("/.well-known/agent.json")).json()
    [params] = [entry["params"] for entry in card["capabilities"]["extensions"] if entry["uri"] == triggers.URI]
    assert (params["endpoint"], params["methods"]["decide"]["endpoint"]) == ("/ext/triggers", "/ext/triggers/decide")
    assert "record_unfired" in params["methods"]["decide"]["request"]["optional"]

    rules = [
        {"id": "stop", "when": matching("(?i)finished"), "actions": [*END, {"type": "say", "text": "Good."}]},
        {"when": {"type": "step", "turn": 2}, "actions": [{"type": "say", "text": "Bye."}]},
    ]
    registered = await call(http, triggers.REGISTER, triggers=rules)
    ids = registered["added"]
    assert registered == {"ok": True, "added": ["stop", ids[1]], "all": ids}
    assert re.fullmatch("trg_[0-9a-f]{12}", ids[1])

    assert await call(http, triggers.DECIDE, turn=1) == {"parts": [], "done": False, "fired": []}
    tries = [call(http, triggers.DECIDE, turn=2, solver_message="Finished!") for _ in range(4)]
    answer = {"parts": [{"kind": "text", "text": "Good.\nBye."}], "done": True, "fired": ids}
    assert await asyncio.gather(*tries) == [answer] * 4

    assert await call(http, triggers.REMOVE, ids=ids[1:]) == {"removed": ids[1:], "all": ["stop"]}
    state = await call(http, triggers.STATE)
    assert state["triggers"] == [{"id": "stop", "when_type": "conversational", "once": True}]
    assert [entry["kind"] for entry in state["firing_log"]] == ["registered", "fired", "fired", "removed"]
    assert (
        state["firing_log"][1].items() >= {"seq": 2, "trigger_id": "stop", "turn": 2, "context_id": "default"}.items()
    )


async def test_a_bad_rule_is_refused_by_name_with_its_batch(http):
    good = {"when": nested(16), "actions": END}
    for change, words in (
        ({"onse": False}, "triggers[1].onse is not a known field"),
        ({"when": {"type": "all", "of": [{**STEP, "trun": 2}]}}, "when.of[0].trun is not a known field"),
        ({"when": {**STEP, "turn": "2"}}, "turn must be an integer"),
        ({"when": {"type": "conversational", "where": {"message": {"regex": "a", "equals": "a"}}}}, "at most 1"),
        ({"when": {"type": "conversational", "where": {"message": {"regex": None}}}}, "at least 1"),
        ({"when": {"type": "stepp"}}, '"conversational", "all", "any"'),
        ({"when": matching("(")}, "triggers[1].when.where.message.regex isn't a valid regex"),
        ({"when": nested(17)}, "more than 16 conditions deep"),
        ({"when": nested(30)}, "more than 16 conditions deep"),
        ({"actions": [{"type": "end", "text": "Bye."}]}, "actions[0].text is not a known field"),
    ):
        refusal = await call(http, triggers.REGISTER, 400, triggers=[good, good | change])
        assert words in refusal["error"]["message"]
    assert await call(http, triggers.STATE) == {"triggers": [], "firing_log": []}
    await call(http, triggers.REGISTER, triggers=[good])
    assert (await call(http, triggers.DECIDE, turn=1))["done"]
    for turn in ("2", True, 0):
        await call(http, triggers.DECIDE, 400, turn=turn)


@pytest.mark.slow
async def test_a_runaway_regex_holds_up_nobody_and_changes_nothing(http):
    rules = [{"id": "first", "when": STEP, "actions": END}, {"when": matching("(a|aa)+$"), "actions": END}]
    await call(http, triggers.REGISTER, triggers=rules)
    before = await call(http, triggers.STATE)
    answered = 0
    async with asyncio.TaskGroup() as group:
        runaway = group.create_task(call(http, triggers.DECIDE, 504, turn=1, solver_message="a" * 99 + "!"))
        while not runaway.done():
            await call(http, triggers.DECIDE, turn=2, context_id="other", record_unfired=False)
            answered += 1
    assert answered > 5  # A blocked loop would answer one before the match, and one after.
    assert runaway.result()["error"]["code"] == "regex_timeout"
    assert await call(http, triggers.STATE) == before
    assert (await call(http, triggers.DECIDE, turn=1))["fired"] == ["first"]
