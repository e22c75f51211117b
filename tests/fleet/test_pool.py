import asyncio
import io
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import aclosing
from pathlib import Path

import psutil
import pytest

from deskspec.client import AsyncClient, Client
from deskspec.contract import UsageError
from deskspec.desktop import Desktop
from deskspec.episodes import read_episode
from deskspec.fleet import LeaseEndedError, Pool, PoolError, PoolTimeoutError, worker_host
from deskspec.fleet.host import DesktopPlan
from deskspec.fleet.leases import PoolLease
from deskspec.fleet.worker import HostedDesktop
from deskspec.fleet.worker_host import Worker, WorkerHost
from deskspec.generated import core, episodes
from tests.fleet.drivers import FaultyDriver
from tests.support.command import CHECKOUT
from tests.support.machine import reachable_folder
from tests.support.waiting import eventually, wait_until
from tests.viewer.test_live_socket import watching


@pytest.fixture
def fake_pool(tmp_path):
    def make(size=1, idle_s=600, **chosen):
        chosen = {"driver": FaultyDriver(tmp_path), "sandbox": False, "recording": None, "keep_files": False, **chosen}
        return Pool(Desktop(**chosen), size=size, idle_s=idle_s, processes=0)

    return make


def home(desktop):
    return Path(desktop.info.home)


async def test_the_next_holder_inherits_nothing(fake_pool, tmp_path):
    async with fake_pool(state=tmp_path / "runs") as pool:
        async with pool.lease() as first:
            keyboard = await first.computer_keyboard.get()
            (home(first) / "left").touch()
            await first.snapshots.save(name="mine")
            await first.computer_keyboard.set(tap_hold_ms=77, layout=(await layouts(first))[-1])
            await first.disable_tool.disable(role="default", tools=["computer_screenshot"])
            left_open = await first.episodes.begin()

        with pytest.raises(LeaseEndedError, match="its block was left"):
            await first.computer.screenshot()
        async with pool.lease() as second:
            assert second.info.url == first.info.url
            assert not (home(second) / "left").exists()
            assert (await second.snapshots.list()).snapshots == []
            assert await second.computer_keyboard.get() == keyboard
            assert (await second.computer.screenshot()).image
            with pytest.raises(episodes.NoEpisodeError):
                await second.episodes.end()
            assert second.info.view_url != first.info.view_url
            for token in (first.info.agent_token, first.info.control_token):
                async with AsyncClient(first.info.url, token=token) as latecomer:
                    with pytest.raises(core.UnauthorizedError):
                        await latecomer.computer.screenshot()

    assert read_episode(left_open.folder).summary.finished


async def layouts(desktop):
    entries = (await desktop.card()).capabilities.extensions
    return next(entry.params["layouts"] for entry in entries if "layouts" in (entry.params or {}))


async def test_each_lease_has_the_state_folders_snapshots_and_cannot_change_them(fake_pool, tmp_path):
    async with Desktop(driver=FaultyDriver(tmp_path), state=tmp_path / "runs") as desktop:
        (home(desktop) / "note").write_text("prepared")
        await desktop.snapshots.save(name="ready")

    async with fake_pool(state=tmp_path / "runs") as pool:
        for _ in range(2):
            async with pool.lease() as desktop:
                await desktop.snapshots.restore(name="ready")
                assert (home(desktop) / "note").read_text() == "prepared"
                (home(desktop) / "note").write_text("invalidated")
                await desktop.snapshots.save(name="ready")


async def test_callers_wait_in_order_and_one_who_gives_up_loses_no_desktop(fake_pool):
    served = []

    async def ask(name):
        async with pool.lease():
            served.append(name)

    async with fake_pool() as pool:
        async with pool.lease():
            callers = [asyncio.create_task(ask(name)) for name in "abc"]
            with pytest.raises(PoolTimeoutError, match=r"1 desktops came free within 0\.01 s"):
                async with pool.lease(timeout_s=0.01):
                    pass
            callers[1].cancel()
        await asyncio.wait(callers)

    assert served == ["a", "c"]


async def test_closing_tells_holders_and_those_who_wait(fake_pool):
    async with fake_pool() as pool:
        held = pool.lease()
        desktop = await held.__aenter__()
        waiting = asyncio.create_task(pool.lease().__aenter__())
        await desktop.computer.screenshot()

    with pytest.raises(PoolError, match="was closed"):
        await waiting
    with pytest.raises(LeaseEndedError, match="the pool was closed"):
        await desktop.computer.screenshot()
    await held.__aexit__(None, None, None)
    with pytest.raises(PoolError, match="isn't open"):
        await pool.lease().__aenter__()
    with pytest.raises(PoolError, match="isn't open"):
        await pool.map(lambda desktop, item: asyncio.sleep(0), ["late"])


