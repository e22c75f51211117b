"""`deskspec agent`, with a stand-in for the agent's CLI."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import click
import httpx
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from deskspec.agents import KINDS
from deskspec.agents.targets import running_desktop
from deskspec.cli.agent import agent
from deskspec.computer import Fault
from deskspec.contract import UsageError
from deskspec.desktop import Desktop
from deskspec.episodes import read_episode
from deskspec.viewer.replay import prepared_replay, write_replay
from tests.support.command import CHECKOUT, DESKSPEC, started
from tests.support.fake_driver import FakeDriver
from tests.support.playwright import chromium, opened
from tests.viewer.folders import MARKUP

CONTROL_TOKEN = "the-control-token-of-this-test"
FAKE = ("--driver", "tests.support.fake_driver:FakeDriver", "--recording", "off")
LOOK = ["desktop", "computer_screenshot", {}]
FINISH = ["finish"]


@pytest.fixture
def fake_claude(tmp_path, monkeypatch):
    program = tmp_path / "stand-in"
    # One file and the system's Python, which is all that its sandbox shows.
    program.write_text("#!/usr/bin/python3 -IS\n" + Path(__file__).with_name("fake_claude.py").read_text())
    program.chmod(0o755)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return ["--agent", "claude_code", "--executable", str(program)]


@pytest.fixture
def invoke(fake_claude, monkeypatch):
    """Runs the command in this process, which saves a second of imports."""
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    monkeypatch.setattr("logging.Logger.setLevel", lambda *_: None)

    def invoke(command, *arguments, stdin=None):
        arguments = [command, *fake_claude, *map(str, arguments)]
        return CliRunner().invoke(agent, arguments, stdin, standalone_mode=False, catch_exceptions=False)

    return invoke


def plan(*steps, task="Do it."):
    return f"{task}\n{json.dumps(steps)}"


def kept_episode(tmp_path):
    [folder] = (tmp_path / "state/deskspec/episodes").iterdir()
    return read_episode(folder)


def notes(episode, kind):
    return [event for event in episode.events if event.type == "note" and event.kind == kind]


def test_a_run_on_a_new_desktop(fake_claude, tmp_path):
    task = plan(
        ["tell", str(tmp_path / "given.json")],
        ["say", "Let me \x1b]0;title\x07look."],
        LOOK,
        ["desktop", "computer_click", {"x": 20, "y": 30}],
        ["own", "Bash", {"command": "ls\x9b2J"}, "a.txt"],
        ["desktop", "computer_click", {"x": "left"}],
        ["say", "It is \x1b[1mdone."],
        FINISH,
        task="--help " + "long " * 30_000,
    )
    secrets = {"AGENTENV_CONTROL_TOKEN": CONTROL_TOKEN, "MY_HEADER": f"Bearer {CONTROL_TOKEN}", "MY_KEY": "kept"}
    flags = ["--model", "large", "--effort", "high", "--deny", "edit", "--resume", "s-0", "--cwd", tmp_path]
    done = subprocess.run(
        [DESKSPEC, "agent", "run", *fake_claude, *FAKE, *flags, "-"],
        input=task,
        capture_output=True,
        text=True,
        cwd=CHECKOUT,
        env=os.environ | secrets | {"TMPDIR": str(tmp_path)},
        timeout=120,
    )
    assert (done.returncode, done.stdout) == (0, "It is \x1b[1mdone.\n"), done.stderr

    given = json.loads((tmp_path / "given.json").read_text())
    assert given["files"]
    assert CONTROL_TOKEN not in json.dumps(given)
    assert (given["env"]["MY_KEY"], given["cwd"]) == ("kept", str(tmp_path))
    assert given["prompt"].endswith(task)
    assert "computer_screenshot" in given["prompt"].removesuffix(task)
    argv = " ".join(given["argv"])
    assert all(word in argv for word in ("large", "high", "NotebookEdit", "s-0"))
    assert "skip-permissions" not in argv

    episode = kept_episode(tmp_path)
    assert episode.summary.valid
    assert episode.summary.metadata == {"agent": "claude_code", "model": "large", "effort": "high"}
    calls = [(call.name, call.outcome) for call in episode.calls]
    assert calls == [("computer_screenshot", "ok"), ("computer_click", "ok"), ("computer_click", "error")]
    assert "".join(note.text for note in notes(episode, "prompt")) == task
    assert [note.text for note in notes(episode, "message")] == ["Let me \x1b]0;title\x07look.", "It is \x1b[1mdone."]
    assert [note.data["arguments"] for note in notes(episode, "tool_call")] == [{"command": "ls\x9b2J"}]
    assert [note.data["name"] for note in notes(episode, "tool_result")] == ["Bash", "computer_click"]
    assert notes(episode, "result")[0].data["cost_usd"] == 0.0125

    assert done.stderr.replace("\n", "").isprintable()
    assert "/view/#" in done.stderr
    assert "  Let me \\x1b]0;title\\x07look.\n  > computer_screenshot\n  > computer_click x=20 y=30\n" in done.stderr
    assert "It is" not in done.stderr
    assert "$0.0125, 1,200 tokens in, 34 tokens out" in done.stderr
    assert done.stderr.endswith(f"deskspec replay {episode.summary.folder}\n")


def test_a_running_desktops_episode_is_fetched(invoke, tmp_path):
    with Desktop(driver=FakeDriver(), recording=None, keep_files=False) as desktop:
        done = invoke("run", "--url", desktop.info.mcp_url, "--json", plan(LOOK, ["say", "Seen."], FINISH))
        assert desktop.info.view_url in done.stderr

        with pytest.raises(UsageError, match="needs its control token"):
            invoke("run", "--url", desktop.info.url, "--token", desktop.info.agent_token, "Do it.")
        desktop.episodes.begin()
        with pytest.raises(UsageError, match="is running on that desktop"):
            invoke("run", "--url", desktop.info.url, "Do it.")
        assert desktop.episodes.status().running

    report = json.loads(done.stdout)
    assert (done.return_value, report["result"]["status"], report["result"]["text"]) == (0, "ok", "Seen.")
    episode = kept_episode(tmp_path)
    assert Path(report["episode"]["folder"]).is_relative_to(tmp_path)
    assert episode.frame(episode.calls[0])


@pytest.mark.slow
async def test_each_of_two_desktops_with_one_control_token_is_watched_at_its_own_link(tmp_path):
    settings = {"recording": None, "keep_files": False, "control_token": CONTROL_TOKEN}
    async with Desktop(driver=FakeDriver(), **settings) as one, Desktop(driver=FakeDriver(), **settings) as two:
        for info in (one.info, two.info):
            async with running_desktop(info.url, None, tmp_path) as target:
                assert target.view_url == info.view_url


def test_a_guardian_that_does_not_start_is_told_in_a_line(invoke, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/nowhere/python")
    for arguments in (["run", "--no-desktop", "Do it."], ["models"]):
        done = invoke(*arguments)
        assert (done.return_value, "the process guardian could not be started" in done.stderr) == (1, True)
    assert kept_episode(tmp_path).events[-1].data["status"] == "failed"


@pytest.mark.slow
def test_an_invalid_episode_fails_a_good_run(invoke):
    driver = FakeDriver()

    async def die(*_):
        driver.faults.report(Fault(part="display", message="it died"))

    driver.click = die
    with Desktop(driver=driver, recording=None, keep_files=False) as desktop:
        steps = plan(LOOK, ["desktop", "computer_click", {"x": 1, "y": 1}], ["say", "Clicked."], FINISH)
        done = invoke("run", "--url", desktop.info.url, steps)
    assert (done.return_value, done.stdout) == (1, "Clicked.\n")
    assert "the episode is invalid: display: it died" in done.stderr


@pytest.mark.parametrize(
    ("flags", "last_step", "status", "reason"),
    [((), ["finish", True], "failed", "out of credit"), (("--timeout", 0.1), ["hang"], "timed_out", "timed out")],
)
def test_a_failed_run_leaves_its_episode(invoke, tmp_path, flags, last_step, status, reason):
    done = invoke("run", "--no-desktop", *flags, plan(["say", "Half way."], last_step))
    assert (done.return_value, done.stdout) == (1, "")
    assert reason in done.stderr
    episode = kept_episode(tmp_path)
    assert episode.summary.valid
    assert episode.events[-1].data["status"] == status
    assert reason in episode.events[-1].text


@pytest.mark.slow
@pytest.mark.parametrize("speaks", [True, False])
def test_the_agent_is_stopped_when_its_desktop_is_lost(fake_claude, tmp_path, speaks):
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    # A failure is shown once it is noted, so no note is under way when the desktop goes.
    miss = ["desktop", "computer_click", {"x": "left"}]
    steps = plan(miss, *([["tell", str(gate)], ["say", "Anyone there?"]] if speaks else []), ["hang"])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started(*FAKE, "--state", tmp_path / "theirs") as desktop:
        command = [DESKSPEC, "agent", "run", *fake_claude, "--cwd", tmp_path, "--url", desktop.info.url, steps]
        env = os.environ | {"TMPDIR": str(tmp_path), "AGENTENV_CONTROL_TOKEN": desktop.info.control_token}
        with subprocess.Popen(command, text=True, env=env, **pipes) as process:
            assert any("failed:" in line for line in process.stderr)
            desktop.stop()
            # Opening the gate must not block, since the periodic check may have stopped the agent already.
            with os.fdopen(os.open(gate, os.O_RDONLY | os.O_NONBLOCK), "rb"):
                output, log = process.communicate(timeout=60)
    assert (process.returncode, output) == (1, "")
    assert f"the episode is left on the desktop's machine, in {tmp_path}/theirs" in log


@pytest.mark.slow
def test_the_replay_shows_the_agents_words_as_text(invoke, tmp_path):
    steps = plan(["own", "Bash", {"command": MARKUP}, MARKUP], ["say", MARKUP], FINISH)
    invoke("run", "--no-desktop", steps)
    with prepared_replay(Path(kept_episode(tmp_path).summary.folder)) as replay:
        write_replay(replay, tmp_path / "replay.html")
    with chromium() as browser, opened(browser, (tmp_path / "replay.html").as_uri()) as page:
        titles = page.locator("#list .action-title")
        expect(titles).to_have_text(["Task", "Bash", "Bash answered", "Agent", "Agent finished"])
        expect(page.locator("#list .action").last).to_contain_text("$0.0125 · 1,200 tokens in · 34 tokens out")
        titles.nth(3).click()
        assert page.locator("#details .prose").text_content() == MARKUP
        assert page.title() == "Do it. · deskspec replay"


@pytest.mark.slow
def test_ctrl_c_ends_the_agent_and_completes_the_episode(fake_claude, tmp_path):
    command = [DESKSPEC, "agent", "run", *fake_claude, "--json", plan(LOOK, ["own", "Bash", {}, ""], ["hang"])]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, process_group=0, **pipes) as process:
        assert any("> Bash" in line for line in process.stderr)
        os.killpg(process.pid, signal.SIGINT)
        output, log = process.communicate(timeout=60)
    assert (process.returncode, json.loads(output)["result"]["status"]) == (130, "cancelled"), log
    episode = kept_episode(tmp_path)
    assert (episode.summary.valid, episode.summary.ended_by, episode.summary.calls) == (True, "end", 1)
    assert episode.video
    assert episode.events[-1].data["status"] == "cancelled"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([" "], "the prompt is empty"),
        (["-"], "isn't UTF-8"),
        (["Go", "--agent", "claude"], "not a kind of agent"),
        (["Go", "--executable", "/nowhere/claude"], "was not found"),
        (["Go", "--cwd", "/nowhere"], "not a folder"),
        (["Go", "--timeout", "0"], "more than 0"),
        (["Go", "--agent", "codex", "--deny", "read"], "can't deny"),
        (["Go", "--no-desktop", "--url", "http://127.0.0.1"], "either --url or --no-desktop"),
        (["Go", "--no-desktop", "--app", "chromium"], "--app describes a new desktop"),
        (["Go", "--token", "t"], "--token goes with --url"),
        (["Go", "--url", "desktop"], "isn't an http URL"),
    ],
)
def test_a_mistake_is_found_before_a_desktop_starts(invoke, tmp_path, arguments, words):
    with pytest.raises((UsageError, click.UsageError), match=words):
        invoke("run", *arguments, stdin=b"\xff")
    assert not (tmp_path / "state").exists()


@pytest.mark.slow
def test_models_and_health(invoke):
    assert invoke("models").stdout == "small\nlarge\n"
    done = invoke("health")
    assert (done.return_value, done.stdout) == (0, "claude_code is healthy\n")
    done = invoke("health", "--executable", "false", "--json")
    assert (done.return_value, json.loads(done.stdout)["healthy"]) == (1, False)
    assert invoke("models", "--executable", "false").return_value == 1


@pytest.mark.parametrize(("steps", "is_hinted"), [([], True), ([["say", "Hello."]], False)])
def test_a_failure_before_any_message_points_to_the_models(invoke, steps, is_hinted):
    done = invoke("run", "--no-desktop", "--model", "huge", plan(*steps, ["finish", True]))
    assert ("deskspec agent models --agent claude_code" in done.stderr) == is_hinted


def test_serving_a_file_asks_for_its_function(invoke):
    with pytest.raises(click.UsageError, match=r"mine\.py:FUNCTION"):
        invoke("serve", "--agent", "mine.py")


def test_help_names_every_kind(invoke):
    words = invoke("run", "--help").stdout
    assert all(kind in words for kind in KINDS)


@pytest.mark.slow
def test_serve_takes_a_task_with_its_token(fake_claude):
    command = [DESKSPEC, "agent", "serve", *fake_claude, "--json", "--port", "0", "--name", "Ada", "--timeout", "90"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            info = json.loads(process.stdout.readline())
            with httpx.Client(trust_env=False, timeout=60) as http:
                card = http.get(info["url"] + "/.well-known/agent-card.json").json()
                parts = [{"kind": "text", "text": plan(["say", "Served."], FINISH)}]
                message = {"kind": "message", "role": "user", "messageId": "m", "parts": parts}
                send = {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": message}}
                url = httpx.URL(info["url"]).join(card["url"])
                refused = http.post(url, json=send)
                answered = http.post(url, json=send, headers={"Authorization": f"Bearer {info['agent_token']}"})
        finally:
            process.terminate()
    assert (card["name"], refused.status_code, process.returncode) == ("Ada", 401, 0)
    assert answered.json()["result"]["status"]["state"] == "completed"
    assert "Served." in json.dumps(answered.json()["result"]["status"])
