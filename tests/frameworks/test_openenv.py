"""`deskspec openenv` on real desktops, driven by OpenEnv's own client. Both run in the venv of scripts/openenv."""

import base64
import io
import json
import os
import re
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import pytest
from PIL import Image

from deskspec.contract.validation import Validator
from deskspec.episodes import read_episode
from deskspec.generated.openenv_messages import SCHEMAS
from deskspec.tasks.scaffold import write_task
from tests.support.command import CHECKOUT, deskspec
from tests.support.waiting import wait_until

EXAMPLES = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/agents/openenv.md").read_text(), re.DOTALL)
PRELUDE = """
import json
from concurrent.futures import ThreadPoolExecutor
from openenv.core import GenericEnvClient

def connect(url, **options):
    return GenericEnvClient(base_url=url, **options).sync().__enter__()

def plain(result):
    return {**result.observation, "reward": result.reward, "done": result.done}

def at_once(work, items):
    with ThreadPoolExecutor(len(items)) as threads:
        return list(threads.map(work, range(len(items)), items))
"""
NOTE = """
def setup(desktop, rng):
    return str(rng.integers(10**6))

def prompt(goal):
    return f"echo {goal} > note"

def grade(desktop, goal):
    return (desktop.read("note") or b"").decode().strip() == goal
"""
TASKS = {
    "note": NOTE,
    "broken-setup": NOTE + "def setup(desktop, rng): raise KeyError('no data')",
    "broken-grader": NOTE + "def grade(desktop, goal): raise KeyError('no answers')",
    "fragile-grader": NOTE + "def grade(desktop, goal): return int(desktop.read('note') or 0)",
    "small": NOTE,
}


class ClientError(Exception):
    pass


@dataclass
class Served:
    process: subprocess.Popen
    url: str
    scratch: Path

    def x_servers(self):
        found = psutil.Process(self.process.pid).children(recursive=True)
        return {child for child in found if is_alive(child, "Xvfb")}


def is_alive(process, name=None):
    try:
        return process.status() != psutil.STATUS_ZOMBIE and name in (None, process.name())
    except psutil.NoSuchProcess:
        return False


@pytest.fixture(scope="module")
def python():
    return Path(subprocess.check_output([CHECKOUT / "scripts/openenv"], text=True).strip())


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    write_task(folder / "add-up")
    for name, code in TASKS.items():
        (folder / name).mkdir()
        computer = '[computer]\nsize = "640x400"\n' * (name == "small")
        (folder / name / "task.toml").write_text(f"format = 1\nmax_steps = 4\n{computer}")
        (folder / name / "task.py").write_text(code)
    return folder


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("state")


@pytest.fixture(scope="module")
def trainer(python):
    """Runs code beside OpenEnv's client, and gives what it printed."""
    program = [python, Path(__file__).with_name("openenv_clients.py")]
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(code):
            print(json.dumps(code), file=process.stdin, flush=True)
            printed, failure = json.loads(process.stdout.readline())
            if failure:
                raise ClientError(failure)
            return printed

        run(PRELUDE)
        yield run


@contextmanager
def serving(python, *arguments, **variables):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        argv = [python.with_name("deskspec"), "openenv", "--port", "0", *map(str, arguments)]
        environment = {**os.environ, "TMPDIR": scratch, **variables}
        with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, env=environment) as process:
            try:
                url = process.stdout.readline().strip()
                assert url, "the server didn't start"
                yield Served(process, url, Path(scratch))
            finally:
                process.terminate()


@pytest.fixture(scope="module")
def served(python, suite, state):
    with serving(python, suite, "--state", state) as server:
        yield server


@pytest.fixture
def ask(trainer):
    return lambda expression: json.loads(trainer(f"print(json.dumps({expression}))"))


@pytest.fixture
def env(trainer, ask, served):
    """One client, whose methods give an observation with its `reward` and `done`."""

    class Env:
        def reset(self, **arguments):
            return self.checked(ask(f"plain(env.reset(**{arguments!r}))"))

        def step(self, **action):
            return self.checked(ask(f"plain(env.step({action!r}))"))

        def checked(self, seen):
            assert Validator(SCHEMAS["Observation"]).fault(seen) is None
            return seen

    trainer(f"env = connect({served.url!r})")
    yield Env()
    trainer("env.close()")


def typing(text):
    return {"tool": "computer_type", "arguments": {"text": f"{text}\n"}}


def size_of(seen):
    return Image.open(io.BytesIO(base64.b64decode(seen["screenshot"]))).size


