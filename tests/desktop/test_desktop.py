import asyncio
import base64
import io
import json
import os
import shutil
import uuid
from pathlib import Path

import pytest
from PIL import Image

from deskspec.contract import UsageError
from deskspec.contract.schemas import walk
from deskspec.desktop import Desktop
from deskspec.generated import core, data_objects
from tests.support.machine import processes_with_home, reachable_folder
from tests.support.waiting import eventually, wait_until

CANVAS = "examples.canvas:Canvas"


def run(desktop, script):
    return desktop.computer_exec.run(argv=["sh", "-c", script], request_id=uuid.uuid4().hex)


def add_file(desktop, path, content):
    file = core.FileWithBytes(bytes=base64.b64encode(content).decode())
    desktop.core.data_add(parts=[core.FilePart(file=file, metadata={data_objects.URI: {"path": path}})])


@pytest.fixture(scope="module")
def desktop():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SERVER_SECRET", "s3cr3t")
        with Desktop(size=(1024, 768), keep_files=False) as desktop:
            yield desktop


def test_an_agent_types_into_the_terminal_and_the_controller_gets_the_file(desktop):
    before = desktop.computer.screenshot()
    assert Image.open(io.BytesIO(before.image.data)).size == (1024, 768)
    typed = desktop.computer.type_text(text="echo 'a<b>c да 日本' > Documents/note.txt\r\n", screenshot=True)
    assert (typed.changed, typed.image.mime_type) == (True, "image/png")

    def note():
        return b"".join(base64.b64decode(part.file.bytes) for part in desktop.core.data_get().parts)

    assert wait_until(note).decode() == "a<b>c да 日本\n"


def test_the_session_is_unprivileged_and_has_none_of_the_servers_secrets(desktop):
    seen = run(desktop, "id -u; pwd; env").stdout
    user, folder, *_ = seen.splitlines()
    assert user != "0"
    assert folder == "/home/user"
    for secret in ("s3cr3t", desktop.info.control_token, desktop.info.agent_token):
        assert secret not in seen


def test_commands_with_background_children_or_input_return_and_leave_no_zombies(desktop):
    def zombies():
        listed = run(desktop, f"ps -o pid=,stat= --ppid {parent},{desktop.info.pid}").stdout
        return {line.split()[0] for line in listed.splitlines() if "Z" in line}

    parent = run(desktop, "echo $PPID").stdout.strip()
    of_other_tests = zombies()
    assert run(desktop, "sleep 600 & echo hi").stdout == "hi\n"
    assert run(desktop, "cat").exit_code == 0
    for _ in range(20):
        assert run(desktop, "true").exit_code == 0
    wait_until(lambda: zombies() <= of_other_tests)


def test_all_tools_have_flat_schemas(desktop):
    tools = desktop.card().capabilities.tools
    assert len(tools) == 20  # Six of them are hidden.
    for tool in tools:
        for _, schema in walk(tool.input_schema):
            assert not {"$ref", "anyOf", "oneOf", "prefixItems"} & schema.keys()
            assert isinstance(schema["type"], str)
            assert schema["type"] != "array" or "items" in schema


async def test_async_use_leaves_nothing_behind():
    async with Desktop() as desktop:
        assert (await desktop.computer_ready.status()).ready
        assert processes_with_home(desktop.info.home)
    assert processes_with_home(desktop.info.home) == []
    assert not os.path.lexists(desktop.info.home)


async def test_tasks_that_share_one_desktop_object_each_close_their_own():
    shared, first_is_in, second_is_in = Desktop(driver=CANVAS), asyncio.Event(), asyncio.Event()

    async def first():
        async with shared as desktop:
            first_is_in.set()
            await second_is_in.wait()
        return desktop.info.home

    leaving = asyncio.create_task(first())
    await eventually(first_is_in.is_set)
    async with shared as desktop:
        second_is_in.set()
        assert not os.path.lexists(await leaving)
        assert (await desktop.computer_ready.status()).ready


