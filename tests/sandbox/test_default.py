"""A desktop that nobody asked to confine: in namespaces, and with Landlock alone where those are refused."""

import os
import secrets
import socket
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from deskspec.desktop import Desktop
from tests.sandbox.probing import SMALL, STARTERS, fetch, give_to_session, run, starting_as, works
from tests.support.browser import LOOPBACK_ONLY
from tests.support.command import started
from tests.support.machine import reachable_folder
from tests.support.site import loopback_site
from tests.support.waiting import wait_until

# The limit is that of a user namespace made for this command, not the machine's.
WITHOUT_NAMESPACES = [
    *("unshare", "--map-root-user", "sh", "-c", 'echo 1 > /proc/sys/user/max_user_namespaces && exec "$@"', "sh"),
    *("unshare", "--map-user=1234", "--map-group=1234"),
]
PYTHON = "/usr/bin/python3 -c"


@pytest.fixture(scope="module", params=[*STARTERS, "landlock"])
def sandboxed(request):
    with ExitStack() as stack:
        wrapper = stack.enter_context(starting_as("root" if request.param == "root" else "user"))
        wrapper = [*wrapper, *(WITHOUT_NAMESPACES if request.param == "landlock" else ())]
        folder, site = stack.enter_context(reachable_folder()), stack.enter_context(loopback_site())
        (folder / "note").write_text("hello")
        for path in (folder, folder / "note"):
            give_to_session(path)
        site.serve("/page", b"served")
        options = {"wrapper": wrapper, "env": {"HOME": str(folder), "TMPDIR": str(folder)}}
        own = stack.enter_context(started(*SMALL, "--state", folder / "state", **options))
        other = stack.enter_context(started(*SMALL, **options))
        yield SimpleNamespace(own=own, other=other, inside=own.client, folder=folder, site=site, options=options)


def pid_of(server, name):
    return next(child.pid for child in psutil.Process(server.process.pid).children(True) if child.name() == name)


def test_the_users_files_the_tokens_and_the_state_are_closed(sandboxed):
    tokens = [path for path in sandboxed.folder.glob("deskspec-[0-9]*/*") if path.is_file()]
    assert tokens
    for path in (sandboxed.folder / "note", *tokens, f"/proc/{sandboxed.own.process.pid}/environ"):
        assert not works(sandboxed.inside, f"cat {path}")
    assert not works(sandboxed.inside, f"ls {sandboxed.folder}/state")
    assert not works(sandboxed.inside, f"echo changed >> {sandboxed.folder}/note")


def test_it_has_the_network_and_a_temporary_folder_that_a_reset_empties(sandboxed):
    assert run(sandboxed.inside, fetch(sandboxed.site.port)).stdout.endswith("served")
    made = run(sandboxed.inside, "mktemp").stdout.strip()
    assert works(sandboxed.inside, f"cat {made}")
    sandboxed.inside.core.data_reset()
    assert not works(sandboxed.inside, f"cat {made}")


def test_another_desktop_is_out_of_reach_even_with_its_cookie(sandboxed):
    display, cookie = run(sandboxed.other.client, "echo $DISPLAY $(base64 -w0 $XAUTHORITY)").stdout.split()
    assert not works(sandboxed.inside, f"ls {sandboxed.other.info.home}")
    assert not works(
        sandboxed.inside, f"base64 -d <<<{cookie} >~/key; XAUTHORITY=~/key setxkbmap -display {display} -query"
    )
    assert not works(sandboxed.inside, f"kill -0 {pid_of(sandboxed.other, 'xterm')}")
    lure = f"import socket; socket.socket(socket.AF_UNIX).bind('\\0/tmp/.X11-unix/X{display[1:]}')"
    assert "Address already in use" in run(sandboxed.inside, f'{PYTHON} "{lure}"').stderr
    assert works(sandboxed.inside, "setxkbmap -query")


