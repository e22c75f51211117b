"""An app's entry in the desktop's menu."""

import io
import logging
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager

from deskspec._util.concurrency import entered_in_thread
from deskspec.data.folder import GuardedFolder
from deskspec.process import Session
from deskspec.process.launch_requests import launch_requests

logger = logging.getLogger(__name__)


@asynccontextmanager
async def menu_entry(
    session: Session, name: str, label: str, launch: Callable[[], Awaitable[object]]
) -> AsyncIterator[Sequence[str]]:
    """Give the command that asks for a launch, and list it among the user's applications."""
    async with (
        launch_requests(session, f"app-{name}", launch) as command,
        entered_in_thread(_desktop_file(session, name, label, command)),
    ):
        yield command


@contextmanager
def _desktop_file(session: Session, name: str, label: str, command: Sequence[str]) -> Iterator[None]:
    def folder() -> GuardedFolder:  # A spare's home moves in between.
        return GuardedFolder(session.home, session.user, ".local", "share", "applications")

    file_name, line = f"agentenv-app-{name}.desktop", exec_line(command)
    shown = label.replace("\\", "\\\\")
    text = f"[Desktop Entry]\nType=Application\nName={shown}\nExec={line}\nTerminal=false\n"
    try:
        folder().put(file_name, io.BytesIO(os.fsencode(text)))
    except OSError as error:
        logger.warning("%s can't be written: %s", folder().path / file_name, error.strerror)
    try:
        yield
    finally:
        folder().remove(file_name)


def exec_line(command: Sequence[str]) -> str:
    return " ".join(map(_exec_word, command))


def _exec_word(word: str) -> str:
    """Quoted as the Desktop Entry Specification asks: once as an argument, and again as a string."""
    if re.fullmatch(r"[\w./-]+", word):
        return word
    argument = re.sub(r'["`$\\]', r"\\\g<0>", word).replace("%", "%%")
    return '"' + argument.replace("\\", "\\\\").replace("\n", "\\n") + '"'
