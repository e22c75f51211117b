"""What a computer offers: readiness, its tools, who may call them, its data and its skill."""

from deskspec.conformance.behaviour.expecting import poll, refused, same
from deskspec.conformance.behaviour.pictures import picture_of
from deskspec.conformance.behaviour.shell import fresh_name
from deskspec.conformance.check import Check, NotApplicable, Unverified, expect
from deskspec.conformance.subject import Subject
from deskspec.conformance.wire import ToolSession
from deskspec.contract import Extension
from deskspec.generated import (
    computer,
    computer_keyboard,
    computer_pointer,
    computer_ready,
    core,
    data_objects,
    disable_tool,
    enable_tool,
    intake,
    skill,
)


def turns_ready(subject: Subject) -> None:
    expect(subject.declares(computer_ready.URI), f"the card: expected {computer_ready.URI}, saw no such entry")
    status = poll(subject.client.computer_ready.status, lambda status: status.ready, subject.timeout_s)
    failing = "; ".join(f"{check.name}: {check.detail}" for check in status.checks if not check.ok)
    expect(status.ready, f"expected `ready` within {subject.timeout_s:g} s, saw it false ({failing})")
    picture_of(subject.client.computer.screenshot())


def lists_its_tools(subject: Subject) -> None:
    groups = (computer_pointer.EXTENSION, computer_keyboard.EXTENSION)
    if not any(map(subject.declares, (computer.URI, computer_ready.URI, computer_pointer.URI, computer_keyboard.URI))):
        raise NotApplicable("the card declares no computer")
    expect(subject.declares(computer.URI), f"the card: expected {computer.URI}, saw only extensions of it")
    listed = ToolSession(subject).listed()
    for name in _tools_of(computer.EXTENSION):
        expect(name in listed, f"tools/list: expected {name}, saw {sorted(listed)}")
        for schema in ("inputSchema", "outputSchema"):
            expect(listed[name].get(schema), f"{name}: expected an {schema}, saw none")
    for group in groups:
        names = _tools_of(group)
        expected = names if subject.declares(group.uri or "") else []
        same(f"the listed tools of {group.uri}", [name for name in names if name in listed], expected)


def _tools_of(extension: Extension) -> list[str]:
    return [operation.name for operation in extension.operations if operation.kind == "tool"]


def disables_for_one_role(subject: Subject) -> None:
    role, tool = fresh_name(), computer.WAIT.name
    session, other = ToolSession(subject, role), ToolSession(subject, fresh_name())
    if tool not in session.listed():
        raise Unverified(f"{tool} is already disabled for every role")
    try:
        subject.client.disable_tool.disable(role=role, tools=[tool])
        expect(tool not in session.listed(), f"tools/list: expected no {tool} once it is disabled, saw it listed")
        refused(f"a disabled {tool}", core.PermissionDeniedError, lambda: session.client.computer.wait(ms=0))
        expect(tool in other.listed(), f"another role's tools/list: expected {tool}, saw it missing")
        other.client.computer.wait(ms=0)
    finally:
        subject.client.enable_tool.enable(role=role, tools=[tool])
    expect(tool in session.listed(), f"tools/list: expected {tool} once it is enabled again, saw it missing")
    session.client.computer.wait(ms=0)


def exports_parts(subject: Subject) -> str:
    try:
        return f"{len(subject.client.core.data_get().parts)} parts"
    except core.RequestTooLargeError as error:
        raise Unverified(f"the computer's data is too large to come inline: {error.message}") from error


def names_its_skill(subject: Subject) -> None:
    name = "probe-skill"
    reply = subject.client.skill.get(name=name)
    same("the skill's name", reply.name, name)
    head = f"---\nname: {name}\n"
    same("the start of `skill_md`", reply.skill_md[: len(head)], head)
    expect(reply.description.strip(), "the skill's description: expected some text, saw none")


_COMPUTER = (computer.URI,)
_ACCESS = (disable_tool.URI, enable_tool.URI)

CHECKS = (
    Check(
        "computer.ready",
        "It turns ready, and takes a screenshot",
        turns_ready,
        "basic",
        (computer_ready.URI,),
        _COMPUTER,
    ),
    Check("computer.tools", "The listed tools match the card's extensions", lists_its_tools, "basic", _COMPUTER),
    Check(
        "access.role",
        "A tool can be disabled for one role",
        disables_for_one_role,
        "basic",
        _ACCESS,
        _COMPUTER + _ACCESS,
    ),
    Check("data.get", "data/get gives parts", exports_parts, "basic", (intake.URI, data_objects.URI), _COMPUTER),
    Check("skill.get", "The skill takes the caller's name", names_its_skill, "basic", (skill.URI,), (skill.URI,)),
)
