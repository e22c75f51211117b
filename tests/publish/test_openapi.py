import json

import httpx
import pytest
from openapi_spec_validator import OpenAPIV31SpecValidator

from deskspec.codegen.emit import openapi, vectors
from deskspec.contract.validation import Validator
from deskspec.desktop import Desktop
from tests.publish.publishing import NAMES, emitted, modules_of, parsed, spec_of, taking
from tests.support.fake_driver import FakeDriver

JSON = "application/json"


def document_of(name):
    return json.loads(emitted(openapi, name)["openapi.json"])


def validator(document, schema):
    return Validator({**schema, "components": document["components"]})


@pytest.mark.parametrize("name", NAMES)
def test_a_public_validator_accepts_it(name):
    assert [error.message for error in OpenAPIV31SpecValidator(document_of(name)).iter_errors()] == []


def test_every_example_fits_the_schema_beside_it():
    document, checked = document_of("own"), 0
    for path, verbs in document["paths"].items():
        for operation in verbs.values():
            holders = [operation.get("requestBody", {}), operation["responses"]["200"]]
            for media in (media for holder in holders for media in holder.get("content", {}).values()):
                for example in media.get("examples", {}).values():
                    assert validator(document, media["schema"]).fault(example["value"]) is None, path
                    checked += 1
    assert checked >= sum(len(module.operations) for module in modules_of("own"))


def test_bodies_get_the_verdicts_of_the_vectors():
    document, files = document_of("rich"), parsed(emitted(vectors, "rich"))
    methods = [(module, each) for module in modules_of("rich") for each in module.operations if each.verb == "POST"]
    assert methods
    for module, method in methods:
        body = validator(document, document["paths"][method.path]["post"]["requestBody"]["content"][JSON]["schema"])
        for vector in files[f"{module.name}/{method.python_name}.request.json"]["vectors"]:
            assert (body.fault(vector["value"]) is None) == vector["valid"], vector


def test_a_method_has_its_errors_by_status():
    lend = document_of("rich")["paths"]["/lend"]["post"]
    assert list(lend["responses"]) == ["200", "400", "401", "403", "404", "413", "503"]
    assert "`lost`" in lend["responses"]["404"]["description"]
    assert (lend["deprecated"], lend["security"]) == (True, [{"controlToken": []}])


def test_a_rule_beside_a_reference_replaces_the_targets(tmp_path):
    methods = taking({"level": {"$ref": "#/$defs/Level", "maximum": 9}})
    modules = spec_of(tmp_path, methods=methods, **{"$defs": {"Level": {"type": "integer", "maximum": 3}}})
    document = json.loads(openapi.emit(modules)["openapi.json"])
    body = document["paths"]["/agentenv/ext/acme/demo/go"]["post"]["requestBody"]["content"][JSON]["schema"]
    assert [validator(document, body).fault({"level": level}) is None for level in (9, 10)] == [True, False]


def test_a_get_takes_scalars_plainly_their_lists_repeated_and_the_rest_as_json(tmp_path):
    fields = {"count": {"type": "integer"}, "names": {"type": "array", "items": {"type": "string"}}}
    fields["mixed"] = {"type": "array", "items": {}}
    modules = spec_of(tmp_path, methods=taking(fields, verb="GET", examples=[{"request": {"count": 2}}]))
    operation = json.loads(openapi.emit(modules)["openapi.json"])["paths"]["/agentenv/ext/acme/demo/go"]["get"]
    _, count, names, mixed = operation["parameters"]
    assert (count["in"], count["schema"], count["examples"]) == ("query", fields["count"], {"1": {"value": 2}})
    assert (names["style"], names["explode"], names["schema"]) == ("form", True, fields["names"])
    assert mixed["content"] == {JSON: {"schema": fields["mixed"]}}


def test_a_real_server_answers_as_described():
    document, statuses = document_of("own"), set()
    screenshot = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "computer_screenshot"}}
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    export = {"jsonrpc": "2.0", "id": 1, "method": "data/get", "params": {"paths": []}}
    bodies = {"/mcp": [screenshot, {**screenshot, "params": {"name": "none"}}, listing], "/agentenv": [export]}
    with Desktop(driver=FakeDriver()) as desktop, httpx.Client(base_url=desktop.info.url, trust_env=False) as http:
        token = {"Authorization": f"Bearer {desktop.info.control_token}"}
        for path, verbs in document["paths"].items():
            for verb, operation in verbs.items():
                tries = [({}, {}), *((token, body) for body in [[], *bodies.get(path, ())])]
                for headers, body in tries:
                    reply = http.request(verb, path, headers=headers, json=None if verb == "get" else body)
                    content = operation["responses"][str(reply.status_code)]["content"]
                    media = reply.headers["content-type"].partition(";")[0]
                    value = reply.json() if media == JSON else reply.text
                    assert validator(document, content[media]["schema"]).fault(value) is None, (path, value)
                    statuses.add(reply.status_code)
    assert statuses >= {200, 400, 401, 404}