def test_the_command_says_what_it_lacks(suite, tmp_path):
    (tmp_path / "openenv.py").write_text("raise ImportError")  # `scripts/setup` removes no extra that was there.
    lacking = deskspec("openenv", suite, "--port", "0", env={"PYTHONPATH": str(tmp_path)})
    assert (lacking.returncode, lacking.stderr.count("\n")) == (2, 1)
    assert "scripts/setup --extra openenv" in lacking.stderr


@pytest.mark.slow
def test_an_address_for_other_machines_needs_a_token(suite):
    refused = deskspec("openenv", suite, "--host", "0.0.0.0", "--port", "0", env={"AGENTENV_CONTROL_TOKEN": ""})
    assert (refused.returncode, "set AGENTENV_CONTROL_TOKEN, or add --open" in refused.stderr) == (2, True)


@pytest.mark.slow
def test_the_example_of_the_docs_runs(trainer, served):
    assert served.url.startswith("http://127.0.0.1:")
    printed = trainer(EXAMPLES[0].replace("http://127.0.0.1:8000", served.url))
    assert re.fullmatch(r"0\.0 Documents/total-\d+\.txt is missing\n", printed)


@pytest.mark.slow
def test_a_models_replies_are_carried_out_in_its_format(trainer, ask, env):
    trainer(
        "def generate(messages):\n"
        "    goal = messages[1]['content'][0]['text'].split()[-1][:-1]\n"
        "    line = \"awk '{ t += $1 } END { print t }' Documents/numbers.txt > \" + goal + '\\n'\n"
        "    replies = ['Let me think.', f'```python\\npyautogui.write({line!r})\\n```', 'DONE']\n"
        "    return replies[sum(message['role'] == 'assistant' for message in messages)]\n"
    )
    trainer(EXAMPLES[1])
    assert ask("[result.reward, env.state()['step_count'], messages[0]['role']]") == [1, 3, "system"]

    seen = env.reset(task="note", format="pyautogui", size=[640, 400])
    assert size_of(seen) == (640, 400)
    call = {"id": "c1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    [answer] = env.step(reply={"role": "assistant", "tool_calls": [call]})["messages"]
    assert (answer["tool_call_id"], "no such tool" in answer["content"]) == ("c1", True)
    assert [env.step(reply="Hmm.")["done"] for _ in range(3)] == [False, False, True]

    env.reset(task="note", format="pyautogui")
    last = env.step(reply="```python\n" + "pyautogui.click(300, 300)\npyautogui.press('a')\n" * 3 + "```")
    assert (last["reward"], last["done"], last["invalid"]) == (0, True, False)


@pytest.mark.slow
def test_a_policy_has_only_the_agents_tools_and_each_refusal_uses_a_step(env):
    first = env.reset(task="note", seed=1)
    names = {tool["name"] for tool in first["tools"]}
    assert "computer_click" in names
    assert "computer_elements" not in names
    for tool in ("computer_elements", "computer_exec.run", "data/reset"):
        seen = env.step(tool=tool, arguments={})
        assert (seen["reward"], seen["done"], "result" in seen, "refusal" in seen) == (0, False, False, True)
    last = env.step(**typing(first["prompt"]))
    assert (last["reward"], last["done"], last["invalid"], "refusal" in last) == (1, True, False, False)
    summary = read_episode(last["episode_folder"]).summary
    assert (summary.task, summary.seed, summary.score, summary.agent) == ("note", 1, 1, "openenv")
    with pytest.raises(ClientError, match="no episode is running; call reset"):
        env.step(done=True)


@pytest.mark.slow
def test_a_callers_mistake_is_named_and_costs_nothing(env, ask):
    env.reset(task="note")
    for arguments, message in [
        ({"task": "nose"}, "did you mean note"),
        ({"sede": 1}, "did you mean seed"),
        ({"seed": -1}, "seed must be"),
        ({"index": 6}, "the last is at 5"),
        ({"format": "uitar"}, "uitars"),
        ({"format": "computer"}, "uitars"),
        ({"size": [64, 40]}, "size needs a format"),
    ]:
        with pytest.raises(ClientError, match=message):
            env.reset(**arguments)
    for action, message in [
        ({}, "give an action a tool"),
        ({"reply": "DONE"}, "name it in reset"),
        ({"tol": "a"}, "tool"),
    ]:
        with pytest.raises(ClientError, match=f"Server error: .*{message}"):
            env.step(**action)
    assert ask("env.state()['step_count']") == 0
    assert env.step(done=True)["reward"] == 0


@pytest.mark.slow
def test_an_episode_whose_x_server_dies_has_no_reward(env, served):
    seen = env.reset(task="note", seed=2)
    assert env.step(**typing(seen["prompt"]))["reward"] == 0
    for x_server in served.x_servers():
        with suppress(psutil.NoSuchProcess):  # That of an idle desktop, which was being reset.
            x_server.kill()
    for last in (env.step(done=True), env.step(done=True)):
        assert (last["reward"], last["done"], last["invalid"], last["cause"]["part"]) == (None, True, True, "x_server")
    assert not read_episode(last["episode_folder"]).summary.valid
    assert env.step(**typing(env.reset(task="note")["prompt"]), done=True)["reward"] == 1


@pytest.mark.slow
def test_a_broken_task_has_no_reward_but_a_policy_cant_escape_its_grade(env):
    seen = env.reset(task="broken-setup")
    assert (seen["reward"], seen["done"], seen["cause"]["part"]) == (None, True, "setup")
    env.reset(task="broken-grader")
    seen = env.step(done=True)
    assert (seen["reward"], seen["invalid"], seen["cause"]["part"]) == (None, True, "grader")
    env.reset(task="fragile-grader")
    seen = env.step(**typing("echo words > note"), done=True)
    assert (seen["reward"], seen["invalid"], "ValueError" in seen["grader_error"]) == (0, False, True)


@pytest.mark.slow
def test_plain_requests_list_the_tasks_and_web_pages_are_refused(served):
    with httpx.Client(base_url=served.url, trust_env=False) as http:
        tasks = http.post("/deskspec/tasks", json={"split": "train"}).json()["tasks"]
        assert [task["id"] for task in tasks] == sorted(["add-up", *TASKS])
        assert "reply" in http.get("/schema").json()["action"]["properties"]
        assert "needs a session" in http.post("/reset", json={}).text
        assert http.get("/metadata", headers={"Origin": "http://localhost:1"}).status_code == 403


@pytest.mark.slow
def test_four_clients_share_four_desktops_and_stopping_leaves_nothing(python, suite, state, trainer, ask):
    headers = {"Authorization": "Bearer secret"}
    with serving(python, suite, "--state", state, AGENTENV_CONTROL_TOKEN="secret") as server:
        with pytest.raises(ClientError, match="401"):
            trainer(f"connect({server.url!r})")
        connect = f"connect({server.url!r}, headers={headers})"
        trainer(f"envs = [{connect} for _ in range(4)]")
        firsts = ask("at_once(lambda n, env: plain(env.reset(task='note', seed=n)), envs)")
        assert len({seen["prompt"] for seen in firsts}) == len(server.x_servers()) == 4
        workers = psutil.Process(server.process.pid).children()
        with pytest.raises(ClientError, match="Server at capacity: 4/4"):
            trainer(f"with {connect} as fifth: fifth.reset()")
        actions = [{**typing(firsts[n]["prompt"]), "done": True} for n in (0, 1, 0)]  # The third has another's goal.
        assert ask(f"at_once(lambda n, env: env.step({actions}[n]).reward, envs[:3])") == [1, 1, 0]

        trainer("envs.pop().close()")
        wait_until(lambda: read_episode(firsts[3]["episode_folder"]).summary.cause.part == "shutdown")
        trainer(f"envs.append({connect})")
        seconds = ask("at_once(lambda n, env: plain(env.reset(task='note', seed=n)), envs)")
        assert [seen["prompt"] for seen in seconds] == [seen["prompt"] for seen in firsts]
        assert psutil.Process(server.process.pid).children() == workers
        assert ask("envs[0].step({'done': True}).reward") == 0  # The note of the last episode is gone.
        assert size_of(ask("plain(envs[0].reset(task='small'))")) == (640, 400)
        assert len(server.x_servers()) == 4

        # One client is in a long step, and another is starting a desktop, when the server is stopped.
        trainer(
            "later = ThreadPoolExecutor()\n"
            "later.submit(envs[1].step, {'tool': 'computer_wait', 'arguments': {'ms': 10000}})"
        )
        workers = set(psutil.Process(server.process.pid).children())
        trainer("later.submit(envs[2].reset, task='small')")
        wait_until(lambda: set(psutil.Process(server.process.pid).children()) - workers)
        children = psutil.Process(server.process.pid).children(recursive=True)
        server.process.terminate()
        assert server.process.wait(60) == 0
        wait_until(lambda: not any(map(is_alive, children)))
        assert [path.name for path in server.scratch.rglob("*")] in ([], [f"deskspec-{os.geteuid()}"])
        assert read_episode(seconds[1]["episode_folder"]).summary.cause.part == "shutdown"
        trainer("later.shutdown()\nfor env in envs: env.close()")
