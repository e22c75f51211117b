import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from PIL import Image

from deskspec.client.local import local_servers
from tests.support.command import DESKSPEC, deskspec, started
from tests.support.machine import processes_with_home
from tests.support.waiting import wait_until

CANVAS = ("--driver", "examples.canvas:Canvas")


def test_help_imports_no_heavy_library():
    script = (
        "import sys; from deskspec.cli.main import deskspec;"
        "assert all(command.name == name for name, command in deskspec.commands.items());"
        "print(sorted({'pydantic', 'numpy', 'httpx', 'starlette'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
    assert "Start a desktop" in deskspec("--help").stdout


def test_a_start_imports_late_what_it_can():
    script = """
import sys
import deskspec.cli.up, deskspec.desktop.lone, deskspec.x11.driver
print(sorted({"numpy", "starlette", "uvicorn", "deskspec.cli.agent"} & set(sys.modules)))
with deskspec.Desktop(size=(400, 300)) as desktop:
    desktop.computer.screenshot()
print(sorted({"jsonschema", "av"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n[]\n"


def test_the_welcome_has_a_config_and_a_first_call_that_work(tmp_path):
    with subprocess.Popen([DESKSPEC, "up", "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            lines = []
            for line in process.stdout:
                lines.append(line.strip())
                if "computer_screenshot" in line:
                    break
            server = json.loads(next(line for line in lines if "mcpServers" in line))["mcpServers"]["desktop"]
            ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
            reply = httpx.post(server["url"], headers=server["headers"], json=ping, trust_env=False, timeout=60)
            assert reply.json()["result"] == {}
            subprocess.run(shlex.split(lines[-1]), cwd=tmp_path, check=True)
            with Image.open(tmp_path / "screen.png") as image:
                assert image.size == (1280, 800)
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    home = re.search(r"Home +(\S+)", "\n".join(lines))[1]
    assert (os.path.lexists(home), processes_with_home(home)) == (False, [])


def test_after_sigkill_nothing_of_the_desktop_is_left():
    with started() as desktop:
        script = "trap '' TERM; setsid sleep 600 & echo $XDG_RUNTIME_DIR"
        runtime_dir = desktop.client.computer_exec.run(argv=["sh", "-c", script], request_id="1").stdout.strip()
        assert any("Xvfb" in command for command in processes_with_home(desktop.info.home))
        desktop.process.kill()
        wait_until(lambda: not processes_with_home(desktop.info.home) and not Path(runtime_dir).exists())
        assert desktop.info not in local_servers()
    shutil.rmtree(desktop.info.home, ignore_errors=True)


def test_variables_work_and_flags_win():
    env = {
        "ENVIRONMENT_NAME": "office",
        "MCP_PORT": "1",
        "AGENTENV_CONTROL_TOKEN": "chosen",
        "AGENTENV_COMPUTER_SETTINGS": '{"default_space": "norm"}',
    }
    with started(*CANVAS, env=env) as desktop:
        assert not desktop.info.url.endswith(":1")
        assert (desktop.info.control_token, desktop.client.card().name) == ("chosen", "office")
        assert desktop.client.computer_spaces.get().default_space == "norm"


@pytest.mark.parametrize(
    ("arguments", "env", "named"),
    [
        (["up", "--size", "big"], {}, "1280x800"),
        (["up", "--size", "1x1"], {}, "1x1"),
        (["up", "--prot", "1"], {}, "--port"),
        (["up", "--port", "0", "--display", ":54321"], {}, ":54321"),
        (["up"], {"AGENTENV_COMPUTER_SETTINGS": "{"}, "AGENTENV_COMPUTER_SETTINGS"),
        (["call", "x", "--url", "http://127.0.0.1:1"], {}, "deskspec up"),
    ],
)
def test_a_mistake_is_one_line_and_exit_2(arguments, env, named):
    result = deskspec(*arguments, env=env)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1), result.stderr
    assert named in result.stderr


@pytest.mark.slow
def test_call_finds_the_one_local_desktop_and_its_token(tmp_path):
    env = {"TMPDIR": str(tmp_path)}
    with started(*CANVAS, env=env):
        (announcement,) = tmp_path.glob("deskspec-*/*.json")
        assert announcement.stat().st_mode & 0o777 == 0o600
        assert "computer_type text [screenshot]" in deskspec("call", env=env).stdout
        assert json.loads(deskspec("call", "computer-ready.status", env=env).stdout)["ready"]
        assert deskspec("call", "computer_type", "text=007", "screenshot=true", env=env).returncode == 0
        assert json.loads(deskspec("call", "data/get", 'paths=["Desktop"]', env=env).stdout) == {"parts": []}
        refused = deskspec("call", "computer_key", 'keys=["ctrl", "c"]', env=env)
        assert (refused.returncode, refused.stderr.partition(":")[0]) == (1, "invalid_argument")
        misspelt = deskspec("call", "computer_clik", env=env)
        assert (misspelt.returncode, "did you mean computer_click?" in misspelt.stderr) == (2, True)
        assert "it takes paths" in deskspec("call", "data/get", "path=1", env=env).stderr
        deskspec("call", "computer_screenshot", "--out", tmp_path / "screen.jpg", env=env)
        assert (tmp_path / "screen.jpg").read_bytes().startswith(b"\xff\xd8")
        with started(*CANVAS, env=env):
            assert "choose one with --url" in deskspec("call", env=env).stderr
    assert "no desktop of yours" in deskspec("call", env=env).stderr
