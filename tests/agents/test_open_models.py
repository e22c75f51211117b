"""Open models over Chat Completions, and every model behind `agent run`, with a scripted endpoint for the server."""

import dataclasses
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from deskspec.agents.model_task import ModelTask
from deskspec.agents.models import VENDORS, loop
from deskspec.agents.models.settings import OPTIONS, ModelSettings
from deskspec.agents.targets import RunTarget
from deskspec.cli.model_options import MODEL_KINDS, MODEL_OPTIONS
from deskspec.contract import UsageError
from deskspec.desktop import Desktop
from deskspec.episodes import read_episode
from deskspec.evaluation.agent_names import choose_agent
from deskspec.tasks import Usage, run_attempt
from tests.agents.test_model_turns import KEY, TASK, clicks, error, notes, says
from tests.support.command import deskspec
from tests.support.fake_driver import FakeDriver
from tests.support.machine import reachable_folder
from tests.support.models import TOOLSET, Raw, conforms, function_calls, scripted_endpoint, steers_an_sdk, tool_uses
from tests.support.text_formats import qwen
from tests.support.waiting import wait_until

VENDORS_KEY = "sk-the-vendors-own-0123456789"
MODEL = "org/model:Q4_K_M"


def chat(content, finish="stop", **more):
    choice = {"message": {"role": "assistant", "content": content, **more}, "finish_reason": finish}
    return Raw(200, {"choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 20}})


CLICK, DONE = chat("```python\npyautogui.click(20, 9)\n```"), chat("DONE")


def pictures_sent(api):
    return [json.dumps(body).count("data:image/") for _, body in api.requests]


def holds_no_key(folder, *texts):
    contents = [path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()]
    return not any(key.encode() in each for key in (KEY, VENDORS_KEY) for each in [*contents, *map(str.encode, texts)])


@pytest.fixture(scope="module")
async def desktop():
    async with Desktop(driver=FakeDriver(112, 56), keep_files=False) as client:
        yield client


@pytest.fixture
def api(monkeypatch):
    for name in filter(steers_an_sdk, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setattr(loop, "FIRST_PAUSE_S", 0.001)
    for vendor in VENDORS.values():
        if vendor.key_variable:
            monkeypatch.setenv(vendor.key_variable, VENDORS_KEY)
    monkeypatch.setenv("DESKSPEC_MODEL_KEY", KEY)
    with scripted_endpoint() as endpoint:
        yield endpoint
    assert not any(VENDORS_KEY in str(headers) for headers, _ in endpoint.requests)


@pytest.fixture
def attempt(api, desktop):
    async def attempt(*script, kind="pyautogui", max_steps=20, **options):
        api.script.extend(script)
        agent = choose_agent(f"{kind}:{MODEL}", {"base_url": f"{api.url}/v1", **options}).agent
        outcome = await run_attempt(dataclasses.replace(TASK, max_steps=max_steps), desktop, agent, seed=0)
        assert holds_no_key(outcome.episode.folder, repr(outcome))
        return outcome

    return attempt


@pytest.fixture
def run(api, desktop):
    async def run(kind, *script, max_steps=5, timeout_s=None):
        api.script.extend(script)
        base_url = api.url if kind in ("anthropic", "gemini") else f"{api.url}/v1"
        settings, events = ModelSettings.of(kind, MODEL, {"base_url": base_url}), []
        task = ModelTask(settings, "Click it", max_steps=max_steps, timeout_s=timeout_s, thinking=False)

        async def keep(event):
            events.append(event)

        await task.execute(RunTarget(desktop.info.url, desktop, None), keep)
        assert holds_no_key(task.report.episode.folder, repr(events))
        return task.report.result, events

    return run


@pytest.mark.parametrize(
    ("kind", "click", "end"),
    [
        ("pyautogui", CLICK, DONE),
        ("uitars", chat("Thought: there\nAction: click(start_box='(183,170)')"), chat("Action: finished()")),
        (
            "qwen",
            chat(qwen(action="left_click", coordinate=[183, 170])),
            chat(qwen(action="terminate", status="success")),
        ),
    ],
)
async def test_each_format_solves_a_task(attempt, api, kind, click, end):
    tool = {"uitars": "uitars-1.0", "qwen": "qwen-3"}.get(kind)
    outcome = await attempt(click, end, kind=kind, computer_tool=tool)
    assert (outcome.score, outcome.ended_by, outcome.usage) == (1, "agent", Usage(2000, 40))
    headers, body = api.requests[1]
    assert (headers["authorization"], body["model"]) == (f"Bearer {KEY}", MODEL)
    assert [message["role"] for message in body["messages"]] == ["system", "user", "assistant", "user"]
    assert body["messages"][1]["content"][0] == {"type": "text", "text": "Click it"}


@pytest.mark.slow
async def test_requests_have_the_sdks_types(attempt, api):
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming as Params

    arguments = json.dumps({"action": "left_click", "coordinate": [183, 170]})
    call = {"id": "c", "type": "function", "function": {"name": "computer_use", "arguments": arguments}}
    script = [chat(None, "tool_calls", tool_calls=[call], reasoning="Hm."), chat("?"), chat("", "length")]
    script.append(chat(qwen(action="terminate", status="success")))
    outcome = await attempt(*script, kind="qwen", computer_tool="qwen-3", temperature=0.5, pictures=2)
    assert (outcome.score, len(api.requests)) == (1, 4)
    assert all(conforms(body, Params) for _, body in api.requests)


async def test_the_options_reach_the_request_and_the_runs_settings(attempt, api):
    options = {"system_prompt": "Be brief.", "temperature": 0, "max_tokens": 64, "pictures": 2}
    await attempt(CLICK, CLICK, DONE, **options)
    body = api.requests[-1][1]
    assert (body["messages"][0]["content"], body["temperature"], body["max_tokens"]) == ("Be brief.", 0, 64)
    assert pictures_sent(api) == [1, 2, 2]
    assert choose_agent("qwen:m", {"base_url": api.url, **options}).settings.keys() >= options.keys()


async def test_a_key_is_optional_and_no_proxy_is_asked_for_loopback(attempt, api, monkeypatch):
    monkeypatch.delenv("DESKSPEC_MODEL_KEY")
    with scripted_endpoint() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        proxy.script.append(error(403))
        outcome = await attempt(error(401))
    assert (proxy.requests, "authorization" in api.requests[0][0]) == ([], False)
    assert "set DESKSPEC_MODEL_KEY" in outcome.reason


async def test_reasoning_is_noted_but_not_sent_back_and_an_echoed_key_is_removed(attempt, api):
    outcome = await attempt(chat(f"{KEY}?", reasoning_content=f"Hm, {KEY}"), chat("DONE", reasoning="So."))
    assert notes(outcome, "thinking") == ["Hm, [KEY]", "So."]
    assert api.requests[1][1]["messages"][2] == {"role": "assistant", "content": "[KEY]?"}


async def test_a_cut_reply_does_nothing_and_costs_a_step_like_babble(attempt, api):
    cut = chat("```python\npyautogui.click(20, 9)\n```\n```python\npyautogui.wr", "length")
    outcome = await attempt(cut, chat("A nice screen."), chat(None), max_steps=2)
    assert (outcome.score, outcome.steps, outcome.ended_by) == (0, 2, "steps")
    assert "cut off" in json.dumps(api.requests[1][1]["messages"][-1])
    assert "it has no action" in notes(outcome, "notice")[-1]


@pytest.mark.parametrize(
    "refusal",
    [
        Raw(400, {"object": "error", "message": "At most 1 image(s) may be provided in one request."}),
        error(400, "Image count 2 exceeds limit 1 per request."),
    ],
)
async def test_a_servers_limit_on_pictures_is_learnt(attempt, api, refusal):
    outcome = await attempt(CLICK, refusal, CLICK, DONE)
    assert (outcome.score, pictures_sent(api)) == (1, [1, 2, 1, 1])


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        "This model's maximum context length is 16384 tokens. However, you requested 122946 tokens",
        "The decoder prompt (length 337896) is longer than the maximum model length of 128000.",
        "The input (281421 tokens) is longer than the model's context length (204800 tokens).",
        "request (8293 tokens) exceeds the available context size (8192 tokens), try increasing it",
    ],
)
async def test_a_full_context_loses_its_oldest_steps(attempt, api, words):
    outcome = await attempt(chat("First."), CLICK, error(400, words), DONE)
    assert (outcome.score, pictures_sent(api)) == (1, [1, 2, 3, 1])
    sent = json.dumps(api.requests[-1][1])
    assert ("Click it" in sent, "First." in sent, "click(20, 9)" in sent) == (True, False, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "options", "cure"),
    [
        ([error(400, "maximum context length is 512 tokens")], {}, "give the server a longer context"),
        ([error(500, "image input is not supported")], {}, "serve a vision model"),
        ([CLICK, error(400, "At most 1 image(s) may be provided")], {"pictures": 3}, "give --pictures 1"),
        ([Raw(404, {"detail": "Not Found"})], {}, "Not Found; check the model's name, and the address"),
        ([Raw(404, {"detail": "Not Found"})], {"kind": "openai"}, "qwen:MODEL"),
        ([Raw(200, {"output": says("openai", "Hello!"), "tools": []})], {"kind": "openai"}, "qwen:MODEL"),
        ([Raw(400, {"detail": "Server is pinned to 'a'; requested 'b'."})], {}, "check the model's name"),
        ([error(400, "unknown tool type computer")], {"kind": "openai"}, "uitars:MODEL"),
    ],
)
async def test_a_server_that_cant_do_the_work_stops_the_run_with_a_cure(attempt, script, options, cure):
    outcome = await attempt(*script, **options)
    assert (outcome.score, outcome.is_access_refused) == (None, True)
    assert cure in outcome.reason


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"base_url": None}, "add --base-url"),
        ({"pictures": 0}, "--pictures can't be 0"),
        ({"max_tokens": "9"}, "--max-tokens can't be '9'"),
        ({"temperature": float("nan")}, "--temperature can't be nan"),
        ({"system_prompt": " "}, "has no text"),
        ({"computer_tool": "qwen"}, "choose from qwen-3, qwen-2.5"),
    ],
)
def test_mistakes_are_refused(api, monkeypatch, options, words):
    monkeypatch.setenv("OPENAI_BASE_URL", api.url)
    with pytest.raises(UsageError, match=words):
        choose_agent("qwen:m", {"base_url": api.url, **options})


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("uitars:ByteDance-Seed/UI-TARS-1.5-7B", "uitars-1.5"),
        ("uitars:ByteDance-Seed/UI-TARS-72B-DPO", "uitars-1.0"),
        ("qwen:Qwen/Qwen2.5-VL-7B-Instruct", "qwen-2.5"),
        ("qwen:qwen2.5vl:7b", "qwen-2.5"),
        ("qwen:Qwen/Qwen3-VL-235B-A22B-Instruct", "qwen-3"),
    ],
)
def test_the_variant_follows_the_models_name(name, tool):
    assert choose_agent(name, {"base_url": "http://127.0.0.1/v1"}).settings["computer_tool"] == tool


