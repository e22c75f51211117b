"""Episodes on a desktop whose driver runs nothing."""

import asyncio
import base64
import json
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import httpx
import jsonschema
import pytest

from deskspec.client import Client
from deskspec.computer import Fault
from deskspec.contract import CodedError, UsageError
from deskspec.contract.schemas import write_only_fields
from deskspec.desktop import Desktop
from deskspec.episodes import journal, read_episode
from deskspec.episodes.excerpts import Excerpts
from deskspec.generated import core, episode_format, episodes, mcp_config
from deskspec.generated.computer_ready import Check
from tests.support.fake_driver import FakeDriver
from tests.support.machine import reachable_folder
from tests.support.waiting import eventually, wait_until


def fake_desktop(driver=None, **options):
    options = {"settings": {"settle_quiet_ms": 0}, "keep_files": False, **options}
    return Desktop(driver=driver or FakeDriver(320, 200), **options)


@pytest.fixture
def desktop():
    with fake_desktop() as desktop:
        yield desktop


def ended(desktop):
    episode = read_episode(desktop.episodes.end().folder)
    lines = jsonschema.Draft202012Validator(episode_format.SCHEMAS["Event"])
    for line in (episode.folder / "events.jsonl").read_text().splitlines():
        lines.validate(json.loads(line))
    return episode


def test_each_call_is_there_with_its_caller_its_frame_and_its_points_on_the_screen(desktop):
    desktop.computer.screenshot()
    desktop.episodes.begin(name="look", metadata={"seed": 7}, video=False)
    token = desktop.tokens.mint(role="buyer").token
    with Client(desktop.info.url, token=token) as agent:
        whole, _ = agent.computer.screenshot(), agent.computer.screenshot()
        agent.computer.click(x=500, y=250, space="norm", norm_scale=1000)
        crop = agent.computer.screenshot(region=[100, 50, 200, 150])
        agent.computer.drag(path=[[1, 2], [30, 40]], frame_id=crop.frame_id)
        with pytest.raises(core.OutOfBoundsError):
            agent.computer.click(x=5000, y=1)
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "computer_dance"}}
    httpx.post(desktop.info.mcp_url, json=call, headers={"Authorization": f"Bearer {token}"})
    desktop.computer_spaces.get()
    noted = desktop.episodes.note(kind="grade", text="good", data={"score": 1})
    episode = ended(desktop)

    summary = episode.summary
    assert (summary.valid, summary.cause, summary.name, summary.metadata) == (True, None, "look", {"seed": 7})
    assert (summary.calls, summary.errors, summary.video, episode.video) == (8, 2, None, None)
    mint, first, second, click, cropped, drag, outside, unknown = episode.calls
    assert (mint.name, mint.result) == ("tokens.mint", {"role": "buyer", "token": "[withheld]"})
    assert (first.role, first.name, first.result["frame_id"]) == ("buyer", "computer_screenshot", whole.frame_id)
    assert episode.frame(first).read_bytes() == whole.image.data
    assert episode.frame(cropped).read_bytes() == crop.image.data
    assert (first.frame, len(list(episode.folder.glob("frames/*")))) == (second.frame, 2)
    assert ([(p.x, p.y) for p in click.points], click.screen.width, click.arguments["x"]) == ([(160, 50)], 320, 500)
    assert [(p.x, p.y) for p in drag.points] == [(101, 52), (130, 90)]
    assert (outside.outcome, outside.error.code) == ("error", "out_of_bounds")
    assert (unknown.name, unknown.error.code) == ("computer_dance", "invalid_argument")
    note = episode.events[-1]
    assert (note.kind, note.text, note.data, note.t) == ("grade", "good", {"score": 1}, noted.t)
    assert 0 < first.t < first.t + first.duration_s <= second.t < note.t <= summary.duration_s


def test_secrets_and_files_are_withheld_and_huge_calls_are_cut(desktop):
    secret = base64.b64encode(b"the-secret").decode()
    marker = {"urn:agentenv:data-objects/v1": {"path": "a.txt"}}
    desktop.episodes.begin(video=False)
    desktop.call("data/add", parts=[{"kind": "file", "file": {"bytes": secret}, "metadata": marker}])
    for arguments in (
        {"upload": {"write": {"url": secret}}},
        {"cookies": [{"name": "user", "value": secret}]},
        {"env": {"API_TOKEN": secret, "PGPASSWORD": secret, "clientSecret": secret}},
        {"many": list(range(9000)), "long": "x" * 10**6},
    ):
        with pytest.raises(CodedError):
            desktop.call("tokens.mint", **arguments)
    episode = ended(desktop)
    log = (episode.folder / "events.jsonl").read_text()
    assert secret not in log
    assert max(map(len, log.splitlines())) < 2 * episode_format.LARGEST_VALUE
    assert [call.truncated for call in episode.calls] == [None, None, None, None, True]
    assert "a.txt" in json.dumps(episode.calls[0].arguments)


