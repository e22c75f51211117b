"""Suites as Inspect tasks, with the real package and its mock model."""

import base64
import gc
import io
import json
import math
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pytest
from PIL import Image

from deskspec import Desktop
from deskspec.contract import UsageError
from deskspec.episodes.reading import read_episode, read_summary
from deskspec.export import export
from deskspec.tasks import Task
from tests.evaluation.suites import write_suite
from tests.support.waiting import wait_until

pytestmark = [
    pytest.mark.slow,
    # Inspect leaves the stream of each sample's events open.
    pytest.mark.filterwarnings("ignore:Unclosed <MemoryObject:ResourceWarning"),
]

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/agents/inspect.md").read_text()
STILL = Desktop(driver="tests.evaluation.suites:StillDriver")


@pytest.fixture(autouse=True, scope="module")
def collected():
    yield
    gc.collect()  # While that warning is still ignored.


@pytest.fixture(autouse=True)
def apart(tmp_path, monkeypatch):
    """Inspect's own files go to a temporary folder, and no process may be left."""
    monkeypatch.chdir(tmp_path)
    for name, value in {"XDG_DATA_HOME": tmp_path / "data", "PYTHONPATH": ROOT, "INSPECT_DISPLAY": "none"}.items():
        monkeypatch.setenv(name, str(value))
    before = set(psutil.Process().children(recursive=True))
    yield
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.fixture
def suite(tmp_path):
    return write_suite(tmp_path / "my-tasks")


def model(script):
    """`script(prompt, turn)` gives a tool's name and arguments, or None to stop."""
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    def answer(messages, *_):
        prompt = next(message.text for message in messages if message.role == "user")
        call = script(prompt, sum(message.role == "assistant" for message in messages))
        output = ModelOutput.for_tool_call("mock", *call) if call else ModelOutput.from_content("mock", "Done.")
        output.usage = ModelUsage(input_tokens=90, output_tokens=10, total_tokens=100)
        return output

    return get_model("mockllm/model", custom_outputs=answer, memoize=False)


def run(suite, script, task=(), **options):
    from inspect_ai import eval as inspect_eval
    from inspect_ai.log import read_eval_log

    from deskspec.frameworks.inspect import desktop_task

    with mock.patch("inspect_ai._eval.task.sandbox.random", return_value=0):  # Its pause before each sample.
        [log] = inspect_eval(desktop_task(suite, **dict(task)), model=model(script), **options)
    assert log.status == "success", log.error
    return read_eval_log(log.location, resolve_attachments=True)


def computer(action, **arguments):
    return "computer", {"action": action, **arguments}


def click(prompt):
    return computer("left_click", coordinate=[int(prompt.split()[-1]), 1])


def score(sample):
    return sample.scores["grade"]


def results(sample):
    return [message for message in sample.messages if message.role == "tool"]


def test_epochs_have_the_seeds_of_eval_and_points_land(suite):
    log = run(
        suite,
        lambda prompt, turn: None if turn > 1 else click(prompt),
        {"only": "near", "seed": 7},
        epochs=2,
        max_sandboxes=1,
    )
    assert [score(sample).value for sample in log.samples] == [1] * 4
    for sample in log.samples:
        seed = 6 + sample.epoch
        assert sample.messages[1].text == f"Click at {np.random.default_rng(seed).integers(1, 1000)}"
        episode = read_episode(sample.metadata["episode"])
        summary = episode.summary
        assert (summary.task, summary.attempt, summary.seed, summary.score) == (sample.id, sample.epoch, seed, 1)
        assert "Done." in [event.text for event in episode.events if event.type == "note"]
        assert score(sample).metadata["input_tokens"] == 270
    png = base64.b64decode(results(log.samples[0])[0].content[0].image.partition(",")[2])
    picture = Image.open(io.BytesIO(png))
    assert (picture.size, picture.getpixel((200, 5)), picture.getpixel((200, 8))) == (
        (1366, 768),
        (200, 5, 0),
        (0, 0, 0),
    )

    export(log.samples[0].metadata["episode"], "steps.jsonl")
    [exported] = json.loads(Path("steps.jsonl").read_text().splitlines()[-1])["images"]
    assert base64.b64decode(exported.partition(",")[2]) == png

    from inspect_ai import score as score_again

    from deskspec.frameworks.inspect.task import grade

    assert [score(sample).value for sample in score_again(log, grade(), action="overwrite").samples] == [1] * 4


