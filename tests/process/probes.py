"""Looking at processes from outside."""

from pathlib import Path

from tests.support.waiting import eventually

# Descendants that are hard to end. Each writes its pid to a file of its name once it is ready.
FAMILY = """
sh -c 'echo $$ > plain; exec sleep 600' &
sh -c 'trap "" TERM; echo $$ > deaf; exec sleep 600' &
setsid sh -c 'trap "" TERM; echo $$ > detached; exec sleep 600' &
sh -c 'echo $$ > stopped; kill -STOP $$' &
(setsid sh -c 'echo $$ > orphan; exec sleep 600' &)
sh -c 'trap "sleep 0.05; touch tidied; exit" TERM; echo $$ > tidy; while :; do sleep 1 & wait; done' &
wait
"""
MEMBERS = ("plain", "deaf", "detached", "stopped", "orphan", "tidy")


def exists(pid):
    """True for a zombie too."""
    return Path(f"/proc/{pid}").exists()


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


async def pid_in(file):
    return int(await eventually(lambda: file.exists() and file.read_text().strip()))


async def family_in(folder):
    return {name: await pid_in(folder / name) for name in MEMBERS}


def survivors(family):
    return [name for name, pid in family.items() if exists(pid)]
