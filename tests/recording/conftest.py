import pytest

from tests.recording.harness import FakeRecorder, open_harness


@pytest.fixture
async def harness(tmp_path):
    (tmp_path / "home").mkdir()
    async with open_harness(tmp_path / "home", FakeRecorder()) as harness:
        yield harness
