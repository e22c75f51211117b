"""Every operation of the spec, over its real transport, on a desktop whose driver runs nothing."""

import importlib
import socket
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest
from hypothesis import Phase, given, settings

from deskspec.client.protocol import Target
from deskspec.codegen.spec import SECTIONS, installed_spec, module_name, operations_of, read_documents
from deskspec.conformance.deriving import breakages
from deskspec.contract import CodedError, Operation
from deskspec.contract.schemas import map_children, walk
from deskspec.contract.validation import field_name
from deskspec.generated import browser, browser_tools, computer_app, elements, episodes, sites
from tests.apps.small_apps import IDLE, desktop_with
from tests.contract.deriving import full_requests, valid_requests
from tests.support.fake_driver import FakeDriver

# These need a real browser, on which tests/browser and tests/elements call each of them.
OPTIONAL = {operation.path for operation in browser.EXTENSION.operations}
OPTIONAL |= {operation.name for operation in browser_tools.EXTENSION.operations}
OPTIONAL |= {operation.path or operation.name for operation in elements.EXTENSION.operations}


@dataclass
class Case:
    operation: Operation
    uri: str | None
    examples: list[dict]
    of_agent: bool

    def __str__(self):
        return self.operation.path or self.operation.name


def cases():
    """One for each operation of the spec itself, so that one which the generator dropped is an error here."""
    for document in read_documents(installed_spec())[0]:
        module = importlib.import_module(f"deskspec.generated.{module_name(document)}")
        for _, kind, name, keys in operations_of(document):
            [operation] = [row for row in module.EXTENSION.operations if (row.kind, row.name) == (kind, name)]
            requests = [example.get("request", {}) for example in keys["examples"]]
            yield Case(operation, module.EXTENSION.uri, requests, module.EXTENSION.of_agent)


CASES = [case for case in cases() if not case.of_agent]  # tests/agents/a2a calls an agent's.
each_operation = pytest.mark.parametrize("case", [case for case in CASES if str(case) not in OPTIONAL], ids=str)


class Harness:
    def __init__(self, client, app, driver, folder):
        self.client, self.app, self.driver, self.folder = client, app, driver, folder
        self.https_url = client.info.url.replace("http:", "https:")

    def call(self, operation, arguments):
        """The response as it came over the wire, or the coded error."""
        target = Target(operation.kind, operation.name, operation.verb, operation.path, operation.errors)
        transport = (self.app if operation in computer_app.EXTENSION.operations else self.client).transport
        try:
            return transport.run(transport.protocol.untyped(target, arguments)).value
        except CodedError as error:
            return error

    def made_real(self, operation, example):
        """An example that names a recording, an episode or a site needs one to exist."""
        in_turn = (episodes.WAIT_TURN, episodes.END_TURN)
        if operation in (episodes.NOTE, episodes.RECORD_REPLY, episodes.END, episodes.BEGIN_TURN, *in_turn):
            self.client.episodes.begin(video=False)
        if operation in in_turn:
            self.client.episodes.begin_turn(timeout_s=0.01)
        if "socket" in example:
            path = self.folder / f"{sites.SITE_FOLDER_PREFIX}example" / "socket"
            path.parent.mkdir()
            with socket.socket(socket.AF_UNIX) as site:
                site.bind(str(path))
            return {"socket": str(path)}
        if "episode_id" in example:
            self.client.episodes.begin(video=False)
            return {**example, "episode_id": self.client.episodes.end().episode_id}
        if example.get("name") == "signed-in":
            self.client.snapshots.save(name="signed-in")
        if "recording_id" not in example:
            return example
        return {**example, "recording_id": self.client.computer_recording.start(request_id="example").recording_id}

    def extensions(self):
        return [entry for client in (self.client, self.app) for entry in client.card().capabilities.extensions]

    def request_schema(self, case):
        entries = {entry.uri: entry for entry in self.extensions()}
        return case.operation.bounded_request_schema((entries[case.uri].params if case.uri else None) or {})

    def state(self):
        """All that a call could have changed: the card, the settings, the tool rules, the home and the driver."""
        readers = [case.operation for case in CASES if case.operation.verb == "GET" and str(case) not in OPTIONAL]
        readers.remove(computer_app.READY)  # It tells the time.
        return (
            self.client.card(),
            [repr(self.call(reader, {})) for reader in readers if not reader.request_schema.get("required")],
            [self.client.enable_tool.enable(role=role, tools=[]) for role in ("*", "default")],
            sorted(Path(self.client.info.home).rglob("*")),
            self.driver.inputs,
        )


