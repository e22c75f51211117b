"""HTTP for transfers, with failures as coded errors whose text holds nothing of the request or the reply.

Requests go straight to httpx's transport, since its client logs every URL. httpx is imported on first use.
"""

from __future__ import annotations

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from typing import TYPE_CHECKING, Any

from deskspec.generated import core, data_objects

if TYPE_CHECKING:
    import httpx

_MAX_PORT = 65535

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


def _staging_port() -> int | None:
    text = os.environ.get(data_objects.STAGING_PORT_VARIABLE, "").strip()
    return int(text) if text.isdecimal() and 0 < int(text) <= _MAX_PORT else None


@dataclass(frozen=True, kw_only=True)
class TransferSettings:
    """Timeouts, retries and address rules for transfers. The defaults are the protocol's."""

    connect_s: float = 30
    idle_s: float = 60
    pauses_s: tuple[float, ...] = (1, 2)
    """The longest pause before each further attempt. The shortest is half of it."""
    staging_port: int | None = field(default_factory=_staging_port)
    allow_private_urls: bool = False
    """Whether a plain URL may reach a loopback, link-local or private address. A grant always may."""


@dataclass(frozen=True, repr=False)
class Request:
    """An HTTP request. It has no repr, since its URL may be signed."""

    verb: str
    url: str
    headers: Mapping[str, str]
    """With names in lower case."""
    body: AsyncIterable[bytes] | None = None
    """Read only once there is a connection."""


class NotConnectedError(core.TransferUnavailableError):
    """The store couldn't be reached, so nothing was sent."""


class Connections:
    """Connections that are kept until `aclose`, and made anew after it."""

    def __init__(self, settings: TransferSettings) -> None:
        self.settings = settings
        self._tls: ssl.SSLContext | None = None
        # One pool for each name, so that a connection to an address serves only the name that it was verified for.
        self._pools: dict[tuple[str, str | None], httpx.AsyncHTTPTransport] = {}

    @asynccontextmanager
    async def send(self, request: Request, *, public_only: bool = False) -> AsyncIterator[httpx.Response]:
        """One request. A failure while the block reads the reply is coded too."""
        if self._tls is None:
            self._tls = await asyncio.to_thread(_load_tls)
        with _coded_failures():
            response = await self._send(request, self._tls, public_only)
            try:
                yield response
            finally:
                await response.aclose()

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()

    async def _send(self, request: Request, tls: ssl.SSLContext, public_only: bool) -> httpx.Response:
        import httpx

        url = httpx.URL(request.url)
        if not url.host or not 0 <= (url.port or 0) <= _MAX_PORT:
            raise httpx.InvalidURL("no such host or port")
        name, proxy = url.raw_host.decode(), _proxy_for(url)
        if (name, proxy) not in self._pools:
            self._pools[name, proxy] = httpx.AsyncHTTPTransport(verify=tls, proxy=proxy)
        timeout = httpx.Timeout(self.settings.idle_s, connect=self.settings.connect_s)
        extensions = {"timeout": timeout.as_dict(), "trace": _keep_out_of_logs}
        headers = {"host": url.netloc.decode(), "user-agent": "deskspec", **request.headers}

        async def send_to(target: httpx.URL) -> httpx.Response:
            outgoing = httpx.Request(request.verb, target, headers=headers, content=request.body, extensions=extensions)
            return await self._pools[name, proxy].handle_async_request(outgoing)

        addresses = await public_addresses(name) if public_only else []
        if proxy or not addresses:
            return await send_to(url)
        extensions["sni_hostname"] = name
        for address in addresses[:-1]:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await send_to(url.copy_with(host=address))
        return await send_to(url.copy_with(host=addresses[-1]))


def _load_tls() -> ssl.SSLContext:
    import httpcore  # noqa: F401 - httpx would import it on the event loop
    import httpx

    try:
        return httpx.create_ssl_context()
    except OSError:
        raise core.InvalidTransferError("the server can't load the certificates that SSL_CERT_FILE names") from None


def _proxy_for(url: httpx.URL) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    if url.scheme != "https" or proxy_bypass(url.netloc.decode()):  # Only staging, on loopback, is plain http.
        return None
    proxies = getproxies()
    proxy = proxies.get("https") or proxies.get("all")
    if proxy and "://" not in proxy:
        return f"http://{proxy}"
    if proxy and not proxy.startswith(("http://", "https://")):
        raise core.InvalidTransferError("the server's HTTPS_PROXY or ALL_PROXY must be an http or https URL")
    return proxy


def _is_untrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


async def _keep_out_of_logs(event: str, info: dict[str, Any]) -> None:
    """httpcore logs `info` at DEBUG after this hook, and a reply's headers may hold a signed URL."""
    info.pop("return_value", None)
    info.pop("exception", None)


@contextmanager
def _coded_failures() -> Iterator[None]:
    import httpx

    try:
        yield
    except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeError):
        raise core.InvalidTransferError("the URL or a header isn't valid in HTTP") from None
    except httpx.TimeoutException:
        raise core.TransferTimeoutError("the store didn't answer in time") from None
    except (httpx.ConnectError, httpx.ProxyError, socket.gaierror) as error:
        if _is_untrusted(error):
            hint = "Check the URL's host, or name the store's authority in the server's SSL_CERT_FILE."
            raise NotConnectedError("the store's certificate isn't trusted", hint=hint) from None
        raise NotConnectedError("the store can't be reached") from None
    except (httpx.TransportError, ssl.SSLError):
        raise core.TransferUnavailableError("the connection to the store was lost") from None


def is_public(address: str) -> bool:
    """Whether a numeric address is one host on the internet. IPv6 that carries an IPv4 address is judged by that."""
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address):
        carried = IPv4Address(parsed.packed[-4:]) if parsed in _NAT64 else parsed.ipv4_mapped or parsed.sixtofour
        if carried is None:
            return parsed in _GLOBAL_UNICAST and parsed.is_global
        parsed = carried
    return parsed.is_global and not parsed.is_multicast


async def public_addresses(host: str) -> list[str]:
    """What a name or any numeric spelling resolves to. Connect to these: a second look-up may answer otherwise."""
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(address[0]) for *_, address in found))
    if not all(map(is_public, addresses)):
        raise core.PermissionDeniedError(
            "the URL leads to a loopback, link-local or private address",
            hint="Send a read grant, or start the server with --allow-private-urls.",
        )
    return addresses