async def test_a_call_of_an_unknown_tool_costs_a_step(attempt):
    call = {"id": "c", "type": "function", "function": {"name": "bash", "arguments": "{}"}}
    outcome = await attempt(*[chat(None, tool_calls=[call])] * 2, kind="qwen", max_steps=1)
    assert outcome.ended_by == "steps"


async def test_the_episode_holds_what_the_model_saw_and_said(attempt, api):
    outcome = await attempt(CLICK, chat("DONE", reasoning="So."), system_prompt="Be brief.")
    first, last = (event.reply for event in read_episode(Path(outcome.episode.folder)).events if event.type == "reply")
    assert (first.system, first.prompt, len(first.pictures), len(last.pictures)) == ("Be brief.", "Click it", 1, 1)
    assert first.said == [api.requests[1][1]["messages"][2]]
    assert last.said == [{"role": "assistant", "content": "DONE", "reasoning_content": "So."}]


async def test_agent_run_gives_the_answer_of_the_last_action(run):
    result, _ = await run("uitars", chat("Thought: I know.\nAction: finished(content='42')"))
    assert (result.status, result.text) == ("ok", "42")


def test_the_command_line_names_every_kind_and_option():
    assert (MODEL_KINDS.replace(" or ", ", ").split(", "), MODEL_OPTIONS) == (list(VENDORS), OPTIONS)


