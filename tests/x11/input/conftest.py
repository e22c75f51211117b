import pytest

from deskspec.x11.connection import Connection
from deskspec.x11.input import open_input
from tests.support.witnesses import address_of
from tests.support.x11 import x11_desktop


@pytest.fixture(scope="module")
async def session():
    """A desktop with no window on it."""

    def close_terminal(display):
        display.get_input_focus().focus.kill_client()
        display.sync()

    async with x11_desktop() as (_, session):
        async with Connection.open(address_of(session)) as connection:
            await connection.call(close_terminal)
        yield session


@pytest.fixture
async def x_input(session):
    async with open_input(address_of(session), session) as x_input:
        yield x_input


@pytest.fixture
async def observer(session):
    """Another client of the same display."""
    async with Connection.open(address_of(session)) as connection:
        yield connection