def test_a_commands_variables_are_withheld_wherever_they_show():
    with Desktop(size=(320, 240), keep_files=False) as desktop:
        desktop.episodes.begin(video=False)
        script = 'echo "$DB_KEY"; head -c 16380 /dev/zero | tr "\\0" . >&2; echo "$DB_KEY" >&2'
        env = {"DB_KEY": "hunter-two", "PIN": "4711"}
        assert desktop.computer_exec.run(argv=["sh", "-c", script], env=env, request_id="1").stdout == "hunter-two\n"
        episode = ended(desktop)
        assert "hunt" not in (episode.folder / "events.jsonl").read_text()
    [call] = episode.calls
    assert call.arguments["env"] == {"DB_KEY": "[withheld]", "PIN": "[withheld]"}
    assert (call.arguments["argv"][2], call.result["stdout"]) == (script, "[withheld]\n")


@pytest.mark.parametrize(
    "arguments",
    [
        {"url": "https://ann:*@shop.test/cart"},
        {"url": "https://shop.test/?page=2&access_token=*&X-Amz-Signature=*"},
        {"argv": ["curl", "-H", "Authorization: Bearer *", "--password", "*", "--api-key=*"]},
        {"argv": ["sh", "-c", "PGPASSWORD=* psql --password * -l"]},
        {"apiKey": "*", "credentials": "*", "env": "*", "pin": "*", "max_tokens": 5, "key": "Enter"},
    ],
)
def test_other_secrets_of_the_controller_are_withheld(arguments):
    def filled(text):
        return json.loads(json.dumps(arguments).replace("*", text))

    assert Excerpts(withhold=True, secret_fields={"pin"}).of(filled("s3c")) == filled("[withheld]")
    assert Excerpts(withhold=False).of(filled("s3c")) == filled("s3c")


def test_a_field_that_its_spec_marks_write_only_is_a_secret():
    assert set(write_only_fields(mcp_config.ADD.request_schema)) == {"headers"}


def test_the_order_of_calls_is_checked_and_an_episode_can_be_fetched_and_deleted(desktop, tmp_path, monkeypatch):
    for early in (desktop.episodes.end, desktop.episodes.note):
        with pytest.raises(episodes.NoEpisodeError):
            early()
    with pytest.raises(core.InvalidArgumentError, match="fps"):
        desktop.episodes.begin(fps=60)
    with pytest.raises(core.InvalidArgumentError, match="metadata"):
        desktop.episodes.begin(metadata={"long": "x" * 10**5})
    begun = desktop.episodes.begin(video=False)
    assert (begun.finished, begun.valid, desktop.episodes.status().running) == (False, False, begun)
    for refused in (desktop.episodes.begin, lambda: desktop.episodes.delete(episode_id=begun.episode_id)):
        with pytest.raises(episodes.EpisodeRunningError):
            refused()
    desktop.computer.screenshot()
    first = desktop.episodes.end()
    assert desktop.episodes.end() == first
    desktop.episodes.begin(video=False)
    assert desktop.episodes.end(episode_id=first.episode_id) == first
    second = desktop.episodes.end()
    assert desktop.episodes.list_episodes().episodes == [second, first]
    assert desktop.episodes.list_episodes(before=second.episode_id).episodes == [first]

    def tree(folder):
        return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.*")}

    monkeypatch.setattr("deskspec.episodes.store.FETCHED_BYTES", 400)
    assert tree(desktop.download_episode(first.episode_id, into=tmp_path)) == tree(first.folder)
    with pytest.raises(core.InvalidArgumentError, match="path"):
        desktop.episodes.fetch(episode_id=first.episode_id, path=f"../{second.episode_id}/summary.json")
    desktop.episodes.delete(episode_id=first.episode_id)
    assert not Path(first.folder).exists()
    with pytest.raises(core.TargetUnavailableError):
        desktop.download_episode(first.episode_id, into=tmp_path / "again")
    wait_until(lambda: not [thread for thread in threading.enumerate() if "episode" in thread.name])


