"""`anthropic:MODEL` and `openai:MODEL` as a task's agent, with a scripted endpoint for the API."""

import dataclasses
import json
import os
import pickle
from pathlib import Path

import httpx
import pytest

from deskspec.agents.models import endpoint as requests
from deskspec.agents.models import loop
from deskspec.contract import UsageError
from deskspec.desktop import Desktop
from deskspec.episodes import read_episode
from deskspec.evaluation.agent_names import choose_agent
from deskspec.tasks import Task, Usage, run_attempt
from tests.evaluation.suites import lines, write_suite
from tests.support.command import deskspec
from tests.support.fake_driver import FakeDriver
from tests.support.models import TOOLSET, Raw, computer_calls, conforms, scripted_endpoint, steers_an_sdk, tool_uses

KEY = "sk-0123456789-of-this-test"
both = pytest.mark.parametrize("vendor", ["anthropic", "openai"])


async def grade(desktop, goal):
    return (await desktop.computer_pointer.position()).x == 20


async def setup(desktop, rng):
    await desktop.computer.screenshot()
    await desktop.computer_pointer.move(x=0, y=0)


TASK = Task(prompt="Click it", setup=setup, grade=grade)


def says(vendor, text):
    if vendor == "anthropic":
        return [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": text}]
    content = [{"type": "output_text", "text": text, "annotations": []}]
    summary = [{"type": "summary_text", "text": "Hm."}]
    return [
        {"type": "reasoning", "id": "rs", "summary": summary, "encrypted_content": "e"},
        {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": content},
    ]


def clicks(vendor, x=20):
    if vendor == "anthropic":
        return tool_uses(TOOLSET, ("left_click", {"coordinate": [x, 9]}), ("screenshot", {}))
    return computer_calls("computer", ("click", {"x": x, "y": 9, "button": "left"}))


def error(status, message="no", kind="api_error", **headers):
    body = {"error": {"type": kind, "message": message}}
    return Raw(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


@pytest.fixture(scope="module")
async def desktop():
    async with Desktop(driver=FakeDriver(64, 48), keep_files=False) as client:
        yield client


@pytest.fixture
def api(monkeypatch):
    for name in filter(steers_an_sdk, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setattr(loop, "FIRST_PAUSE_S", 0.001)
    with scripted_endpoint() as endpoint:
        for vendor, url in {"ANTHROPIC": endpoint.url, "OPENAI": f"{endpoint.url}/v1"}.items():
            monkeypatch.setenv(f"{vendor}_API_KEY", KEY)
            monkeypatch.setenv(f"{vendor}_BASE_URL", url)
        yield endpoint


@pytest.fixture
def attempt(api, desktop):
    async def attempt(vendor, *script, options=None, **limits):
        api.script.extend(script)
        pickled = pickle.dumps(choose_agent(f"{vendor}:m", options).agent)
        outcome = await run_attempt(dataclasses.replace(TASK, **limits), desktop, pickle.loads(pickled), seed=0)
        files = [path.read_bytes() for path in Path(outcome.episode.folder).rglob("*") if path.is_file()]
        assert not any(KEY.encode() in each for each in (pickled, repr(outcome).encode(), *files))
        return outcome

    return attempt


def notes(outcome, kind):
    events = read_episode(Path(outcome.episode.folder)).events
    return [event.text for event in events if event.type == "note" and event.kind == kind]


@both
async def test_a_model_solves_a_task_and_only_its_last_pictures_are_sent(attempt, api, vendor):
    turns = [says(vendor, f"Step {number}") + clicks(vendor) for number in range(10)]
    outcome = await attempt(vendor, *turns, says(vendor, "Done"), options={"price": "3,15"})
    assert (outcome.score, outcome.ended_by, outcome.steps) == (1, "agent", 10)
    assert outcome.usage == Usage(11_000, 220, pytest.approx(0.0363))
    assert notes(outcome, "message")[-2:] == ["Step 9", "Done"]
    assert notes(outcome, "thinking") == ["Hm."] * 11

    sent = [json.dumps(body) for _, body in api.requests]
    assert [text.count("iVBORw0KGgoAAAANSUhEUgAAAEAAAAAw") for text in sent] == [*range(9), 3, 4]  # 64x48 PNGs.
    headers = api.requests[0][0]
    if vendor == "anthropic":
        assert (headers["x-api-key"], headers["anthropic-version"]) == (KEY, "2023-06-01")
        # A thinking block is refused once anything before it has changed.
        assert [text.count('"signature"') for text in sent] == [*range(9), 0, 1]
    else:
        assert headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.slow
@both
async def test_requests_have_the_sdks_types(attempt, api, vendor):
    if vendor == "anthropic":
        from anthropic.types.message_create_params import MessageCreateParamsNonStreaming as Params
    else:
        from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming as Params

    await attempt(vendor, *[says(vendor, "On") + clicks(vendor, x) for x in (*range(9), 999)], says(vendor, "Done"))
    assert len(api.requests) == 11
    for _, body in api.requests:
        for item in body.get("input", ()):
            item.get("output", {}).pop("detail", None)  # OpenAI's guide asks for it, and its SDK's type lacks it.
        assert conforms(body, Params)


async def test_a_call_of_an_unknown_tool_is_answered(attempt, api):
    call = {"type": "tool_use", "id": "a", "name": "bash", "input": {}}
    outcome = await attempt("anthropic", [call], clicks("anthropic"), [])
    assert (outcome.score, outcome.usage.cost_usd) == (1, None)
    assert api.requests[1][1]["messages"][-1]["content"][0]["is_error"]


async def test_passing_failures_are_retried(attempt):
    failures = [error(429, retry_after="0.01"), error(529), Raw(502, "<html>"), Raw(200, "{}"), error(408)]
    outcome = await attempt("anthropic", *failures, clicks("anthropic"), error(500), [])
    assert (outcome.score, len(notes(outcome, "notice"))) == (1, 6)


@pytest.mark.parametrize(
    ("answers", "is_refused"),
    [
        ([error(503)] * loop.TRIES, False),
        ([error(429, retry_after="3600")], False),
        ([error(500, x_should_retry="false")], False),
        ([error(400, "no such tool")], False),
        ([error(401, f"Incorrect API key provided: {KEY}")], True),
        ([error(404, "no such model")], True),
        ([error(429, kind="insufficient_quota")], True),
    ],
)
async def test_a_lasting_failure_has_no_score(attempt, api, answers, is_refused):
    outcome = await attempt("openai", clicks("openai", 5), *answers)
    assert (outcome.score, outcome.fault, outcome.is_access_refused) == (None, "model", is_refused)
    assert f"answered {answers[0].status}" in outcome.reason
    assert (len(api.requests), outcome.usage.input_tokens) == (1 + len(answers), 1000)


async def test_time_that_runs_out_in_an_outage_has_no_score(attempt):
    outcome = await attempt("openai", clicks("openai", 5), error(429, retry_after="100"), timeout_s=1)
    assert (outcome.score, outcome.fault) == (None, "model")


async def test_the_models_own_ends_are_graded(attempt, api):
    outcome = await attempt("openai", clicks("openai", 5), clicks("openai"), max_steps=1)
    assert (outcome.score, outcome.ended_by, outcome.usage.input_tokens) == (0, "steps", 2000)
    outcome = await attempt("anthropic", clicks("anthropic"), error(400, "prompt is too long: 300000 tokens"))
    assert (outcome.score, outcome.ended_by) == (1, "agent")
    check = {"id": "c", "code": "malicious_instructions", "message": "Be careful"}
    outcome = await attempt("openai", computer_calls("computer", ("click", {"x": 20, "y": 9}), checks=[check]))
    assert (outcome.score, outcome.steps) == (0, 0)
    assert "Be careful" in notes(outcome, "notice")[0]


@pytest.mark.slow
async def test_a_model_that_uses_up_its_own_time_is_graded(attempt):
    outcome = await attempt("anthropic", tool_uses(TOOLSET, ("wait", {"duration": 50})), timeout_s=10)
    assert (outcome.score, outcome.ended_by) == (0, "time")


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "2"}, 1.5),
        ({"retry-after": "Thu, 01 Jan 1970 00:01:40 GMT"}, 60),
        ({"retry-after": "nan"}, 0),
        ({"retry-after": "-5"}, 0),
    ],
)
def test_retry_after(monkeypatch, headers, seconds):
    monkeypatch.setattr(requests.time, "time", lambda: 40)
    assert requests._retry_after_s(httpx.Headers(headers)) == seconds


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("anthropic:claude-opus-5-6", TOOLSET),
        ("anthropic:claude-opus-4-5-20251101", "computer_20251124"),
        ("anthropic:claude-haiku-4-5", "computer_20250124"),
        ("openai:computer-use-preview", "computer_use_preview"),
        ("openai:ft:gpt-6:org", "computer"),
    ],
)
def test_the_tool_follows_the_models_name(api, name, tool):
    assert choose_agent(name).settings["computer_tool"] == tool


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("anthropic", {}, "write anthropic:MODEL"),
        ("openai:m", {"base_url": "localhost:80"}, "--base-url isn't an HTTP address"),
        ("openai:m", {"base_url": f"http://me:{KEY}@127.0.0.1"}, "put the key in DESKSPEC_MODEL_KEY"),
        ("openai:m", {"computer_tool": TOOLSET}, "choose from computer, "),
        ("openai:m", {"price": "3"}, "as in 3,15"),
        ("openai:m", {"price": "nan,1"}, "as in 3,15"),
        ("openai:m", {"executable": "x"}, "leave out --executable"),
        ("codex", {"base_url": "x"}, "leave out --base-url"),
        ("codex", {"executable": "no-such-program"}, "not found on PATH"),
    ],
)
def test_mistakes_are_refused(api, name, options, words):
    with pytest.raises(UsageError, match=words) as raised:
        choose_agent(name, options)
    assert KEY not in str(raised.value)


@pytest.mark.slow
def test_the_command(api, tmp_path):
    out = tmp_path / "run"
    command = ["eval", write_suite(tmp_path / "suite"), "--only", "far", "--agent", "openai:m", "--out", out]
    done = deskspec(*command, env={"OPENAI_API_KEY": ""})
    assert (done.returncode, done.stderr) == (2, "deskspec: openai:m needs an API key: set OPENAI_API_KEY\n")
    assert not out.exists()

    command += ["--base-url", f"{api.url}/v1/", "--price", "1,100"]
    api.script.append(error(401, f"bad key {KEY}"))
    refused = deskspec(*command, env={"OPENAI_BASE_URL": f"{api.url}/unused"})
    assert (refused.returncode, "check OPENAI_API_KEY" in refused.stderr) == (2, True)
    api.script.append(says("openai", "I give up"))
    done = deskspec(*command)
    assert done.returncode == 0, done.stderr
    assert [(line["score"], line["input_tokens"], line["cost_usd"]) for line in lines(out)] == [(0, 1000, 0.003)]
    assert KEY not in refused.stderr + done.stderr + done.stdout
    assert not any(KEY.encode() in path.read_bytes() for path in out.rglob("*") if path.is_file())
