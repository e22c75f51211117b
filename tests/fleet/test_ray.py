import os
import stat

import pytest

from deskspec.contract import UsageError
from deskspec.desktop import Desktop
from deskspec.fleet import ray_files
from tests.support.netns import run_offline


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_on_a_cluster():
    run_offline("tests/fleet/on_a_cluster.py")


def test_a_seed_that_cannot_be_sent_is_refused(tmp_path):
    with pytest.raises(UsageError, match="isn't a folder here"):
        ray_files.pack_seed(tmp_path / "missing")
    os.mknod(tmp_path / "socket", stat.S_IFSOCK)
    with pytest.raises(UsageError, match="/socket' is a FIFO, a socket"):
        ray_files.pack_seed(tmp_path)
    (tmp_path / "socket").unlink()
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(ray_files.MAX_SEED_BYTES + 1)
    with pytest.raises(UsageError, match=r"over 256 MiB.*send_seed=False"):
        ray_files.pack_seed(tmp_path)


async def test_a_folder_comes_in_pieces_and_whole_or_not_at_all(tmp_path):
    there, here = tmp_path / "there", tmp_path / "here"
    (there / "frames").mkdir(parents=True)
    files = {"frames/empty": b"", "video": b"abc" * ray_files.PIECE_BYTES}
    for path, content in files.items():
        (there / path).write_bytes(content)

    async def read(path, offset):
        assert not (here / "whole").exists()
        return ray_files.read_piece(there / path, offset)

    async def break_off(path, offset):
        if offset:
            raise ConnectionError
        return await read(path, offset)

    with pytest.raises(ConnectionError):
        await ray_files.fetch_folder(ray_files.sizes_under(there), break_off, here / "broken")
    await ray_files.fetch_folder(ray_files.sizes_under(there), read, here / "whole")
    assert [path.name for path in here.iterdir()] == ["whole"]
    assert {path: (here / "whole" / path).read_bytes() for path in files} == files


@pytest.mark.slow
async def test_mistakes_are_named_before_anything_starts():
    from deskspec.fleet.ray import RayPool

    for options, words in [({"size": 0}, "size is 0"), ({"cpus": -1}, "cpus is -1"), ({"grant": {}}, "grant isn't")]:
        with pytest.raises(UsageError, match=words):
            RayPool(Desktop(), **{"size": 1} | options)
    with pytest.raises(UsageError, match=r"call ray\.init"):
        await RayPool(Desktop(), size=1).__aenter__()
