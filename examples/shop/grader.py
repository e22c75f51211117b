"""Grades what happened, from the shop's orders, the browser's record and the files. It never asks the agent."""

import asyncio
import hashlib
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from deskspec import AsyncClient
from deskspec.generated.browser import Download
from examples.shop.shop import Shop

WANTED = ["Blue teapot"]  # Not read from the home's list, which the agent can edit.
DOWNLOAD_WAIT_S = 10
LARGEST_RECEIPT = 1 << 16  # Bytes. The agent may leave files that are far too large to read.


@dataclass(frozen=True)
class Grade:
    score: float
    reason: str


async def grade(desktop: AsyncClient, shop: Shop) -> Grade:
    await desktop.settling.wait()  # The agent's last click may still be on its way to the shop.
    bought = [item.name for order in shop.orders.values() for item in order]
    if bought != WANTED:
        return Grade(0, f"Bought {', '.join(bought) or 'nothing'}, but the list says {', '.join(WANTED)}.")
    [number] = shop.orders
    download = await finished_download(desktop, f"{shop.url}/receipts/{number}")
    if download is None:
        return Grade(0, "The receipt was not downloaded.")
    with TemporaryDirectory() as folder:
        files = await desktop.download("Downloads", into=folder)
        if download.sha256 not in [sha256(file) for file in files if file.stat().st_size <= LARGEST_RECEIPT]:
            return Grade(0, "The receipt in Downloads is gone or was changed.")
    return Grade(1, f"Bought {', '.join(bought)} and kept {download.filename}.")


async def finished_download(desktop: AsyncClient, url: str) -> Download | None:
    """A download's hash comes a moment after its file, so this waits a little."""
    for _ in range(DOWNLOAD_WAIT_S * 10):
        for download in (await desktop.app("chromium").browser.record()).downloads:
            if download.url == url and download.state == "completed" and download.ended_at:
                return download
        await asyncio.sleep(0.1)
    return None


def sha256(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
