"""`gemini:MODEL` as a task's agent, with a scripted endpoint for the API."""

import json
import os

import httpx
import pytest

from deskspec.agents.models import endpoint as requests
from deskspec.agents.models import loop
from deskspec.agents.models.gemini import GeminiApi
from deskspec.tasks import Usage
from tests.agents import test_model_turns as turns
from tests.agents.test_model_turns import KEY, notes
from tests.support.models import Raw, function_calls, scripted_endpoint, steers_an_sdk

attempt, desktop = turns.attempt, turns.desktop
DONE = [{"text": "Done"}]
MALFORMED = {"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": "Malformed function call: clik(3"}


@pytest.fixture
def api(monkeypatch):
    for name in filter(steers_an_sdk, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setattr(loop, "FIRST_PAUSE_S", 0.001)
    with scripted_endpoint() as endpoint:
        monkeypatch.setenv("GEMINI_API_KEY", KEY)
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", endpoint.url)
        yield endpoint


def clicks(x=320, **more):
    """320 is the pixel that the task wants."""
    [call] = function_calls(("click", {"x": x, "y": 9, "intent": "Click.", **more}))
    return [{"text": "Hm.", "thought": True}, {**call, "thoughtSignature": "c2ln"}]


def error(code, status, message="no", **detail):
    return Raw(code, {"error": {"code": code, "status": status, "message": message, "details": [detail]}})


async def test_gemini_solves_a_task_with_its_signatures_and_its_last_pictures(attempt, api):
    outcome = await attempt("gemini", *[clicks()] * 9, DONE)
    assert (outcome.score, outcome.ended_by, outcome.steps, outcome.usage) == (1, "agent", 9, Usage(10_000, 200, None))
    assert (notes(outcome, "message")[-2:], notes(outcome, "thinking")) == (["Click.", "Done"], ["Hm."] * 9)
    assert (api.path, api.requests[0][0]["x-goog-api-key"]) == ("/v1beta/models/m:generateContent", KEY)
    sent = [json.dumps(body) for _, body in api.requests]
    assert [text.count("image/png") for text in sent] == [*range(1, 9), 3, 4]
    assert [text.count('"thoughtSignature": "c2ln"') for text in sent] == list(range(10))


async def test_a_call_that_is_unreadable_or_wrong_costs_a_step_and_is_explained(attempt, api):
    outcome = await attempt("gemini", MALFORMED, clicks(5000), MALFORMED, MALFORMED, max_steps=3)
    assert (outcome.score, outcome.ended_by, outcome.steps) == (0, "steps", 3)
    contents = api.requests[2][1]["contents"]
    assert "clik(3" in contents[2]["parts"][0]["text"]
    assert "outside the screen" in contents[4]["parts"][0]["functionResponse"]["response"]["error"]


async def test_a_call_that_the_server_refuses_costs_one_step(attempt):
    assert (await attempt("gemini", function_calls(("type", {"text": "\0"})), DONE)).steps == 1


async def test_every_call_is_answered_in_its_place(attempt, api):
    outcome = await attempt("gemini", function_calls(("bash", {})) + clicks(), DONE)
    answers = [part["functionResponse"] for part in api.requests[1][1]["contents"][2]["parts"]]
    assert [(each["name"], "error" in each["response"]) for each in answers] == [("bash", True), ("click", False)]
    assert outcome.score == 1


@pytest.mark.parametrize(
    ("last", "told"),
    [
        ({"finishReason": "MAX_TOKENS", "content": {"parts": clicks()}}, "MAX_TOKENS"),
        (Raw(200, {"promptFeedback": {"blockReason": "SAFETY"}}), "SAFETY"),
        (clicks(safety_decision={"decision": "require_confirmation", "explanation": "It buys"}), "It buys"),
        (error(400, "INVALID_ARGUMENT", "The count exceeds the maximum number of tokens allowed (9)."), "maximum"),
    ],
)
async def test_the_models_own_ends_are_graded(attempt, last, told):
    outcome = await attempt("gemini", clicks(5), last)
    assert (outcome.score, outcome.steps) == (0, 1)
    assert told in notes(outcome, "notice")[0]


async def test_passing_failures_are_retried(attempt):
    failures = [error(429, "RESOURCE_EXHAUSTED", retryDelay="0.01s"), error(503, "UNAVAILABLE"), Raw(200, {})]
    outcome = await attempt("gemini", *failures, {"finishReason": "MALFORMED_RESPONSE"}, clicks(), DONE)
    assert (outcome.score, len(notes(outcome, "notice"))) == (1, 4)
    assert requests._retry_after_s(httpx.Headers(), '{"retryDelay": "38.5s"}') == 38.5


@pytest.mark.parametrize(
    ("answer", "is_refused"),
    [
        (error(400, "INVALID_ARGUMENT", f"API key not valid: {KEY}", reason="API_KEY_INVALID"), True),
        (error(400, "FAILED_PRECONDITION"), True),
        (error(429, "RESOURCE_EXHAUSTED", violations=[{"quotaId": "GenerateRequestsPerDayPerProject"}]), True),
        (error(429, "RESOURCE_EXHAUSTED", retryDelay="3600s"), False),
        (error(400, "INVALID_ARGUMENT"), False),
    ],
)
async def test_a_lasting_failure_has_no_score(attempt, api, answer, is_refused):
    outcome = await attempt("gemini", answer)
    assert (outcome.score, outcome.fault, outcome.is_access_refused) == (None, "model", is_refused)
    assert len(api.requests) == 1


def test_a_models_name_chooses_its_functions_and_stays_within_the_path():
    older = ["gemini-2.5-computer-use-preview-10-2025", "gemini-3-flash-preview", "gemini-3.1-pro-preview"]
    assert [GeminiApi.default_tool(name) for name in (*older, "gemini-3.5-flash")] == ["gemini-2.5"] * 3 + ["gemini"]
    assert GeminiApi.path_for("models/a/../b?c") == "/v1beta/models/a%2F..%2Fb%3Fc:generateContent"


@pytest.mark.slow
async def test_requests_have_the_sdks_types(attempt, api):
    from google.genai import types

    options = {"computer_tool": "gemini-2.5", "pictures": 2, "temperature": 0.5, "max_tokens": 99}
    calls = function_calls(("click_at", {"x": 320, "y": 9}), ("bash", {}), ("click_at", {}))
    await attempt("gemini", calls, MALFORMED, calls, DONE, options=options)
    assert len(api.requests) == 4
    for _, body in api.requests:
        for content in body.pop("contents"):
            assert types.Content.model_validate_json(json.dumps(content)).parts
        config = types.GenerateContentConfig.model_validate({**body.pop("generationConfig"), **body})
        assert (config.max_output_tokens, config.temperature) == (99, 0.5)
        assert config.tools[0].computer_use.excluded_predefined_functions == ["search"]