@pytest.mark.parametrize("kind", ["anthropic", "openai", "gemini", "pyautogui"])
async def test_agent_run_gives_the_last_message_and_shows_each_action(run, kind):
    script = {
        "pyautogui": [CLICK, DONE],
        "gemini": [function_calls(("click", {"x": 183, "y": 170})), [{"text": "DONE"}]],
    }.get(kind) or [says(kind, "On") + clicks(kind), says(kind, "DONE")]
    result, events = await run(kind, *script)
    assert (result.status, result.text, result.input_tokens, events[-1]) == ("ok", "DONE", 2000, result)
    [click] = [event for event in events if event.type == "tool_call" and event.name.endswith("click")]
    assert (click.arguments["x"], click.arguments["y"]) == (20, 9)
    assert "thinking" not in {event.type for event in events}


@pytest.mark.parametrize(
    ("kind", "script", "words"),
    [
        ("pyautogui", [CLICK, CLICK], "--max-steps"),
        ("pyautogui", [chat("FAIL")], "can't do the task"),
        ("pyautogui", [error(401, f"bad key {KEY}")], "bad key [KEY]; check DESKSPEC_MODEL_KEY"),
        ("anthropic", [tool_uses(TOOLSET, ("screenshot", {}))] * 4, "only looked"),
    ],
)
async def test_agent_run_says_why_it_failed(run, kind, script, words):
    result, _ = await run(kind, *script, max_steps=1)
    assert result.status == "failed"
    assert words in result.reason


