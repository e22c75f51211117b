"""`deskspec agent`."""

import json
import math
import os
import sys
from collections.abc import Collection, Coroutine
from contextlib import AbstractAsyncContextManager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import click
from click.core import ParameterSource

from deskspec.cli.model_options import MODEL_KINDS, MODEL_OPTIONS, model_options, take_given
from deskspec.cli.serving import options, run_until_signalled, server_options
from deskspec.cli.up import desktop_config, desktop_options

if TYPE_CHECKING:
    from deskspec.agents import Agent, RunOptions
    from deskspec.agents.targets import RunTarget
    from deskspec.agents.task import RecordedTask
    from deskspec.generated.agent_runs import Event
    from deskspec.generated.agent_task import ServedAgentInfo

_T = TypeVar("_T")

EXIT_FAILED = 1
_DEFAULT_MAX_STEPS = 50
_ONLY_FOR_CLIS = ("executable", "cwd", "effort", "denied_tools", "auto_approve", "session_id", "no_desktop")
_FROM_THE_MODEL = {"text", "thinking", "tool_call"}

_KINDS = "claude_code, codex, opencode, copilot_cli, cursor or pi."  # The spec's, which --help is too quick to load.
_cli_options = options(
    click.option("--executable", metavar="PATH", help="The agent's program, if it isn't the one on PATH."),
    click.option(
        "--cwd",
        metavar="DIR",
        help="The folder that the agent works in.  [default: this one, or with a desktop an empty one]",
    ),
)
_agent_options = options(click.option("--agent", "kind", required=True, metavar="KIND", help=_KINDS), _cli_options)
_model = click.option("--model", metavar="NAME", help="One of `deskspec agent models`.  [default: the agent's own]")
_run_options = options(
    _model,
    click.option("--effort", metavar="LEVEL", help="How hard it thinks, in the agent's own words, such as high."),
    click.option("--thinking", is_flag=True, help="Show and keep its reasoning too."),
    click.option("--timeout", "timeout_s", type=float, metavar="SECONDS", help="End a run that takes longer."),
    click.option(
        "--deny",
        "denied_tools",
        multiple=True,
        metavar="TOOL",
        help="Take away a tool of its own: bash, edit, read, web_search or web_fetch. May be repeated.",
    ),
    click.option("--auto-approve", is_flag=True, help="Approve every tool of its own."),
)


@click.group()
def agent() -> None:
    """Run a model or a coding agent on a desktop, or serve an agent over A2A."""


@agent.command()
@click.argument("prompt", metavar="TASK")
@click.option(
    "--agent", "kind", required=True, metavar="KIND", help=f"{_KINDS} Or KIND:MODEL, where KIND is {MODEL_KINDS}."
)
@_cli_options
@_run_options
@model_options
@click.option(
    "--max-steps", type=click.IntRange(1), metavar="N", help=f"A model's actions.  [default: {_DEFAULT_MAX_STEPS}]"
)
@click.option("--resume", "session_id", metavar="SESSION", help="Go on with an earlier conversation.")
@click.option("--json", "as_json", is_flag=True, help="Print the result and the episode's summary as JSON.")
@click.option("--url", help="Use this running desktop.")
@click.option("--token", help="Its control token. Found by itself for a desktop that you run on this machine.")
@click.option("--no-desktop", is_flag=True, help="Give the agent no desktop.")
@desktop_options
def run(
    prompt: str,
    kind: str,
    executable: str | None,
    as_json: bool,
    url: str | None,
    token: str | None,
    no_desktop: bool,
    **chosen: Any,
) -> int:
    """Give an agent a desktop and a TASK, print its answer, and keep the episode.

    A TASK of - is read from stdin. The episode goes to --state, by default ~/.local/state/deskspec. The exit status is
    1 if the run failed, the episode is invalid, or a person took over.

    With a desktop, the agent's CLI is kept from your files: it has its own login and settings, --cwd and
    --sandbox-read. --no-sandbox frees both it and the desktop.

    \b
      deskspec agent run --agent claude_code --app chromium "Find today's date on the web"
      deskspec agent run --agent qwen:Qwen/Qwen3-VL-8B-Instruct --base-url http://127.0.0.1:8000/v1 "Run date"
    """
    import asyncio

    from deskspec.agents.models import VENDORS
    from deskspec.agents.task import AgentTask
    from deskspec.cli.progress import ProgressPrinter

    kind, colon, model = kind.partition(":")
    if colon:
        if chosen["model"] is not None:
            raise click.UsageError("--agent names the model already: leave out --model.")
        chosen["model"] = model
    if kind in VENDORS:
        _refuse_given(_ONLY_FOR_CLIS, "a coding agent's CLI")
    else:
        chosen_agent = _cli_agent(kind, executable)
        _refuse_given((*MODEL_OPTIONS, "max_steps"), f"a model ({MODEL_KINDS})")
    for_model, max_steps = take_given(chosen, MODEL_OPTIONS), chosen.pop("max_steps") or _DEFAULT_MAX_STEPS
    # These two describe the desktop too.
    sandbox, readable = chosen["sandbox"], chosen["sandbox_read"]
    run_options = _take_run_options(chosen)
    run_options |= {"sandbox": sandbox if _is_given("sandbox") else None, "readable_paths": readable}
    chosen["sandbox"] = sandbox
    opening = _run_target(url, token, no_desktop, chosen)
    prompt = _read_task() if prompt == "-" else prompt
    if kind in VENDORS:
        task = _model_task(kind, prompt, for_model, run_options, max_steps)
    else:
        task = AgentTask(chosen_agent, prompt, run_options, has_desktop=not no_desktop)
    progress, seen = ProgressPrinter(), set[str]()

    async def show(event: "Event") -> None:
        seen.add(event.type)
        await asyncio.to_thread(progress.show, event)  # A stalled stderr must not stall the desktop.

    async def run_task() -> None:
        async with opening as target:
            await asyncio.to_thread(progress.begin, kind, target.view_url)
            await task.execute(target, show)

    try:
        _until_signalled(run_task())
    finally:
        if report := task.report:
            try:
                if as_json:
                    click.echo(json.dumps(report.to_wire()))
                elif report.result.status == "ok":
                    _print_exactly(report.result.text)
            finally:
                progress.end(report)
            is_refused = report.result.status == "failed" and not seen & _FROM_THE_MODEL
            if is_refused and run_options.get("model") and kind not in VENDORS:
                click.echo(f"If --model is the cause, `deskspec agent models --agent {kind}` lists them.", err=True)
    return 0 if report and report.result.status == "ok" and not report.episode_problem else EXIT_FAILED