def test_an_unreadable_episode_takes_no_place_in_the_list(desktop):
    desktop.episodes.begin(video=False)
    summary = desktop.episodes.end()
    Path(summary.folder).with_name("ep-9999").mkdir()
    assert desktop.episodes.list_episodes(limit=1).episodes == [summary]


def test_the_agent_token_reaches_none_of_it_but_the_recording_of_replies(desktop):
    desktop.episodes.begin(video=False)
    for operation in {*episodes.EXTENSION.operations} - {episodes.RECORD_REPLY}:
        headers = {"Authorization": f"Bearer {desktop.info.agent_token}"}
        assert httpx.request(operation.verb, desktop.info.url + operation.path, headers=headers).status_code in (
            401,
            403,
        )
    assert not [tool for tool in desktop.card().capabilities.tools if "episode" in tool.name]
    assert desktop.episodes.status().running


async def test_a_cancelled_call_a_fault_and_a_shutdown_are_on_record(tmp_path):
    driver = FakeDriver(320, 200)
    async with fake_desktop(driver, state=tmp_path / "state") as desktop:
        folder = (await desktop.episodes.begin(video=False)).folder
        stall = driver.stall("capture")
        looking = asyncio.create_task(desktop.computer.screenshot())
        await stall.reached.wait()
        await eventually(lambda: [call.outcome for call in read_episode(folder).calls] == ["running"])
        looking.cancel()
        with suppress(asyncio.CancelledError):
            await looking
        await eventually(lambda: [call.outcome for call in read_episode(folder).calls] == ["cancelled"])
        stall.release()
        driver.faults.report(Fault(part="display", message="it died"))
        driver.faults.report(Fault(part="app", message="so did this"))
    summary = read_episode(folder).summary
    assert (summary.finished, summary.ended_by, summary.valid) == (True, "shutdown", False)
    assert (summary.cause.part, summary.cause.message) == ("display", "it died")


async def test_a_fault_makes_later_episodes_invalid_until_a_reset():
    driver = FakeDriver(320, 200)
    async with fake_desktop(driver) as desktop:
        driver.faults.report(Fault(part="x_server", message="it died"))
        driver.faults.report(Fault(part="app", message="so did this"))
        await desktop.snapshots.save(name="mends-nothing")
        await desktop.episodes.begin(video=False)
        cause = (await desktop.episodes.end()).cause
        assert (cause.part, cause.message) == ("x_server", "before the episode began: it died")
        await desktop.reset()
        await desktop.episodes.begin(video=False)
        summary = await desktop.episodes.end()
        assert (summary.valid, summary.person_calls) == (True, 0)


def test_without_reset_an_episode_is_invalid_if_the_computer_is_not_ready():
    class Blind(FakeDriver):
        is_blind = False

        async def capture(self, *arguments, **options):
            if self.is_blind:
                raise core.DeviceUnavailableError("no picture")
            return await super().capture(*arguments, **options)

    driver = Blind(320, 200)
    with reachable_folder() as folder, fake_desktop(driver, home=folder / "home") as desktop:
        driver.is_blind = True
        desktop.episodes.begin(video=False)
        cause = desktop.episodes.end().cause
        assert (cause.part, "no picture" in cause.message) == ("capture", True)
        driver.is_blind = False
        desktop.episodes.begin(video=False)
        assert desktop.episodes.end().valid


def test_a_failed_reset_makes_each_episode_invalid_until_a_reset_works():
    class Stuck(FakeDriver):
        is_stuck = True

        def resetting(self):
            if self.is_stuck:
                raise OSError("it is stuck")
            return super().resetting()

    driver = Stuck(320, 200)
    with fake_desktop(driver) as desktop:
        desktop.episodes.begin(video=False)
        with pytest.raises(core.ResetFailedError):
            desktop.core.data_reset()
        during = desktop.episodes.end()
        desktop.episodes.begin(video=False)
        for summary in (during, desktop.episodes.end()):
            assert (summary.valid, summary.cause.part, "stuck" in summary.cause.message) == (False, "reset", True)
        driver.is_stuck = False
        desktop.core.data_reset()
        desktop.episodes.begin(video=False)
        assert desktop.episodes.end().valid


def test_a_recording_without_pictures_makes_it_invalid(monkeypatch):
    monkeypatch.setattr("deskspec.episodes.handler._REPORT_WAIT_S", 0)
    driver = FakeDriver(320, 200)
    with fake_desktop(driver) as desktop:
        driver.fail("capture", OSError("no picture"), times=1000)
        desktop.episodes.begin()
        episode = ended(desktop)
        assert not episode.summary.valid
        assert [(event.part, event.tolerated) for event in episode.events] == [("capture", None), ("recording", None)]


