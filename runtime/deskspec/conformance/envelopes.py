"""The checks that hold for every server: its card, its routes, the JSON-RPC envelope and MCP's listing."""

import json
from collections import Counter
from functools import partial

import httpx

from deskspec.conformance.catalogue import Catalogue, offers
from deskspec.conformance.check import Check, NotApplicable, Unverified, expect
from deskspec.conformance.listings import disagreements
from deskspec.conformance.routing import cards_in, declared_uris, entries_of, mcp_path, methods_of, tools_of
from deskspec.conformance.safety import unusable_requests
from deskspec.conformance.subject import Subject
from deskspec.conformance.wire import RawClient, Refusal, expect_fit, json_of, mcp_result, quoted
from deskspec.contract import JsonObject, jsonrpc
from deskspec.generated import core, disable_tool

_NOTHING = "deskspec_check_no_such_thing"


def envelope_checks(catalogue: Catalogue) -> list[Check]:
    return [
        Check("card.shape", "The card fits its schema, with unique names and paths that start with /", _card),
        Check("card.known", "There is a spec for each declared extension", partial(_known, catalogue)),
        Check("http.routes", "An unknown path is 404, and a wrong verb 405", _routes),
        Check("rpc.envelope", "The data plane answers each malformed request with its JSON-RPC code", _rpc),
        Check("mcp.handshake", "MCP's initialize gives a known version and the server's name", _handshake),
        Check("mcp.listing", "tools/list agrees with the card and the spec", partial(_listing, catalogue)),
        Check("mcp.unknown-tool", "An unknown tool is an error result", _unknown_tool),
    ]


def _card(subject: Subject) -> None:
    body = json_of(RawClient.of(subject).send("GET", core.CARD_PATH))
    expect_fit(body, core.SCHEMAS["Card"], "the card")
    for card in cards_in(core.Card.from_wire(body)):
        expect(card.name, "a card's name is empty")
        capabilities = card.capabilities or core.Capabilities()
        names = Counter([entry.uri for entry in capabilities.extensions or ()])
        names.update(tool.name for tool in capabilities.tools or ())
        names.update(child.name for child in card.children_environments or ())
        for name, count in names.items():
            expect(count == 1, f"the card of {card.name} has {name} {count} times")
        paths = {"url": card.url} | {way.transport: way.url for way in card.additional_interfaces if way.url}
        for uri, params in entries_of(card).items():
            methods = {"type": ["object", "null"], "additionalProperties": core.SCHEMAS["MethodEntry"]}
            expect_fit(params, {"properties": {"methods": methods}}, f"the entry of {uri}")
            for name, (verb, path) in methods_of(params).items():
                expect(verb.isupper(), f"the verb {verb!r} of {uri} {name} isn't in upper case")
                paths[f"{uri} {name}"] = path
        for name, path in paths.items():
            expect(path.startswith("/"), f"the path of {name} is {path!r}, which doesn't start with /")


def _known(catalogue: Catalogue, subject: Subject) -> None:
    if unknown := [uri for uri in declared_uris(subject.card) if uri not in catalogue.uris]:
        raise Unverified(f"nothing was checked of {', '.join(unknown)}; give its spec with --spec")


def _routes(subject: Subject) -> None:
    for path, wanted in ((f"/{_NOTHING}", httpx.codes.NOT_FOUND), (subject.card.url, httpx.codes.METHOD_NOT_ALLOWED)):
        status = RawClient.of(subject).send("GET", path).status_code
        expect(status == wanted, f"GET {path} got status {status}, not {wanted.value}")


def _rpc(subject: Subject) -> None:
    unknown = {"jsonrpc": "2.0", "method": _NOTHING}
    cases: list[tuple[str, object, int]] = [
        ("{", None, jsonrpc.PARSE_ERROR),
        ("", None, jsonrpc.INVALID_REQUEST),
        ("1", None, jsonrpc.INVALID_REQUEST),
        (json.dumps({**unknown, "jsonrpc": "1.0"}), None, jsonrpc.INVALID_REQUEST),
        (json.dumps({"jsonrpc": "2.0"}), None, jsonrpc.INVALID_REQUEST),
        (json.dumps(unknown), None, jsonrpc.METHOD_NOT_FOUND),
        (json.dumps({**unknown, "id": 7}), 7, jsonrpc.METHOD_NOT_FOUND),
        (json.dumps({**unknown, "id": "seven"}), "seven", jsonrpc.METHOD_NOT_FOUND),
    ]
    for body, request_id, code in cases:
        reply = RawClient.of(subject).envelope(subject.card.url, body.encode(), request_id)
        expect(reply.get("error", {}).get("code") == code, f"{body!r} got {quoted(reply)}, not the code {code}")


