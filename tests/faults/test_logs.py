"""What the real command logs with --verbose: the call's id, and none of its secrets."""

import json
import socket

import httpx

from deskspec.generated import computer_exec, core
from tests.apps.small_apps import IDLE, write_app
from tests.support.command import started
from tests.support.fake_driver import FakeDriver
from tests.support.machine import reachable_folder

SECRET = "hunter2"
TYPED = f"my '{SECRET}' \"é\"\n"


class LeakyDriver(FakeDriver):
    """Fails, and quotes what it was given."""

    has_typed = False

    async def capture(self):
        if self.has_typed:
            raise OSError("the camera is off")
        return await super().capture()

    async def type_text(self, text, timing):
        self.has_typed = True
        try:
            raise KeyError(text)
        except KeyError as error:
            raise ValueError(f"can't type {text} as {text.encode()}") from error


class Caller:
    """Each call gives its correlation id."""

    def __init__(self, up):
        self._info = up.info

    def post(self, path, body, token=None):
        headers = {"Authorization": f"Bearer {token or self._info.control_token}"}
        content = body if isinstance(body, str) else json.dumps(body)
        reply = httpx.post(
            self._info.url + path, content=content, headers=headers, trust_env=False, verify=False, timeout=60
        )
        return reply.headers[core.CORRELATION_HEADER]

    def rpc(self, method, params, path=core.RPC_PATH, token=None):
        return self.post(path, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, token)

    def tool(self, name, **arguments):
        return self.rpc("tools/call", {"name": name, "arguments": arguments}, core.MCP_PATH, self._info.agent_token)

    def run(self, *argv):
        return self.post(computer_exec.RUN.path, {"argv": argv, "env": {"KEY": SECRET}, "request_id": json.dumps(argv)})


def discreet_log(up):
    log = up.stop()
    assert [secret for secret in (SECRET, up.info.control_token, up.info.agent_token) if secret in log] == []
    return log


def test_each_call_is_logged_under_its_id_without_tokens_secrets_or_typed_text():
    with started("--verbose", "--size", "320x240", "--allow-private-urls") as up, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        file = {"uri": f"https://127.0.0.1:{deaf.getsockname()[1]}/file?signature={SECRET}"}
        part = {"kind": "file", "file": file, "metadata": {"urn:agentenv:data-objects/v1": {"path": "file"}}}
        caller = Caller(up)
        expected = [
            f"{caller.tool('computer_type', text=TYPED)} computer_type: ok",
            f"{caller.tool('computer_key', keys=[SECRET])} computer_key: invalid_argument",
            f"{caller.run('echo', SECRET)} {computer_exec.RUN.path}: ok",
            f"{caller.run(SECRET)} {computer_exec.RUN.path}: invalid_argument",
            f"{caller.rpc('data/add', {'parts': [part]})} data/add: transfer_unavailable",
            f"{caller.rpc('data/get', {}, token=SECRET)} refused: unauthorized",
            f"{caller.tool(SECRET)} refused: invalid_argument",
            f"{caller.tool(None)} refused: -32602",
            f"{caller.post(core.MCP_PATH, SECRET, up.info.agent_token)} refused: -32700",
            f"{caller.post(core.RPC_PATH, SECRET)} refused: -32700",
            f"{caller.rpc(SECRET, {}, core.MCP_PATH, up.info.agent_token)} refused: -32601",
            f"{caller.rpc(SECRET, {})} refused: -32601",
        ]
        log = discreet_log(up)
    assert [line for line in expected if f"deskspec: {line}\n" not in log] == [], log


def test_a_drivers_failure_has_the_id_and_the_cause_but_not_the_text():
    with started("--verbose", "--driver", "tests.faults.test_logs:LeakyDriver") as up:
        typing, looking = Caller(up).tool("computer_type", text=TYPED), Caller(up).tool("computer_screenshot")
        log = discreet_log(up)
    assert f"{looking} the driver's capture() failed\nTraceback" in log
    assert "OSError: the camera is off" in log
    assert f"{typing} computer_type failed\nTraceback" in log
    assert "ValueError: can't type [argument] as b'[argument]'" in log


def test_so_has_the_failure_of_an_app_in_a_process_of_its_own():
    python = """
        def handlers(self):
            from deskspec.generated import computer_exec

            class Commands(computer_exec.ComputerExecHandler):
                def card_params(self):
                    return computer_exec.Params(max_output_bytes=1)

                async def run(self, request, context):
                    raise KeyError(request.env["KEY"])

            return [Commands()]
    """
    with reachable_folder() as parent:
        app = write_app(parent, "small", f"own_process = true\n{IDLE}", python)
        with started("--driver", "tests.support.fake_driver:FakeDriver", "--app", app) as up:
            request = {"argv": ["true"], "env": {"KEY": SECRET}, "request_id": "one"}
            running = Caller(up).post(f"{core.CHILDREN_PATH}/small{computer_exec.RUN.path}", request)
            log = discreet_log(up)
    assert f"{running} run failed in the app's process\nTraceback" in log
    assert "\nKeyError: [argument]\n" in log
