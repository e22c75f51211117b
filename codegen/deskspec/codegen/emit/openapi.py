"""`openapi.json`: the card, the methods, and the data plane and the tools as JSON-RPC bodies."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from deskspec.codegen.emit import markdown, openapi_schemas
from deskspec.codegen.emit.catalog import METHOD_CODES, METHOD_FAILURE, ROUTE_CODES, Catalog
from deskspec.codegen.emit.openapi_schemas import Components, call, failure, holding, record, success
from deskspec.codegen.emit.rendering import NOTICE, json_text
from deskspec.codegen.model import Error, Module, Operation
from deskspec.contract import JsonObject, jsonrpc
from deskspec.contract.query import repeated_fields
from deskspec.contract.schemas import types_of
from deskspec.contract.validation import Validator

_JSON = "application/json"
_CONTROL: JsonObject = {"controlToken": []}
_AGENT: JsonObject = {"agentToken": []}
_ROLE = {"$ref": "#/components/parameters/Role"}
_HEADER = {"$ref": "#/components/headers/CorrelationId"}
_ABOUT = f"""{NOTICE}

An environment serves only what its card lists, and the card's params may set tighter bounds than these.
A server also takes some requests that miss these schemas: it reads text such as `"30"` as the declared type, and null
in an optional field as left out."""
_NOT_SERVED = "In plain text: this environment doesn't serve the method."
_RPC = "One JSON-RPC 2.0 request. A call that fails has status 200 too, with `error` in place of `result`."
_MCP = """MCP over streamable HTTP, with JSON replies. Only `tools/list` and `tools/call` are described here: use an MCP
client for the rest. A tool that fails has status 200 too, with `isError` and the error as `structuredContent`."""

Owned = tuple[Module, Operation]


def emit(modules: Sequence[Module]) -> dict[str, str]:
    return {"openapi.json": json_text(_OpenApiBuilder(modules).build())}


class _OpenApiBuilder:
    """Builds the OpenAPI document of a spec."""

    def __init__(self, modules: Sequence[Module]) -> None:
        self._modules = modules
        self._catalog = Catalog(modules)
        self._components = Components(self._catalog)

    def build(self) -> JsonObject:
        constant, spec = self._catalog.constant, self._catalog.spec
        paths = {constant("CARD_PATH"): {"get": self._card()}}
        if calls := self._of_kind("rpc"):
            paths[constant("RPC_PATH")] = {"post": self._data_plane(calls)}
        if tools := self._of_kind("tool"):
            paths[constant("MCP_PATH")] = {"post": self._mcp(tools)}
        for module, method in (methods := self._of_kind("method")):
            path = quote(str(method.path), safe="/:@!$&'()*+,;=%")
            paths.setdefault(path, {})[str(method.verb).lower()] = self._method(module, method)
        tagged = {module.name: module for module, _ in methods}
        title = "deskspec" if spec.is_own(spec.core) else ", ".join(module.name for module in self._modules)
        return {
            "openapi": "3.1.0",
            "info": {"title": title, "version": constant("PROTOCOL_VERSION"), "description": _ABOUT},
            "servers": [{"url": f"http://127.0.0.1:{constant('DEFAULT_PORT')}"}],
            "tags": [{"name": name, "description": _about(module)} for name, module in tagged.items()],
            "paths": paths,
            "components": {**self._shared(), "schemas": dict(sorted(self._components.schemas.items()))},
        }

    def _of_kind(self, kind: str) -> list[Owned]:
        modules = (module for module in self._modules if not module.of_agent)
        return [(module, each) for module in modules for each in module.operations if each.kind == kind]

    def _shared(self) -> JsonObject:
        bearer, text = {"type": "http", "scheme": "bearer"}, {"schema": {"type": "string"}}
        role = {"name": self._catalog.constant("ROLE_HEADER"), "in": "header", **text}
        return {
            "securitySchemes": {
                "controlToken": {**bearer, "description": "The controller's token. An open server needs none."},
                "agentToken": {**bearer, "description": "An agent's token, which fixes its role."},
            },
            "parameters": {"Role": {**role, "description": "The role that the caller claims."}},
            "headers": {"CorrelationId": {**text, "description": "The id under which the server logs the request."}},
        }

    def _card(self) -> JsonObject:
        return {
            "operationId": "card",
            "summary": "Read what the environment serves.",
            "security": [],
            "responses": {
                "200": self._reply("The card.", _content(self._components.core("Card"))),
                **self._refusals(self._catalog.core_errors(["permission_denied"])),
            },
        }

    def _method(self, module: Module, method: Operation) -> JsonObject:
        catalog = self._catalog
        errors = [*map(catalog.error, method.errors), *catalog.core_errors(METHOD_CODES)]
        errors += [catalog.error(method.failure)] if method.failure else catalog.core_errors([METHOD_FAILURE])
        refusals = self._refusals(errors)
        absent = refusals.setdefault("404", {"description": "", "content": {}})
        absent["description"] = f"{absent['description']}\n\n{_NOT_SERVED}".strip()
        absent["content"]["text/plain"] = {"schema": {"type": "string"}}
        response = _content(self._components.response(module, method), self._examples(module, method, "response"))
        notes = [
            markdown.prose(method.description),
            method.needs and f"Served only with the capability {markdown.code(method.needs)}.",
            method.since and f"Since {markdown.line(method.since)}.",
            method.deprecated and f"Deprecated: {markdown.line(method.deprecated)}",
        ]
        return {
            "operationId": f"{module.name}.{method.python_name}",
            "tags": [module.name],
            "summary": method.summary,
            "description": "\n\n".join(filter(None, notes)),
            **({"deprecated": True} if method.deprecated else {}),
            "x-effect": method.effect,
            "security": [_CONTROL],
            **self._arguments(module, method),
            "responses": {"200": self._reply("Done.", response), **dict(sorted(refusals.items()))},
        }

    def _arguments(self, module: Module, method: Operation) -> JsonObject:
        schema, examples = self._components.request(module, method), self._examples(module, method, "request")
        if method.verb != "GET":
            body = {"required": _needs_arguments(method), "content": _content(schema, examples)}
            return {"parameters": [_ROLE], "requestBody": body}
        parameters: list[JsonObject] = [_ROLE]
        repeated = repeated_fields(method.request_schema)
        for name, inner in schema["properties"].items():
            given = {key: {"value": each["value"][name]} for key, each in examples.items() if name in each["value"]}
            is_json = {"array", "object"} & {*types_of(method.request_schema["properties"][name])}
            value = {"content": _content(inner, given)} if is_json else _content(inner, given)[_JSON]
            if name in repeated:
                value = {"style": "form", "explode": True, **_content(inner, given)[_JSON]}
            about = {"description": inner["description"]} if "description" in inner else {}
            parameters.append({"name": name, "in": "query", "required": name in schema.get("required", ())})
            parameters[-1] |= about | value
        return {"parameters": parameters}

    def _data_plane(self, calls: Sequence[Owned]) -> JsonObject:
        named = self._components.named
        forms = [
            _titled(each, call(each.name, named(module, each, "request"), needs_params=_needs_arguments(each)))
            for module, each in calls
        ]
        requests, replies = {}, {}
        for module, each in calls:
            for number, example in enumerate(each.examples, start=1):
                key = f"{module.name}.{each.python_name}.{number}"
                requests[key] = {"value": jsonrpc.request(each.name, example.request, 1)}
                replies[key] = {"value": jsonrpc.success(1, example.response)}
        results = [named(module, each, "response") for module, each in calls]
        reply = {"oneOf": [success(results), failure(self._components.core("RpcErrorData"))]}
        return {
            "operationId": "dataPlane",
            "summary": "Call the data plane.",
            "description": _RPC,
            "security": [_CONTROL],
            "parameters": [_ROLE],
            "requestBody": {"required": True, "content": _content({"oneOf": forms}, requests)},
            "responses": {
                "200": self._reply("The call's result, or its error.", _content(reply, replies)),
                **self._refusals(self._catalog.core_errors(ROUTE_CODES)),
            },
        }

    def _mcp(self, tools: Sequence[Owned]) -> JsonObject:
        named, core = self._components.named, self._components.core
        forms, requests = [], {}
        for module, tool in tools:
            name, arguments = {"name": {"const": tool.name}}, named(module, tool, "request")
            forms.append(_titled(tool, holding(name, "arguments", arguments, needed=_needs_arguments(tool))))
            for number, example in enumerate(tool.examples, start=1):
                message = jsonrpc.request("tools/call", {"name": tool.name, "arguments": example.request}, 1)
                requests[f"{module.name}.{tool.python_name}.{number}"] = {"value": message}
        calling = call("tools/call", {"oneOf": forms}, needs_params=True)
        listing = call("tools/list", {"type": "object"}, needs_params=False)
        result = openapi_schemas.tool_result([*(named(*tool, "response") for tool in tools), core("Error")])
        listed = record({"tools": {"type": "array", "items": core("ToolEntry")}})
        reply = {"oneOf": [success([result, listed]), failure({})]}
        refusals = self._refusals(self._catalog.core_errors(ROUTE_CODES))
        refusals["400"]["description"] += "\n\nAs a JSON-RPC error: the body isn't one JSON-RPC request."
        refusals["400"]["content"] = _content({"anyOf": [core("ErrorReply"), failure({})]})
        return {
            "operationId": "mcp",
            "summary": "List or call tools.",
            "description": _MCP,
            "security": [_AGENT, _CONTROL],
            "parameters": [_ROLE],
            "requestBody": {"required": True, "content": _content({"oneOf": [calling, listing]}, requests)},
            "responses": {
                "200": self._reply("The result, or a JSON-RPC error.", _content(reply)),
                "202": {"description": "The message had no `id`, so it has no reply."},
                **refusals,
            },
        }

    def _examples(self, module: Module, operation: Operation, side: str) -> dict[str, JsonObject]:
        written = self._catalog.keys(module, operation).get("examples", ())
        return {
            str(number): {**({"summary": keys["summary"]} if "summary" in keys else {}), "value": keys.get(side, {})}
            for number, keys in enumerate(written, start=1)
        }

    def _refusals(self, errors: Iterable[Error]) -> dict[str, JsonObject]:
        by_status: dict[int, list[str]] = defaultdict(list)
        for error in dict.fromkeys(errors):
            by_status[error.status].append(f"- `{error.code}`: {markdown.line(error.summary)}")
        return {
            str(status): self._reply("\n".join(lines), _content(self._components.core("ErrorReply")))
            for status, lines in sorted(by_status.items())
        }

    def _reply(self, description: str, content: JsonObject) -> JsonObject:
        headers = {self._catalog.constant("CORRELATION_HEADER"): _HEADER}
        return {"description": description, "headers": headers, "content": content}


def _content(schema: JsonObject, examples: JsonObject | None = None) -> JsonObject:
    return {_JSON: {"schema": schema, **({"examples": examples} if examples else {})}}


def _about(module: Module) -> str:
    return "\n\n".join(
        filter(None, [markdown.code(str(module.uri)), *map(markdown.prose, (module.summary, module.description))])
    )


def _titled(operation: Operation, schema: JsonObject) -> JsonObject:
    return {"title": operation.name, "description": markdown.prose(operation.description), **schema}


def _needs_arguments(operation: Operation) -> bool:
    return Validator(operation.request_schema).fault({}) is not None
