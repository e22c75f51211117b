import pytest

from tests.support.lamp import Lamp
from tests.support.serving import served


@pytest.fixture
def lamp():
    return Lamp()


@pytest.fixture
async def server(lamp):
    async with served([lamp], max_body_bytes=2**21) as server:
        yield server
