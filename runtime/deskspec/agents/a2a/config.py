"""The extensions with which a controller configures a served agent: its settings, MCP servers and skills."""

import asyncio
import io
import re
import secrets
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from deskspec.agents.a2a.interface import SKILL_FILE, InstalledSkill
from deskspec.contract import Context, JsonObject, Operation, UsageError
from deskspec.contract.schemas import published
from deskspec.contract.validation import Validator
from deskspec.data.connections import Connections
from deskspec.data.downloads import download_object
from deskspec.generated import agent_config, core, mcp_config, skill_config
from deskspec.generated.agent_runs import HttpServer

_MAX_NAME_BYTES = 255  # Linux's NAME_MAX
_MAX_PATH_BYTES = 1024  # well within PATH_MAX, with the skill's folder in front


class AgentConfig(agent_config.AgentConfigHandler):
    """The agent-config extension: the settings that a controller lays over the agent's defaults."""

    def __init__(self, **defaults: object) -> None:
        self._defaults = {name: value for name, value in defaults.items() if value is not None}
        self._set: JsonObject = {}
        if fault := Validator(agent_config.SET.request_schema).fault(self._defaults):
            raise UsageError(f"the agent's {fault.message}")

    def current(self) -> agent_config.Config:
        return agent_config.Config.from_wire(self._defaults | self._set)

    def advertised_shapes(self, method: Operation[Any, Any]) -> JsonObject:
        shapes = super().advertised_shapes(method)
        if method is agent_config.SET:
            schema = published(method.request_schema)
            shapes["request"] = {"supported": sorted(schema["properties"]), "schema": schema}
        return shapes

    async def set(self, request: agent_config.Config, context: Context) -> agent_config.SetResponse:
        self._set |= request.to_wire()
        return agent_config.SetResponse()

    async def get(self, request: agent_config.GetRequest, context: Context) -> agent_config.GetResponse:
        return agent_config.GetResponse(config=agent_config.Config.from_wire(self._set))


class McpConfig(mcp_config.McpConfigHandler):
    """The mcp-config extension: the MCP servers that each task is given."""

    def __init__(self) -> None:
        self._servers: dict[str, tuple[str, dict[str, str]]] = {}
        """The URL and the headers, by name."""

    def current(self, role: str | None) -> dict[str, HttpServer]:
        """A role that a server was registered with stays, since a task's sender may not be the controller."""
        servers = {}
        for name, (url, headers) in self._servers.items():
            has_role = core.ROLE_HEADER.lower() in map(str.lower, headers)
            added = {core.ROLE_HEADER: role} if role and not has_role else {}
            servers[name] = HttpServer(name=name, url=url, headers=headers | added)
        return servers

    async def add(self, request: mcp_config.AddRequest, context: Context) -> mcp_config.AddResponse:
        name, url = request.name or f"mcp_{secrets.token_hex(4)}", request.url.strip()
        if not _is_http(url):
            raise core.InvalidArgumentError(
                "url isn't an http or https URL with a host and no login", hint="Put credentials in `headers`."
            )
        for other, (its_url, _) in self._servers.items():
            if name == other or url == its_url:
                raise mcp_config.AlreadyRegisteredError(f"{other} has that name or URL", hint="Remove it first.")
        if len(self._servers) >= mcp_config.MAX_SERVERS:
            raise core.LimitExceededError(
                f"there are {mcp_config.MAX_SERVERS} servers", hint="Remove one.", retryable=False
            )
        self._servers[name] = (url, request.headers or {})
        return mcp_config.AddResponse(name=name, url=url)

    async def list_servers(
        self, request: mcp_config.ListServersRequest, context: Context
    ) -> mcp_config.ListServersResponse:
        listed = {
            name: mcp_config.Server(url=url, has_headers=bool(sent)) for name, (url, sent) in self._servers.items()
        }
        return mcp_config.ListServersResponse(mcp_servers=listed)

    async def remove(self, request: mcp_config.RemoveRequest, context: Context) -> mcp_config.RemoveResponse:
        if self._servers.pop(request.name, None) is None:
            raise core.TargetUnavailableError(f"there is no server named {request.name}")
        return mcp_config.RemoveResponse()


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_address = bool(parts.hostname) and parts.port != 0 and parts.username is None
    except ValueError:
        return False
    return has_address and re.fullmatch(r"https?://[!-~]+", url) is not None


