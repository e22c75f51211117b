"""Node, with the pinned TypeScript and ajv."""

import functools
import os
import subprocess
from pathlib import Path

_SCRIPT = Path(__file__).parents[2] / "scripts" / "node-tools"


@functools.cache
def node_tools() -> Path:
    """The folder whose node_modules has them. It is filled on first use."""
    return Path(subprocess.run([_SCRIPT], check=True, stdout=subprocess.PIPE, text=True).stdout.strip())


@functools.cache
def mcp_tools() -> Path:
    """The folder with MCP's conformance suite and TypeScript clients in node_modules, and a `node` for them."""
    script = _SCRIPT.with_name("mcp-tools")
    return Path(subprocess.run([script], check=True, stdout=subprocess.PIPE, text=True).stdout.strip())


def run_tool(*argv, cwd=None):
    """The output of `node`, `npm` or `tsc`, which must succeed."""
    path = f"{node_tools() / 'node_modules/.bin'}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "npm_config_offline": "true", "npm_config_update_notifier": "false"}
    result = subprocess.run(list(map(str, argv)), cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
