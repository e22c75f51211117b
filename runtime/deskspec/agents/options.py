"""A run's options, and the checks that refuse those which an agent can't honour."""

import difflib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from deskspec.agents.adapter import CliAdapter, RunRequest
from deskspec.agents.paths import empty_folder
from deskspec.client.local import local_servers
from deskspec.contract import UsageError
from deskspec.generated.agent_runs import SCHEMAS, HttpServer, McpServer, StdioServer
from deskspec.generated.core import CONTROL_TOKEN_VARIABLE, PLAIN_RESULTS_QUERY

OUR_VARIABLES = ("AGENTENV_", "DESKSPEC_")  # Prefixes. They hold tokens and settings that aren't the agent's to see.
_DISTINCTIVE_LENGTH = 16  # A shorter token may be part of an unrelated value by chance.
_SYNONYMS = {"shell": "bash", "sh": "bash", "terminal": "bash"}  # Matching by spelling wouldn't find these.
_TYPO_SIMILARITY = 0.8  # A server's name this similar to a tool's is taken for a typo.


class ProcessOptions(TypedDict, total=False):
    """The CLI's working folder and environment."""

    cwd: str | os.PathLike[str] | None
    """By default the current folder, or in a sandbox an empty one."""
    env: Mapping[str, str | None] | None
    """Laid over the caller's environment. None removes a variable."""
    inherit_env: bool
    """False starts from an empty environment instead."""


class RunOptions(ProcessOptions, total=False):
    """The keywords of `Agent.stream`, `execute` and `check`."""

    model: str | None
    effort: str | None
    session_id: str | None
    """Resume this conversation."""
    allowed_tools: Sequence[str] | None
    """The only built-in tools that the agent has. Empty means none."""
    denied_tools: Sequence[str]
    thinking: bool
    auto_approve: bool
    """Approve every tool that isn't denied. Off by default."""
    mcp_servers: Sequence[McpServer]
    timeout_s: float | None
    sandbox: bool | None
    """Hold the CLI to its own files and `cwd`. By default, if a server is a desktop and no `cwd` is given."""
    readable_paths: Sequence[str | os.PathLike[str]]
    """More that it may read in the sandbox."""
    hidden_paths: Sequence[str | os.PathLike[str]]
    """Folders that it may not read there, even inside one that it may."""


def request_for(kind: str, adapter: CliAdapter, prompt: str, scratch: Path, options: RunOptions) -> RunRequest:
    refuse_unknown(options, RunOptions)
    check_timeout(options.get("timeout_s"))
    check_prompt(prompt)
    servers = tuple(options.get("mcp_servers") or ())
    for server in servers:
        check_server(server)
        if sum(other.name == server.name for other in servers) > 1:
            raise UsageError(f"two MCP servers are named {server.name!r}: give each a name of its own")
    is_confined = options.get("sandbox")
    if is_confined is None:
        is_confined = not options.get("cwd") and any(map(_is_desktop, servers))
    hidden = _paths("hidden_paths", options.get("hidden_paths") or ())
    for local in local_servers() if is_confined else ():
        options = without_token(options, local.control_token)
        hidden += [Path(folder) for folder in (local.home, local.state) if folder]
    env, readable = environment_of(options), _paths("readable_paths", options.get("readable_paths") or ())
    if missing := [path for path in readable if not path.exists()]:
        raise UsageError(f"the agent can't be shown {missing[0]}, which isn't there")
    return RunRequest(
        prompt=prompt,
        cwd=empty_folder(env) if is_confined and not options.get("cwd") else folder_of(options),
        scratch=scratch,
        env=env,
        model=_argv_value("model", options.get("model")),
        effort=_effort(kind, adapter, options.get("effort")),
        session_id=_argv_value("session_id", options.get("session_id")),
        allowed_tools=_allowed(kind, adapter, options.get("allowed_tools")),
        denied_tools=_native_names(kind, adapter, "deny", options.get("denied_tools") or (), servers),
        thinking=options.get("thinking", False),
        auto_approve=options.get("auto_approve", False),
        mcp_servers=servers,
        is_confined=is_confined,
        readable_paths=readable,
        hidden_paths=hidden,
    )


def refuse_unknown(options: Mapping[str, object], shape: type) -> None:
    """A misspelt `denied_tools` must not leave a run unrestricted."""
    if unknown := sorted(options.keys() - shape.__annotations__.keys()):
        raise TypeError(f"{unknown[0]!r} is not an option: choose from {', '.join(shape.__annotations__)}")


def check_timeout(timeout_s: float | None) -> None:
    if timeout_s is not None and not (isinstance(timeout_s, int | float) and timeout_s > 0):
        raise UsageError(f"the timeout must be more than 0 seconds, not {timeout_s!r}")


def folder_of(options: ProcessOptions) -> Path:
    folder = Path(options.get("cwd") or ".").absolute()
    if not folder.is_dir():
        raise UsageError(f"the agent can't work in {folder}: it is not a folder")
    return folder


def environment_of(options: ProcessOptions) -> dict[str, str]:
    given = options.get("env") or {}
    if given.get(CONTROL_TOKEN_VARIABLE) is not None:
        raise UsageError(f"{CONTROL_TOKEN_VARIABLE} is never given to an agent: take it out of `env`")
    for name, value in given.items():
        if not isinstance(name, str) or not isinstance(value, str | None):
            raise UsageError(f"`env` has {name!r}, whose name or value isn't text: give strings, or None to remove one")
    inherited = os.environ if options.get("inherit_env", True) else {}
    merged = {**{name: value for name, value in inherited.items() if not name.startswith(OUR_VARIABLES)}, **given}
    return {name: value for name, value in merged.items() if value is not None}


