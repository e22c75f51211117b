import pytest

from tests.recording.studio import Projector, staged


@pytest.fixture
async def stage(tmp_path):
    (tmp_path / "home").mkdir()
    async with staged(tmp_path / "home", Projector()) as stage:
        yield stage
