"""The one place where an agent's CLI is started: under a guardian of its own, which leaves nothing behind."""

import asyncio
import contextlib
import io
import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from deskspec._util.concurrency import TaskScope, run_blocking, run_shielded
from deskspec._util.text import describe_exit
from deskspec.agents.adapter import Invocation
from deskspec.contract import UsageError
from deskspec.process import Child, GuardianError, SpawnError
from deskspec.process.guardian import Guardian
from deskspec.process.pipes import PipeReader

_STDERR_END_BYTES = 500  # Kept of each end: the cause tends to be first or last.
_COLOUR = re.compile(rb"\x1b\[[0-9;:]*m")


class Stdin:
    """A pipe to a child, which is given `reader`. It takes any amount at once, and sends it as the child reads."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        self.reader, self._writer = io.FileIO(reader), io.FileIO(writer, "w")
        self._unsent = bytearray()
        self._is_complete = False

    def write(self, text: str, *, is_last: bool = False) -> None:
        if not self._writer.closed:
            self._unsent += text.encode()
            self._is_complete = is_last
            self._loop.add_writer(self._writer.fileno(), self._send)

    def close(self) -> None:
        if not self._writer.closed:
            self._loop.remove_writer(self._writer.fileno())
        self._writer.close()
        self.reader.close()

    def _send(self) -> None:
        try:
            del self._unsent[: self._writer.write(self._unsent) or 0]
        except BrokenPipeError:  # Its exit status will say why.
            self._unsent.clear()
        if not self._unsent:
            self._loop.remove_writer(self._writer.fileno())
            if self._is_complete:
                self.close()


class CliProcess:
    """A running CLI. It ends by itself, on `cancel` or at its timeout, and all that it started ends with it."""

    def __init__(self, name: str, child: Child, stdin: Stdin, stdout: PipeReader, stderr: PipeReader) -> None:
        self.name, self.stdin, self.stdout, self._stderr = name, stdin, stdout, stderr
        self.interruption: Literal["cancelled", "timed_out"] | None = None
        self.duration_s = 0.0
        self._child = child
        self._must_end, self._has_ended = asyncio.Event(), asyncio.Event()

    @property
    def exit_code(self) -> int | None:
        return self._child.returncode

    def cancel(self) -> None:
        self._interrupt("cancelled")

    async def wait(self) -> None:
        await self._has_ended.wait()

    def exit_error(self) -> str | None:
        """How it failed, with what it wrote to stderr. None if it exited with 0."""
        if self.exit_code == 0:
            return None
        how = "was lost, because its guardian died" if self.exit_code is None else describe_exit(self.exit_code)
        return f"{self.name} {how}: {text}" if (text := self.stderr_text()) else f"{self.name} {how}"

    def stderr_text(self) -> str:
        self._stderr.poll()
        kept = self._stderr.head + (b" [...] " if self._stderr.truncated else b"") + self._stderr.tail
        return _COLOUR.sub(b"", kept).decode(errors="replace").strip()

    async def supervise(self, guardian: Guardian, timeout_s: float | None) -> None:
        """This runs beside the reader, so the timeout holds whether or not anyone reads."""
        began = time.monotonic()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._await_exit())
                try:
                    await asyncio.wait_for(self._must_end.wait(), timeout_s)
                except TimeoutError:
                    self._interrupt("timed_out")
                with contextlib.suppress(GuardianError):
                    await guardian.end_all()
        finally:
            self.duration_s = time.monotonic() - began
            self.stdout.expect_no_more()
            self._has_ended.set()

    async def _await_exit(self) -> None:
        with contextlib.suppress(GuardianError):
            await self._child.wait()
        self._must_end.set()

    def _interrupt(self, why: Literal["cancelled", "timed_out"]) -> None:
        if not self._must_end.is_set():
            self.interruption = why
            self._must_end.set()


def scratch_path() -> Path:
    """A name for a run's private folder. Nothing is made until the run has passed its checks."""
    return Path(tempfile.gettempdir(), f"deskspec-agent-{secrets.token_hex(8)}")


def find_executable(name: str, env: Mapping[str, str]) -> Path:
    """A bare name is looked for on the run's PATH, or on the caller's if the run has none."""
    if found := shutil.which(name, path=env.get("PATH")):
        return Path(found).absolute()
    if os.sep not in name:
        raise UsageError(f"the program {name!r} was not found on PATH: install it, or give the path of its executable")
    raise UsageError(f"the program {name!r} {'is not executable' if Path(name).exists() else 'was not found'}")


@contextlib.asynccontextmanager
async def launch(
    executable: str,
    invocation: Invocation,
    cwd: Path,
    env: Mapping[str, str],
    scratch: Path,
    timeout_s: float | None,
    wrap: Callable[[Path], Sequence[str | Path]] | None = None,
) -> AsyncIterator[CliProcess]:
    """Start the CLI. Writing to its stdin is left to the caller. `wrap` gives what to run for its program."""
    program = find_executable(executable, env)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(run_blocking, shutil.rmtree, scratch, ignore_errors=True)
        stdin = stack.enter_context(contextlib.closing(Stdin()))
        stdout = stack.enter_context(PipeReader())
        stderr = stack.enter_context(PipeReader().keep(head=_STDERR_END_BYTES, tail=_STDERR_END_BYTES))
        guardian = await stack.enter_async_context(Guardian())
        guardian.remove_on_abandon(scratch)
        await run_blocking(_write_files, scratch, invocation.files)
        command = await run_blocking(wrap, program) if wrap else [program]
        try:
            child = await guardian.spawn(
                [*command, *invocation.args],
                env={**env, "PWD": str(cwd), **invocation.env},  # OpenCode finds its project by PWD.
                cwd=cwd,
                stdin=stdin.reader.fileno(),
                stdout=stdout.writer,
                stderr=stderr.writer,
            )
        except SpawnError as error:
            raise UsageError(str(error)) from error
        stdin.reader.close()
        stdout.close_writer()
        stderr.close_writer()
        process = CliProcess(program.name, child, stdin, stdout, stderr)
        tasks = await stack.enter_async_context(TaskScope("the agent's CLI"))
        supervisor = tasks.start(process.supervise(guardian, timeout_s), awaited=True)
        try:
            yield process
        finally:
            process.cancel()
            if process.interruption:
                stdout.keep()  # Drops the rest, so that the CLI can't block on the pipe as it exits.
            await run_shielded(supervisor)


def _write_files(scratch: Path, files: Mapping[str, str]) -> None:
    scratch.mkdir(0o700)
    for name, text in files.items():
        path = scratch / name
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600, exist_ok=False)
        path.write_text(text, encoding="utf-8")
