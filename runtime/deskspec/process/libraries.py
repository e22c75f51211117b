"""Finding the machine's shared libraries."""

import sysconfig
from collections.abc import Sequence
from pathlib import Path

PREFIXES = (Path("/usr"), Path("/usr/local"))


def find_shared_library(name: str, prefixes: Sequence[Path] = PREFIXES) -> Path | None:
    folders = (f"lib/{sysconfig.get_config_var('MULTIARCH')}", "lib64", "lib", "lib/*-linux-*")
    return next((path for prefix in prefixes for folder in folders for path in prefix.glob(f"{folder}/{name}")), None)
