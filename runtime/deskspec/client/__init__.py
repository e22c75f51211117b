"""Typed, pooled clients for any agentenv server, async and sync."""

from deskspec.client.clients import AsyncClient, Client
from deskspec.client.protocol import Reply
from deskspec.client.transports import AsyncHttpTransport, HttpTransport

__all__ = ["AsyncClient", "AsyncHttpTransport", "Client", "HttpTransport", "Reply"]
