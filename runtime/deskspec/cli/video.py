"""`deskspec video`."""

from pathlib import Path

import click


@click.group()
def video() -> None:
    """Work with screen recordings."""


@video.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="FILE", help="The MP4 to write.")
def join(folder: Path, out: Path) -> None:
    """Make one MP4 from a recording's FOLDER, even if its server was killed.

    FOLDER is a recording's own, a copy from a store, or a desktop's home that has just one. A missing or damaged
    segment gets a warning, and the rest is joined.
    """
    from deskspec.recording.join import join_recording

    joined = join_recording(folder, out)
    for problem in joined.problems:
        click.echo(f"deskspec: warning: {problem}", err=True)
    segments = f"{joined.segments} segment{'' if joined.segments == 1 else 's'}"
    method = "re-encoded" if joined.reencoded else "not re-encoded"
    click.echo(f"{joined.path}: {joined.seconds:.1f} s, {joined.width}x{joined.height}, from {segments}, {method}")