@agent.command()
@_agent_options
@click.option("--timeout", "timeout_s", type=float, default=30, metavar="SECONDS", help="[default: 30]")
@click.option("--json", "as_json", is_flag=True, help="Print them as a JSON list.")
def models(kind: str, executable: str | None, cwd: str | None, timeout_s: float, as_json: bool) -> int:
    """List the models that an agent offers, one on each line."""
    from deskspec.agents import Agent, AgentError
    from deskspec.cli.progress import escape_controls
    from deskspec.process import GuardianError

    try:
        names = _until_signalled(Agent(kind, executable).list_models(cwd=cwd, timeout_s=timeout_s))
    except (AgentError, GuardianError) as error:
        click.echo(f"deskspec: {escape_controls(str(error))}", err=True)
        return EXIT_FAILED
    for line in [json.dumps(names)] if as_json else names:
        click.echo(escape_controls(line))
    if not names:
        click.echo(f"deskspec: {kind} offers no models; it may need a login", err=True)
    return 0


@agent.command()
@_agent_options
@_model
@click.option("--timeout", "timeout_s", type=float, default=60, metavar="SECONDS", help="[default: 60]")
@click.option("--json", "as_json", is_flag=True, help="Print the verdict as JSON.")
def health(kind: str, executable: str | None, as_json: bool, **chosen: Any) -> int:
    """Check that an agent answers a trivial prompt. This calls its model once."""
    from deskspec.agents import Agent
    from deskspec.cli.progress import escape_controls

    verdict = _until_signalled(Agent(kind, executable).health_check(**chosen))
    words = f"{kind} is healthy" if verdict.healthy else f"{kind} is not healthy: {verdict.reason}"
    click.echo(json.dumps(verdict.to_wire()) if as_json else escape_controls(words))
    return 0 if verdict.healthy else EXIT_FAILED


