"""What a large screen's pictures and video take is given back."""

import psutil
import pytest

from tests.support.command import started
from tests.support.waiting import wait_until


@pytest.mark.slow
def test_a_reset_gives_back_the_memory_of_a_4k_episode():
    with started("--size", "3840x2160") as server:
        desktop, process = server.client, psutil.Process(server.process.pid)
        desktop.computer.screenshot()
        first = process.memory_info().rss
        desktop.episodes.begin()
        for _ in range(3):
            desktop.computer.type_text(text="ls /usr/bin\n", screenshot=True)
        desktop.computer.screenshot(format="jpeg")
        assert process.memory_info().rss > 1.4 * first
        desktop.episodes.end()
        desktop.reset()
        desktop.computer.screenshot()
        wait_until(lambda: process.memory_info().rss < 1.2 * first)
