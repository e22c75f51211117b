"""A program: `landlocked.py RULES PROGRAM...` becomes PROGRAM under Landlock. RULES is JSON: [read-only, writable].

It runs without site-packages, and imports the guardian's package by itself, as the guardian does.
"""

import ctypes
import importlib
import json
import os
import signal
import struct
import sys
from pathlib import Path

_CAPABILITIES_VERSION = 0x20080522


def main(rules: str, *command: str) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "process"))
    landlock = importlib.import_module("daemon.landlock")
    read_only, writable = ([os.fsencode(path) for path in paths] for paths in json.loads(rules))
    landlock.restrict((read_only, writable), landlock.ABSTRACT_SOCKETS | landlock.SIGNALS)
    # Root's rights would lead around it, as into other processes' variables. No exec brings them back now.
    if ctypes.CDLL(None).capset(struct.pack("Ii", _CAPABILITIES_VERSION, 0), bytes(24)):
        sys.exit("the agent's CLI can't give up its capabilities")
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, which an exec would pass on.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(command[0], command)
    except OSError as error:
        sys.exit(f"{command[0]} can't start in its sandbox: {error.strerror}")


if __name__ == "__main__":
    main(*sys.argv[1:])
