"""Running the real `deskspec` command."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from deskspec.cli.serving import welcome
from deskspec.desktop import DesktopClient
from deskspec.generated.launch import ServerInfo

DESKSPEC = str(Path(sys.executable).with_name("deskspec"))
CHECKOUT = Path(__file__).parents[2]


def deskspec(*arguments, env=None, cwd=CHECKOUT, timeout_s=120):
    command = [DESKSPEC, *map(str, arguments)]
    environment = {**os.environ, **(env or {})}
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=environment, cwd=cwd, timeout=timeout_s
    )


def printed_server(info):
    """The entry for an MCP client's config that `up` prints."""
    [line] = [line for line in welcome("desktop", info, False, "").splitlines() if "mcpServers" in line]
    return json.loads(line)["mcpServers"]["desktop"]


@dataclass
class Started:
    process: subprocess.Popen
    info: ServerInfo
    client: DesktopClient

    def stop(self):
        """SIGTERM it, and give what it logged."""
        self.process.terminate()
        return self.process.communicate(timeout=60)[1]


@contextmanager
def started(*arguments, command="up", env=None, cwd=CHECKOUT, wrapper=()):
    """A serving command on a free port, once it is ready. A `wrapper` is a command that ends by becoming it."""
    argv = [*wrapper, DESKSPEC, command, "--json", "--port", "0", *map(str, arguments)]
    environment = {**os.environ, **(env or {})}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, text=True, env=environment, cwd=cwd, **pipes) as process:
        try:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            info = ServerInfo.from_wire(json.loads(line))
            with DesktopClient(info) as client:
                yield Started(process, info, client)
        finally:
            if process.poll() is None:
                process.terminate()
                print(process.communicate(timeout=60)[1])