def test_every_action_works_and_the_host_is_out_of_reach(suite, tmp_path):
    from inspect_ai import tool
    from inspect_ai.solver import generate, use_tools

    at = {"coordinate": [5, 2]}
    calls = [
        *(computer(f"{name}_click", **at) for name in ("right", "middle", "double", "triple", "back", "forward")),
        *(computer(name) for name in ("left_mouse_down", "left_mouse_up", "screenshot", "open_web_browser")),
        computer("left_click_drag", start_coordinate=[1, 1], **at),
        computer("scroll", scroll_direction="down", scroll_amount=2, **at),
        computer("key", text="ctrl+a Return"),
        computer("hold_key", text="shift", duration=0),
        computer("type", text="--text=a=b"),
        computer("navigate", text="--region"),
        computer("wait", duration=0),
        computer("zoom", region=[0, 0, 8, 8]),
        computer("mouse_move", coordinate=[9, 3]),
        computer("cursor_position"),
        computer("left_click", coordinate=[1200, 700]),
        ("bash", {"command": f"touch {tmp_path}/made"}),
        ("read_file", {"file_path": str(suite / "far/task.py")}),
        None,
    ]
    solver = [use_tools(tool.computer(), tool.bash(), tool.read_file()), generate()]
    [sample] = run(suite, lambda _, turn: calls[turn], {"only": "far"}, solver=solver).samples
    *done, position, outside, command, read = results(sample)
    assert [each.error for each in done] == [None] * len(done)
    assert position.text == "X=9,Y=3"
    assert "outside the screen" in outside.error.message
    for refused in (command, read):
        assert "no commands or files" in f"{refused.text} {refused.error}"
    assert not (tmp_path / "made").exists()
    assert score(sample).value == 0
    assert '"--text=a=b"' in Path(sample.metadata["episode"], "events.jsonl").read_text()


def test_a_sample_at_a_limit_is_graded_as_it_stands():
    from inspect_ai.solver import solver

    @solver
    def limited():
        async def solve(state, generate):
            state.message_limit = 6 if state.sample_id == "message" else None
            state.token_limit = 250 if state.sample_id == "token" else None
            return await generate(state)

        return solve

    workers = set()

    def grade(desktop, _):
        workers.add(frozenset(psutil.Process().children()))
        return desktop.computer_pointer.position().x / 10

    steps = {"message": 50, "token": 50, "custom": 2}
    tasks = [Task(name=name, prompt="At 5", desktop=STILL, grade=grade, max_steps=most) for name, most in steps.items()]
    for sample in run(tasks, lambda prompt, _: click(prompt), solver=limited(), max_sandboxes=1).samples:
        assert (sample.limit.type, score(sample).value, sample.error) == (sample.id, 0.5, None)
        assert read_summary(Path(sample.metadata["episode"])).valid
    assert len(workers) == 1, "one desktop serves all three"


def test_a_sample_out_of_time_is_graded_as_it_stands():
    def slow_grade(*_):
        time.sleep(1.6)  # Over the half of the time limit that Inspect gives a scorer.
        return 0.5

    times = {"time": 600, "custom": 1}
    tasks = [Task(name=name, prompt="Wait.", desktop=STILL, grade=slow_grade, timeout_s=s) for name, s in times.items()]
    for sample in run(tasks, lambda *_: computer("wait", duration=60), time_limit=3).samples:
        assert sample.limit.type in (sample.id, "time")
        assert (score(sample).value, sample.error) == (0.5, None)


def test_an_outage_or_a_failed_setup_is_unscored_but_a_tools_crash_is_graded(monkeypatch):
    monkeypatch.setattr("deskspec.evaluation.scheduling.FIRST_PAUSES_S", {"environment": 0, "model": 0})
    tries = []

    def fails_once(*_):
        tries.append(1)
        assert len(tries) > 1

    def script(prompt, _):
        if prompt == "outage":
            raise ConnectionError("the API is down")
        return ("computer", {}) if prompt == "crash" else None

    setups = {"outage": None, "crash": None, "broken": lambda *_: 1 / 0, "flaky": fails_once}
    tasks = [
        Task(name=name, prompt=name, desktop=STILL, setup=setup, grade=lambda *_: 0.5) for name, setup in setups.items()
    ]
    log = run(tasks, script, max_sandboxes=1)
    scores = {sample.id: score(sample) for sample in log.samples}
    assert (scores["crash"].value, scores["crash"].metadata["ended_by"], scores["flaky"].value) == (0.5, "crash", 0.5)
    for name, fault in (("outage", "model"), ("broken", "environment")):
        assert math.isnan(scores[name].value)
        assert scores[name].metadata["fault"] == fault
    assert log.results.scores[0].metrics["mean"].value == 0.5


