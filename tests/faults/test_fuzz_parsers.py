"""Each parser that we wrote takes any input with no exception but its documented one.

FUZZ_SCALE=20 runs twenty times as many examples.
"""

import asyncio
import json
import os
from contextlib import suppress

import httpx
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from deskspec.apps.declaration import load_app
from deskspec.apps.settings import deployed_settings
from deskspec.browser.devtools import DevTools, DevToolsError
from deskspec.client.protocol import ClientProtocol, Target
from deskspec.codegen.lint import lint_spec
from deskspec.computer.settings import load_settings
from deskspec.contract import CodedError, UsageError
from deskspec.desktop.config import DesktopConfig
from deskspec.generated import app_files, computer
from tests.codegen.generating import SPECS

SCALE = int(os.environ.get("FUZZ_SCALE", "1"))
# Shrinking these takes minutes, and they are small enough to read as they are.
fuzzing = settings(max_examples=60 * SCALE, phases=[Phase.explicit, Phase.generate])

AWKWARD_TEXT = [
    "",
    "\0",
    "~nobody-at-all",
    "x" * 5000,
    "..",
    "{{",
    "{{settings.user}}",
    "(",
    "a{99999999999}",
    "a.py:B",
]
SCALARS = (
    st.sampled_from(AWKWARD_TEXT)
    | st.sampled_from([0, -1, 1.0, 2**63, 10**400, float("inf"), float("nan")])
    | st.booleans()
    | st.integers()
    | st.text(max_size=8)
)


def values(keys, scalars=SCALARS):
    names = st.sampled_from(keys)
    return st.recursive(
        scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3), max_leaves=5
    )


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


@st.composite
def mangled(draw, sound, scalars=SCALARS):
    """A sound document with one value replaced, moved to another key, or removed."""
    document = json.loads(json.dumps(sound))
    places = list(places_in(document))
    keys = sorted({key for _, key in places if isinstance(key, str)})
    parent, key = places[draw(st.sampled_from(range(len(places))))]
    match draw(st.sampled_from(["scalar", "scalar", "value", "move", "remove"])):
        case "scalar":
            parent[key] = draw(scalars)
        case "move" if isinstance(parent, dict):
            parent[draw(st.sampled_from(keys + AWKWARD_TEXT))] = parent.pop(key)
        case "remove":
            del parent[key]
        case _:
            parent[key] = draw(values(keys, scalars))
    return document


