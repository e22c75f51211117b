"""A handler gets, and may give, what its schemas mean."""

import importlib
import json
import sys

import httpx
import pytest

from deskspec._util.concurrency import entered_on_own_loop
from deskspec.client import Client
from deskspec.client.protocol import ClientProtocol
from deskspec.codegen.emit import typescript, vectors
from deskspec.codegen.generate import load_modules, python_package
from deskspec.contract import CodedError
from deskspec.contract.fitting import fit_test
from deskspec.hosting.running import run_handlers
from tests.publish.publishing import emitted, modules_of

SPEC = """
extension: urn:test:post/v1
summary: Sends messages.
methods:
  send: {summary: Echo., request: {$ref: "#/$defs/Message"}, response: {$ref: "#/$defs/Message"}}
  find: {summary: Echo., verb: GET, request: {$ref: "#/$defs/Query"}, response: {$ref: "#/$defs/Query"}}
  count: {summary: Count too far., effect: read, response: {$ref: "#/$defs/Count"}}
tools:
  bump: {summary: Count too far., effect: write, response: {$ref: "#/$defs/Count"}}
rpc:
  post/raise: {summary: Count too far., python_name: lift, response: {$ref: "#/$defs/Count"}}
$defs:
  Count: {type: object, required: [n], properties: {n: {type: integer, maximum: 5}}}
  Email:
    type: object
    required: [to]
    properties: {to: {type: string, pattern: "@"}, subject: {type: string, default: none}, code: {type: integer}}
  Sms:
    type: object
    required: [to]
    properties: {to: {type: string, pattern: "^[+]"}, flash: {type: boolean, default: false}, code: {type: string}}
  Contact: {oneOf: [{$ref: "#/$defs/Email"}, {$ref: "#/$defs/Sms"}]}
  Loose: {properties: {a: {type: integer}}}
  Message:
    type: object
    properties:
      contact: {oneOf: [{$ref: "#/$defs/Email"}, {$ref: "#/$defs/Sms"}, {type: "null"}]}
      copies: {type: array, items: {$ref: "#/$defs/Contact"}}
      group: {anyOf: [{type: array, items: {$ref: "#/$defs/Email"}}, {type: array, items: {$ref: "#/$defs/Sms"}}]}
      inline: {properties: {a: {type: integer}}}
      loose: {type: array, items: {$ref: "#/$defs/Loose"}}
      open: {type: object, properties: {a: {type: integer}}}
  Query:
    type: object
    properties:
      status: {type: array, items: {type: string}}
      ids: {type: array, items: {type: integer}}
      mixed: {type: array, items: {}}
      limit: {type: integer}
      contact: {$ref: "#/$defs/Contact"}
"""
EMAIL, SMS = {"to": "a@b"}, {"to": "+1"}


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    path = tmp_path_factory.mktemp("post") / "post.yaml"
    path.write_text(SPEC)
    return path


@pytest.fixture(scope="module")
def api(spec):
    python_package(spec, spec.with_name("post_package")).write()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(spec.parent)
        yield importlib.import_module("post_package.post")
    del sys.modules["post_package"], sys.modules["post_package.post"]


@pytest.fixture(scope="module")
def info(api):
    class Post(api.PostHandler):
        async def send(self, request, context):
            return request

        async def count(self, request, context):
            return api.Count(n=99)

        find = send
        bump = lift = count

    with entered_on_own_loop(run_handlers([Post()])) as info:
        yield info


@pytest.fixture(scope="module")
def server(info):
    with Client(info.url, token=info.control_token) as server:
        yield server


@pytest.fixture(scope="module")
def http(info):
    token = {"Authorization": f"Bearer {info.control_token}"}
    with httpx.Client(base_url=info.url, headers=token, trust_env=False) as http:
        yield http


def test_a_value_gets_the_class_and_the_defaults_of_the_branch_that_it_fits(api, http):
    echo = http.post(api.SEND.path, json={"contact": SMS, "copies": [EMAIL, SMS], "group": [SMS]}).json()
    email, sms = {**EMAIL, "subject": "none"}, {**SMS, "flash": False}
    assert echo == {"contact": sms, "copies": [email, sms], "group": [sms]}
    assert type(api.Message.from_wire({"contact": SMS}).contact) is api.Sms


