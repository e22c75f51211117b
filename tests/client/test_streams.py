"""`upload` and `download`, with files of any size and whatever an agent left in the home."""

import asyncio
import filecmp
import os
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import pytest

from deskspec.data import Home
from deskspec.data.handler import HomeData
from deskspec.data.streams import HomeStreams
from deskspec.desktop import Desktop
from deskspec.fleet import Pool
from deskspec.generated import core, files
from deskspec.generated.computer_recording import RECORDINGS_FOLDER
from tests.apps.small_apps import IDLE, desktop_with
from tests.data.test_streaming import MIB, mib_of
from tests.support.command import started
from tests.support.fake_driver import FakeDriver
from tests.support.serving import served

FAKE = "tests.support.fake_driver:FakeDriver"


@pytest.fixture(scope="module")
def shared_desktop(tmp_path_factory):
    (seed := tmp_path_factory.mktemp("seed")).joinpath("list.txt").write_text("seed")
    with Desktop(driver=FakeDriver(), seed=seed, keep_files=False) as desktop:
        yield desktop


@pytest.fixture
def desktop(shared_desktop):
    shared_desktop.reset()
    return shared_desktop


def agent_does(desktop, script):
    home = Path(desktop.info.home)
    subprocess.run(["bash", "-ec", script], cwd=home, user=home.stat().st_uid, check=True)


def large_file(path, mib):
    block = os.urandom(MIB)
    with path.open("wb") as file:
        for index in range(mib):
            file.write(block[index:] + block[:index])
    return path


@pytest.mark.parametrize("mib", [100, pytest.param(1024, marks=pytest.mark.slow)])
def test_a_large_file_goes_both_ways_in_flat_memory(tmp_path, mib):
    source = large_file(tmp_path / "big", mib)
    with started("--driver", FAKE) as up:
        idle = mib_of(up.process, "VmRSS")
        tracemalloc.start()
        try:
            up.client.upload(source, to="Downloads")
            [copy] = up.client.download("Downloads", into=tmp_path / "out")
            client = tracemalloc.get_traced_memory()[1] / MIB
        finally:
            tracemalloc.stop()
        server = mib_of(up.process, "VmHWM") - idle
        up.client.reset()
    print(f"the server grew by {server:.0f} MiB, and the client held {client:.0f} MiB")
    assert filecmp.cmp(source, copy, shallow=False)
    assert server < 40
    assert client < 40
    source.unlink()
    copy.unlink()


async def test_a_lease_streams_too(tmp_path):
    source = large_file(tmp_path / "big", 70)
    async with Pool(Desktop(driver=FAKE, sandbox=False), size=1) as pool, pool.lease() as desktop:
        tracemalloc.start()
        try:
            await desktop.upload(source, to="Downloads")
            [copy] = await desktop.download("Downloads", into=tmp_path / "out")
            assert tracemalloc.get_traced_memory()[1] < 40 * MIB
        finally:
            tracemalloc.stop()
    assert filecmp.cmp(source, copy, shallow=False)


def test_an_apps_data_streams_too(tmp_path):
    source = large_file(tmp_path / "big", 50)
    with desktop_with('paths = ["Store"]\n' + IDLE) as (_, app, _):
        app.upload(source, to="Store")
        [copy] = app.download(into=tmp_path / "out")
    assert filecmp.cmp(source, copy, shallow=False)


async def test_pieces_shrink_for_a_server_with_a_low_limit(tmp_path):
    (tmp_path / "home").mkdir()
    data = HomeData(Home(tmp_path / "home", None), [])
    async with served([data, HomeStreams(data)], max_body_bytes=200_000) as server:
        await server.client.upload(large_file(tmp_path / "big", 1))
    assert await asyncio.to_thread(filecmp.cmp, tmp_path / "big", tmp_path / "home/big", shallow=False)


