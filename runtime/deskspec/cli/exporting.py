"""`deskspec export`."""

import re
import sys
from pathlib import Path
from typing import Any

import click

EXIT_INCOMPLETE = 1


def _size(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9][0-9]{0,4})x([1-9][0-9]{0,4})", text)):
        raise click.BadParameter("give a width and a height, such as 1280x800.")
    return int(match[1]), int(match[2])


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="FILE", help="A .parquet or a .jsonl.")
@click.option("--format", metavar="NAME", help="Write chats: in a model's format, such as qwen-3, or as `recorded`.")
@click.option("--min-score", type=float, metavar="SCORE", help="Only episodes that scored at least this.")
@click.option("--max-score", type=float, metavar="SCORE", help="Only episodes that scored at most this.")
@click.option("--only", multiple=True, metavar="PATTERN", help="Only tasks whose id matches. It may be repeated.")
@click.option("--taken-over", is_flag=True, help="Also episodes in which a person had control, as demonstrations.")
@click.option("--size", callback=_size, metavar="WxH", help="Write every chat anew, as an adapter of this size would.")
@click.option("--system", metavar="TEXT", help="Write every chat anew, with this system prompt.")
@click.option("--steps-per-row", type=click.IntRange(1), metavar="N", help="Split each chat after this many replies.")
def export(folder: Path, out: Path, **options: Any) -> None:
    """Write a run, a FOLDER of episodes or one episode as training data.

    There is a row for each step, with what the agent saw and said. With --format, each episode is a chat. Invalid
    episodes are left out. If one is damaged or can't be written in the format, it is named, the rest are written, and
    the exit status is 1.
    """
    from deskspec.export import export
    from deskspec.generated.export_format import RECORDED_FORMAT

    if options["steps_per_row"] and options["format"] is None:
        raise click.UsageError("--steps-per-row splits a chat: give --format too.")
    for name in ("size", "system"):
        if options[name] and options["format"] in (None, RECORDED_FORMAT):
            raise click.UsageError(f"--{name} writes chats anew: give --format with a model's format, such as qwen-3.")
    exported = export(folder, out, **options)
    for problem in exported.problems:
        click.echo(f"deskspec: warning: left out {problem}", err=True)
    counts = f"{_counted(exported.rows, 'row')} from {_counted(exported.episodes, 'episode')}"
    left_out = f"; left out {exported.describe_left_out()}" if exported.left_out else ""
    sources = ", ".join(f"{count:,} from {name}" for name, count in exported.rewritten.most_common())
    rewritten = f"; rewrote {_counted(exported.rewritten.total(), 'episode')} ({sources})" if sources else ""
    click.echo(f"{out}: {counts}, {out.stat().st_size / 1e6:.1f} MB{rewritten}{left_out}")
    if exported.problems:
        sys.exit(EXIT_INCOMPLETE)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
