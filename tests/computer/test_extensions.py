import pytest

from deskspec.computer.settings import load_settings
from deskspec.contract import UsageError
from deskspec.generated.computer_exec import MAX_RUNNING
from deskspec.process import SpawnError
from examples.canvas import Canvas
from tests.computer.harness import cancel, decoded, harness


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "not JSON"), ("[]", "object"), ('{"queue_wait": 1}', "queue_wait_s"), ('{"tap_hold_ms": 1001}', "1000")],
)
def test_bad_settings_are_one_line(text, cause):
    with pytest.raises(UsageError, match=f"^AGENTENV_COMPUTER_SETTINGS[^\n]*{cause}[^\n]*$"):
        load_settings(text)


async def test_tools_wait_for_the_checks_to_pass_once():
    async with harness() as desk:
        desk.driver.fail("display", OSError(), times=2)
        checks = (await desk("ready/status")).checks
        assert [(check.name, check.ok) for check in checks] == [("display", False), ("capture", False)]
        await desk("pointer_list")
        assert (await desk.refusal("key", keys=["a"])).code == "device_unavailable"
        await desk("key", keys=["a"])
        desk.driver.fail("checks", OSError(), times=2)
        assert (await desk("ready/status")).checks[-1].name == "driver"
        await desk("key", keys=["a"])


async def test_a_command_outlives_its_caller_and_runs_once(desk):
    stall = desk.driver.stall("commands.run")
    await cancel(await desk.start("exec/run", argv=["echo", "first"], request_id="r"))
    joined = await desk.start("exec/run", argv=["echo", "second"], request_id="r")
    stall.release()
    assert (await joined).stdout == (await desk("exec/run", argv=["x"], request_id="r")).stdout == "first\n"
    assert len(desk.driver.inputs) == 1


async def test_a_command_that_cannot_start_is_not_remembered(desk):
    desk.driver.fail("commands.run", SpawnError("cwd", "no such folder"))
    error = await desk.refusal("exec/run", argv=["echo"], request_id="r")
    assert (error.code, error.message) == ("invalid_argument", "cwd: no such folder")
    assert (await desk("exec/run", argv=["echo"], request_id="r")).exit_code == 0


@pytest.mark.parametrize(("limit", "value"), [("REMEMBERED_RESULTS", 2), ("REMEMBERED_BYTES", 8)])
async def test_the_oldest_result_is_forgotten(desk, monkeypatch, limit, value):
    monkeypatch.setattr(f"deskspec.computer.command_cache.{limit}", value)
    for request_id in "abc":
        await desk("exec/run", argv=["echo", "old"], request_id=request_id)
    again = [(await desk("exec/run", argv=["echo", "new"], request_id=request_id)).stdout for request_id in "ba"]
    assert again == ["old\n", "new\n"]


async def test_too_many_commands_are_refused(desk):
    for index in range(MAX_RUNNING):
        desk.driver.stall("commands.run")
        await cancel(await desk.start("exec/run", argv=["x"], request_id=str(index)))
    assert (await desk.refusal("exec/run", argv=["x"], request_id="more")).code == "limit_exceeded"


async def test_the_canvas_serves_the_base_tools_only():
    async with harness(Canvas()) as desk:
        assert len(desk.dispatcher.endpoints["tool"]) == 7
        assert {path.split("/")[3] for path in desk.dispatcher.endpoints["method"] if "computer" in path} == {
            "computer-ready",
            "computer-display",
            "computer-spaces",
        }
        await desk("screenshot")
        assert (await desk.refusal("click")).code == "invalid_argument"
        assert (await desk.refusal("key", keys=["Enter"])).code == "unsupported"
        assert not decoded(await desk("click", x=50, y=60, screenshot=True))[60, 50].any()
        assert (await desk("type", text="one\ntwo", screenshot=True)).changed
        await desk("drag", path=[[5, 5], [90, 5]])
        await desk("scroll", x=0, y=0, direction="down")
        assert decoded(await desk("key", keys=["Control", "z"], repeat=4, screenshot=True)).all()


@pytest.mark.parametrize(
    ("settings", "applied", "in_force"),
    [({}, [], "us"), ({"layout": "us"}, ["us"], "us"), ({"layout": "de"}, ["de"], "de"), ({"layout": "xx"}, [], "us")],
)
async def test_the_layout_setting_is_applied_at_the_start_if_the_keyboard_has_it(settings, applied, in_force, caplog):
    async with harness(**settings) as computer:
        assert computer.driver.inputs == [("keyboard.set_layout", layout) for layout in applied]
        assert (await computer("keyboard/get")).layout == in_force
    assert ("the layout setting 'xx' is ignored" in caplog.text) == (settings == {"layout": "xx"})
