"""Running commands, and the files that they share with the data plane."""

import time

from deskspec.conformance.behaviour.expecting import poll, refusal, same
from deskspec.conformance.behaviour.shell import fresh_name, output, require, run, scratch_folder
from deskspec.conformance.behaviour.window import Window
from deskspec.conformance.check import Check, NotApplicable, Unverified, expect
from deskspec.conformance.subject import Subject
from deskspec.generated import computer, computer_exec, core, data_objects, intake

_TIMEOUT_GRACE_S = 15
_MAX_FETCHED_BYTES = 64 << 20  # Filling a larger output limit would burden a real computer.


def reports_exactly(subject: Subject) -> None:
    require(subject)
    result = run(subject, "sh", "-c", r"printf 'out\n'; printf ' err' >&2; exit 3")
    seen = (result.exit_code, result.stdout, result.stderr, result.truncated, result.timed_out)
    same("exit code, stdout, stderr, `truncated` and `timed_out`", seen, (3, "out\n", " err", False, False))


def times_out(subject: Subject) -> None:
    require(subject, "sleep")
    began = time.monotonic()
    result = run(subject, "sleep", str(_TIMEOUT_GRACE_S + 5), timeout_s=1)
    took = time.monotonic() - began
    expect(took <= _TIMEOUT_GRACE_S, f"a timeout of 1 s: expected a reply in {_TIMEOUT_GRACE_S} s, saw {took:.0f} s")
    same("`timed_out` and `exit_code`", (result.timed_out, result.exit_code), (True, None))


def replays(subject: Subject) -> None:
    require(subject, "date")
    request_id = fresh_name()
    first, again = (run(subject, "sh", "-c", "echo $$; date +%s%N", request_id=request_id) for _ in range(2))
    same("the reply to a repeated `request_id`", again.to_wire(), first.to_wire())


def cuts_output(subject: Subject) -> None:
    require(subject, "head", "tr")
    limit = computer_exec.Params.from_wire(subject.params(computer_exec.URI)).max_output_bytes
    if limit > _MAX_FETCHED_BYTES:
        raise Unverified(f"`max_output_bytes` is {limit}, which is too much to fill")
    result = run(subject, "sh", "-c", rf"head -c {limit + 100} /dev/zero | tr '\0' x")
    same("the length of a long stdout, and `truncated`", (len(result.stdout), result.truncated), (limit, True))


def refuses_a_missing_program(subject: Subject) -> None:
    error = refusal("a missing program", lambda: run(subject, fresh_name()))
    # The client reads an error without a code as `internal`.
    expect(error.code != core.InternalError.code, f"a missing program: expected a code of its own, saw {error}")


def shares_one_user(subject: Subject) -> str:
    _skip_without_add(subject)
    require(subject, "id", "stat")
    user = output(subject, "id", "-u").strip()
    expect(user != "0", "the user of commands: expected any but root, saw root")
    path = subject.shared(scratch_folder).add("owned", b"")
    same("the owner of a file from data/add", output(subject, "stat", "-c", "%u", path).strip(), user)
    return f"user {user}"


def shows_files_to_programs(subject: Subject) -> None:
    _skip_without_add(subject)
    window, text = Window(subject), fresh_name()
    window.scratch.add("note", text.encode())
    same("the file, as a running program reads it", poll(lambda: window.ask("note"), lambda seen: seen == text), text)


def _skip_without_add(subject: Subject) -> None:
    if not subject.params(intake.URI).get("add"):
        raise NotApplicable("the computer takes no files")


_EXEC = (computer_exec.URI,)
_DATA = (intake.URI, data_objects.URI)

CHECKS = (
    Check("exec.result", "The exit code and both streams are exact", reports_exactly, "basic", _EXEC, _EXEC),
    Check("exec.timeout", "A command is stopped at its timeout", times_out, "basic", _EXEC, _EXEC),
    Check("exec.replay", "A repeated request id doesn't run again", replays, "basic", _EXEC, _EXEC),
    Check("exec.truncation", "Output is cut at the card's limit", cuts_output, "basic", _EXEC, _EXEC),
    Check("exec.missing", "A missing program is a coded error", refuses_a_missing_program, "basic", _EXEC, _EXEC),
    Check("exec.user", "Commands and files share a user who isn't root", shares_one_user, "full", _EXEC, _EXEC),
    Check("data.add", "A running program sees an added file", shows_files_to_programs, "full", _DATA, (computer.URI,)),
)
