"""What known MCP clients need, beyond the protocol."""

from typing import Any

from deskspec.contract import JsonObject

PATIENCE_S = 58.0
"""The TypeScript SDK gives up on a call after 60 s, by default whether or not progress is reported."""

_CLIENT_INFO_KEY = "io.modelcontextprotocol/clientInfo"
_DROP_IMAGES = ("codex-mcp-client", "claude-code", "opencode")
_JAVASCRIPT_RUNTIMES = ("node", "undici", "bun", "deno")


def drops_images(params: JsonObject) -> bool:
    """Whether the request names a client that shows its model `structuredContent` in place of the image beside it."""
    info: Any = params.get("clientInfo") or (params.get("_meta") or {}).get(_CLIENT_INFO_KEY)
    return isinstance(info, dict) and info.get("name") in _DROP_IMAGES


def is_javascript(user_agent: str) -> bool:
    """The TypeScript SDK doesn't name itself, so its runtime is all that shows."""
    return user_agent.partition("/")[0].lower() in _JAVASCRIPT_RUNTIMES
