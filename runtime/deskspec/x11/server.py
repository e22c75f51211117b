"""The X server: an Xvfb of our own, or one that is already running."""

import asyncio
import errno
import os
import secrets
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress

from deskspec.contract import UsageError
from deskspec.process import Child, Session
from deskspec.process.mounts import X_SOCKETS
from deskspec.x11.address import (
    DisplayAddress,
    callers_authority,
    display_number,
    held_socket,
    make_socket_folder,
    read_cookie,
    write_authority,
)
from deskspec.x11.launch import launched

DPI = 96
_COOKIE_BYTES = 16
_NUMBER_FD = 3
# A client tries the abstract socket of its number first, and with the network on those are the machine's.
_SANDBOX_NUMBERS = range(10_000, 59_000)
# Other X servers take the lowest free number, which would be ours in the moment that a reset leaves it free.
_PLAIN_NUMBERS = range(1_000, 10_000)


@asynccontextmanager
async def virtual_server(
    session: Session, size: tuple[int, int], preferred: str | None = None
) -> AsyncIterator[tuple[DisplayAddress, Child]]:
    """An Xvfb on the `preferred` display, such as ":3", or else a random one; or on any other if that is taken.

    In a sandbox, `preferred` must be a `reserved_display`.
    """
    async with AsyncExitStack() as stack:
        server = None
        with suppress(OSError):
            make_socket_folder()  # Xvfb makes it only as root.
        if session.sandbox:
            name = preferred or stack.enter_context(reserved_display())
            # "local" is the abstract socket, which knows no bounds but the network's.
            server = await stack.enter_async_context(_xvfb(session, size, name, "-nolisten", "local"))
        else:
            name = preferred or f":{secrets.choice(_PLAIN_NUMBERS)}"
            with suppress(UsageError):
                server = await stack.enter_async_context(_xvfb(session, size, name, "-nopn"))
        yield server or await stack.enter_async_context(_xvfb(session, size))


@contextmanager
def reserved_display() -> Iterator[str]:
    """A display whose abstract name we hold without listening, so that nobody else can lure its clients there."""
    with socket.socket(socket.AF_UNIX) as holder:
        while True:
            name = f":{secrets.choice(_SANDBOX_NUMBERS)}"
            try:
                holder.bind(f"\0{X_SOCKETS}/X{name[1:]}")
                break
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
        yield name


@asynccontextmanager
async def _xvfb(session: Session, size: tuple[int, int], *options: str) -> AsyncIterator[tuple[DisplayAddress, Child]]:
    """Xvfb takes the first display whose sockets it can bind, so lock files are neither heeded nor touched."""
    authority = write_authority(session, secrets.token_bytes(_COOKIE_BYTES))
    argv = [
        "Xvfb",
        *options,
        *("-displayfd", str(_NUMBER_FD)),
        *("-auth", str(authority)),
        # It can never grow past this size, but it pays for all of it at once: 4 bytes a pixel.
        *("-screen", "0", f"{size[0]}x{size[1]}x24"),
        *("-dpi", str(DPI)),
        *("-nolisten", "tcp"),
        *("-extension", "GLX"),  # Saves 50 MiB.
        *("-s", "0"),  # No screen saver.
        "-noreset",
    ]
    announced = bytearray()

    async def has_announced() -> bool:
        with suppress(BlockingIOError):
            announced.extend(os.read(reader, 16))
        return announced.endswith(b"\n")

    async with AsyncExitStack() as stack:
        reader, writer = os.pipe()
        try:
            os.set_blocking(reader, False)
            child = await stack.enter_async_context(
                launched(session, argv, has_announced, fds={_NUMBER_FD: writer}, is_service=True)
            )
        finally:
            os.close(reader)
            os.close(writer)
        number, held = int(announced), None
        if session.sandbox and session.sandbox.init:
            held = stack.enter_context(held_socket(session.sandbox.reach(X_SOCKETS / f"X{number}")))
        yield DisplayAddress(f":{number}", authority, held, is_ours=True), child


async def running_server(session: Session, name: str) -> DisplayAddress:
    """The address of someone else's display, with a copy of the caller's cookie that the session's user can read."""
    number = display_number(name)
    if number is None:
        raise UsageError(f"{name!r} is not a display on this machine: name one like :0")
    cookie = await asyncio.to_thread(lambda: read_cookie(callers_authority(), number))
    return DisplayAddress(name, write_authority(session, cookie) if cookie else None)
