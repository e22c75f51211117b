"""Apps that are a few lines of shell, on a desktop of their own."""

import os
import textwrap
from contextlib import contextmanager
from pathlib import Path

from deskspec.desktop import Desktop
from tests.support.fake_driver import FakeDriver
from tests.support.machine import reachable_folder

MACHINES_PIDS = {"sandbox": False}
"""For a test that uses a pid which a program printed. In a sandbox, that number is a stranger's out here."""
IDLE = '[launch]\ncommand = ["sleep", "600"]\n'


def write_app(parent, name, declaration, python=None):
    """`python` is the body of a subclass of App."""
    folder = parent / name
    folder.mkdir()
    if python:
        imports = "import asyncio, contextlib, time\nfrom deskspec.apps import *\nfrom deskspec.generated import core\n"
        body = textwrap.indent(textwrap.dedent(python), "    ")
        (folder / "app.py").write_text(f"{imports}class Small(App):\n{body}")
        declaration = f'class = "app.py:Small"\n{declaration}'
    (folder / "app.toml").write_text(declaration)
    return folder


@contextmanager
def desktop_with(declaration, python=None, **options):
    """Give a desktop, the client of its one app, called `small`, and the home. By default it has no display."""
    options = {"driver": FakeDriver(), "keep_files": False, **options}
    with reachable_folder() as parent:
        folder = write_app(parent, "small", declaration, python)
        with Desktop(apps=[folder], **options) as desktop:
            yield desktop, desktop.app("small"), Path(desktop.info.home)


def launch_events(app):
    """The launch log, without its times and pids."""
    entries = app.computer_app.launches().launches
    return [" ".join(str(word) for word in (e.event, e.cause, e.code, e.signal) if word is not None) for e in entries]


def latest_pid(app):
    return app.computer_app.launches().launches[-1].pid


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def text_of(path):
    return path.read_text() if path.exists() else ""
