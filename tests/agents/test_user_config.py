"""Editing the MCP servers in a user's own config."""

import asyncio
import json
import tomllib

import pytest

from deskspec.agents import HttpServer, StdioServer
from deskspec.contract import UsageError
from tests.agents.fake_cli import FakeCli

WEB = HttpServer(name="web", url="http://127.0.0.1/mcp", headers={"Authorization": 'Bearer "a\\b"'})
TOOL = StdioServer(name="tool", command="tööl", args=["-v"], env={"KEY": "1\n2"})
TOML = """\
# My settings
model = "big"   # the best

# The first
[servers.web]
type = "http"
url = "http://127.0.0.1/old"

[servers.web.headers]
Old = "1"

# Don't touch this one
[servers.other]
type = "stdio"
command = 'other'

# Looks
[theme]
dark = true
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    """Gives an agent whose config has this name and content, and the config's path."""
    fake_cli = FakeCli(tmp_path, monkeypatch)
    monkeypatch.setenv("HOME", str(tmp_path))

    def prepare(name, content=None):
        fake_cli.adapter.config_name = name
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return fake_cli.agent(), tmp_path / name

    return prepare


@pytest.mark.parametrize("name", ["new/c.json", "new/c.toml"])
async def test_add_list_and_remove_from_nothing(config, name):
    agent, path = config(name)
    assert (await agent.list_mcp_servers(), await agent.remove_mcp_server("web")) == ([], False)
    assert not path.parent.exists()
    for server in (HttpServer(name="web", url="http://127.0.0.1/old"), TOOL, WEB):
        await agent.add_mcp_server(server)
    assert await agent.list_mcp_servers() == [WEB, TOOL]
    assert [await agent.remove_mcp_server("web") for _ in range(2)] == [True, False]
    assert await agent.list_mcp_servers() == [TOOL]
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
async def test_json_keeps_its_link_mode_manner_and_other_keys(config, start, newline):
    values = {"z": "é", "servers": {"odd": 3}, "a": [1.5, None, 10**30]}
    content = (start + json.dumps(values, indent="\t", ensure_ascii=False) + "\n").replace("\n", newline).encode()
    _, target = config("dotfile", content)
    target.chmod(0o640)
    agent, link = config("c.json")
    link.symlink_to(target.name)
    await agent.add_mcp_server(WEB)
    assert "web" in json.loads(target.read_bytes())["servers"]
    await agent.remove_mcp_server("web")
    assert (link.is_symlink(), target.stat().st_mode & 0o777, target.read_bytes()) == (True, 0o640, content)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_toml_keeps_its_comments_also_those_after_the_edited_entry(config, newline):
    agent, path = config("c.toml", TOML.replace("\n", newline))
    await agent.add_mcp_server(WEB)
    await agent.add_mcp_server(TOOL)
    assert [server for server in await agent.list_mcp_servers() if server.name != "other"] == [WEB, TOOL]
    assert "# Don't touch this one\n[servers.other]" in path.read_text()
    assert "# Looks\n[theme]" in path.read_text()
    await agent.remove_mcp_server("web")
    await agent.remove_mcp_server("tool")
    old_entry = TOML[TOML.index("[servers.web]") : TOML.index("# Don't")]
    assert path.read_text().split() == TOML.replace(old_entry, "").split()
    assert path.read_bytes().count(newline.encode()) == path.read_bytes().count(b"\n")


@pytest.mark.parametrize(
    "content",
    [
        'servers = {web = {url = "old"}, b = {url = "b"}}\nx = 1',
        'servers.web.url = "old"\nservers.b.url = "b"\nx = 1\n',
        'x = 1\n[servers]\nweb = {url = "old"}\nb = {url = "b"}\n',
        'x = 1\n[servers.web]\nurl = "old"\n[y]\n[servers.b]\nurl = "b"\n[servers.web.headers]\nOld = "1"',
    ],
    ids=["inline", "dotted", "inline entries", "scattered"],
)
async def test_other_layouts_of_toml(config, content):
    agent, path = config("c.toml", content)
    await agent.add_mcp_server(WEB)
    await agent.add_mcp_server(TOOL)
    assert await agent.list_mcp_servers() == [WEB, TOOL]
    await agent.remove_mcp_server("web")
    values = tomllib.loads(path.read_text())
    assert (values["x"], values["servers"].keys(), values["servers"]["b"]) == (1, {"b", "tool"}, {"url": "b"})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.json", b'{"a": 1,\n// mine\n}', "not plain JSON .*line 2"),
        ("c.json", b'{"a": 1, "a": 2}', "'a' is there twice"),
        ("c.json", b"[]", "must be a mapping"),
        ("c.json", b'{"servers": []}', "must be a mapping"),
        ("c.json", "{}".encode("utf-16"), "not UTF-8"),
        ("c.toml", b"a = 1\n[servers\n", "not TOML .*line 2"),
    ],
)
async def test_a_file_that_cannot_be_parsed_is_left_untouched(config, name, content, message):
    agent, path = config(name, content)
    for attempt in (agent.list_mcp_servers, lambda: agent.add_mcp_server(WEB), lambda: agent.remove_mcp_server("web")):
        with pytest.raises(UsageError, match=f"{name} was left as it is: .*{message}"):
            await attempt()
    assert path.read_bytes() == content


async def test_an_edit_that_would_lose_a_comment_is_refused(config):
    content = '[servers.web]\nurl = "old"\n# About y\n[y]\n[servers.web.headers]\nOld = "1"\n'
    agent, path = config("c.toml", content)
    with pytest.raises(UsageError, match="by hand"):
        await agent.remove_mcp_server("web")
    assert path.read_text() == content


async def test_an_edit_that_would_spoil_a_number_is_refused(config):
    agent, path = config("c.json", '{"limit": 1e999}')
    with pytest.raises(UsageError, match="left as it is"):
        await agent.add_mcp_server(WEB)
    assert path.read_text() == '{"limit": 1e999}'


async def test_a_read_only_file_is_not_replaced(config):
    agent, path = config("c.json", "{}")
    path.chmod(0o444)
    with pytest.raises(UsageError, match="read-only"):
        await agent.add_mcp_server(WEB)
    assert (path.read_text(), list(path.parent.glob(".c.json*"))) == ("{}", [])


async def test_a_malformed_entry_is_skipped_with_a_warning(config, caplog):
    agent, _ = config("c.json", '{"servers": {"odd": 3, "good": {"type": "stdio", "command": "x"}}}')
    assert await agent.list_mcp_servers() == [StdioServer(name="good", command="x")]
    assert "'odd' is skipped" in caplog.text


async def test_edits_at_the_same_time_all_arrive(config):
    agent, _ = config("c.json")
    await asyncio.gather(*(agent.add_mcp_server(StdioServer(name=f"s{n}", command="x")) for n in range(12)))
    assert len(await agent.list_mcp_servers()) == 12
