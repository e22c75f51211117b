"""Which model to call, where, how, and at what price."""

import math
import os
import socket
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import httpx

from deskspec.adapters import ToolType
from deskspec.agents.models import VENDORS
from deskspec.agents.models.api import ModelApi
from deskspec.agents.prices import Price
from deskspec.contract import UsageError
from deskspec.server.access import is_loopback

OPTIONS = ("base_url", "computer_tool", "price", "system_prompt", "temperature", "max_tokens", "pictures")
"""As `agent_options` and the command line name them."""
OWN_KEY_VARIABLE = "DESKSPEC_MODEL_KEY"
"""The key for a server that isn't a vendor's, if it wants one."""

_EXAMPLE_URL = "http://127.0.0.1:8000/v1"
_CONNECT_S = 2


@dataclass(frozen=True)
class ModelSettings:
    """A model and how to reach it. The key stays in the environment, so this may be stored and sent anywhere."""

    vendor: str
    model: str
    base_url: str | None = None
    tool: str | None = None
    """The `type` of the vendor's computer tool, or a format's variant. By default it is chosen by the model's name."""
    price: Price | None = None
    system_prompt: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    pictures: int | None = None
    """How many of the last screenshots a request holds."""

    @classmethod
    def of(cls, vendor: str, model: str | None, options: Mapping[str, Any]) -> "ModelSettings":
        """From `OPTIONS`. It raises the `UsageError` with which every conversation would be refused."""
        given = {"tool" if name == "computer_tool" else name: value for name, value in options.items()}
        given["price"] = Price.of(given.get("price"))
        settings = cls(vendor, model or "", **given)
        settings.key()
        return settings

    def __post_init__(self) -> None:
        if self.vendor not in VENDORS:
            raise UsageError(f"{self.vendor!r} is not a vendor of models: choose from {', '.join(VENDORS)}")
        if not self.model.strip() or not self.model.isprintable():
            raise UsageError(f"{self.vendor} needs the name of a model: write {self.vendor}:MODEL")
        if self.tool is not None and self.tool not in self.api.tools:
            raise UsageError(
                f"{self.vendor} has no computer tool {self.tool!r}: choose from {', '.join(self.api.tools)}"
            )
        for flag, count in {"--max-tokens": self.max_tokens, "--pictures": self.pictures}.items():
            if count is not None and not (type(count) is int and count >= 1):
                raise UsageError(f"{flag} can't be {count!r}: give a whole number from 1 up")
        temperature = self.temperature
        if temperature is not None and not (type(temperature) in (int, float) and 0 <= temperature < math.inf):
            raise UsageError(f"--temperature can't be {temperature!r}: give a number from 0 up")
        if self.system_prompt is not None and not (isinstance(self.system_prompt, str) and self.system_prompt.strip()):
            raise UsageError("the system prompt has no text: give some, or leave it out")

    @property
    def name(self) -> str:
        return f"{self.vendor}:{self.model}"

    @property
    def api(self) -> type[ModelApi]:
        return VENDORS[self.vendor]

    @property
    def tool_type(self) -> ToolType:
        return cast(ToolType, self.tool) or self.api.default_tool(self.model)

    def url(self) -> str:
        """Where requests go. No error shows the address, which may hold a secret."""
        if not (base := self._base()):
            raise UsageError(f"{self.name} needs its server's address: add --base-url, such as {_EXAMPLE_URL}")
        source, url = "--base-url" if self.base_url else self.api.url_variable, _parsed(base)
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise UsageError(f"{source} isn't an HTTP address: give one like {self.api.default_url or _EXAMPLE_URL}")
        if url.userinfo or url.query or url.fragment:
            raise UsageError(f"{source} can't have a login, a query or a fragment: put the key in {self.key_variable}")
        path = self.api.path_for(self.model)
        return base.rstrip("/").removesuffix(path) + path

    @property
    def key_variable(self) -> str:
        """A vendor's key goes only where its own SDK would send it. `--base-url` may name anyone's server."""
        own = filter(None, (self.api.default_url, os.environ.get(self.api.url_variable)))
        return self.api.key_variable if _origin(self._base()) in map(_origin, own) else OWN_KEY_VARIABLE

    def key(self) -> str:
        """Empty if the server isn't a vendor's, and has been given none."""
        self.url()
        variable = self.key_variable
        if not (key := os.environ.get(variable, "").strip()) and variable != OWN_KEY_VARIABLE:
            raise UsageError(f"{self.name} needs an API key: set {variable}")
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{variable} has a character that no key has: set it to the key alone")
        return key

    def require_listener(self) -> None:
        """Refuse a `base_url` at which connections are refused, as with a mistyped port. This blocks."""
        url = httpx.URL(self.url())
        is_proxied = not is_loopback(url.host) and {url.scheme, "all"} & urllib.request.getproxies().keys()
        if not self.base_url or is_proxied:
            return
        try:
            socket.create_connection((url.host, url.port or (443 if url.scheme == "https" else 80)), _CONNECT_S).close()
        except ConnectionRefusedError:
            cure = "start the model's server, or correct --base-url"
            raise UsageError(f"nothing listens at {url.netloc.decode()}: {cure}") from None
        except (OSError, UnicodeError):  # Other trouble may pass, and the requests' retries report it if it doesn't.
            return

    def _base(self) -> str:
        return self.base_url or os.environ.get(self.api.url_variable) or self.api.default_url


def _parsed(address: str) -> httpx.URL:
    try:
        return httpx.URL(address)
    except httpx.InvalidURL:
        return httpx.URL()


def _origin(address: str) -> tuple[str, bytes]:
    url = _parsed(address)
    return url.scheme, url.netloc