def test_a_killed_x_server_is_never_a_zero():
    from inspect_ai import Epochs

    from deskspec.frameworks.inspect import passes

    killed = []

    def script(prompt, turn):
        if turn == 1 and not killed:
            [server] = [child for child in psutil.Process().children(recursive=True) if child.name() == "Xvfb"]
            server.kill()
            killed.append(server)
        return [computer("screenshot"), computer("type", text="touch made\n"), None][turn]

    def grade(desktop, _):
        wait_until(lambda: desktop.read("made") is not None)
        return 1

    epochs = Epochs(2, ["mean", "median", "mode", "max", "pass_at_1", passes(1), passes(2)])
    log = run(Task(name="touch", prompt="Touch.", grade=grade), script, epochs=epochs, max_sandboxes=1)
    invalid, valid = sorted(log.samples, key=lambda sample: score(sample).metadata["valid"])
    assert math.isnan(score(invalid).value)
    assert not read_summary(Path(invalid.metadata["episode"])).valid
    assert score(valid).value == 1
    *settled, open_verdict = (each.samples[0].value for each in log.reductions)
    assert settled == [1] * 6
    assert math.isnan(open_verdict)
    assert [each.metrics["mean"].value for each in log.results.scores[:6]] == [1] * 6


def test_the_pages_example_drives_the_desktops_own_tools(suite, capsys):
    def script(prompt, turn):
        at = {"x": int(prompt.split()[-1]), "y": 1}
        return [("computer_screenshot", {}), ("computer_click", at), ("submit", {"answer": "done"})][turn]

    [code] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(re.sub(r'model="[^"]*"', "model=MODEL", code), {"MODEL": model(script)})
    mean, folder = capsys.readouterr().out.split()[-2:]
    assert (mean, read_summary(Path(folder)).score) == ("1.0", 1)


def test_the_pages_command_runs_and_ctrl_c_leaves_nothing(suite, tmp_path):
    (tmp_path / "stuck.py").write_text(
        "import anyio, pathlib\nfrom inspect_ai.solver import solver\n\n@solver\ndef stuck():\n"
        "    async def solve(state, generate):\n"
        "        assert 'computer_click' in str([vars(tool) for tool in state.tools])\n"
        "        pathlib.Path('solving').touch()\n        await anyio.sleep_forever()\n    return solve\n"
    )
    [line] = re.findall(r"```sh\n(.*?)\n```", PAGE)
    words = re.sub(r"--model \S+", "--model mockllm/model", line).split()
    (scratch := tmp_path / "t").mkdir()
    command = [Path(sys.executable).with_name(words[0]), *words[1:], "-T", "tools=deskspec", "--solver", "stuck.py"]
    # A shell's background job starts with SIGINT ignored.
    with subprocess.Popen(["env", "--default-signal=INT", f"TMPDIR={scratch}", *command]) as process:
        try:
            wait_until(lambda: (tmp_path / "solving").exists() or process.poll() is not None, 120)
            started = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(signal.SIGINT)
            process.wait(60)
        finally:
            process.kill()
    assert started
    assert not [child for child in started if child.is_running()]
    assert not list(scratch.glob("deskspec*/*"))
    summaries = [read_summary(folder) for folder in (tmp_path / "runs/inspect/episodes").iterdir()]
    assert summaries
    assert {(each.valid, each.score) for each in summaries} == {(False, None)}


@pytest.mark.parametrize(
    ("options", "message"), [({"tools": "bash"}, "give computer or deskspec"), ({"seed": -1}, "0 or more")]
)
def test_bad_options_are_refused(suite, options, message):
    from deskspec.frameworks.inspect import desktop_task

    with pytest.raises(UsageError, match=message):
        desktop_task(suite, **options)