def _mcp(subject: Subject) -> RawClient:
    card = subject.card
    if not (tools_of(card) or any(way.transport == core.MCP_TRANSPORT for way in card.additional_interfaces)):
        raise NotApplicable("the card has neither tools nor an MCP interface")
    return RawClient.of(subject)


def _handshake(subject: Subject) -> str:
    client = {"name": "deskspec-check", "version": "1"}
    offer = {"protocolVersion": jsonrpc.MCP_HANDSHAKE_VERSIONS[0], "capabilities": {}, "clientInfo": client}
    message = jsonrpc.request("initialize", offer, 1)
    result = mcp_result(_mcp(subject).send("POST", mcp_path(subject.card), json.dumps(message).encode()), message)
    fields = {
        "protocolVersion": {"enum": list(jsonrpc.MCP_HANDSHAKE_VERSIONS)},
        "capabilities": {"type": "object"},
        "serverInfo": {"type": "object", "required": ["name", "version"]},
    }
    expect_fit(result, {"properties": fields, "required": list(fields)}, "the result of initialize")
    return str(result["protocolVersion"])


def _listing(catalogue: Catalogue, subject: Subject) -> str:
    wire = _mcp(subject)
    carded, listed = tools_of(subject.client.card()), wire.tools
    expect(not wire.listing.get("nextCursor"), "tools/list has pages, and gateways read only the first")
    expect(len(listed) == len(wire.listing["tools"]), "tools/list has a name twice")
    for name, tool in listed.items():
        expect(name in carded, f"{name} is in tools/list, but not on the card")
        expect(isinstance(tool.get("inputSchema"), dict), f"{name} has no inputSchema in tools/list")
        is_same = (tool.get("description") or "") == (carded[name].description or "")
        expect(is_same, f"{name} has one description in tools/list and another on the card")
    _expect_as_specified(catalogue, subject, listed)
    unexplained = [name for name in carded if name not in listed and not _is_withheld(catalogue, subject, name)]
    if unexplained:
        raise Unverified(f"not listed, and unsafe to call to see whether it is disabled: {', '.join(unexplained)}")
    return f"{len(listed)} tools"


def _expect_as_specified(catalogue: Catalogue, subject: Subject, listed: dict[str, JsonObject]) -> None:
    rows = ((module, each) for module in catalogue.modules for each in module.operations if each.kind == "tool")
    found = {tool.name: offer for module, tool in rows for offer in offers(module, tool, subject.card)}
    for name in sorted(found.keys() & listed.keys()):
        problem = next(disagreements(found[name], listed[name]), None)
        expect(not problem, f"tools/list disagrees with the spec on {name}: {problem}")


def _is_withheld(catalogue: Catalogue, subject: Subject, name: str) -> bool:
    """Whether tool access is known to explain why a tool isn't listed."""
    missing = f"{name} is on the card, but not in tools/list"
    expect(subject.declares(disable_tool.URI), missing)
    operation = catalogue.tool(name)
    if operation is None or operation.hidden:
        return operation is not None
    requests = [{}] if operation.effect == "read" else unusable_requests(operation.request_schema, operation.effect)
    if not requests:
        return False
    answer = RawClient.of(subject).tool(name, requests[0])
    is_denied = isinstance(answer, Refusal) and answer.code == core.PermissionDeniedError.code
    expect(is_denied, f"{missing}, and it isn't disabled")
    return True


def _unknown_tool(subject: Subject) -> None:
    expect(isinstance(_mcp(subject).tool(_NOTHING, {}), Refusal), f"a call of {_NOTHING} succeeded")
