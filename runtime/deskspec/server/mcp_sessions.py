"""MCP session ids. An id carries what its handshake said of the client, so an open session costs no memory."""

import secrets

_PLAIN_PREFIX = "plain-"
_ID_BYTES = 16
_LONGEST_ID = len(_PLAIN_PREFIX) + 2 * _ID_BYTES
_ENDED_KEPT = 1024  # A client that goes on with an id which has been forgotten is served, and no harm is done.


def new_id(*, plain_results: bool) -> str:
    return (_PLAIN_PREFIX if plain_results else "") + secrets.token_hex(_ID_BYTES)


def has_plain_results(session: str | None) -> bool:
    return session is not None and session.startswith(_PLAIN_PREFIX)


class EndedSessions:
    """The latest sessions that their clients have ended."""

    def __init__(self) -> None:
        self._ids: dict[str, None] = {}

    def add(self, session: str) -> None:
        if len(session) <= _LONGEST_ID:
            self._ids[session] = None
        if len(self._ids) > _ENDED_KEPT:
            del self._ids[next(iter(self._ids))]

    def __contains__(self, session: object) -> bool:
        return session in self._ids