async def test_an_abandoned_lease_expires(fake_pool):
    async with fake_pool(idle_s=0.1) as pool, pool.lease() as abandoned, pool.lease() as next_one:
        assert next_one.info.agent_token != abandoned.info.agent_token
        with pytest.raises(LeaseEndedError, match=r"expired.*no call for 0\.1 s"):
            await abandoned.computer.screenshot()


async def test_a_slow_rollout_keeps_its_lease_and_one_that_is_not_async_is_told_so(fake_pool):
    async with fake_pool(idle_s=0.05) as pool:
        (slow,) = await pool.map(lambda desktop, item: asyncio.sleep(0.2, item), ["thought"])
        (plain,) = await pool.map(lambda desktop, item: 1.0, ["hasty"])

    assert (slow.ok, slow.value, slow.attempts) == (True, "thought", 1)
    assert (type(plain.error), "`async def`" in str(plain.error)) == (UsageError, True)


@pytest.mark.slow
async def test_an_episode_that_is_cut_off_by_expiry_is_invalid(fake_pool):
    async with fake_pool(idle_s=2) as pool, pool.lease() as abandoned:
        begun = await abandoned.episodes.begin()
        async with pool.lease() as next_one:
            summary = read_episode(begun.folder).summary
            await next_one.episodes.begin()
            assert (await next_one.episodes.end()).valid

    assert (summary.finished, summary.valid, summary.cause.part) == (True, False, "lease")


@pytest.mark.slow
async def test_an_agents_calls_keep_a_lease_and_are_served_while_the_callers_loop_is_blocked(fake_pool):
    async with fake_pool(idle_s=3) as pool, pool.lease() as desktop:
        with Client(desktop.info.url, token=desktop.info.agent_token) as agent:
            until = time.monotonic() + 4
            while time.monotonic() < until:
                agent.computer.screenshot()

        assert (await desktop.computer_ready.status()).ready


async def test_a_desktop_that_fails_its_reset_is_replaced_and_callers_hear_if_it_cannot_be(fake_pool, tmp_path):
    async def leased_home():
        try:
            async with pool.lease() as desktop:
                return home(desktop)
        except PoolError:
            return None

    async with fake_pool() as pool:
        async with pool.lease() as broken:
            (tmp_path / "no-reset").touch()
            (tmp_path / "no-start").touch()
        with pytest.raises(PoolError, match="don't start: the switch is off"):
            await pool.lease().__aenter__()
        (tmp_path / "no-start").unlink()

        assert await eventually(leased_home) != home(broken)
        assert not home(broken).exists()


async def test_a_desktop_that_can_never_start_fails_the_entry(fake_pool, tmp_path):
    with pytest.raises(UsageError, match="isn't a folder"):
        await fake_pool(size=3, seed=tmp_path / "missing").__aenter__()

    assert "deskspec-worker" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize(
    ("desktop", "options", "complaint"),
    [
        (Desktop(), {"size": 0}, "size is 0"),
        (Desktop(), {"size": 1, "idle_s": 0}, "idle_s is 0"),
        (Desktop(), {"size": 1, "processes": -1}, "processes is -1"),
        (Desktop(home="mine"), {"size": 1}, "can't have home"),
        (Desktop(open=True), {"size": 1}, "can't have open"),
        (Desktop(control_token="fixed"), {"size": 1}, "can't have control_token"),
        (Desktop, {"size": 1}, "isn't a Desktop"),
    ],
)
def test_what_a_pool_cannot_do_is_refused(desktop, options, complaint):
    with pytest.raises(UsageError, match=complaint):
        Pool(desktop, **options)


class Terminal(io.StringIO):
    def isatty(self):
        return True


async def test_map_keeps_order_and_retries_only_invalid_episodes(fake_pool, monkeypatch, caplog):
    tries = []

    async def setup(desktop, item):
        tries.append(item)
        assert (await desktop.episodes.status()).running is None

    async def rollout(desktop, item):
        if item == "cursed" or (item == "unlucky" and tries.count(item) == 1):
            await desktop.computer.screenshot()
            await desktop.computer.type_text(text="break")
        if item == "buggy":
            raise KeyError(item)
        if item == "cancelled":
            raise asyncio.CancelledError
        return item.upper()

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    async with fake_pool(size=3) as pool:
        results = await pool.map(rollout, ["cursed", "unlucky", "buggy", "cancelled", "fine"], setup=setup, retries=1)
        assert read_episode(results[4].folder).summary.metadata == {"index": 4, "attempt": 1}

    assert [(each.ok, each.value, type(each.error).__name__, each.attempts) for each in results] == [
        (False, None, "NoneType", 2),
        (True, "UNLUCKY", "NoneType", 2),
        (False, None, "KeyError", 1),
        (False, None, "CancelledError", 1),
        (True, "FINE", "NoneType", 1),
    ]
    assert results[0].episode.cause.message == "it broke"
    assert "5/5" in terminal.getvalue()
    assert "failed: 3, retries: 2" in terminal.getvalue()
    assert not results[4].folder.exists()
    assert [result.value or 0 for result in results if result.counts] == ["UNLUCKY", 0, 0, "FINE"]
    assert "2 of 5 rollouts raised in a valid episode" in caplog.text
    assert "KeyError: 'buggy'" in caplog.text
    assert "1 of 5 rollouts can't be scored" in caplog.text


