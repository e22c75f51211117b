"""Serves filled-in stubs: one dispatcher behind MCP, HTTP methods and the JSON-RPC data plane."""

from deskspec.server.access import Access
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.listener import Listener
from deskspec.server.logs import CallFormatter, logged_as
from deskspec.server.serving import serve
from deskspec.server.stdio import serve_stdio

__all__ = ["Access", "CallFormatter", "Dispatcher", "Listener", "logged_as", "serve", "serve_stdio"]