async def test_agent_run_times_out(run):
    result, _ = await run("pyautogui", error(429, retry_after="100"), timeout_s=0.2)
    assert result.status == "timed_out"


@pytest.mark.slow
def test_the_command_on_a_desktop_whose_terminal_has_no_key(api, tmp_path):
    (tmp_path / "prompt").write_text("Use the terminal.")
    command = ["agent", "run", "Look around", "--agent", f"pyautogui:{MODEL}", "--base-url", f"{api.url}/v1"]
    command += ["--state", tmp_path / "state", "--system-prompt", tmp_path / "prompt"]
    refused = deskspec(*command, "--deny", "bash")
    assert (refused.returncode, "--deny is for a coding agent's CLI" in refused.stderr) == (2, True)
    assert not (tmp_path / "run").exists()

    typing = r"pyautogui.write('env > part; mv part seen\n')"
    api.script.extend([chat(f"```python\n{typing}\n```"), DONE])
    with reachable_folder() as folder:
        answer, file = api.answer, folder / "home" / "seen"

        def answer_once_written(*request):
            if api.requests:
                wait_until(file.exists)
            return answer(*request)

        api.answer = answer_once_written
        done = deskspec(*command, "--home", folder / "home")
        assert (done.returncode, done.stdout) == (0, "DONE\n"), done.stderr
        seen = file.read_text()
    assert "> computer_type" in done.stderr
    assert api.requests[0][1]["messages"][0]["content"] == "Use the terminal."
    assert "HOME=" in seen
    assert holds_no_key(tmp_path, done.stderr, seen)


@pytest.mark.parametrize("command", [("agent", "run", "Look"), ("eval", "desktop", "--out", "run")])
def test_a_port_at_which_nothing_listens_is_refused_at_the_start(command, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        words = [
            Path(sys.executable).with_name("deskspec"),
            *command,
            "--agent",
            "qwen:m",
            "--base-url",
            f"http://{address}/v1",
        ]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=40, check=False)
    assert (done.returncode, f"nothing listens at {address}" in done.stderr) == (2, True)
    assert not (tmp_path / "run").exists()


async def test_agent_run_shows_no_call_for_a_refused_reply(run):
    _, events = await run("pyautogui", chat("Hm?"), DONE)
    assert "notice" in {event.type for event in events}
    assert not [event for event in events if event.type == "tool_call" and event.name.endswith("wait")]
