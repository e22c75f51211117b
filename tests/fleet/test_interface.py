"""What every pool does. on_a_cluster.py runs the same tests with RayPool."""

import asyncio
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir

import psutil
import pytest

from deskspec.contract import CodedError
from deskspec.desktop import Desktop
from deskspec.episodes import read_episode
from deskspec.fleet import LeaseEndedError, Pool, PoolError, PoolTimeoutError
from tests.support.waiting import eventually


@pytest.fixture
def pool_class():
    return Pool


@pytest.mark.slow
class TestAnyPool:
    async def test_leases_are_exclusive_and_fresh_and_keep_their_episodes(self, pool_class, tmp_path):
        async with pool_class(Desktop(size=(320, 240), sandbox=False, state=tmp_path / "runs"), size=1) as pool:
            with pytest.raises(KeyError):  # noqa: PT012
                async with pool.lease() as first:
                    Path(first.info.home, "left").touch()
                    left_running = await first.episodes.begin(video=False)
                    with pytest.raises(PoolTimeoutError, match=r"within 0\.01 s"):
                        await pool.lease(timeout_s=0.01).__aenter__()
                    raise KeyError
            with pytest.raises(LeaseEndedError, match="its block was left"):
                await first.computer.screenshot()

            held = pool.lease()
            second = await held.__aenter__()
            assert not Path(second.info.home, "left").exists()
            waiting = asyncio.create_task(pool.lease().__aenter__())
            await second.computer.screenshot()

        with pytest.raises(PoolError, match="was closed"):
            await waiting
        with pytest.raises(LeaseEndedError, match="the pool was closed"):
            await second.computer.screenshot()
        await held.__aexit__(None, None, None)
        assert not Path(second.info.home).exists()
        assert read_episode(tmp_path / "runs/episodes" / left_running.episode_id).summary.finished

    async def test_an_episode_that_is_left_open_is_valid_without_a_state_folder_too(self, pool_class):
        async with pool_class(Desktop(size=(320, 240), sandbox=False), size=1) as pool:
            async with pool.lease() as desktop:
                begun = await desktop.episodes.begin(video=False)
            async with pool.lease() as desktop:
                assert (await desktop.episodes.end(episode_id=begun.episode_id)).valid
        (kept,) = Path(gettempdir()).glob(f"deskspec-state-*/episodes/{begun.episode_id}")
        shutil.rmtree(kept.parents[1])

    async def test_an_abandoned_lease_expires(self, pool_class):
        pool = pool_class(Desktop(size=(320, 240), sandbox=False), size=1, idle_s=0.5)
        async with pool, pool.lease() as abandoned, pool.lease():
            with pytest.raises(LeaseEndedError, match="expired"):
                await abandoned.computer.screenshot()

    async def test_an_expired_leases_episode_is_kept(self, pool_class, tmp_path):
        pool = pool_class(Desktop(size=(320, 240), sandbox=False, state=tmp_path), size=1, idle_s=2)
        async with pool, pool.lease() as abandoned:
            await abandoned.episodes.begin(video=False)
            with suppress(asyncio.CancelledError):
                async with pool.lease():
                    raise asyncio.CancelledError  # So that leaving this block moves nothing.
        (summary,) = tmp_path.glob("episodes/*/summary.json")
        assert '"lease"' in summary.read_text()

    async def test_a_lease_of_map_does_not_expire(self, pool_class):
        async with pool_class(Desktop(size=(320, 240), sandbox=False, keep_files=False), size=1, idle_s=0.1) as pool:
            (slow,) = await pool.map(lambda desktop, item: asyncio.sleep(0.5), ["think"], video=False)
        assert (slow.ok, slow.attempts) == (True, 1)

    async def test_map_retries_only_invalid_episodes_and_can_be_cancelled(self, pool_class, tmp_path):
        began, invalidated = tmp_path / "began", tmp_path / "invalidated"

        async def rollout(desktop, item):
            await desktop.computer.screenshot()
            if item == "endless":
                began.touch()
                await asyncio.Event().wait()
            if item == "refused":
                await desktop.computer.click(x=9999, y=0)
            if item == "unlucky" and not invalidated.exists():
                invalidated.touch()
                for process in psutil.Process(desktop.info.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        if process.name() == "Xvfb":
                            process.kill()
                while (await desktop.episodes.status()).running.cause.part != "x_server":
                    await asyncio.sleep(0.01)
            return item.upper()

        async with pool_class(Desktop(size=(320, 240), sandbox=False), size=1) as pool:
            endless = asyncio.create_task(pool.map(rollout, ["endless"], video=False))
            await eventually(began.exists)
            endless.cancel()
            fine, refused, unlucky = await pool.map(rollout, ["fine", "refused", "unlucky"], video=False)

            assert (fine.item, fine.value, fine.ok, fine.attempts) == ("fine", "FINE", True, 1)
            assert [call.name for call in read_episode(fine.folder).calls] == ["computer_screenshot"]
            assert (refused.error.code, refused.ok, refused.attempts) == ("out_of_bounds", False, 1)
            assert isinstance(refused.error, CodedError)
            assert (unlucky.value, unlucky.attempts) == ("UNLUCKY", 2)
        assert read_episode(fine.folder).summary.valid
        shutil.rmtree(fine.folder.parents[1])
