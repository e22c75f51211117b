"""Runs in BrowserGym's venv. It plays an episode for each line of JSON, and answers with a line."""

import base64
import io
import json
import logging
import sys
from typing import Any

import browsergym.core
import browsergym.miniwob  # noqa: F401 (it registers its tasks)
import gymnasium
from browsergym.core.action.highlevel import HighLevelActionSet
from PIL import Image

_SWATCH = 320, 200  # Only this corner is encoded, since BrowserGym's own pictures are arrays.


def play(task: str, options: dict[str, Any], actions: list[str]) -> dict[str, object]:
    env = gymnasium.make(f"browsergym/{task}", action_mapping=HighLevelActionSet(["coord"]).to_python_code, **options)
    try:
        env.reset(seed=0)
        pictures, reward = [], 0.0
        for action in actions:
            observation, gained, *_ = env.step(action)
            corner = io.BytesIO()
            Image.fromarray(observation["screenshot"][: _SWATCH[0], : _SWATCH[1]]).save(corner, "PNG", compress_level=1)
            pictures.append(base64.b64encode(corner.getvalue()).decode())
            reward += float(gained)
        return {"pictures": pictures, "reward": reward}
    finally:
        env.close()


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # Of the viewport that we choose, at each reset.
    for line in sys.stdin:
        print(json.dumps(play(**json.loads(line))), flush=True)
