"""Typed, pooled clients for any agentenv server, async and sync."""

from typing import TYPE_CHECKING

from deskspec._util.imports import lazy_exports
from deskspec.client.local import locate

__all__ = ["AsyncClient", "AsyncHttpTransport", "Client", "HttpTransport", "Reply", "locate"]

if TYPE_CHECKING:
    from deskspec.client.clients import AsyncClient, Client
    from deskspec.client.protocol import Reply
    from deskspec.client.transports import AsyncHttpTransport, HttpTransport
else:
    # A server needs only `local`, and httpx would slow its start.
    __getattr__ = lazy_exports(
        __name__,
        {
            ".clients": ["AsyncClient", "Client"],
            ".protocol": ["Reply"],
            ".transports": ["AsyncHttpTransport", "HttpTransport"],
        },
    )
