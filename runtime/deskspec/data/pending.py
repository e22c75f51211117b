"""Transfers that wait for their next call."""

import asyncio
import secrets
from typing import Generic, Protocol, TypeVar

from deskspec.generated import core
from deskspec.generated.files import IDLE_S, MAX_TRANSFERS


class _Closable(Protocol):
    """Anything with a `close`."""

    def close(self) -> None: ...


_T = TypeVar("_T", bound=_Closable)


class PendingTransfers(Generic[_T]):
    """Open transfers by key. Each holds a file, so one that stays idle is closed. Use it on the event loop."""

    def __init__(self) -> None:
        self._transfers: dict[str, tuple[_T, asyncio.TimerHandle]] = {}

    def put(self, transfer: _T) -> str:
        if len(self._transfers) >= MAX_TRANSFERS:
            self._end(next(iter(self._transfers)))
        key = secrets.token_hex(8)
        self._transfers[key] = transfer, asyncio.get_running_loop().call_later(IDLE_S, self._end, key)
        return key

    def take(self, key: str) -> _T:
        """The caller closes it, or puts it back."""
        if key not in self._transfers:
            message = f"the transfer has ended: there was a reset, or no call for {IDLE_S} s, or too many others"
            raise core.InvalidTransferError(message, hint="Start it again.")
        transfer, timer = self._transfers.pop(key)
        timer.cancel()
        return transfer

    def end_all(self) -> None:
        for key in list(self._transfers):
            self._end(key)

    def _end(self, key: str) -> None:
        self.take(key).close()
