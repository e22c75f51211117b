"""From a desktop with a fake screen, or from folders written by hand, to the rows of an export."""

import base64
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from deskspec.adapters import Adapter
from deskspec.adapters.actions import Finish
from deskspec.adapters.adapter import DIALECTS
from deskspec.cli import exporting
from deskspec.client import Client
from deskspec.contract import UsageError
from deskspec.desktop import Desktop
from deskspec.episodes import read_episode, replies
from deskspec.export import export, pictures
from deskspec.generated.core import TurnOverError, UnauthorizedError
from deskspec.generated.episode_format import Reply, ReplyEvent
from deskspec.generated.episodes import NoEpisodeError
from deskspec.generated.run_format import RUN_FILE
from tests.export.synthetic import Log, png, simple
from tests.support.command import deskspec
from tests.support.fake_driver import FakeDriver
from tests.support.models import TOOLSET, computer_calls, picture, tool_uses

RELEASED = Path(__file__).with_name("released")
GEMINI_CLICK = {"id": "1", "name": "click", "args": {"x": 5, "y": 6}}
NOTHING = Reply(format="uitars-1.0", pictures=[], said=[], calls=0)


def changing_driver():
    driver = FakeDriver()
    driver.on_input = lambda: driver.paint((0, 0, 1280, 800), 10 * len(driver.inputs) % 250 + 5)
    return driver


def configured(state):
    return Desktop(driver=changing_driver(), settings={"settle_quiet_ms": 0}, recording=None, state=state)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with configured(tmp_path_factory.mktemp("state")) as desktop:
        yield desktop


@pytest.fixture
def desktop(shared):
    yield shared
    if shared.episodes.status().running:
        shared.episodes.end()


@pytest.fixture
def rows(tmp_path):
    def exported(folder, **options):
        assert export(folder, tmp_path / "out.jsonl", **options).problems == []
        return [json.loads(line) for line in (tmp_path / "out.jsonl").read_bytes().splitlines()]

    return exported


def data(url):
    return base64.b64decode(url.partition(",")[2])


def shown(message):
    return data(message["content"][-1]["image_url"]["url"])


def texts(row, role):
    messages = [message for message in row["messages"] if message["role"] == role]
    return ["".join(part.get("text", "") for part in message["content"]) for message in messages]


def agent_of(desktop, **limits):
    return Client(desktop.info.url, token=desktop.episodes.begin_turn(**limits).token)


def test_a_gymnasium_row_has_the_pixels_and_the_point_of_the_policy(rows, tmp_path):
    import gymnasium

    from deskspec.gym import Task, actions

    def other_calls(desktop, _):
        return bool(desktop.computer.type_text(text="not the policy's", screenshot=True))

    task = Task(desktop=configured(tmp_path / "state"), setup=other_calls, prompt="Click", grade=other_calls)
    with gymnasium.make("deskspec/Desktop-v0", task=task, observation_size=(640, 400)) as env:
        seen = [env.reset(seed=7)[0]]
        for action in (actions.click(100, 100), actions.click(700, 1), actions.done()):
            seen.append(env.step(action)[0])
    found = rows(tmp_path / "state")
    assert [json.loads(row["reply"])[0].get("point") for row in found] == [[100, 100], [700, 1], None]
    assert [bool(row["error"]) for row in found] == [False, True, False]
    assert not np.array_equal(seen[0], seen[1])
    for row, pixels in zip(found, seen, strict=False):
        assert np.array_equal(Image.open(io.BytesIO(data(*row["images"]))), pixels)
        assert (row["prompt"], row["score"], row["seed"]) == ("Click", 1, 7)
    [chat] = rows(tmp_path / "state", format="pyautogui")
    click, done = texts(chat, "assistant")
    assert DIALECTS["pyautogui"].parse(click, (1280, 800))[0].at == (201, 201)
    assert "DONE" in done


