import pytest

from tests.computer.harness import harness


@pytest.fixture
async def desk():
    """A 200x100 computer on which the default role has taken frame f1."""
    async with harness() as desk:
        await desk("screenshot")
        yield desk
