import os
import stat
import threading
import tracemalloc
from contextlib import suppress

import pytest

from deskspec.contract import UsageError
from deskspec.data import Home, PathError
from deskspec.process import User


def write(home, *paths, content=b"new"):
    with home.staging() as staging:
        for path in paths:
            with staging.open(path) as file:
                file.write(content)
        staging.commit()


def read(home, path):
    if file := home.open(path):
        with file:
            return file.read()
    return None


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_files_and_their_parents_belong_to_the_user(home):
    write(home, "a/b/c")
    assert listing(home.path) == ["a", "a/b", "a/b/c"]
    assert {path.stat().st_uid for path in home.path.rglob("*")} == {home.path.stat().st_uid}


def test_a_file_keeps_its_mode_but_not_setuid(home):
    write(home, "run", content=b"old")
    (home.path / "run").chmod(0o4750)
    write(home, "run")
    assert (read(home, "run"), stat.S_IMODE((home.path / "run").stat().st_mode)) == (b"new", 0o750)


@pytest.mark.parametrize(
    "bad",
    ["", "/x", "../x", "a//b", "a\\b", "a\0", "\ud800", "n/" + "x" * 300, "d/" * 200 + "x", "old/x", "dir", "fresh",
     "fifo", "loop", "out/x", "up/x", "leak"],
    ids=lambda path: ascii(path[:12]),
)  # fmt: skip
def test_one_bad_path_writes_nothing(home, outside, bad):
    write(home, "old", "dir/x", content=b"old")
    os.mkfifo(home.path / "fifo")
    for name, target in {"loop": "loop", "out": outside, "up": "../outside", "leak": outside / "secret"}.items():
        (home.path / name).symlink_to(target)
    before = listing(home.path.parent)
    with pytest.raises(PathError) as caught:
        write(home, "old", "fresh/deep/file", bad)
    assert caught.value.path == bad
    assert listing(home.path.parent) == before
    assert (read(home, "old"), (outside / "secret").read_text()) == (b"old", "secret")


def test_staged_files_are_unseen_and_go_without_a_commit(home):
    with home.staging() as staging:
        with staging.open("a") as file:
            file.write(b"x")
        assert list(home.walk()) == []
    assert listing(home.path) == []


def test_links_inside_the_home_are_followed(home):
    write(home, "real/a", "sub/z")
    (home.path / "sub/relative").symlink_to("../real")
    (home.path / "sub/absolute").symlink_to(home.path / "real/a")
    write(home, "sub/relative/b", "sub/absolute", content=b"linked")
    assert (read(home, "real/a"), read(home, "real/b")) == (b"linked", b"linked")
    assert (home.path / "sub/absolute").is_symlink()
    assert list(home.walk(["sub"])) == ["sub/absolute", "sub/relative/a", "sub/relative/b", "sub/z"]


def test_a_walk_is_sorted_and_skips_what_is_not_a_file_of_the_home(home, outside):
    write(home, "d/b", "d/.a", "d/c/x", "e")
    os.mkfifo(home.path / "d/fifo")
    links = {"out": outside, "leak": "../../outside/secret", "self": ".", "up": "..", "loop": "loop", "gone": "no"}
    for name, target in links.items():
        (home.path / "d" / name).symlink_to(target)
    assert list(home.walk(["e", "missing", "d", "d/b", "d/out"])) == ["e", "d/.a", "d/b", "d/c/x"]
    assert list(home.walk()) == ["d/.a", "d/b", "d/c/x", "e"]
    assert [home.open(f"d/{name}") for name in [*links, "fifo", "out/secret"]] == [None] * 8


def test_what_the_user_cannot_read_does_not_leak(home, outside):
    home.path.chmod(0o755)
    (outside / "secret").chmod(0o600)
    (home.path / "hard").hardlink_to(outside / "secret")
    (home.path / "private").mkdir(0o700)
    for name in ("public", "private/public"):
        (home.path / name).write_text("x")
        (home.path / name).chmod(0o644)
    strangers = Home(home.path, User("stranger", 54321, 54321))
    assert list(strangers.walk()) == ["public"]
    assert (strangers.open("hard"), strangers.open("private/public")) == (None, None)


def test_writing_over_a_hard_link_leaves_its_other_name_alone(home, outside):
    (home.path / "hard").hardlink_to(outside / "secret")
    write(home, "hard")
    assert (read(home, "hard"), (outside / "secret").read_text()) == (b"new", "secret")


def test_a_folder_swapped_for_a_link_never_leads_outside(home, outside):
    write(home, "real/secret")
    (home.path / "link").symlink_to(outside)
    done = threading.Event()

    def swap():
        while not done.is_set():
            for name in ("real", "link"):
                with suppress(OSError):
                    (home.path / name).rename(home.path / "d")
                    (home.path / "d").rename(home.path / name)

    thread = threading.Thread(target=swap)
    thread.start()
    try:
        for _ in range(1000):
            assert read(home, "d/secret") in (None, b"new")
        for _ in range(100):
            with suppress(PathError):
                write(home, "d/secret")
    finally:
        done.set()
        thread.join()
    assert (listing(outside), (outside / "secret").read_text()) == (["secret"], "secret")


def test_large_files_stream(home):
    tracemalloc.start()
    try:
        with home.staging() as staging:
            with staging.open("big") as file:
                for _ in range(32):
                    file.write(bytes(1 << 20))
            staging.commit()
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
    assert (home.path / "big").stat().st_size == 32 << 20


def test_a_seed_keeps_links_and_modes_and_overwrites_nothing(home, outside, tmp_path):
    seed = tmp_path / "seed"
    for name in ("bin/run", "mine", "out/planted"):
        (seed / name).parent.mkdir(parents=True, exist_ok=True)
        (seed / name).write_text("seed")
    (seed / "bin/run").chmod(0o755)
    (seed / "link").symlink_to(outside)
    write(home, "mine")
    (home.path / "out").symlink_to(outside)
    home.seed(seed)
    assert listing(home.path) == ["bin", "bin/run", "link", "mine", "out"]
    assert (read(home, "bin/run"), read(home, "mine"), listing(outside)) == (b"seed", b"new", ["secret"])
    assert (home.path / "link").readlink() == outside
    assert stat.S_IMODE((home.path / "bin/run").stat().st_mode) == 0o755
    assert {(home.path / name).lstat().st_uid for name in ("bin", "bin/run", "link")} == {home.path.stat().st_uid}


def test_a_seeds_link_that_would_break_in_the_home_is_refused(home, tmp_path):
    seed = tmp_path / "tasks/one/seed"
    (seed / "Documents").mkdir(parents=True)
    (seed / "own.csv").write_text("own")
    (seed / "Documents/own.csv").symlink_to("../own.csv")
    home.seed(seed)
    assert read(home, "Documents/own.csv") == b"own"
    (tmp_path / "tasks/shared.csv").touch()
    (seed / "Documents/shared.csv").symlink_to("../../../shared.csv")
    with pytest.raises(UsageError, match=r"Documents/shared\.csv' is a link out of the seed"):
        home.seed(seed)


def test_a_seeds_special_file_is_refused(home, tmp_path):
    (seed := tmp_path / "seed").mkdir()
    os.mkfifo(seed / "pipe")
    with pytest.raises(UsageError, match="seed/pipe' is a FIFO"):
        home.seed(seed)


def test_a_missing_seed_is_a_usage_error(home, tmp_path):
    with pytest.raises(UsageError, match="cannot copy the seed"):
        home.seed(tmp_path / "missing")
