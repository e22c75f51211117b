"""Which addresses a plain URL may reach."""

import asyncio
import socket
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from deskspec.generated import core

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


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
