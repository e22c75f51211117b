"""Grade the task on a running desktop: `python grade.py [URL]`. Exits with 0 if every claim is decided rightly."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from deskspec import Client
from deskspec.client import locate

CLAIMS = "Expenses/claims.json"
LARGEST_FILE = 1 << 20  # Bytes. The agent may leave a file that is far too large to read.


def statuses_in(file: Path) -> dict[int, str]:
    """The agent can write this file too. If it is missing or corrupt, no claim is decided."""
    try:
        if file.stat().st_size > LARGEST_FILE:
            return {}
        return {claim["id"]: claim["status"] for claim in json.loads(file.read_bytes())}
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return {}


def wrong_claims(desktop: Client) -> list[int]:
    with TemporaryDirectory() as folder:
        desktop.app("expenses").download(into=folder)
        decided = statuses_in(Path(folder, CLAIMS))
    # What is right follows from the seed, which the agent can't have changed.
    seeded = json.loads((Path(__file__).parent / "seed" / CLAIMS).read_bytes())
    right = {claim["id"]: "approved" if claim["receipt"] else "rejected" for claim in seeded}
    return [number for number, status in right.items() if decided.get(number) != status]


if __name__ == "__main__":
    url, token = locate(sys.argv[1] if len(sys.argv) > 1 else None)
    with Client(url, token=token) as client:
        wrong = wrong_claims(client)
    print(json.dumps({"passed": not wrong, "wrong_claims": wrong}))
    sys.exit(bool(wrong))
