"""Logging models' replies, within bounds, since an agent may send them."""

import json
from collections.abc import Callable

import pybase64

from deskspec.contract import Context, Image
from deskspec.episodes.journal import Journal
from deskspec.generated.core import InvalidArgumentError
from deskspec.generated.episode_format import LARGEST_REPLY, REPLY_BYTES, ReplyEvent
from deskspec.generated.episodes import RecordReplyRequest

_LONGEST_ROLE = 200
_BLOCK_BYTES = 4096  # The smallest file takes this much of a disk.


class ReplyLog:
    """Adds one episode's replies to its journal. It stops before the journal would lose anything, which is a fault."""

    def __init__(self, journal: Journal, now: Callable[[], float]) -> None:
        self._journal, self._now = journal, now
        self._room = REPLY_BYTES
        self._has_lost = False

    def add(self, request: RecordReplyRequest, context: Context) -> bool:
        """Whether it was kept."""
        if self._has_lost:
            return False
        try:
            frames = [pybase64.b64decode(frame, validate=True) for frame in request.frames or ()]
        except ValueError:
            raise InvalidArgumentError("frames: one of them isn't base64") from None
        role, in_turn = context.role[:_LONGEST_ROLE], context.turn is not None or None
        event = ReplyEvent(t=self._now(), role=role, in_turn=in_turn, reply=request.reply)
        size = len(json.dumps(event.to_wire()))
        self._room -= size + sum(len(frame) + _BLOCK_BYTES for frame in frames)
        if lost := self._why_lost(size) if request.reply else "its client couldn't send it":
            self._has_lost = True
            self._journal.add(ReplyEvent(t=event.t, role=role, in_turn=in_turn, lost=lost), None)
            return False
        for frame in frames:
            self._journal.add(None, Image(frame, "image/png"))
        self._journal.add(event, None)
        return True

    def _why_lost(self, size: int) -> str | None:
        if size > LARGEST_REPLY:
            return f"it has more than {LARGEST_REPLY:,} characters"
        if self._room < 0:
            return f"the episode's replies have more than {REPLY_BYTES:,} bytes"
        return "the disk didn't keep up" if self._journal.is_behind else None