def test_text_is_not_converted_for_a_branch_that_the_value_does_not_fit(api, http):
    echo = http.get(api.FIND.path, params={"contact": json.dumps({**SMS, "code": "007"})}).json()
    assert echo == {"contact": {**SMS, "code": "007", "flash": False}}


def test_a_client_still_reads_a_value_that_fits_no_branch(api):
    assert api.Message.from_wire({"contact": {"to": "pigeon"}}).contact.to == "pigeon"


@pytest.mark.parametrize(("name", "applied"), [("count", "no"), ("bump", "yes"), ("lift", "yes")])
def test_a_response_that_breaks_its_schema_is_a_logged_error(api, server, caplog, name, applied):
    with pytest.raises(CodedError) as caught:
        getattr(api.PostClient(server.transport), name)()
    assert (caught.value.code, caught.value.applied, caught.value.retryable) == ("internal", applied, False)
    [logged] = [line for line in caplog.messages if caught.value.message.split()[-1] in line]
    assert "n must be at most 5" in logged


@pytest.mark.parametrize("value", [5, 0.5, "5", True, None, [1], {"a": 1}])
def test_properties_with_no_type_admit_any_other_type(api, http, value):
    message = {"inline": value, "loose": [value]}
    assert json.dumps(http.post(api.SEND.path, json=message).json()) == json.dumps(message)


def test_but_objects_are_held_to_them(api, http):
    assert http.post(api.SEND.path, json={"inline": {"a": []}}).json()["error"]["code"] == "invalid_params"


def test_unknown_keys_of_a_nested_open_object_are_kept(api, http):
    message = {"open": {"a": 1, "b": {"c": None}, "d": None}}
    assert http.post(api.SEND.path, json=message).json() == message


@pytest.mark.parametrize(
    ("query", "arguments"),
    [
        ("status=open&status=paid", {"status": ["open", "paid"]}),
        ("status=open&ids=1", {"status": ["open"], "ids": [1]}),
        ("status=[1]&ids=[1,2]", {"status": ["[1]"], "ids": [1, 2]}),
        ('status=["a","b"]', {"status": ["a", "b"]}),
    ],
)
def test_a_query_gives_a_list_by_repeating_or_as_json(api, http, query, arguments):
    assert http.get(f"{api.FIND.path}?{query}").json() == arguments


def test_another_parameter_that_repeats_is_refused(api, http):
    error = http.get(f"{api.FIND.path}?limit=500&limit=1").json()["error"]
    assert (error["code"], error["message"]) == ("invalid_params", "limit is in the query more than once")


@pytest.mark.parametrize("status", [[], [""], ["a,b"], ['["a"]'], ["[", "]"]])
def test_a_client_s_list_arrives_as_it_was(api, server, status):
    arguments = {"status": status, "ids": [1, 2], "mixed": [1, "1"]}
    assert api.PostClient(server.transport).find(**arguments).to_wire() == arguments


def test_the_clients_repeat_a_list_s_parameter(api, spec):
    request = next(ClientProtocol("http://127.0.0.1", {}).typed(api.FIND, api.Query(status=["open", "paid"])))
    assert request.url.query == b"status=open&status=paid"
    assert 'options, ["status", "ids"])' in "".join(typescript.emit(load_modules(spec)).values())


def test_the_quick_test_gives_the_validator_s_verdicts():
    files, verdicts = emitted(vectors, "rich"), set()
    for module in modules_of("rich"):
        for operation in module.operations:
            for side in ("request", "response"):
                fits = fit_test(getattr(operation, f"{side}_schema"))
                for vector in json.loads(files[f"{module.name}/{operation.python_name}.{side}.json"])["vectors"]:
                    assert fits(vector["value"]) == vector["valid"], vector
                    verdicts.add(vector["valid"])
    assert verdicts == {True, False}