@pytest.mark.parametrize("mib", [0, 9])
def test_the_run_bit_is_kept(desktop, tmp_path, mib):
    (source := tmp_path / "source").mkdir()
    large_file(source / "script", mib).chmod(0o755)
    (source / "text").touch()
    desktop.upload(source, to="bin")
    assert [path.stat().st_mode & 0o777 for path in sorted(Path(desktop.info.home, "bin").iterdir())] == [0o755, 0o644]
    assert [os.access(path, os.X_OK) for path in desktop.download("bin", into=tmp_path)] == [True, False]


def test_a_mistyped_path_is_an_error_that_names_it(desktop, tmp_path):
    with pytest.raises(core.TargetUnavailableError, match="no 'Donwloads'") as caught:
        desktop.download(["list.txt", "Donwloads"], into=tmp_path)
    assert "Did you mean 'Downloads'?" in caught.value.hint
    assert list(tmp_path.iterdir()) == []
    assert desktop.download(["list.txt", "Donwloads"], into=tmp_path, missing_ok=True) == [tmp_path / "list.txt"]


@pytest.mark.parametrize(
    "script",
    [
        "rm -r *",
        "for name in *; do rm -r $name; mkfifo $name; done",
        "for name in *; do rm -r $name; ln -s /etc $name; done",
        "for name in *; do rm -r $name; ln -s $name $name; done",
        'rm -r "$PWD"',
    ],
)
def test_what_the_agent_removed_gives_nothing(desktop, tmp_path, script):
    (tmp_path / "form").touch()
    desktop.upload(tmp_path / "form", to="task/forms")
    agent_does(desktop, script)
    assert desktop.download(["Downloads", "list.txt", "task", "task/forms/form"], into=tmp_path / "out") == []


def test_every_file_comes_whatever_lies_beside_it(desktop, tmp_path):
    agent_does(
        desktop,
        r"""cd Downloads
        for name in $'\xff\n' 'a\b' %41 -rf closed; do echo hi > "./$name"; done; chmod 0 closed
        mkfifo fifo; ln -s /etc/passwd out; ln -s .. up; ln -s nowhere dangling
        printf head > holes; truncate -s 1T holes; printf tail >> holes; truncate -s 2T holes
        head -c 1M /dev/urandom > one; for n in {1..50}; do ln one hard$n; ln -s one soft$n; done""",
    )
    got = {path.name: path for path in desktop.download("Downloads", into=tmp_path)}
    assert {got.pop(name).read_text() for name in (os.fsdecode(b"\xff\n"), "a\\b", "%41", "-rf", "closed")} == {"hi\n"}
    with (holes := got.pop("holes")).open("rb") as file:
        assert (file.read(5), os.pread(file.fileno(), 6, 2**40 - 1)) == (b"head\0", b"\0tail\0")
    assert (holes.stat().st_size, holes.stat().st_blocks < 1000) == (2**41, True)
    assert (len(got), len({path.stat().st_ino for path in got.values()})) == (101, 1)
    assert got["soft7"].read_bytes() == Path(desktop.info.home, "Downloads/one").read_bytes()


def test_empty_folders_come_and_so_do_names_like_our_drafts(desktop, tmp_path):
    name = ".deskspec-draft-0123456789abcdef"
    agent_does(desktop, f"cd Downloads; mkdir -p new/empty piped {name}; mkfifo piped/fifo; touch {name}/{name}")
    assert desktop.download("Downloads", into=tmp_path) == [tmp_path / "Downloads" / name / name]
    assert (tmp_path / "Downloads/new/empty").is_dir()
    assert (tmp_path / "Downloads/piped").is_dir()