@agent.command()
@_agent_options
@_run_options
@click.option(
    "--sandbox/--no-sandbox", default=None, help="Keep the CLI from your files.  [default: once it has a server]"
)
@click.option("--sandbox-read", "readable_paths", multiple=True, metavar="PATH", help="A path that it may read there.")
@server_options(default_port="8000", protocol="A2A")
def serve(kind: str, executable: str | None, as_json: bool, verbose: bool, **chosen: Any) -> None:
    """Serve an agent over A2A until Ctrl-C.

    KIND may also be MODULE:OBJECT, an async function of your own.
    """
    import asyncio

    from deskspec.agents import Agent
    from deskspec.agents.a2a import serve_agent
    from deskspec.generated.agent_task import ServedAgentInfo

    if kind.endswith(".py"):
        raise click.UsageError(f"Name the async function in that file too: --agent {kind}:FUNCTION.")
    if ":" in kind and executable:
        raise click.UsageError("--executable is for a coding agent's CLI: leave it out.")
    timeout_s, mib = chosen.pop("timeout_s"), chosen.pop("max_body_mib")
    if timeout_s is not None and not 0 < timeout_s < math.inf:
        raise click.UsageError("--timeout takes a number of seconds above 0.")
    chosen |= {"timeout_seconds": timeout_s and math.ceil(timeout_s), "max_body_bytes": mib and mib * 2**20}
    is_open, model, run_options = chosen.pop("open"), chosen.pop("model"), _take_run_options(chosen)
    given = {name: value for name, value in chosen.items() if value is not None}
    stdout = sys.stdout

    async def serve_forever() -> None:
        source = kind if ":" in kind else Agent(kind, executable)
        async with serve_agent(source, is_open=is_open, model=model, run_options=run_options, **given) as served:
            info = ServedAgentInfo(**vars(served), pid=os.getpid())
            click.echo(json.dumps(info.to_wire()) if as_json else _welcome(info), stdout)
            await asyncio.Future()

    with redirect_stdout(sys.stderr if as_json else stdout):  # What an agent prints must not pass for the ready line.
        run_until_signalled(serve_forever(), verbose=verbose)


def _welcome(info: "ServedAgentInfo") -> str:
    facts = {"URL": info.url, "Agent token": info.agent_token, "Control token": info.control_token}
    lines = (f"  {label:<15}{value}\n" for label, value in facts.items())
    return "".join([click.style("The agent is ready for A2A clients.", bold=True), " Ctrl-C stops it.\n\n", *lines])


def _is_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT


def _refuse_given(names: Collection[str], meant_for: str) -> None:
    for option in click.get_current_context().command.params:
        if option.name in names and _is_given(option.name or ""):
            raise click.UsageError(f"{option.opts[0]} is for {meant_for}: leave it out.")


def _cli_agent(kind: str, executable: str | None) -> "Agent":
    from deskspec.agents import Agent
    from deskspec.contract import UsageError

    try:
        return Agent(kind, executable)
    except UsageError as error:
        raise UsageError(f"{error}; or for a model write KIND:MODEL, where KIND is {MODEL_KINDS}") from None


def _model_task(kind: str, prompt: str, given: dict[str, Any], run: "RunOptions", max_steps: int) -> "RecordedTask":
    from deskspec.agents.model_task import ModelTask
    from deskspec.agents.models.settings import ModelSettings

    settings = ModelSettings.of(kind, run["model"], given)
    settings.require_listener()
    return ModelTask(settings, prompt, max_steps=max_steps, timeout_s=run["timeout_s"], thinking=run["thinking"])


def _take_run_options(chosen: dict[str, Any]) -> "RunOptions":
    from deskspec.agents import RunOptions

    return cast("RunOptions", {name: chosen.pop(name) for name in RunOptions.__annotations__ if name in chosen})


def _run_target(
    url: str | None, token: str | None, no_desktop: bool, chosen: dict[str, Any]
) -> "AbstractAsyncContextManager[RunTarget]":
    """Nothing starts until it is entered."""
    from deskspec.agents import targets
    from deskspec.agents.paths import default_state

    if url is not None and no_desktop:
        raise click.UsageError("Give either --url or --no-desktop.")
    if token is not None and url is None:
        raise click.UsageError("--token goes with --url.")
    if url is None and not no_desktop:
        config = desktop_config(chosen, default_port=0)
        config.state = config.state or default_state()
        return targets.new_desktop(config)
    for option in click.get_current_context().command.params:
        name = option.name or ""
        if name in chosen and name not in ("state", "sandbox", "sandbox_read") and _is_given(name):
            flag = "--no-desktop" if no_desktop else "--url"
            raise click.UsageError(f"{option.opts[0]} describes a new desktop: leave out either it or {flag}.")
    state: Path = chosen["state"] or default_state()
    return targets.no_desktop(state) if url is None else targets.running_desktop(url, token, state)


def _read_task() -> str:
    if sys.stdin.isatty():
        click.echo("Type the task, then Ctrl-D.", err=True)
    try:
        return sys.stdin.buffer.read().decode()
    except UnicodeDecodeError as error:
        raise click.UsageError(f"The task on stdin isn't UTF-8, at byte {error.start}.") from None


def _print_exactly(answer: str) -> None:
    """A program gets the answer as it is. A terminal would obey its control characters."""
    from deskspec._util.text import valid_text
    from deskspec.cli.progress import escape_controls

    if answer:
        click.echo(valid_text(escape_controls(answer) if sys.stdout.isatty() else answer).encode())


def _until_signalled(work: Coroutine[Any, Any, _T]) -> _T:
    results: list[_T] = []

    async def keep() -> None:
        results.append(await work)

    run_until_signalled(keep(), verbose=False)
    if not results:
        raise click.Abort
    return results[0]
