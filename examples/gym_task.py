"""A task as a vector of Gymnasium environments, played by a script: `python examples/gym_task.py`."""

from uuid import uuid4

import gymnasium
import numpy as np

from deskspec import Desktop
from deskspec.desktop import DesktopClient
from deskspec.gym import Task, actions


def choose_name(desktop: DesktopClient, rng: np.random.Generator) -> str:
    return f"report-{rng.integers(1000)}"


def has_folder(desktop: DesktopClient, name: str) -> bool:
    looked = desktop.computer_exec.run(argv=["test", "-d", f"Documents/{name}"], request_id=uuid4().hex)
    return looked.exit_code == 0


TASK = Task(
    desktop=Desktop(size=(1024, 640)),
    setup=choose_name,
    prompt=lambda name: f"In Documents, make a folder named {name}",
    grade=has_folder,
)


def main() -> None:
    envs = gymnasium.make_vec(
        "deskspec/Desktop-v0", num_envs=2, vectorization_mode="async", task=TASK, observation_size=(512, 320)
    )
    try:
        pixels, info = envs.reset(seed=7)
        prompts = info["prompt"]
        print("Observations:", pixels.shape)
        commands = [f"mkdir Documents/{prompt.split()[-1]}; exit\n" for prompt in prompts]
        pixels, *_ = envs.step(actions.batch([actions.type_text(command) for command in commands]))
        for _ in range(40):
            if (pixels[:, 160, 256] < 240).all():  # The white terminals have closed.
                break
            pixels, *_ = envs.step(actions.batch([actions.wait(200)] * 2))
        _, rewards, _, _, _ = envs.step(actions.batch([actions.done()] * 2))
        for prompt, reward in zip(prompts, rewards, strict=True):
            print(f"{prompt}:", "invalid, so not scored" if np.isnan(reward) else reward)
    finally:
        envs.close()


if __name__ == "__main__":
    main()