def test_a_models_chat_is_verbatim_in_its_format_and_lands_on_the_same_pixel_in_the_others(desktop, rows):
    desktop.episodes.begin()
    desktop.computer.type_text(text="set-up")
    desktop.episodes.note(kind="prompt", text="Do it")
    said = ["Thought: Hm.\nAction: click(start_box='(100,100)')\n\ntype(content='é')", "?", "Action: finished()"]
    with agent_of(desktop) as client:
        adapter = Adapter(client, "uitars-1.5", size=(640, 400))
        system, sent = adapter.system_prompt(), [adapter.observe()]
        for reply in said:
            sent += adapter.respond(reply)
    desktop.computer.type_text(text="grader")
    summary = desktop.episodes.end(score=1)
    assert summary.turn.steps == 3

    [chat] = rows(summary.folder, format="uitars-1.5")
    assert (chat["verbatim"], texts(chat, "system"), texts(chat, "assistant")) == (True, [system], said)
    assert texts(chat, "user") == ["Do it", "", sent[2]["content"][0]["text"]]
    assert [data(url) for url in chat["images"]] == [shown(message) for message in sent]
    steps = rows(summary.folder)
    assert [(row["text"], bool(row["error"])) for row in steps] == list(zip(said, [False, True, False], strict=True))
    parts = rows(summary.folder, format="recorded", steps_per_row=2)
    assert [(row["step"], len(row["images"]), texts(row, "user")[0]) for row in parts] == [
        (0, 2, "Do it"),
        (2, 1, "Do it"),
    ]

    [point] = next(call.points for call in read_episode(summary.folder).calls if call.points)
    for name in ("uitars-1.0", "qwen-3", "qwen-2.5", "pyautogui"):
        [chat] = rows(summary.folder, format=name)
        size = Image.open(io.BytesIO(data(chat["images"][0]))).size
        (click, typed), [finish] = (DIALECTS[name].parse(text, size) for text in texts(chat, "assistant"))
        assert abs(click.at[0] * 1280 / size[0] - point.x) <= 1.3
        assert "Hm.\n" in texts(chat, "assistant")[0]
        assert (typed.text, finish.succeeded, chat["verbatim"]) == ("é", True, False)


@pytest.mark.parametrize("name", DIALECTS)
def test_every_format_can_be_written(name, desktop, rows):
    desktop.episodes.begin()
    desktop.computer.screenshot()
    desktop.call("computer_click", x="30", y=40, count="1", screenshot=True)
    desktop.computer.key(keys=["control", "s"])
    [chat] = rows(desktop.episodes.end().folder, format=name)
    assert len(texts(chat, "assistant")) == len(chat["images"]) == 2
    assert sum(part["type"] == "image" for message in chat["messages"] for part in message["content"]) == 2


def test_zooms_and_a_picture_from_before_the_episode_are_kept(desktop, rows):
    adapter = Adapter(desktop, TOOLSET, size=(320, 200))
    desktop.computer.click(x=1, y=1, frame_id=desktop.computer.screenshot().frame_id)
    results = adapter.respond(tool_uses(TOOLSET, ("screenshot", {}), ("zoom", {"region": [0, 0, 50, 50]})))
    desktop.episodes.begin()
    adapter.record_prompts(system="Be brief", task="Look")
    adapter.respond(items := tool_uses(TOOLSET, ("left_click", {"coordinate": [1, 1]})))
    adapter.respond([{"type": "text", "text": "Done \ud800"}])
    first, second = rows(desktop.episodes.end().folder)
    assert [Image.open(io.BytesIO(data(url))).tobytes() for url in first["images"]] == [
        picture(result).tobytes() for result in results
    ]
    assert (first["system"], first["prompt"], json.loads(first["reply"])) == ("Be brief", "Look", items)
    assert (second["system"], second["images"], second["images_are_new"]) == ("Be brief", first["images"][1:], False)


