"""The pictures that a policy or a vendor's model gets show a late reaction too."""

import base64

from deskspec.adapters import Adapter
from deskspec.desktop import Desktop
from deskspec.gym import DesktopEnv, Task, actions
from deskspec.imaging import Pixels

TURN_RED_LATER = "sleep 0.5; printf '\\033]11;#ff0000\\007'\n"


def test_a_gymnasium_observation():
    task = Task(desktop=Desktop(keep_files=False), prompt="Turn the terminal red", grade=lambda desktop, goal: 0)
    with DesktopEnv(task=task) as env:
        env.reset(seed=1)
        pixels, *_ = env.step(actions.type_text(TURN_RED_LATER))
    assert tuple(pixels[400, 640]) == (255, 0, 0)


def test_an_adapters_screenshot():
    call = {"type": "computer_call", "call_id": "a", "actions": [{"type": "type", "text": TURN_RED_LATER}]}
    with Desktop(keep_files=False) as desktop:
        (result,) = Adapter(desktop, "computer").respond([call])
    picture = base64.b64decode(result["output"]["image_url"].partition(",")[2])
    assert tuple(Pixels.decode(picture).rgb()[400, 640]) == (255, 0, 0)
