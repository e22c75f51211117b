import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from deskspec.process import guardian as guardian_module
from deskspec.process.daemon import sweep
from deskspec.process.daemon.scanner import ProcScanner, ScannedProcess
from deskspec.process.guardian import Guardian, GuardianError
from tests.process.probes import FAMILY, exists, family_in, has_ended, pid_in, survivors
from tests.support.waiting import eventually

ENV = {"PATH": os.defpath}

OWNER = """
import asyncio, os, signal, sys
from deskspec.process.guardian import Guardian

signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with it ignored.

async def main():
    guardian = await Guardian(grace_s=1).__aenter__()
    guardian.remove_on_abandon("tokens")
    await guardian.spawn(["sh", "-c", sys.argv[1]], env={"PATH": os.defpath}, cwd=".")
    if sys.argv[2] == "forked" and os.fork() == 0:
        os.read(0, 1)
        os._exit(0)
    print(guardian.pid, flush=True)
    os.read(0, 1)

asyncio.new_event_loop().run_until_complete(main())
"""


def shell(guardian, folder, script, **options):
    return guardian.spawn(["sh", "-c", script], env=ENV, cwd=folder, **options)


def open_files(pid="self"):
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


async def test_leaving_ends_every_descendant_after_a_grace(folder):
    (folder / "tokens").mkdir()
    async with Guardian() as guardian:
        guardian.remove_on_abandon(folder / "tokens")
        child = await shell(guardian, folder, FAMILY)
        family = await family_in(folder)
    assert survivors(family | {"guardian": guardian.pid}) == []
    assert await child.wait() == -signal.SIGTERM
    assert (folder / "tidied").exists()
    assert (folder / "tokens").exists()
    await child.stop()
    with pytest.raises(GuardianError, match="closed"):
        await shell(guardian, folder, "true")


@pytest.mark.parametrize("end", ["killed", "forked", "interrupted", "exited"])
async def test_the_owners_death_ends_everything(folder, end):
    (folder / "tokens/deep").mkdir(parents=True)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    argv = [sys.executable, "-c", OWNER, FAMILY, end]
    with await asyncio.to_thread(subprocess.Popen, argv, cwd=folder, start_new_session=True, **pipes) as owner:
        guardian = int(owner.stdout.readline())
        family = await family_in(folder)
        if end == "exited":
            owner.stdin.close()
        elif end == "interrupted":
            os.killpg(owner.pid, signal.SIGINT)
        else:
            owner.kill()
        await eventually(lambda: has_ended(guardian))
        assert survivors(family) == []
        assert not (folder / "tokens").exists()


async def test_cancelling_twice_still_ends_everything(folder):
    async def own():
        async with Guardian(grace_s=0.3) as guardian:
            await (await shell(guardian, folder, FAMILY)).wait()

    task = asyncio.create_task(own())
    family = await family_in(folder)
    await eventually(lambda: not task.cancel())
    assert task.cancelled()
    assert survivors(family) == []


async def test_stop_ends_a_childs_family_and_no_other(session, folder):
    other = await session.spawn(["sleep", "600"])
    child = await session.spawn(["sh", "-c", FAMILY])
    family = await family_in(folder)
    del family["orphan"]  # Nothing ties it to the child any more.
    await asyncio.gather(child.stop(grace_s=0.1), child.stop(grace_s=0.1))
    await eventually(lambda: not survivors(family))
    await child.stop()
    assert (child.returncode, other.returncode) == (-signal.SIGTERM, None)


def test_the_grace_runs_from_sigterm_however_late_a_busy_guardian_sends_it(monkeypatch):
    now, sent = 0, []
    monkeypatch.setattr(sweep, "time", SimpleNamespace(monotonic=lambda: now))
    scanner = SimpleNamespace(send=lambda process, number: sent.append((now, number)))
    ending = sweep.Sweep(scanner, lambda descendants, known: descendants, grace_s=2)
    for now in (5, 6, 7):  # noqa: B007 (the clock reads it)
        ending.advance([ScannedProcess(9, parent=1, session=9)])
    assert sent == [(5, signal.SIGTERM), (5, signal.SIGCONT), (7, signal.SIGKILL)]