def test_only_a_turns_own_calls_are_exported(desktop, rows):
    desktop.episodes.begin()
    desktop.computer.type_text(text="secret", screenshot=True)
    with agent_of(desktop) as client:
        seen = client.computer.screenshot().image.data
        desktop.computer.type_text(text="secret", screenshot=True)
        client.computer.click(x=5, y=6, screenshot=True)
    desktop.computer.type_text(text="secret")
    folder = desktop.episodes.end().folder
    [row] = rows(folder)
    assert [data(url) for url in row["images"]] == [seen]
    assert "computer_click" in row["reply"]
    for options in ({}, {"format": "recorded"}, {"format": "qwen-3"}):
        assert "secret" not in json.dumps(rows(folder, **options))


@pytest.mark.parametrize(
    ("name", "reply", "function"),
    [
        ("computer", computer_calls("computer", ("click", {"x": 5, "y": 6})), "computer"),
        ("computer_20251124", tool_uses("computer_20251124", ("left_click", {"coordinate": [5, 6]})), "computer"),
        ("gemini", [{"role": "model", "parts": [{"functionCall": GEMINI_CLICK}]}], "click"),
    ],
)
def test_a_vendors_calls_and_results_are_paired_in_its_chat(name, reply, function, desktop, rows):
    desktop.episodes.begin()
    adapter = Adapter(desktop, name)
    adapter.observe()
    adapter.respond(reply)
    adapter.respond(reply)
    [chat] = rows(desktop.episodes.end().folder, format=name)
    assert [message["role"] for message in chat["messages"]] == ["user", "assistant", "tool", "assistant"]
    [call], result = chat["messages"][1]["tool_calls"], chat["messages"][2]
    assert (call["function"]["name"], result["tool_call_id"]) == (function, call["id"])
    assert (result["content"][-1], len(set(chat["images"]))) == ({"type": "image"}, 2)


def test_what_a_controllers_method_returns_is_not_exported(rows, tmp_path):
    log = Log(tmp_path)
    log.look(png("red"))
    call = log.begin("browser.page_evaluate", {"expression": "document.cookie"}, kind="method")
    log.events.append(call | {"outcome": "ok", "result": {"value": "cookie=s3cr3t"}})
    log.key("a")
    folder = log.end()
    for options in ({}, {"format": "recorded"}, {"format": "qwen-3"}):
        assert "cookie" not in json.dumps(rows(folder, **options))


def test_a_persons_input_gets_the_picture_before_it_only_while_that_is_current(rows, tmp_path):
    log = Log(tmp_path)
    log.look(png("red"))
    for key in "ab":
        log.finish(log.begin("computer_key", {"keys": [key]}, role="person"))
    found = rows(log.end(taken_over=True, person_calls=2), taken_over=True)
    assert [(data(*row["images"]), row["images_are_new"]) for row in found] == [(png("red"), True), (png("red"), False)]


def test_a_persons_withheld_password_is_no_row(rows, tmp_path):
    log = Log(tmp_path)
    log.look(png("red"))
    for text in ("ann", "[withheld]", "hello"):
        log.finish(log.begin("computer_type", {"text": text}, role="person"))
    found = rows(log.end(taken_over=True, person_calls=3), taken_over=True)
    assert [("ann" in str(row), "hello" in str(row)) for row in found] == [(True, False), (False, True)]


def test_nothing_is_sent_without_an_episode(desktop, monkeypatch):
    names, call = [], desktop.transport.call
    monkeypatch.setattr(desktop.transport, "call", lambda *given: names.append(given[0].kind) or call(*given))
    Adapter(desktop, "pyautogui").respond("pyautogui.click(1, 1)")
    assert set(names) == {"tool"}


def test_the_reply_that_meets_the_limit_is_recorded_and_recording_is_no_step(desktop, rows):
    desktop.episodes.begin()
    with agent_of(desktop, max_steps=1) as client:
        adapter = Adapter(client, "pyautogui")
        adapter.observe()
        adapter.respond("pyautogui.click(1, 1)")
        with pytest.raises(TurnOverError):
            adapter.respond("pyautogui.click(2, 2)")
    assert ["over" in row["error"] for row in rows(desktop.episodes.end().folder)] == [False, True]