def test_a_driver_without_optional_groups_serves_neither_their_tools_nor_their_extensions():
    with Desktop(driver=CANVAS) as desktop:
        card = desktop.card()
        assert desktop.computer.screenshot().image
    assert len(card.capabilities.tools) == 7
    uris = json.dumps([entry.uri for entry in card.capabilities.extensions])
    assert not any(group in uris for group in ("pointer", "keyboard", "exec"))


@pytest.mark.parametrize(
    ("added", "kept"),
    [
        (None, False),
        (".cache/junk", False),
        (".bash_history", False),
        ("Documents/seeded.txt", True),
        ("essay.txt", True),
        (".config/editor/notes", True),
    ],
)
def test_a_fresh_home_is_kept_only_for_new_work(tmp_path, caplog, added, kept):
    (tmp_path / "Documents").mkdir()
    (tmp_path / "Documents/seeded.txt").write_text("seed")
    with Desktop(driver=CANVAS, seed=tmp_path) as desktop:
        home = Path(desktop.info.home)
        assert (home / "Documents/seeded.txt").read_text() == "seed"
        if added:
            add_file(desktop, added, b"the agent's work")
    assert (home.exists(), str(home) in caplog.text) == (kept, kept)
    shutil.rmtree(home, ignore_errors=True)


def test_a_home_that_only_a_browser_and_a_shell_wrote_to_is_removed(caplog):
    with Desktop(apps=["chromium"]) as desktop:
        desktop.app("chromium").browser.navigate(url="data:text/html,<h1>Hello")
        desktop.computer_exec.run(argv=["bash", "-ic", "history -s ls; history -w"], request_id="1")
        assert Path(desktop.info.home, ".bash_history").exists()
    assert "kept" not in caplog.text
    assert not Path(desktop.info.home).exists()


def test_a_snapshot_without_a_state_folder_is_kept_named_and_can_be_restored(caplog):
    with Desktop(driver=CANVAS) as desktop:
        add_file(desktop, "essay.txt", b"saved")
        desktop.snapshots.save(name="draft")
        desktop.reset()
    [message] = [message for message in caplog.messages if "kept" in message]
    state = message.removeprefix("there are snapshots, so this folder is kept: ")
    with Desktop(driver=CANVAS, state=state, keep_files=False) as desktop:
        desktop.snapshots.restore(name="draft")
        assert Path(desktop.info.home, "essay.txt").read_text() == "saved"
    shutil.rmtree(state)


def test_a_given_home_is_made_if_missing_and_never_wiped():
    with reachable_folder() as folder:
        for path in ("first.txt", "second.txt"):
            with Desktop(driver=CANVAS, home=folder / "new/home") as desktop:
                add_file(desktop, path, b"kept")
        assert sorted(path.name for path in (folder / "new/home").iterdir()) == ["first.txt", "second.txt"]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"seed": "/no/such/seed"}, "the seed '/no/such/seed' isn't a folder"),
        ({"home": "/dev/null/home"}, "choose another --home"),
        ({"settings": {"queue_wait": 1}}, "did you mean queue_wait_s"),
        ({"driver": "examples.canvas:Canvass"}, "no 'Canvass'; did you mean Canvas"),
        ({"driver": "json:loads"}, "isn't a Driver"),
        ({"user": "no-such-user"}, "no-such-user"),
        ({"driver": None, "display": ":54321", "size": (800, 600)}, "keeps its own size"),
    ],
)
def test_a_mistake_is_raised_where_the_block_starts(options, problem):
    with pytest.raises(UsageError, match=problem), Desktop(**{"driver": CANVAS, **options}):
        pass


@pytest.mark.slow
def test_a_browser_starts_without_a_terminal_behind_it_and_the_shortcut_opens_one():
    with Desktop(apps=["chromium"], size=(800, 600), keep_files=False) as desktop:

        def classes():
            return [window.class_ for window in desktop.windows.list().windows]

        assert classes() == ["deskspec-chromium"]
        desktop.computer.key(keys=["Control", "Alt", "t"])
        wait_until(lambda: classes() == ["XTerm", "deskspec-chromium"])
