"""The one place where an agent's CLI is started: under a guardian of its own, which leaves nothing behind."""

import asyncio
import contextlib
import os
import secrets
import shutil
import signal
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from deskspec._util.concurrency import run_shielded
from deskspec.agents.adapter import Invocation
from deskspec.agents.pipes import Stderr, Stdin, Stdout
from deskspec.contract import UsageError
from deskspec.process import Child, GuardianError, SpawnError
from deskspec.process.guardian import Guardian


class Process:
    """A running CLI. It ends by itself, on `cancel` or at its timeout, and all that it started ends with it."""

    def __init__(self, name: str, child: Child, stdin: Stdin, stdout: Stdout, stderr: Stderr) -> None:
        self.name, self.stdin, self.stdout, self.stderr = name, stdin, stdout, stderr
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

    def complaint(self) -> str | None:
        """What was wrong with the way that it exited, if anything was."""
        if self.exit_code == 0:
            return None
        if self.exit_code is None:
            how = "was lost, because its guardian died"
        elif self.exit_code < 0:
            how = f"was ended by signal {-self.exit_code} ({signal.strsignal(-self.exit_code)})"
        else:
            how = f"exited with status {self.exit_code}"
        said = self.stderr.text()
        return f"{self.name} {how}: {said}" if said else f"{self.name} {how}"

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
) -> AsyncIterator[Process]:
    """Start the CLI. Writing to its stdin is left to the caller. `wrap` gives what to run for its program."""
    program = find_executable(executable, env)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(lambda: run_shielded(asyncio.to_thread(shutil.rmtree, scratch, ignore_errors=True)))
        stdin = stack.enter_context(contextlib.closing(Stdin()))
        stdout = stack.enter_context(contextlib.closing(Stdout()))
        stderr = stack.enter_context(contextlib.closing(Stderr()))
        guardian = await stack.enter_async_context(Guardian())
        guardian.remove_on_abandon(scratch)
        await run_shielded(asyncio.to_thread(_fill, scratch, invocation.files))
        command = await run_shielded(asyncio.to_thread(wrap, program)) if wrap else [program]
        try:
            child = await guardian.spawn(
                [*command, *invocation.args],
                env={**env, "PWD": str(cwd), **invocation.env},  # OpenCode finds its project by PWD.
                cwd=cwd,
                stdin=stdin.theirs,
                stdout=stdout.theirs,
                stderr=stderr.theirs,
            )
        except SpawnError as error:
            raise UsageError(str(error)) from error
        for pipe in (stdin, stdout, stderr):
            pipe.close_theirs()
        process = Process(program.name, child, stdin, stdout, stderr)
        # Not a task group, which would wrap the caller's own exception in a group.
        supervisor = asyncio.create_task(process.supervise(guardian, timeout_s))
        try:
            yield process
        finally:
            process.cancel()
            if process.interruption:
                stdout.discard()
            await run_shielded(supervisor)


def _fill(scratch: Path, files: Mapping[str, str]) -> None:
    scratch.mkdir(0o700)
    for name, text in files.items():
        path = scratch / name
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600, exist_ok=False)
        path.write_text(text, encoding="utf-8")