def test_an_agent_can_only_add_bounded_replies_under_its_own_role(desktop, monkeypatch, tmp_path):
    monkeypatch.setattr(replies, "REPLY_BYTES", 300)
    desktop.episodes.begin()
    with agent_of(desktop, role="model") as client, Client(desktop.info.url) as stranger:
        assert [client.episodes.record_reply(reply=NOTHING).kept for _ in range(4)] == [True, True, False, False]
        with pytest.raises(UnauthorizedError):
            client.episodes.note(text="forged")
        with pytest.raises(UnauthorizedError):
            stranger.episodes.record_reply(reply=NOTHING)
        summary = desktop.episodes.end()
        desktop.episodes.begin()
        with pytest.raises(NoEpisodeError):
            client.episodes.record_reply(reply=NOTHING)
    events = [event for event in read_episode(summary.folder).events if isinstance(event, ReplyEvent)]
    assert [(event.role, event.in_turn, bool(event.lost)) for event in events] == [
        ("model", True, n == 2) for n in range(3)
    ]
    assert (summary.valid, summary.tolerated_faults, summary.turn.steps) == (True, None, 0)
    with pytest.raises(UsageError, match="a reply wasn't recorded"):
        export(summary.folder, tmp_path / "out.jsonl")


def test_an_action_never_gets_a_picture_that_came_while_it_ran(rows, tmp_path):
    log = Log(tmp_path)
    log.look(png("red"))
    slow, look = log.begin("computer_key", {"keys": ["a"]}), log.begin("computer_screenshot")
    log.finish(look, png("green"))
    log.key("b")
    log.finish(slow)
    assert [[data(url) for url in row["images"]] for row in rows(log.end())] == [[png("red")], [png("green")]]


def test_actions_with_no_picture_between_are_one_reply(rows, tmp_path):
    log = Log(tmp_path)
    log.look(png("red"))
    log.key("a")
    log.key("b", png("green"))
    log.key("c")
    [chat] = rows(log.end(), format="pyautogui")
    assert [text.count("pyautogui.") for text in texts(chat, "assistant")] == [2, 1]
    assert [data(url) for url in chat["images"]] == [png("red"), png("green")]


def test_no_picture_is_encoded_twice(rows, tmp_path, monkeypatch):
    made, encode = [], pictures.encoded
    monkeypatch.setattr(pictures, "encoded", lambda picture: made.append(picture) or encode(picture))
    for name in ("ep-1", "ep-2", "ep-3"):
        simple(tmp_path / "all", name)
    assert [data(*row["images"]) for row in rows(tmp_path / "all")] == [png("red"), png("green")] * 3
    assert made == []
    assert len(rows(tmp_path / "all", format="pyautogui", size=(32, 20))) == 3
    assert len(made) == 2


def test_a_run_gives_its_scored_attempts_and_counts_the_rest(tmp_path):
    run = {"format": 1, "suite": "s", "agent": "a", "seed": 0, "started_at": "", "versions": {}, "tasks": []}
    (tmp_path / "run.json").write_text(json.dumps(run))
    tries = [("a", {"score": 1}), ("a", {"score": 1}), ("b", {"score": 0}), ("c", {"valid": False})]
    tries += [("d", {"taken_over": True}), ("e", {"score": 1})]
    with (tmp_path / "results.jsonl").open("w") as results:
        for number, (task, fields) in enumerate(tries):
            simple(tmp_path / "episodes", f"ep-{number}", task=task, attempt=1, **fields)
            result = {"task": task, "attempt": 1, "seed": 0, "score": fields.get("score"), "valid": "score" in fields}
            print(
                json.dumps(result | {"reason": "", "steps": 2, "seconds": 1, "episode": f"ep-{number}"}), file=results
            )
    exported = export(tmp_path, tmp_path / "out.jsonl", min_score=1, only=["[a-d]"])
    assert (exported.episodes, exported.rows) == (1, 2)
    reasons = ["superseded", "scored too low", "invalid", "taken over", "of other tasks"]
    assert exported.left_out == dict.fromkeys(reasons, 1)
    assert export(tmp_path, tmp_path / "out.jsonl", taken_over=True, only="d").episodes == 1


