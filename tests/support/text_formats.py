"""Replies in the open models' formats."""

import base64
import io
import json

from PIL import Image

TEXT_FORMATS = ["uitars-1.0", "uitars-1.5", "qwen-3", "qwen-2.5", "pyautogui"]


def qwen(action, **arguments):
    call = {"name": "computer_use", "arguments": {"action": action, **arguments}}
    return f"<tool_call>\n{json.dumps(call)}\n</tool_call>"


def code(*lines):
    return "\n".join(["```python", *lines, "```\n"])


def click(name, x, y):
    if name.startswith("uitars"):
        return f"Thought: There.\nAction: click(start_box='({x},{y})')"
    return qwen("left_click", coordinate=[x, y]) if name.startswith("qwen") else code(f"pyautogui.click({x}, {y})")


def picture(message):
    data = message["content"][-1]["image_url"]["url"].removeprefix("data:image/png;base64,")
    return Image.open(io.BytesIO(base64.b64decode(data, validate=True)), formats=["PNG"])
