"""What a task's report says of its episode."""

from deskspec.agents.targets import RunTarget
from deskspec.agents.task import AgentTask
from deskspec.desktop import Desktop
from tests.agents.fake_cli import OK, FakeCli
from tests.support.fake_driver import FakeDriver
from tests.viewer.test_live_socket import watching


async def test_a_takeover_is_a_problem(tmp_path, monkeypatch):
    agent = FakeCli(tmp_path, monkeypatch).agent(OK)
    async with Desktop(driver=FakeDriver(330, 250), recording=None, keep_files=False) as desktop:

        async def take_over(event):
            async with watching(desktop, in_control=True):
                pass

        async def ignore(event):
            pass

        problems = []
        for on_event in (take_over, ignore):
            task = AgentTask(agent, "Go.", {}, has_desktop=False)
            await task.execute(RunTarget(desktop.info.url, desktop, None), on_event)
            assert task.report.result.status == "ok"
            problems.append(task.report.episode_problem)
    assert problems == ["a person took over the desktop, so the result isn't the agent's alone", None]
