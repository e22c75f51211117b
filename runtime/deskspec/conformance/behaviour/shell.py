"""Commands on the computer, and a scratch folder in its home."""

import base64
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from deskspec.conformance.check import Unverified, expect
from deskspec.conformance.subject import Subject
from deskspec.generated import computer, computer_exec, core, data_objects, intake


def fresh_name() -> str:
    return f"deskspec-check-{secrets.token_hex(6)}"


def run(
    subject: Subject, *argv: str, request_id: str | None = None, timeout_s: float = 30
) -> computer_exec.RunResponse:
    if not subject.declares(computer_exec.URI):
        raise Unverified(f"it needs to run commands, and the card doesn't declare {computer_exec.URI}")
    if subject.params(computer.URI).get("platform", {}).get("os") == "windows":
        raise Unverified("it needs a POSIX shell, and the computer runs Windows")
    return subject.client.computer_exec.run(argv=argv, request_id=request_id or fresh_name(), timeout_s=timeout_s)


def output(subject: Subject, *argv: str) -> str:
    """What a command prints, which must succeed."""
    result = run(subject, *argv)
    expect(
        result.exit_code == 0, f"`{argv[0]}`: expected exit code 0, saw {result.exit_code}: {last_error_line(result)}"
    )
    return result.stdout


def last_error_line(result: computer_exec.RunResponse) -> str:
    return result.stderr.strip().rpartition("\n")[2]


def require(subject: Subject, *programs: str) -> None:
    find = 'for program; do command -v "$program" >/dev/null || echo "$program"; done'
    try:
        missing = run(subject, "sh", "-c", find, "sh", *programs).stdout.split()
    except core.InvalidArgumentError:
        missing = ["sh"]
    if missing:
        raise Unverified(f"it needs {', '.join(missing)} on the computer's PATH")


@dataclass(frozen=True)
class Scratch:
    """A temporary folder in the computer's home."""

    subject: Subject
    folder: str
    """Relative to the home, where commands start."""

    def add(self, name: str, content: bytes) -> str:
        """Write a file by `data/add`, and give its path."""
        path = f"{self.folder}/{name}"
        file = core.FileWithBytes(bytes=base64.b64encode(content).decode())
        part = core.FilePart(kind="file", file=file, metadata={data_objects.URI: {"path": path}})
        self.subject.client.core.data_add(parts=[part])
        return path


@contextmanager
def scratch_folder(subject: Subject) -> Iterator[Scratch]:
    require(subject, "rm")
    if not subject.params(intake.URI).get("add"):
        raise Unverified(f"it needs to write files, and {intake.URI} offers no `add`")
    scratch = Scratch(subject, f".{fresh_name()}")
    try:
        yield scratch
    finally:
        output(subject, "rm", "-rf", "--", scratch.folder)