@pytest.mark.parametrize("damage", ["frame gone", "frame changed", "log torn", "log cut", "summary"])
def test_a_damaged_episode_is_named_and_leaves_no_row(damage, tmp_path):
    simple(tmp_path, "ep-1")
    folder = simple(tmp_path, "ep-2")
    frame = next(path for path in folder.glob("frames/*") if path.read_bytes() == png("green"))
    log = (folder / "events.jsonl").read_bytes()
    path, content = {
        "frame gone": (frame, None),
        "frame changed": (frame, png("white")),
        "log torn": (folder / "events.jsonl", log[:-9]),
        "log cut": (folder / "events.jsonl", b"".join(log.splitlines(keepends=True)[:4])),
        "summary": (folder / "summary.json", b"{"),
    }[damage]
    path.write_bytes(content) if content else path.unlink()
    exported = export(tmp_path, tmp_path / "out.jsonl")
    assert (exported.rows, exported.left_out) == (2, {"damaged": 1})
    assert exported.problems[0].startswith(str(folder))
    assert b"ep-2" not in (tmp_path / "out.jsonl").read_bytes()


@pytest.mark.parametrize(
    ("out", "options", "words"),
    [
        ("old.jsonl", {"min_score": 1}, "1 without a score"),
        ("old.jsonl", {"format": "cobol"}, "choose one of recorded"),
        ("old.jsonl", {"steps_per_row": 2}, "give a format"),
        ("new.csv", {}, "ends in .parquet or .jsonl"),
        ("none/new.jsonl", {}, "can't write"),
    ],
)
def test_a_mistake_changes_nothing(out, options, words, tmp_path):
    folder = simple(tmp_path)
    (tmp_path / "old.jsonl").write_text("kept")
    with pytest.raises(UsageError, match=words):
        export(folder, tmp_path / out, **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ep-1", "old.jsonl"]
    assert (tmp_path / "old.jsonl").read_text() == "kept"


def test_an_episode_of_the_first_release_gives_only_its_policys_steps(rows):
    """That release's Gymnasium wrote it. Its set-up and its grader each typed something."""
    found = rows(RELEASED, min_score=1)
    calls = [json.loads(row["reply"])[0]["tool_calls"][0]["function"]["name"] for row in found]
    assert calls == ["computer_click", "computer_key", "computer_type"]
    assert [(row["prompt"], row["seed"], len(row["images"])) for row in found] == [("Click", 7, 1)] * 3
    assert [bool(row["error"]) for row in found] == [False, True, False]
    [chat] = rows(RELEASED, format="uitars-1.0")
    assert len(texts(chat, "assistant")) == 2


LOADING = """
import sys
from datasets import Features, load_dataset
from deskspec.export import features

for path in sys.argv[1:]:
    options = {"features": Features.from_dict(features(chat="chat" in path))} if path.endswith("jsonl") else {}
    rows = load_dataset("json" if options else "parquet", data_files=path, split="train", **options)
    print([image.getpixel((0, 0)) for row in rows for image in row["images"]], rows[0]["score"])
"""


@pytest.mark.slow
def test_datasets_loads_each_kind_of_file_with_its_images(tmp_path):
    simple(tmp_path / "all", score=0.5)
    (tmp_path / "all/ep-2").mkdir()
    done = deskspec("export", tmp_path / "all", "--out", tmp_path / "steps.parquet")
    assert (done.returncode, "ep-2" in done.stderr) == (1, True)
    assert "2 rows from 1 episode" in done.stdout
    export(tmp_path / "all", tmp_path / "steps.jsonl")
    for name in ("chat.parquet", "chat.jsonl"):
        export(tmp_path / "all", tmp_path / name, format="recorded")
    (moved := tmp_path / "moved").mkdir()
    files = [path.rename(moved / path.name) for path in tmp_path.glob("*.*")]
    (tmp_path / "all").rename(tmp_path / "gone")
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HOME": str(tmp_path / "cache")}
    loaded = subprocess.run(
        [sys.executable, "-c", LOADING, *files], cwd=tmp_path / "gone", env=env, capture_output=True, text=True
    )
    assert loaded.stdout.splitlines() == ["[(255, 0, 0), (0, 128, 0)] 0.5"] * 4, loaded.stderr


def test_a_fallback_score_that_no_run_confirms_is_left_out(tmp_path):
    simple(tmp_path / "all", "ep-1", score=0, grader_error="KeyError")
    simple(tmp_path / "all", "ep-2", score=0)
    exported = export(tmp_path / "all", tmp_path / "out.jsonl")
    assert (exported.episodes, exported.left_out) == (1, {"with a failed grader": 1})


def test_the_pages_function_gives_the_pictures_of_a_request(rows, tmp_path):
    page, names = (Path(__file__).parents[2] / "docs/evidence/export.md").read_text(), {}
    exec(page[page.index("def request(") :].partition("```")[0], names)
    [chat] = rows(simple(tmp_path / "all"), format="qwen-3")
    second = [index for index, message in enumerate(chat["messages"]) if message["role"] == "assistant"][1]
    messages, images = names["request"](chat, second, kept=1)
    assert images == chat["images"][1:2]
    assert [part["type"] for message in messages for part in message["content"]].count("image") == 1


@pytest.mark.slow
def test_datasets_and_plain_readers_get_a_noisy_picture_from_json_lines(rows, tmp_path):
    noise, out = np.random.default_rng(0).choice(np.uint8([0, 99, 255]), (200, 300, 3)), io.BytesIO()
    Image.fromarray(noise).save(out, "PNG", compress_level=0)
    assert b"////" in base64.b64encode(out.getvalue())
    log = Log(tmp_path)
    log.look(out.getvalue())
    log.key("a")
    [url] = rows(log.end())[0]["images"]
    with urlopen(url) as opened:
        assert opened.read() == data(url) == out.getvalue()
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HOME": str(tmp_path / "cache")}
    command = [sys.executable, "-c", LOADING.replace("(0, 0)", "(299, 199)"), "out.jsonl"]
    loaded = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert loaded.stdout == f"[{tuple(noise[-1, -1].tolist())}] None\n", loaded.stderr[-500:]


@pytest.mark.parametrize("name", ["uitars-1.5", "qwen-2.5"])
def test_a_rewritten_chat_keeps_the_thought_and_the_answer_and_is_counted(name, desktop, rows, tmp_path):
    desktop.episodes.begin()
    adapter = Adapter(desktop, name)
    adapter.observe()
    adapter.respond(DIALECTS[name].write([Finish(answer="42")], (1260, 784), "I know."))
    folder = desktop.episodes.end().folder
    [chat] = rows(folder, format="uitars-1.0")
    assert texts(chat, "assistant") == ["Thought: I know.\nAction: finished(content='42')"]
    for format, words in [("qwen-3", f" MB; rewrote 1 episode (1 from {name})\n"), (name, " MB\n")]:
        done = CliRunner().invoke(exporting.export, [folder, "--out", str(tmp_path / "a.jsonl"), "--format", format])
        assert done.output.endswith(words)


@pytest.mark.parametrize(("family", "choices"), [("uitars", "uitars-1.0, uitars-1.5"), ("qwen", "qwen-3, qwen-2.5")])
def test_a_familys_name_is_no_format(family, choices, desktop, tmp_path):
    with pytest.raises(UsageError, match=choices):
        export(simple(tmp_path), tmp_path / "out.jsonl", format=family)
    with pytest.raises(UsageError, match=choices):
        Adapter(desktop, family)


def test_a_folder_of_runs_and_a_lone_size_are_refused_with_the_cure(tmp_path):
    (tmp_path / "first").mkdir()
    (tmp_path / "first" / RUN_FILE).write_text("{}")
    with pytest.raises(UsageError, match=r"such as .*/first$"):
        export(tmp_path, tmp_path / "out.jsonl")
    done = CliRunner().invoke(exporting.export, [str(tmp_path), "--out", "out.jsonl", "--size", "64x40"])
    assert "--size writes chats anew: give --format" in done.output