async def test_what_a_finished_child_left_runs_on_until_it_is_stopped(session, folder):
    child = await session.spawn(["sh", "-c", "sleep 600 & echo $! > left; exit 3"])
    assert await child.wait() == 3
    await child.send_signal(signal.SIGKILL)
    left = await pid_in(folder / "left")
    assert not has_ended(left)
    await child.stop()
    assert not exists(left)


async def test_end_all_keeps_only_the_named_processes(session, folder):
    kept = await session.spawn(["sh", "-c", f"({FAMILY}) & exec sleep 600"])
    family = await family_in(folder)
    ending = asyncio.create_task(session.guardian.end_all(keep=[kept], grace_s=0.2))
    later = await asyncio.create_task(session.spawn(["sleep", "600"]))
    await ending
    assert all(map(has_ended, family.values()))
    assert (kept.returncode, later.returncode) == (None, None)


async def test_a_recycled_pid_is_not_signalled(session):
    child = await session.spawn(["sleep", "600"])
    earlier_holder = ScannedProcess(child.pid, parent=1, session=1, started=1)
    with pytest.raises(ProcessLookupError):
        ProcScanner().send(earlier_holder, signal.SIGKILL)
    await child.send_signal(signal.SIGUSR1)
    assert await child.wait() == -signal.SIGUSR1


async def test_children_cannot_take_the_guardian_out_by_accident(folder):
    async with Guardian() as guardian:
        child = await shell(guardian, folder, "kill -INT $PPID; kill -HUP $PPID; kill $PPID; kill -KILL 0")
        assert await child.wait() == -signal.SIGKILL
        assert await (await shell(guardian, folder, "true")).wait() == 0


async def test_a_dead_guardian_fails_waits_and_spawns(session):
    child = await session.spawn(["sleep", "600"])
    os.kill(session.guardian.pid, signal.SIGKILL)
    for call in (child.wait, lambda: session.spawn(["true"]), session.guardian.end_all):
        with pytest.raises(GuardianError, match="has died"):
            await call()
    await eventually(lambda: has_ended(child.pid))


@pytest.mark.parametrize("interpreter", ["/missing", "/bin/false"])
async def test_a_guardian_that_cannot_start_leaks_nothing(monkeypatch, interpreter):
    monkeypatch.setattr(sys, "executable", interpreter)
    before = open_files()
    with pytest.raises(GuardianError):
        await Guardian().__aenter__()
    assert open_files() <= before


async def test_the_guardian_holds_none_of_our_descriptors(folder):
    reader, writer = os.pipe()
    os.set_inheritable(writer, True)
    os.set_blocking(reader, False)
    async with Guardian() as guardian:
        await (await shell(guardian, folder, "echo hi >&4", fds={4: writer})).wait()
        os.close(writer)
        assert (os.read(reader, 9), os.read(reader, 9)) == (b"hi\n", b"")
    os.close(reader)


async def test_many_commands_leave_no_zombies_or_descriptors(session):
    def run():
        return session.run(["sh", "-c", "true & echo $$ $!"], timeout_s=60, output_limit=99)

    ours, theirs = open_files(), open_files(session.guardian.pid)
    results = await asyncio.gather(*(run() for _ in range(20)))
    pids = [int(pid) for result in results for pid in result.stdout.split()]
    assert len(pids) == 40
    await eventually(lambda: not any(map(exists, pids)))
    await eventually(lambda: open_files() <= ours and open_files(session.guardian.pid) <= theirs)


async def test_the_loop_may_run_in_another_thread(folder):
    async def own():
        async with Guardian() as guardian:
            return await (await shell(guardian, folder, "exit 7")).wait()

    assert await asyncio.to_thread(asyncio.run, own()) == 7


async def test_without_linux_it_ends_process_groups(folder, monkeypatch):
    plain_unix = "import os; del os.pidfd_open; sys.modules['ctypes'] = None; from daemon"
    monkeypatch.setattr(guardian_module, "_BOOT", guardian_module._BOOT.replace("from daemon", plain_unix))
    async with Guardian(grace_s=0.1) as guardian:
        child = await shell(guardian, folder, "trap '' TERM; echo $$ > deaf; exec sleep 600")
        await pid_in(folder / "deaf")
    assert child.returncode == -signal.SIGKILL
