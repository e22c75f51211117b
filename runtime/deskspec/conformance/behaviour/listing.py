"""`tools/list`, as one MCP session sees it."""

from deskspec.client.protocol import Exchange, _result
from deskspec.conformance.routing import CardProtocol
from deskspec.conformance.subject import Subject
from deskspec.contract import JsonObject, jsonrpc
from deskspec.generated import core


class ToolSession(CardProtocol):
    """A session whose `client` calls tools, and which can also list them."""

    def __init__(self, subject: Subject, role: str | None = None) -> None:
        super().__init__(subject.url, subject.headers(role), subject.card)
        self.client = subject.client_as(role)
        self.client.transport.protocol = self

    def listed(self) -> dict[str, JsonObject]:
        """The first page, which is all that the protocol's clients read."""
        return {tool["name"]: tool for tool in self.client.transport.run(self._list())["tools"]}

    def _list(self) -> Exchange[JsonObject]:
        headers = self._mcp_headers or (yield from self._handshake())
        message = jsonrpc.request("tools/list", {}, next(self._ids))
        result: JsonObject = _result((yield self._request("POST", core.MCP_PATH, message, headers=headers)), ())
        return result