@pytest.mark.parametrize("kind", ["abstract", "file"])
def test_a_socket_such_as_the_users_own_x_servers_is_closed(sandboxed, kind):
    name = f"\0deskspec-test-{secrets.token_hex(8)}" if kind == "abstract" else str(sandboxed.folder / "socket")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(name)
        server.listen()
        if kind == "file":
            Path(name).chmod(0o777)
        failure = run(
            sandboxed.inside, f'{PYTHON} "import socket; socket.socket(socket.AF_UNIX).connect({name!r})"'
        ).stderr
    assert "PermissionError" in failure or "FileNotFoundError" in failure


def test_the_server_the_x_server_and_the_window_manager_cant_be_signalled(sandboxed):
    assert not works(sandboxed.inside, f"kill -0 {sandboxed.own.process.pid}")
    for name in ("Xvfb", "openbox"):
        assert not works(sandboxed.inside, f"kill -0 {pid_of(sandboxed.own, name)}")
    assert not works(sandboxed.inside, "echo >> $XAUTHORITY")
    assert not works(sandboxed.inside, "echo >> $(dirname $XAUTHORITY)/openbox.xml")


def test_a_terminal_that_the_shortcut_opens_is_confined_too(sandboxed):
    before = len(sandboxed.inside.windows.list().windows)
    sandboxed.inside.computer.key(keys=["Control", "Alt", "t"], screenshot=True)
    assert len(sandboxed.inside.windows.list().windows) == before + 1
    sandboxed.inside.computer.type_text(
        text=f"kill -0 {pid_of(sandboxed.own, 'openbox')} || echo refused > ~/verdict\n"
    )
    assert wait_until(lambda: run(sandboxed.inside, "cat verdict").stdout) == "refused\n"


def test_its_session_keyring_is_its_own(sandboxed):
    number = {"x86_64": 250, "aarch64": 219}[os.uname().machine]
    describe = f"import ctypes; b = ctypes.create_string_buffer(99); ctypes.CDLL(None).syscall({number}, 6, -3, b, 99)"
    assert run(sandboxed.inside, f'{PYTHON} "{describe}; print(b.value.decode())"').stdout.strip().endswith(";_ses")


def test_a_local_start_page_is_shown_without_the_grader_beside_it(tmp_path):
    for name in ("page.html", "grader.py"):
        (tmp_path / name).write_text("<title>local</title>")
    settings = {"chromium": {"start_urls": [(tmp_path / "page.html").as_uri()], "flags": [LOOPBACK_ONLY]}}
    with Desktop(apps=["chromium"], app_settings=settings, keep_files=False) as desktop:
        assert desktop.app("chromium").browser.page_state().title == "local"
        assert run(desktop, f"ls {tmp_path}").stdout == "page.html\n"


@pytest.mark.slow
def test_the_browser_works(sandboxed):
    settings = f'{{"chromium": {{"flags": ["{LOOPBACK_ONLY}"]}}}}'
    options = {**sandboxed.options, "env": {**sandboxed.options["env"], "AGENTENV_APP_SETTINGS": settings}}
    with started("--app", "chromium", **options) as server:
        page = sandboxed.site.page(
            "/late", "<script>onclick = () => setTimeout(() => document.title = 'done', 300)</script>"
        )
        server.client.app("chromium").browser.navigate(url=page)
        server.client.computer.screenshot()
        assert server.client.computer.click(x=600, y=400, screenshot=True).settled
        assert server.client.windows.list().windows[0].title.startswith("done")


@pytest.mark.slow
def test_with_the_network_off_only_the_named_port_answers(sandboxed):
    with (
        loopback_site() as unnamed,
        started(*SMALL, "--sandbox-port", sandboxed.site.port, **sandboxed.options) as server,
    ):
        assert run(server.client, fetch(sandboxed.site.port)).stdout.endswith("served")
        assert not works(server.client, fetch(unnamed.port))
        with socket.socket(type=socket.SOCK_DGRAM) as listener:
            listener.bind(("127.0.0.1", 0))
            listener.setblocking(False)
            run(server.client, f"echo leak > /dev/udp/127.0.0.1/{listener.getsockname()[1]}")
            with pytest.raises(BlockingIOError):
                listener.recv(9)
