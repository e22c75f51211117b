"""What a generated client needs in order to reach a server."""

from typing import Protocol

from deskspec.contract.operation import Operation, RequestT, ResponseT


class Transport(Protocol):
    def call(self, operation: Operation[RequestT, ResponseT], request: RequestT) -> ResponseT:
        """Return the response, or raise the server's coded error."""


class AsyncTransport(Protocol):
    async def call(self, operation: Operation[RequestT, ResponseT], request: RequestT) -> ResponseT:
        """Return the response, or raise the server's coded error."""
