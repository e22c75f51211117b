"""What a large screen's pictures and video take is given back."""

import psutil
import pytest

from tests.support.command import started
from tests.support.waiting import wait_until


def own_memory(process):
    """Without mapped files, such as FFmpeg's libraries, which the first video loads."""
    memory = process.memory_info()
    return memory.rss - memory.shared


@pytest.mark.slow
def test_a_reset_gives_back_the_memory_of_a_4k_episode(tmp_path):
    with started("--size", "3840x2160", "--state", tmp_path / "state") as server:
        desktop, process = server.client, psutil.Process(server.process.pid)
        desktop.computer.screenshot()
        first = own_memory(process)
        desktop.episodes.begin()
        for _ in range(3):
            desktop.computer.type_text(text="ls /usr/bin\n", screenshot=True)
        desktop.computer.screenshot(format="jpeg")
        assert own_memory(process) > 1.4 * first
        desktop.episodes.end()
        desktop.reset()
        desktop.computer.screenshot()
        wait_until(lambda: own_memory(process) < 1.2 * first)
