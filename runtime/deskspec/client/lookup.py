"""Finding an operation on a card by the name that a person would type."""

import re

from deskspec.client.protocol import ClientProtocol, Exchange, Reply, Target
from deskspec.contract import JsonObject
from deskspec.contract.query import repeated_fields
from deskspec.contract.validation import nearest
from deskspec.generated import core


def targets_of(card: core.Card) -> dict[str, tuple[Target, JsonObject]]:
    """Each operation with its request schema: tools and data-plane calls by name, methods as `extension.method`.

    An app's have its name and a colon in front.
    """
    capabilities = card.capabilities or core.Capabilities()
    data_plane = {operation.name: operation.request_schema for operation in core.EXTENSION.operations}
    served = data_plane if capabilities.operations is None else capabilities.operations
    targets = {name: (Target("rpc", name, path=card.url), data_plane.get(name, {})) for name in served}
    targets |= {tool.name: (Target("tool", tool.name), tool.input_schema or {}) for tool in capabilities.tools or ()}
    for entry in capabilities.extensions or ():
        params = entry.params or {}
        extension = re.sub(r"/v[0-9]+$", "", entry.uri).rpartition(":")[2]
        for name, wire in params.get("methods", {}).items():
            method = core.MethodEntry.from_wire(wire)
            repeated = repeated_fields(method.request or {}) if method.method == "GET" else {}
            target = Target("method", name, method.method, method.endpoint or params.get("endpoint", ""), (), repeated)
            targets[f"{extension}.{name}"] = target, method.request or {}
    for child in card.children_environments or ():
        targets |= {
            f"{child.name}:{name}": found for name, found in targets_of(child).items() if found[0].kind != "tool"
        }
    return targets


def find(card: core.Card, name: str) -> tuple[Target, JsonObject]:
    targets = targets_of(card)
    spellings = {known.replace("-", "_"): known for known in targets}
    if known := spellings.get(name.replace("-", "_")):
        return targets[known]
    if len(in_apps := [known for known in targets if known.partition(":")[2] == name]) == 1:
        return targets[in_apps[0]]
    match = nearest(name, targets)
    hint = f"did you mean {match}?" if match else f"it has {', '.join(sorted(targets))}"
    raise core.InvalidArgumentError(f"the server has no operation {name}", hint=hint)


def call_by_name(protocol: ClientProtocol, name: str, arguments: JsonObject) -> Exchange[Reply]:
    target, _ = find((yield from protocol.card()), name)
    return (yield from protocol.untyped(target, arguments))