@pytest.mark.parametrize(("name", "depth"), [("d", 128), ("d" * 250, 20)], ids=["deep", "long"])
def test_a_file_that_cannot_come_is_named_after_the_rest_has_come(desktop, tmp_path, name, depth):
    agent_does(desktop, f"cd Downloads; touch z; for n in $(seq {depth}); do mkdir {name}; cd {name}; done; touch x")
    with pytest.raises(core.InvalidTransferError, match=r"'Downloads/d.* is left out"):
        desktop.download("Downloads", into=tmp_path)
    assert (tmp_path / "Downloads/z").exists()
    if name == "d":
        with pytest.raises(core.InvalidTransferError, match="128 folders deep"):
            desktop.core.data_get(paths=["Downloads"])


def test_a_terabyte_of_holes_costs_a_snapshot_and_a_reset_nothing(desktop, tmp_path):
    agent_does(desktop, f"echo hi > holes; mkdir -p {RECORDINGS_FOLDER}/rec-1; truncate -s 1T holes $_/video")
    desktop.snapshots.save(name="holes")
    desktop.reset()
    desktop.snapshots.restore(name="holes")
    [holes] = desktop.download("holes", into=tmp_path)
    with holes.open("rb") as file:
        assert (file.read(4), holes.stat().st_size) == (b"hi\n\0", 2**40)


@pytest.mark.parametrize("count", [2500, pytest.param(60_000, marks=pytest.mark.slow)])
def test_any_number_of_files_comes(desktop, tmp_path, count):
    agent_does(desktop, f"cd Downloads; seq {count} | xargs touch")
    assert len(desktop.download("Downloads", into=tmp_path)) == count


def test_links_to_a_folder_cannot_multiply_its_files(desktop, tmp_path):
    agent_does(desktop, "cd Downloads; mkdir z; touch z/{1..20}; for n in {1..100}; do ln -s z $n; done")
    got = desktop.download("Downloads", into=tmp_path)
    assert (len(got), tmp_path / "Downloads/z/1" in got) == (9 * 20, True)


def test_a_file_that_changes_while_it_is_read_still_ends(desktop):
    for script, size in [("head -c 9M /dev/zero >> big", 9 * MIB), ("truncate -s 3M big", 3 * MIB)]:
        agent_does(desktop, "head -c 9M /dev/urandom > big")
        reply = desktop.files.read(paths=["big"])
        agent_does(desktop, script)
        sizes = []
        while reply.cursor:
            reply = desktop.files.read(cursor=reply.cursor)
            sizes += [piece.size for piece in reply.pieces if piece.size is not None]
        assert sizes == [size]


def test_a_reset_ends_transfers_and_so_do_too_many_others(desktop):
    large_file(Path(desktop.info.home, "big"), 3)
    cursor = desktop.files.read(paths=["big"]).cursor
    drafts = [desktop.files.append(bytes="aGk=").draft for _ in range(files.MAX_TRANSFERS + 1)]
    with pytest.raises(core.InvalidTransferError, match="has ended"):
        desktop.files.append(bytes="aGk=", draft=drafts[0])
    desktop.reset()
    with pytest.raises(core.InvalidTransferError, match="has ended"):
        desktop.files.read(cursor=cursor)
    with pytest.raises(core.InvalidTransferError, match="has ended"):
        desktop.files.append(bytes="aGk=", draft=drafts[-1])


def test_a_server_that_is_not_root_reads_what_the_agent_locked_and_leaves_it_locked():
    script = """
import os, pathlib, sys
from deskspec.data import Home
if os.geteuid() == 0:
    os.chown(sys.argv[1], 65534, 65534)
    os.setuid(65534)
home = Home(pathlib.Path(sys.argv[1], "home"), None)
(file := home.path / "a/b/c").parent.mkdir(parents=True)
file.write_text("hi")
locked = [file, *file.parents[:3]]
for path in locked:
    path.chmod(0)
assert home.has("a/b/c") and [home.open(path).read() for path in home.walk(["a"])] == [b"hi"]
for path in reversed(locked):
    assert path.stat().st_mode & 0o777 == 0
    path.chmod(0o700)
"""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", script, folder], check=True)
