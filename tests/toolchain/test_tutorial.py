"""The tutorial's own commands and code, run as a reader would."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.command import CHECKOUT
from tests.support.machine import reachable_folder

BLOCK = re.compile(r"^```(?P<language>[a-z]+)\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAMED_BEFORE = re.compile(r"`([^`]+)`:\s+$")


class Reader:
    def __init__(self, folder, servers):
        self.folder = folder
        self.servers = servers
        # Any free port, and a place for announcements in which `call` sees no other test's server.
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.env = {**os.environ, "PATH": path, "MCP_PORT": "0", "TMPDIR": str(folder)}

    def add(self, name, text):
        with (self.folder / name).open("a") as file:
            if file.tell():
                file.write("\n\n" if text.startswith("def ") else "\n")
            file.write(text)

    def type(self, command, expected):
        argv = shlex.split(command)
        if argv[0] == "cd":
            self.folder /= argv[1]
        elif expected and "is ready" in expected[0]:
            self.servers.close()
            assert self.servers.enter_context(self.running(argv)).stdout.readline().strip() == expected[0]
        else:
            result = subprocess.run(argv, cwd=self.folder, env=self.env, capture_output=True, text=True)
            printed = result.stdout + result.stderr
            assert all(line in printed for line in expected), f"$ {command}\n{printed}"
            is_refusal = bool(expected and re.match("deskspec:|too_few:|invalid_argument:", expected[0]))
            assert bool(result.returncode) == is_refusal, f"$ {command}\n{printed}"

    @contextmanager
    def running(self, argv):
        with subprocess.Popen(argv, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield server
            finally:
                server.terminate()
        assert server.returncode == 0


@pytest.mark.slow
def test_the_tutorial_works_and_its_code_is_clean():
    page = (CHECKOUT / "docs/extending/tutorial.md").read_text()
    with reachable_folder() as folder, ExitStack() as servers:
        reader = Reader(folder, servers)
        for block in BLOCK.finditer(page):
            if block["language"] != "console":
                reader.add(FILE_NAMED_BEFORE.search(page[: block.start()])[1], block["text"])
                continue
            for entry in re.split(r"^\$ ", block["text"], flags=re.MULTILINE)[1:]:
                command, *expected = entry.splitlines()
                reader.type(command, expected)
        reader.type("ruff check", ["All checks passed"])
        reader.type("ruff format --check", ["3 files already formatted"])
