"""Serving your own handlers, or a spec's examples, with no desktop."""

from typing import TYPE_CHECKING

from deskspec._util.imports import lazy_exports

__all__ = ["async_served", "mock_handlers", "run_handlers", "served"]

if TYPE_CHECKING:
    from deskspec.hosting.mock import mock_handlers
    from deskspec.hosting.running import run_handlers
    from deskspec.hosting.testing import async_served, served
else:
    # A server needs neither the generator nor the HTTP client.
    __getattr__ = lazy_exports(
        __name__, {".mock": ["mock_handlers"], ".running": ["run_handlers"], ".testing": ["async_served", "served"]}
    )
