"""Recording what a model was shown and what it said, in the episode that is running."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pybase64

from deskspec._util.text import valid_text
from deskspec.adapters.pictures import ShownPicture
from deskspec.adapters.plans import Plan, call
from deskspec.client.protocol import ClientProtocol
from deskspec.contract import CodedError, JsonObject
from deskspec.generated import episodes
from deskspec.generated.episode_format import PICTURE_MARK, Reply

logger = logging.getLogger(__name__)

_DEEPEST = 48  # A server refuses a request that nests much further.
_MOST_WAITING = 16  # Pictures. A caller that only ever looks must not pile them up.


class ReplyRecorder:
    """Keeps what one conversation's model has been shown until it replies, and then records both.

    The server names a running episode in its answers to tool calls. Without that, nothing is sent.
    """

    def __init__(self, protocol: ClientProtocol, format: str) -> None:
        self._protocol, self._format = protocol, format
        self.system: str | None = None
        self.prompt: str | None = None
        self.tools: list[JsonObject] | None = None
        self._shown: list[tuple[list[JsonObject], Sequence[ShownPicture], str | None]] = []
        self._calls_before = 0
        self._sent: tuple[str | None, JsonObject] = (None, {})

    def show(self, messages: Sequence[JsonObject], pictures: Sequence[ShownPicture]) -> None:
        """These go to the model. They are copied, since a loop may later drop the pictures from them."""
        self._shown.append(([_json(message, pictures) for message in messages], pictures, self._protocol.episode))
        del self._shown[:-_MOST_WAITING]

    def begin_reply(self) -> None:
        """Tool calls from here on carry out the reply."""
        self._calls_before = self._protocol.tool_calls

    def end_reply(
        self, said: Sequence[JsonObject], refusal: str | None = None, ending: Literal["done", "failed"] | None = None
    ) -> Plan[None]:
        """A reply that can't be recorded is no reason to stop the model, so no coded error is raised."""
        shown, self._shown = self._shown, []
        if (episode := self._protocol.episode) is None:
            return
        pictures = [picture for _, some, _ in shown for picture in some]
        unstored = {picture.frame for _, some, taken_in in shown if taken_in != episode for picture in some}
        context = _json({"system": self.system, "prompt": self.prompt, "tools": self.tools})
        known = self._sent[1] if self._sent[0] == episode else {}
        reply = Reply(
            format=self._format,
            shown=[_json(message, pictures) for messages, _, _ in shown for message in messages] or None,
            pictures=[picture.stored() for picture in pictures],
            said=_json(said),
            calls=self._protocol.tool_calls - self._calls_before,
            refusal=refusal and valid_text(refusal),
            ending=ending,
            **{name: value for name, value in context.items() if value != known.get(name)},
        )
        self._sent = episode, context
        frames = [pybase64.b64encode_as_string(frame) for frame in unstored] or None
        # If the reply itself is refused, the episode must at least say that one is missing.
        for content in ({"reply": reply, "frames": frames}, {}):
            try:
                yield from call(episodes.RECORD_REPLY, episode_id=episode, **content)
            except episodes.NoEpisodeError:
                return
            except CodedError as error:
                logger.warning("a reply wasn't recorded in the episode %s: %s", episode, error)
            else:
                return


def _json(value: Any, pictures: Sequence[ShownPicture] = (), depth: int = _DEEPEST) -> Any:
    """A copy that can be sent, whatever a model put in it. A picture stays an object, until its list is complete."""
    if isinstance(value, ShownPicture):
        return f"{PICTURE_MARK}{next(index for index, each in enumerate(pictures) if each is value)}"
    if isinstance(value, bytes):
        value = pybase64.b64encode_as_string(value)
    if isinstance(value, str):
        return next((each for each in pictures if each.base64 and value.endswith(each.base64)), None) or valid_text(
            value
        )
    if depth and isinstance(value, Mapping):
        return {valid_text(str(key)): _json(item, pictures, depth - 1) for key, item in value.items()}
    if depth and isinstance(value, list | tuple):
        return [_json(item, pictures, depth - 1) for item in value]
    if isinstance(value, Mapping | list | tuple):
        return "…"
    if hasattr(value, "tolist"):
        return _json(value.tolist(), pictures, depth)
    is_plain = value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else str(value)