@st.composite
def spliced(draw, sound, syntax):
    """Sound bytes with a few stretches replaced by pieces of the syntax, or by noise."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(sound)))
        piece = draw(st.sampled_from(syntax) | st.binary(max_size=4))
        sound = sound[:start] + piece + sound[start + draw(st.integers(0, 12)) :]
    return sound


def toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(toml_pairs(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def toml_pairs(table):
    return [f"{toml_value(key)} = {toml_value(value)}" for key, value in table.items()]


def toml(table):
    return "\n".join(toml_pairs(table)).encode()


def toml_files(sound):
    syntax = [b"[", b"]]", b"{", b'"', b"'''", b"\n", b"=", b".", b"\\u0000", b"1979-05-27", b"07:32:00", b"\xff"]
    return mangled(sound).map(toml) | mangled(sound).map(toml) | spliced(toml(sound), syntax)


def json_texts(sound):
    syntax = [b"[", b"{", b'"', b",", b"null", b"NaN", b"1e999", b"\\ud800", b"9" * 5000, b"[" * 5000]
    documents = mangled(sound, SCALARS | st.none()).map(lambda value: json.dumps(value).encode())
    return (
        documents
        | values(list(sound)).map(lambda value: json.dumps(value).encode())
        | spliced(json.dumps(sound).encode(), syntax)
    )


YAML_SYNTAX = [b"\n", b": ", b"- ", b"[", b"{", b'"', b"&a ", b"*a", b"<<: ", b"? ", b"|\n", b"---\n", b"\t", b"~"]
YAML_SYNTAX += [b"!!binary ", b"!!int ", b"!!set ", b"!x ", b".inf", b"0o9", b"$ref: ", b"#/", b"%YAML 1.1\n", b"\xff"]


@settings(fuzzing, max_examples=30 * SCALE)
@given(content=spliced((SPECS / "small" / "switch.yaml").read_bytes(), YAML_SYNTAX))
def test_lint_puts_whatever_is_wrong_with_a_spec_on_one_of_its_lines(tmp_path, content):
    (tmp_path / "switch.yaml").write_bytes(content)
    for problem in lint_spec(tmp_path / "switch.yaml"):
        assert 1 <= problem.line <= len(content.decode(errors="replace").splitlines()) + 1


APP = {
    "format": 1,
    "name": "mail",
    "paths": [".mail"],
    "skill": "skill.md",
    "class": "app.py:Mail",
    "data_timeout_s": 5,
    "launch": {
        "command": ["mail", "--user={{settings.user}}"],
        "env": {"PASSWORD": "{{settings.password}}"},
        "window": {"class": "Mail"},
        "ready": {"window": True, "port": 8025, "timeout_s": 5},
    },
    "settings_schema": {
        "required": ["user"],
        "properties": {
            "user": {"type": "string", "pattern": "^[a-z]+$", "default": "ann"},
            "password": {"type": "string", "writeOnly": True},
            "sizes": {"type": "array", "items": {"type": "number", "minimum": 1}, "default": [1]},
        },
    },
    "settings": {"user": "bo", "sizes": [2]},
    "install": {"run": [{"script": "app.py"}], "ports": [8025]},
}
COMPUTER = {
    "format": 1,
    "size": "640x480",
    "home": "home",
    "seed": "mail",
    "driver": "driver.py:Driver",
    "handlers": ["handler.py:Handler"],
    "port": 0,
    "max_body_mib": 1,
    "recording": {"max_fps": 5},
    "settings": {"queue_wait_s": 5},
    "apps": [{"app": "./mail", "settings": {"user": "cy"}}],
}


@pytest.fixture
def app(tmp_path):
    folder = tmp_path / "mail"
    folder.mkdir()
    (folder / "app.py").touch()
    (folder / "skill.md").write_text("Read the mail.\n")
    (folder / "app.toml").write_bytes(toml(APP))
    assert load_app(folder, environ={}).settings["user"] == "bo"
    return folder


@fuzzing
@given(content=toml_files(APP))
@example(content=toml(APP | {"skill": "x" * 5000}))
@example(content=toml(APP | {"settings_schema": {"properties": {"user": {"pattern": "a{99999999999}"}}}}))
@example(content=b"settings" + b".a" * 2000 + b" = 1")
@example(content=b"settings" + b".a" * 600 + b" = 1")
def test_an_app_file_loads_or_is_a_usage_error(app, content):
    (app / "app.toml").write_bytes(content)
    with suppress(UsageError):
        assert load_app(app, environ={}).folder == app


@fuzzing
@given(content=toml_files(COMPUTER))
@example(content=toml(COMPUTER | {"home": "~nobody-at-all"}))
@example(content=toml(COMPUTER | {"seed": "x" * 5000}))
@example(content=toml(COMPUTER | {"driver": "~nobody-at-all/a.py:B"}))
@example(content=toml(COMPUTER | {"apps": ["~nobody-at-all"]}))
def test_a_computer_file_loads_or_is_a_usage_error(app, content):
    file = app.parent / "computer.toml"
    file.write_bytes(content)
    with suppress(UsageError):
        assert len(DesktopConfig(config=file).load_apps()) <= 3


@fuzzing
@given(content=json_texts(computer.Settings().model_dump()))
@example(content=b'{"queue_wait_s": NaN}')
def test_the_computers_settings_load_or_are_a_usage_error(content):
    with suppress(UsageError):
        assert 0 < load_settings(os.fsdecode(content)).queue_wait_s <= 3600


@fuzzing
@given(content=json_texts({"mail": {"user": "di", "sizes": [3]}}))
@example(content=b'{"mail": {"sizes": ' + b"[" * 600 + b"]" * 600 + b"}}")
def test_the_apps_settings_load_or_are_a_usage_error(app, content):
    environ = {app_files.APP_SETTINGS_VARIABLE: os.fsdecode(content)}
    with suppress(UsageError):
        assert isinstance(deployed_settings(environ), dict)
        assert isinstance(load_app(app, environ=environ).settings["user"], str)


DEVTOOLS_MESSAGES = [
    {"id": 1, "result": {"value": 1}},
    {"id": 1, "error": {"message": "no", "data": "never"}},
    {"method": "Target.detachedFromTarget", "params": {"sessionId": "other"}, "sessionId": "tab"},
]


async def answer_after(noise):
    """What a call gets when the browser sends noise, and then a sound answer."""
    (its_reading, writing), (reading, its_writing) = os.pipe(), os.pipe()
    devtools = DevTools()
    with open(its_reading, "rb"), open(its_writing, "wb", buffering=0) as browser:  # noqa: PTH123
        async with devtools.connected(reading, writing):
            asyncio.get_running_loop().call_soon(browser.write, noise + b'\0{"id": 1, "result": {}}\0')
            return await devtools.call("Browser.getVersion", timeout_s=10)


@fuzzing
@given(noise=st.lists(st.one_of(*map(json_texts, DEVTOOLS_MESSAGES)), min_size=1, max_size=2).map(b"\0".join))
def test_no_devtools_message_breaks_the_connection(noise):
    with suppress(DevToolsError):
        assert isinstance(asyncio.run(answer_after(noise[:50_000])), dict)  # A pipe holds that much.


def read_stream(content):
    exchange = ClientProtocol("http://127.0.0.1", {}).untyped(Target("rpc", "data/get"), {})
    headers = {"content-type": "text/event-stream"}
    try:
        exchange.send(httpx.Response(200, content=content, headers=headers, request=next(exchange)))
    except StopIteration as end:
        return end.value.value


REPLIES = [
    {"id": 1, "result": {"parts": []}},
    {"id": 1, "error": {"code": -32000, "message": "no", "data": {"code": "get_failed", "error": {"code": "timeout"}}}},
]
STREAM = (
    b': ping\n\nevent: message\ndata: {"method": "note"}\n\nid: 2\r\ndata: {"id": 1,\r\ndata: "result": {}}\r\n\r\n'
)


@fuzzing
@given(
    content=spliced(STREAM, [b"\n", b"\n\n", b"\r", b"data:", b":", b"\xef\xbb\xbf"])
    | st.one_of(*map(json_texts, REPLIES)).map(lambda data: b"data: " + data + b"\n\n")
)
def test_an_event_stream_gives_a_result_or_a_coded_error(content):
    with suppress(CodedError):
        read_stream(content)
        assert b"result" in content


@given(
    result=st.dictionaries(st.text(), st.text()),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    before=st.lists(st.sampled_from([": ping", "id: 7", "data:", 'data: {"method": "note"}'])),
)
def test_the_reply_in_an_event_stream_is_found_however_its_lines_end(result, ending, before):
    reply = json.dumps({"id": 1, "result": result}, indent=1, ensure_ascii=False).split("\n")
    lines = [*(line for event in before for line in (event, "")), *(f"data: {line}" for line in reply), "", ""]
    assert read_stream(ending.join(lines).encode()) == result