async def test_an_app_that_the_agent_crashes_is_graded_as_it_stands(fake_pool):
    async def rollout(desktop, item):
        await desktop.computer.type_text(text=item)
        return int(item == "solve")

    async with fake_pool() as pool:
        results = await pool.map(rollout, ["crash", "solve"])
        (early,) = await pool.map(rollout, ["crash"], setup=rollout, retries=0)

    assert [(each.ok, each.value, each.attempts) for each in results] == [(True, 0, 1), (True, 1, 1)]
    assert [fault.part for fault in results[0].episode.tolerated_faults] == ["app editor"]
    assert (early.counts, early.episode.cause.message) == (False, "before the episode began: it crashed")


async def test_an_episode_that_a_person_took_over_does_not_count(fake_pool):
    async def rollout(desktop, item):
        async with watching(desktop, in_control=item):
            return 1

    async with fake_pool() as pool:
        results = await pool.map(rollout, [True, False])

    assert [(each.ok, each.counts, each.value) for each in results] == [(False, False, None), (True, True, 1)]


async def test_without_a_state_folder_the_episodes_are_kept_and_named(fake_pool, caplog, tmp_path, monkeypatch):
    monkeypatch.setattr("deskspec.desktop.state.tempfile.tempdir", str(tmp_path))
    async with fake_pool(keep_files=True):
        pass
    assert not list(tmp_path.glob("deskspec-state-*"))
    async with fake_pool(keep_files=True) as pool:
        (result,) = await pool.map(lambda desktop, item: asyncio.sleep(0), ["rest"])
    assert read_episode(result.folder).summary.valid
    assert str(result.folder.parents[1]) in caplog.text


async def test_a_cancelled_map_gives_its_desktops_back(fake_pool, capsys):
    began = asyncio.Event()

    async def rollout(desktop, item):
        began.set()
        await asyncio.Event().wait()

    async with fake_pool() as pool:
        mapping = asyncio.create_task(pool.map(rollout, range(5)))
        await began.wait()
        mapping.cancel()
        async with pool.lease() as desktop:
            assert (await desktop.episodes.status()).running is None

    assert mapping.cancelled()
    assert "Rollouts" not in capsys.readouterr().err


def held_resources():
    process = psutil.Process()
    threads = {thread for thread in threading.enumerate() if not thread.name.startswith("asyncio_")}
    return set(process.children(recursive=True)), threads, set(os.listdir("/proc/self/fd"))  # noqa: PTH208


def assert_nothing_added(before):
    assert [now - then for now, then in zip(held_resources(), before, strict=True)] == [set()] * 3


async def test_real_desktops_are_sandboxed_and_leave_only_their_episodes(tmp_path):
    async def rollout(desktop, item):
        seen = await desktop.computer_exec.run(argv=["test", "-e", f"/proc/{desktop.info.pid}/fd"], request_id="1")
        return seen.exit_code, home(desktop), psutil.Process().children(recursive=True)

    before = held_resources()
    async with Pool(Desktop(size=(320, 240), state=tmp_path / "runs"), size=1) as pool:
        (result,) = await pool.map(rollout, ["look"])

    exit_code, its_home, processes = result.value
    assert exit_code == 1
    assert not its_home.exists()
    assert psutil.wait_procs(processes, timeout=0)[1] == []
    assert_nothing_added(before)
    assert result.folder.parent == tmp_path / "runs/episodes"
    assert read_episode(result.folder).video.exists()


@pytest.mark.slow
async def test_a_killed_worker_costs_its_rollouts_one_attempt():
    homes = []

    async def rollout(desktop, item):
        homes.append(home(desktop))
        if len(homes) == 2:
            psutil.Process(desktop.info.pid).kill()
        await eventually(lambda: len(homes) >= 2)
        await desktop.computer.screenshot()
        return item

    before = held_resources()
    async with Pool(Desktop(size=(320, 240), keep_files=False), size=2) as pool:
        results = await pool.map(rollout, range(3))

    assert [(each.value, each.attempts) for each in results] == [(0, 2), (1, 2), (2, 1)]
    assert [path for path in homes if path.exists()] == []
    assert_nothing_added(before)