def test_a_recording_that_breaks_once_the_agent_has_begun_is_tolerated(monkeypatch):
    monkeypatch.setattr("deskspec.episodes.handler._REPORT_WAIT_S", 0)
    driver = FakeDriver(320, 200)
    with fake_desktop(driver) as desktop:
        driver.fail("capture", OSError("no picture"), times=1000)
        desktop.episodes.begin()
        with pytest.raises(CodedError):
            desktop.computer.screenshot()
        driver.runs_in_session = True  # So the agent's programs could have blinded it.
        summary = desktop.episodes.end()
    assert (summary.valid, [fault.part for fault in summary.tolerated_faults]) == (True, ["capture", "recording"])


async def test_a_fault_that_the_agent_could_cause_is_tolerated_only_once_it_has_begun():
    driver, crash = FakeDriver(320, 200), Fault(part="app editor", message="it crashed", agent_could_cause=True)
    async with fake_desktop(driver) as desktop:
        await desktop.episodes.begin(video=False)
        await desktop.computer.key(keys=["a"])
        for number in range(100):
            driver.faults.report(replace(crash, message=f"crash {number}"))
        episode = read_episode((await desktop.episodes.end()).folder)
        assert (episode.summary.valid, episode.summary.tolerated_faults[0].message) == (True, "crash 0")
        assert [event.tolerated for event in episode.events if event.type == "fault"] == [True] * 100

        driver.own_checks = [Check(name="app editor", ok=False, detail="it is gone")]
        assert (await desktop.episodes.begin(video=False)).cause.part == "app editor"
        await desktop.episodes.end()
        driver.own_checks = []
        await desktop.episodes.begin(video=False)
        await desktop.tokens.mint(role="buyer")
        driver.faults.report(crash)
        summary = await desktop.episodes.end()
        assert (summary.valid, summary.cause.message, summary.tolerated_faults) == (False, "it crashed", None)


def test_end_finds_a_failure_that_nothing_reported(monkeypatch):
    monkeypatch.setattr("deskspec.episodes.handler._REPORT_WAIT_S", 0)
    driver = FakeDriver(320, 200)
    with fake_desktop(driver) as desktop:
        desktop.episodes.begin(video=False)
        desktop.computer.screenshot()
        driver.own_checks = [Check(name="cable", ok=False, detail="it is unplugged")]
        summary = desktop.episodes.end()
    assert (summary.valid, summary.cause.part) == (False, "cable")


def test_pictures_that_the_disk_cannot_keep_up_with_cost_no_event(desktop, monkeypatch):
    monkeypatch.setattr(journal, "MAX_WAITING_IMAGE_BYTES", 1)
    desktop.episodes.begin(video=False)
    desktop.computer.screenshot()
    episode = ended(desktop)
    assert [(call.outcome, call.frame) for call in episode.calls] == [("ok", None)]
    assert (episode.summary.valid, episode.summary.tolerated_faults[0].part) == (True, "log")


def test_a_flood_that_the_disk_cannot_keep_up_with_holds_up_no_call_and_is_tolerated(desktop, monkeypatch):
    disk_is_back, store = threading.Event(), journal.Journal._store
    monkeypatch.setattr(journal, "MAX_WAITING_EVENTS", 4)
    monkeypatch.setattr(journal.Journal, "_store", lambda *given: disk_is_back.wait(60) and store(*given))
    desktop.episodes.begin(video=False)
    for _ in range(4):
        desktop.computer.screenshot()
    disk_is_back.set()
    summary = desktop.episodes.end()
    assert (summary.valid, [fault.part for fault in summary.tolerated_faults]) == (True, ["log"])


def test_a_reader_skips_what_is_torn_or_new_and_refuses_what_is_no_episode(desktop, tmp_path):
    desktop.episodes.begin(video=False)
    desktop.computer.screenshot()
    folder = Path(desktop.episodes.end().folder)
    log = folder / "events.jsonl"
    log.write_bytes(b'{"type": "smell", "t": 0}\n[]\n' + log.read_bytes()[:-20])
    episode = read_episode(folder)
    [call] = episode.events
    assert call.outcome == "running"
    assert episode.frame(call.model_copy(update={"frame": __file__})) is None
    with pytest.raises(UsageError, match="folder of one episode"):
        read_episode(tmp_path)
    (tmp_path / "summary.json").write_text('{"format": 2}')
    with pytest.raises(UsageError, match="format 2"):
        read_episode(tmp_path)
