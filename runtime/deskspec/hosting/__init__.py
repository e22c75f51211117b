"""Serving your own handlers, or a spec's examples, with no desktop."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deskspec.hosting.mock import mock_handlers
    from deskspec.hosting.running import run_handlers
    from deskspec.hosting.testing import async_served, served

__all__ = ["async_served", "mock_handlers", "run_handlers", "served"]

_MODULES = {"async_served": "testing", "mock_handlers": "mock", "run_handlers": "running", "served": "testing"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use: a server needs neither the generator nor the HTTP client."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