def without_token(options: RunOptions, token: str | None) -> RunOptions:
    """Take away each inherited variable that holds the token, since a user may keep it under any name."""
    holders = [
        name
        for name, value in os.environ.items()
        if token and (value == token or (len(token) >= _DISTINCTIVE_LENGTH and token in value))
    ]
    return {**options, "env": {**dict.fromkeys(holders), **(options.get("env") or {})}}


def check_server(server: McpServer) -> None:
    """The message names the field but not its value, which may be a secret."""
    from deskspec.contract.validation import Validator

    if not isinstance(server, HttpServer | StdioServer):
        raise TypeError(f"an MCP server is an HttpServer or a StdioServer, not a {type(server).__name__}")
    schema = SCHEMAS["HttpServer" if isinstance(server, HttpServer) else "StdioServer"]
    if fault := Validator(schema).fault(server.to_wire()):
        rule = schema["properties"][fault.path[0]].get("description", "")
        raise UsageError(f"the MCP server {server.name!r} has a bad `{fault.path[0]}`. {rule}".strip())


def _is_desktop(server: McpServer) -> bool:
    if not isinstance(server, HttpServer):
        return False
    address, _, query = server.url.replace("//localhost:", "//127.0.0.1:").partition("?")
    return PLAIN_RESULTS_QUERY in query or any(address.startswith(f"{local.url}/") for local in local_servers())


def _paths(option: str, paths: Sequence[str | os.PathLike[str]]) -> list[Path]:
    if isinstance(paths, str | os.PathLike):
        raise TypeError(f"{option} is a list of paths, such as [{paths!r}]")
    return [Path(path).absolute() for path in paths]


def check_prompt(prompt: str) -> None:
    if not prompt.strip():
        raise UsageError("the prompt is empty: say what the agent should do")
    try:
        prompt.encode()
    except UnicodeEncodeError as error:
        raise UsageError(f"the prompt is not valid Unicode at character {error.start}") from None


def _argv_value(option: str, value: str | None) -> str | None:
    """These go in argv, where they must not be taken for a flag."""
    if value is not None and (not value.strip() or value.startswith("-") or not value.isprintable()):
        raise UsageError(f"{value!r} can't be the {option}: it must be printable, not blank, and not start with '-'")
    return value


def _effort(kind: str, adapter: CliAdapter, effort: str | None) -> str | None:
    if effort is None or adapter.efforts is None or effort in adapter.efforts:
        return _argv_value("effort", effort)
    cure = f"choose from {', '.join(adapter.efforts)}" if adapter.efforts else "leave it out"
    raise UsageError(f"{kind} can't run with the effort {effort!r}: {cure}")


def _allowed(kind: str, adapter: CliAdapter, names: Sequence[str] | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    if not adapter.takes_allow_list:
        raise UsageError(f"{kind} can't be held to a list of allowed tools: leave the list out")
    return _native_names(kind, adapter, "allow", names)


def _native_names(
    kind: str, adapter: CliAdapter, verb: str, names: Sequence[str], servers: Sequence[McpServer] = ()
) -> tuple[str, ...]:
    if isinstance(names, str):
        raise TypeError(f"the tools to {verb} are a list of names, such as [{names!r}]")
    native: list[str] = []
    for name in names:
        _argv_value("name of a tool", name)
        if "," in name:
            raise UsageError(f"{name!r} can't be the name of a tool: give each name by itself")
        if name in adapter.tool_names:
            native += adapter.tool_names[name]
        elif name not in SCHEMAS["DeniableTool"]["enum"] and (adapter.native_names or verb == "allow"):
            if verb == "deny":  # A typo among the allowed only takes a tool away.
                _check_deniable(kind, adapter, name, [server.name for server in servers])
            native.append(name)
        else:
            able = ", ".join(adapter.tool_names) or "none"
            raise UsageError(f"{kind} can't {verb} the tool {name!r}: of the common names it can {verb} {able}")
    return tuple(dict.fromkeys(native))


def _check_deniable(kind: str, adapter: CliAdapter, name: str, servers: Sequence[str]) -> None:
    """Refuse a name that matches no tool, since denying it would take nothing away."""
    tools = [*adapter.native_names, *(tool for group in adapter.tool_names.values() for tool in group)]
    known = {tool.lower(): tool for tool in [*tools, *adapter.tool_names]}
    spellings = {tool: known[meant] for tool, meant in _SYNONYMS.items() if meant in known} | known

    def is_real(part: str, text: str) -> bool:
        if part == "tool":
            return text in tools
        return text in servers or not _nearest(text, spellings, _TYPO_SIMILARITY)

    matches = filter(None, (re.fullmatch(form, name) for form in _patterns(adapter, servers)))
    if name in tools or any(all(is_real(*group) for group in match.groupdict().items()) for match in matches):
        return
    nearest = _nearest(name.partition("(")[0], spellings, 0.6)
    hint = f"did you mean {nearest!r}?" if nearest else f"choose from {', '.join(sorted(known.values()))}."
    raise UsageError(f"{kind} has no tool {name!r} to deny: {hint} It also takes {', '.join(adapter.rule_forms)}")


def _patterns(adapter: CliAdapter, servers: Sequence[str]) -> list[str]:
    any_server = "|".join(map(re.escape, servers)) or "(?!)"
    return [form.replace("{server}", f"(?:{any_server})") for form in adapter.rule_forms.values()]


def _nearest(name: str, spellings: dict[str, str], similarity: float) -> str | None:
    closest = difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=similarity)
    return spellings[closest[0]] if closest else None
