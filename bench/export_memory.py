"""The peak memory of `deskspec export` as the number of steps grows: `python -m bench.export_memory FOLDER`.

The episodes are made up. Each has 50 steps on 5 pictures of its own, which are 10 kB of noise.
"""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image as Pillow

from deskspec.client.frames import frame_path
from deskspec.contract import Image

STEPS, PICTURES = 50, 5
SIZE = (64, 52)


def write_episode(folder: Path) -> None:
    (folder / "frames").mkdir(parents=True)
    frames = []
    for _ in range(PICTURES):
        Pillow.frombytes("RGB", SIZE, os.urandom(SIZE[0] * SIZE[1] * 3)).save(png := io.BytesIO(), "PNG")
        frames.append(frame_path(Image(png.getvalue(), "image/png")))
        (folder / frames[-1]).write_bytes(png.getvalue())
    with (folder / "events.jsonl").open("w") as log:
        for step in range(STEPS):
            call = {"type": "call", "t": step, "call": step, "correlation_id": "", "role": "default", "kind": "tool"}
            call |= {"name": "computer_key", "arguments": {"keys": ["a"]}}
            picture = {"frame": frames[step % PICTURES], "width": SIZE[0], "height": SIZE[1]}
            reply = {"format": "gymnasium", "pictures": [picture], "said": [{"kind": "key", "keys": "a"}], "calls": 1}
            print(json.dumps(call | {"outcome": "running"}), json.dumps(call | {"outcome": "ok"}), sep="\n", file=log)
            print(json.dumps({"type": "reply", "t": step, "role": "default", "reply": reply}), file=log)
    summary = {"format": 1, "episode_id": folder.name, "metadata": {}, "folder": "", "started_at": ""}
    summary |= {"finished": True, "valid": True, "calls": STEPS, "errors": 0, "person_calls": 0}
    (folder / "summary.json").write_text(json.dumps(summary))


def main(scratch: Path) -> None:
    scratch.mkdir()
    written = 0
    for steps in (10_000, 100_000):
        for number in range(written, written := steps // STEPS):
            write_episode(scratch / "episodes" / f"ep-{number}")
        command = [sys.executable, "-m", "deskspec.cli", "export", str(scratch), "--out", str(scratch / "out.parquet")]
        with subprocess.Popen(command) as child:
            _, _, usage = os.wait4(child.pid, 0)
        print(f"{steps:,} steps: {usage.ru_maxrss / 1024:.0f} MiB, {usage.ru_utime + usage.ru_stime:.0f} s of CPU")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
