"""Making a folder match its description, whatever a program has done to it."""

import io
import mmap
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from deskspec.data.mirror import Mirror

ODD = os.fsdecode(b"odd \n\\ \xff")


class Mirrored:
    def __init__(self, path):
        self.path, self.mirror, self.copied = path, Mirror(path, None), []
        self._contents = {}
        self.first = self.listing()
        self._image = self.mirror.describe(self._keep)

    def _keep(self, file, open_content):
        with open_content() as content:
            self._contents[file.content] = content.read()

    def restore(self):
        def source(path, file):
            self.copied.append(path)
            return io.BytesIO(self._contents[file.content])

        self.copied.clear()
        self.mirror.restore(self._image, source)
        assert self.listing() == self.first

    def listing(self):
        return {
            path: path.readlink()
            if path.is_symlink()
            else (path.stat().st_mode, path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
            for path in (self.path, *self.path.rglob("*"))
        }


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home/folder").mkdir(parents=True)
    for name in ("a", "folder/b", ODD):
        (tmp_path / "home" / name).write_text("seed")
    (tmp_path / "home/link").symlink_to("a")
    return Mirrored(tmp_path / "home")


def test_only_what_changed_is_copied_even_if_its_size_and_mtime_are_forged(home):
    file = home.path / "a"
    for _ in range(20):  # Each change follows a restore as closely as it can.
        status = file.stat()
        file.write_text("evil")
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        home.restore()
        assert home.copied == ["a"]
    home.restore()
    assert home.copied == []


@pytest.mark.parametrize("disk", ["/dev/shm", None], ids=["tmpfs", "usual"])
def test_a_write_through_a_shared_map_is_restored(disk):
    with tempfile.TemporaryDirectory(dir=disk) as folder:
        (path := Path(folder, "home")).mkdir()
        for name in "ab":
            (path / name).write_text("seed")
        home = Mirrored(path)
        for _ in range(2):  # A file as it was seeded, and then as it was restored.
            with (path / "a").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
                mapped[:] = mapped[:].upper()
            home.restore()
            assert home.copied == ["a"]


def test_locked_folders_fifos_and_very_deep_trees_are_removed(home):
    os.mkfifo(home.path / "fifo")
    (home.path / ODD).unlink()
    os.mkfifo(home.path / ODD)
    fd = os.open(home.path / "folder", os.O_RDONLY)
    for _ in range(1100):
        os.mkdir("deep", dir_fd=fd)
        fd, parent = os.open("deep", os.O_RDONLY, dir_fd=fd), fd
        os.fchmod(parent, 0)
        os.close(parent)
    os.close(fd)
    home.restore()


@pytest.mark.parametrize("replaced", ["folder", "."])
def test_no_link_leads_a_restore_outside(home, tmp_path, replaced):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "b").write_text("theirs")
    (outside / "b").chmod(0o640)
    (home.path / "a").unlink()
    (home.path / "a").hardlink_to(outside / "b")
    (home.path / "extra").symlink_to(outside)
    shutil.rmtree(home.path / replaced)
    (home.path / replaced).symlink_to(outside)
    home.restore()
    assert [(path.name, path.read_text(), path.stat().st_mode & 0o777) for path in outside.iterdir()] == [
        ("b", "theirs", 0o640)
    ]
