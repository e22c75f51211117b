import pytest

from tests.computer.rig import rig


@pytest.fixture
async def desk():
    """A 200x100 computer on which the default role has taken frame f1."""
    async with rig() as desk:
        await desk("screenshot")
        yield desk
