"""The reference implementation, a black box in a venv of its own."""

import functools
import subprocess
from pathlib import Path

_SCRIPT = Path(__file__).parents[2] / "scripts" / "reference"


@functools.cache
def reference_python() -> Path:
    """A Python that has `agentenv_protocol` and mcp 1.x. Its venv is built on first use."""
    return Path(subprocess.run([_SCRIPT], check=True, stdout=subprocess.PIPE, text=True).stdout.strip())