@contextmanager
def running():
    driver = FakeDriver()
    with (
        desktop_with(IDLE, driver=driver, settings={"settle_quiet_ms": 0}) as (client, app, _),
        tempfile.TemporaryDirectory() as folder,
    ):
        client.enable_tool.enable(role="*", tools=[case.operation.name for case in CASES if case.operation.hidden])
        client.computer.screenshot()  # so that points have a frame
        yield Harness(client, app, driver, Path(folder))


@pytest.fixture
def own_harness():
    with running() as harness:
        yield harness


@pytest.fixture(scope="module")
def shared_harness():
    with running() as harness:
        yield harness


def closed(schema):
    """The wire tolerates a field that the spec lacks, but we must not send one."""
    schema = map_children(schema, closed)
    return {"additionalProperties": False, **schema} if "properties" in schema else schema


def test_the_card_offers_the_operations_of_the_spec_and_no_others(shared_harness):
    card = shared_harness.client.card().capabilities
    offered = {*card.operations, *(tool.name for tool in card.tools)}
    for params in (entry.params or {} for entry in shared_harness.extensions()):
        offered |= {method.get("endpoint", params.get("endpoint")) for method in params.get("methods", {}).values()}
    assert offered - OPTIONAL == set(map(str, CASES)) - OPTIONAL
    assert {case.operation.kind for case in CASES} == set(SECTIONS.values())


@each_operation
def test_a_valid_request_gets_a_response_that_fits_or_a_declared_code(own_harness, case):
    operation = case.operation
    responses = jsonschema.Draft202012Validator(closed(operation.response_schema))
    successes = []

    def check(request):
        answer = own_harness.call(operation, request)
        if isinstance(answer, CodedError):
            assert answer.code in {error.code for error in operation.errors}, answer
            assert answer.applied == "no"
        else:
            responses.validate(answer)
            successes.append(answer)

    for example in case.examples:
        check(own_harness.made_real(operation, example))
    requests = valid_requests(own_harness.request_schema(case), case.examples, own_harness.https_url)
    settings(max_examples=20)(given(requests)(check))()
    assert successes


@each_operation
def test_an_invalid_request_is_refused_by_name_and_changes_nothing(shared_harness, case):
    operation, schema = case.operation, shared_harness.request_schema(case)
    requests = jsonschema.Draft202012Validator(schema)
    own_codes = {inner["x-error"] for _, inner in walk(schema) if "x-error" in inner}
    codes = own_codes | {"tool": {"invalid_argument"}, "rpc": {"invalid_params"}}.get(
        operation.kind, {"invalid_argument", "invalid_params"}
    )
    before, refused = shared_harness.state(), set()

    def check(request):
        for path, rule, broken in breakages(schema, request, schema.get("$defs", {})):
            is_text_anyway = operation.verb == "GET" and rule.startswith("type")
            if not path or (path, rule) in refused or is_text_anyway or requests.is_valid(broken):
                continue
            answer = shared_harness.call(operation, broken)
            assert isinstance(answer, CodedError), broken
            assert (answer.code in codes, answer.applied) == (True, "no"), (broken, answer)
            assert field_name(path) in answer.message, (broken, answer)
            refused.add((path, rule))

    for example in case.examples:
        check(example)
    settings(max_examples=3, phases=[Phase.generate])(given(full_requests(schema, shared_harness.https_url))(check))()
    assert {path[0] for path, _ in refused} >= set(schema["properties"])
    assert refused or (operation.kind == "rpc" and not schema["properties"])  # The data plane ignores unknown fields.
    assert shared_harness.state() == before
