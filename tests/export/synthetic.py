"""Episodes' folders written by hand, for what a desktop can't make on demand."""

import io
import json

from PIL import Image as Pillow

from deskspec.client.frames import frame_path
from deskspec.contract import Image


def png(colour, size=(64, 40)):
    out = io.BytesIO()
    Pillow.new("RGB", size, colour).save(out, "PNG")
    return out.getvalue()


class Log:
    """One episode's folder. `end` writes its log and its summary."""

    def __init__(self, parent, name="ep-1"):
        self.folder, self.events, self.calls = parent / name, [], 0
        (self.folder / "frames").mkdir(parents=True)

    def begin(self, name, arguments=None, **fields):
        self.calls += 1
        call = {"type": "call", "t": 0, "call": self.calls, "correlation_id": "", "role": "default", "kind": "tool"}
        self.events.append(call | {"name": name, "arguments": arguments or {}, "outcome": "running"} | fields)
        return self.events[-1]

    def finish(self, call, frame=None):
        ending = {"outcome": "ok", "result": {"summary": "Done."}}
        if frame:
            ending["frame"] = frame_path(Image(frame, "image/png"))
            (self.folder / ending["frame"]).write_bytes(frame)
        self.events.append(call | ending)

    def look(self, frame):
        self.finish(self.begin("computer_screenshot"), frame)

    def key(self, key, frame=None):
        self.finish(self.begin("computer_key", {"keys": [key], "screenshot": bool(frame)}), frame)

    def end(self, **fields):
        summary = {"format": 1, "episode_id": self.folder.name, "metadata": {}, "folder": "", "finished": True}
        summary |= {"started_at": "2026-01-05T09:00:00Z", "valid": True, "calls": self.calls, "errors": 0}
        (self.folder / "summary.json").write_text(json.dumps(summary | {"person_calls": 0} | fields))
        (self.folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in self.events))
        return self.folder


def simple(parent, name="ep-1", **fields):
    log = Log(parent, name)
    log.look(png("red"))
    log.key("a", png("green"))
    log.key("b", png("blue"))
    return log.end(**fields)
