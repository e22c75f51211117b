"""The installed version of deskspec."""

import functools


@functools.cache
def own_version() -> str:
    """Finding it takes milliseconds, and each lease has a new client and a new server."""
    from importlib.metadata import version

    return version("deskspec")
