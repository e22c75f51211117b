import pytest

from bench.reactions.site import open_site


@pytest.fixture(scope="module")
def site():
    with open_site() as site:
        yield site
