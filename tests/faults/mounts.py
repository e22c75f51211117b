"""Running a command with mounts of its own, as root or as anyone else."""

import os
import shlex
from pathlib import Path


def with_mounts(*mounts):
    """What to put before a command. Each mount is a list of `mount`'s arguments. The command keeps its pid and user."""
    script = " && ".join([*(shlex.join(["mount", *map(str, mount)]) for mount in mounts), 'exec "$@"'])
    mounting = ["--mount", "sh", "-c", script, "sh"]
    if os.geteuid() == 0:
        return ["unshare", *mounting]
    as_oneself = ["unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
    return ["unshare", "--map-root-user", *mounting, *as_oneself]


def small_disk(folder, mib):
    return ["-t", "tmpfs", "-o", f"size={mib}m,mode=755", "small", folder]


def as_seen_by(process, path):
    return Path(f"/proc/{process.pid}/root{path}")