class SkillConfig(skill_config.SkillConfigHandler):
    """The skill-config extension: the installed skills, held in memory."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._skills: dict[str, InstalledSkill] = {}
        self._adding = asyncio.Lock()

    def current(self) -> dict[str, InstalledSkill]:
        return dict(self._skills)

    def advertised_shapes(self, method: Operation[Any, Any]) -> JsonObject:
        shapes = super().advertised_shapes(method)
        if method is skill_config.ADD:
            forms = [{"required": ["skill_md"], "optional": ["files"]}, {"required": ["skill_bundle"]}]
            shapes["request"] = {"required": shapes["request"]["required"], "oneOf": forms}
        return shapes

    async def add(self, request: skill_config.AddRequest, context: Context) -> skill_config.AddResponse:
        async with self._adding:
            if request.name in self._skills:
                raise mcp_config.AlreadyRegisteredError(
                    f"there is a skill named {request.name}", hint="Remove it first."
                )
            if request.skill_md is not None and request.skill_bundle is None:
                files = self._inline(request.skill_md, request.files or {})
            elif request.skill_bundle is not None and request.skill_md is None and request.files is None:
                files = await self._download(request.skill_bundle)
            else:
                raise core.InvalidArgumentError("give either skill_md, with any files, or skill_bundle")
            self._skills[request.name] = InstalledSkill(request.description, files)
        return skill_config.AddResponse(name=request.name)

    async def list_skills(
        self, request: skill_config.ListSkillsRequest, context: Context
    ) -> skill_config.ListSkillsResponse:
        listed = {name: skill_config.Listed(description=skill.description) for name, skill in self._skills.items()}
        return skill_config.ListSkillsResponse(skills=listed)

    async def remove(self, request: skill_config.RemoveRequest, context: Context) -> skill_config.RemoveResponse:
        if self._skills.pop(request.name, None) is None:
            raise core.TargetUnavailableError(f"there is no skill named {request.name}")
        return skill_config.RemoveResponse()

    def _inline(self, skill_md: str, others: dict[str, str]) -> dict[str, bytes]:
        _check_paths([SKILL_FILE, *others])
        files = {path: text.encode() for path, text in {SKILL_FILE: skill_md, **others}.items()}
        self._check_capacity(sum(map(len, files.values())))
        return files

    async def _download(self, bundle: skill_config.Bundle) -> dict[str, bytes]:
        _check_paths([file.path for file in bundle.files])
        if sum(file.object.max_bytes for file in bundle.files) > bundle.max_total_bytes:
            raise core.InvalidArgumentError("the files' max_bytes add up to more than max_total_bytes")
        free_bytes = self._check_capacity(sum(file.object.size_bytes or 0 for file in bundle.files))
        files = {}
        for file in bundle.files:
            content = io.BytesIO()
            source = file.object.model_copy(update={"max_bytes": min(file.object.max_bytes, free_bytes)})
            await download_object(self._connections, source, content)
            files[file.path] = content.getvalue()
            free_bytes -= len(files[file.path])
        try:
            files[SKILL_FILE].decode()
        except UnicodeError:
            raise core.InvalidArgumentError(f"{SKILL_FILE} isn't UTF-8") from None
        return files

    def _check_capacity(self, wanted: int) -> int:
        """How many bytes are free."""
        free_bytes = skill_config.MAX_SKILL_BYTES - sum(
            len(file) for skill in self._skills.values() for file in skill.files.values()
        )
        if wanted > free_bytes or len(self._skills) >= skill_config.MAX_SKILLS:
            message = (
                f"an agent holds {skill_config.MAX_SKILLS} skills, of {skill_config.MAX_SKILL_BYTES:,} bytes in all"
            )
            raise core.LimitExceededError(message, hint="Remove one.", retryable=False)
        return free_bytes


def _check_paths(paths: Sequence[str]) -> None:
    """They must make one folder."""
    if SKILL_FILE not in paths:
        raise core.InvalidArgumentError(f"the skill has no {SKILL_FILE} at its root")
    for path in paths:
        encoded = path.encode()
        if b"\0" in encoded or len(encoded) > _MAX_PATH_BYTES or max(map(len, encoded.split(b"/"))) > _MAX_NAME_BYTES:
            raise core.InvalidArgumentError(f"the path {path[:80]!r} is too long, or has a NUL")
    taken = {str(folder) for path in paths for folder in PurePosixPath(path).parents}
    for path in paths:
        if path in taken:
            raise core.InvalidArgumentError(f"the path {path} is there twice, or is also a folder")
        taken.add(path)