@pytest.mark.slow
async def test_a_worker_that_is_stuck_is_replaced_and_its_rollout_is_told_why(tmp_path, monkeypatch):
    told = []

    async def rollout(desktop, item):
        if not told:
            with monkeypatch.context() as patch, pytest.raises(LeaseEndedError) as ended:  # noqa: PT012
                patch.setattr(worker_host, "REPLY_TIMEOUT_S", 0.1)
                await desktop.computer.screenshot()  # By now, what was asked with the full timeout is answered.
                os.kill(desktop.info.pid, signal.SIGSTOP)
                while await desktop.computer.screenshot():
                    pass
            told.append(str(ended.value))

    async with Pool(
        Desktop(driver=FaultyDriver(tmp_path), sandbox=False, recording=None, keep_files=False), size=1, idle_s=0.1
    ) as pool:
        (result,) = await pool.map(rollout, ["freeze"])

    assert (result.ok, result.attempts) == (True, 2)
    assert "its worker didn't answer" in told[0]


async def test_a_desktop_that_fails_between_requests_is_not_waited_for(tmp_path, monkeypatch):
    async def fail(self):
        raise OSError("it broke")

    monkeypatch.setattr(HostedDesktop, "end_episode", fail)
    config = Desktop(driver=FaultyDriver(tmp_path), recording=None)
    async with aclosing(Worker(tmp_path, is_process=False)) as worker:
        host = WorkerHost(worker, DesktopPlan(pickle.dumps(config), tmp_path, is_in_caller=False), asyncio.Semaphore())
        async with host.lend(PoolLease(host, await host.start())):
            pass
        await eventually(lambda: host.loss)
        with pytest.raises(PoolError, match="it broke"):
            await host.hand_over()


CALLER = """
import asyncio, os, sys
from deskspec.desktop import Desktop
from deskspec.fleet import Pool

async def main():
    desktop = Desktop(driver="tests.support.fake_driver:FakeDriver", sandbox=False, recording=None, keep_files=False)
    async with Pool(desktop, size=2, processes=int(sys.argv[1])) as pool, pool.lease() as leased:
        await leased.episodes.begin()
        if os.fork() == 0:  # As a data loader does. It holds a copy of each of our sockets.
            os.read(0, 1)
            os._exit(0)
        print(flush=True)
        if sys.argv[2] == "killed":
            os.read(0, 1)

asyncio.run(main())
"""


@pytest.mark.slow
@pytest.mark.parametrize(("processes", "end"), [("0", "killed"), ("2", "killed"), ("2", "closed")])
def test_a_caller_that_has_forked_leaves_nothing_however_it_ends(processes, end):
    argv, pipe = [sys.executable, "-c", CALLER, processes, end], subprocess.PIPE
    with reachable_folder() as temporary:
        env = os.environ | {"TMPDIR": str(temporary)}
        with subprocess.Popen(argv, cwd=CHECKOUT, env=env, stdin=pipe, stdout=pipe) as caller:
            assert caller.stdout.readline()
            if end == "killed":
                caller.kill()
            assert caller.wait(60) == (-signal.SIGKILL if end == "killed" else 0)
            kinds = ("pool", "home", "run")
            wait_until(lambda: not [path for kind in kinds for path in temporary.glob(f"deskspec-{kind}-*")])


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["Xvfb", "guardian"])
async def test_an_idle_desktop_that_dies_is_not_lent_as_it_is(victim):
    async def rollout(desktop, item):
        return (await desktop.computer.screenshot()).image

    others = set(psutil.Process().children())
    async with Pool(Desktop(size=(320, 240), keep_files=False), size=1) as pool:
        (worker,) = set(psutil.Process().children()) - others
        servers = x_servers(worker)
        (servers if victim == "Xvfb" else worker.children())[0].kill()
        # In a thread, so that the pool hears of the fault meanwhile.
        await eventually(lambda: asyncio.to_thread(lambda: set(x_servers(worker)) - set(servers)))

        (result,) = await pool.map(rollout, ["look"], retries=0)

    assert result.ok, result


def x_servers(worker):
    family = worker.children(recursive=True)
    return [each for each in psutil.process_iter(["name"]) if each.info["name"] == "Xvfb" and each in family]


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["entry", "exit"])
async def test_a_cancelled_pool_leaves_nothing(moment):
    leaving = asyncio.Event()

    async def use():
        async with Pool(Desktop(size=(320, 240)), size=3):
            leaving.set()

    before = held_resources()
    task = asyncio.create_task(use())
    await (leaving.wait() if moment == "exit" else eventually(lambda: len(held_resources()[0] - before[0]) > 1))
    task.cancel()
    await asyncio.wait([task])

    assert task.cancelled()
    assert_nothing_added(before)
