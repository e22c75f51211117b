"""`deskspec replay` and `deskspec video`."""

from pathlib import Path

import click


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE.html", help="Write one offline file, and exit.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="PORT", help="Serve on this port. Default: a free one.")
@click.option("--no-open", is_flag=True, help="Print the address without opening a browser.")
def replay(folder: Path, out: Path | None, port: int | None, no_open: bool) -> None:
    """Step through the episode in FOLDER in a browser.

    The page has the video, each call with its arguments, result and screenshots, the browser's events and the errors.
    It is served on loopback until Ctrl-C. The episode may be one whose server was killed. Given a state folder or its
    episodes/, it opens the newest episode.
    """
    if out and port is not None:
        raise click.UsageError("--out writes a file and --port serves: give one of them.")

    from deskspec.episodes.store import newest_episode
    from deskspec.viewer.replay import prepared_replay, serve_replay, write_replay

    if newest := newest_episode(folder):
        click.echo(f"deskspec: the newest episode is {newest}", err=True)
    with prepared_replay(newest or folder) as prepared:
        for problem in prepared.problems:
            click.echo(f"deskspec: warning: {problem}", err=True)
        if out:
            write_replay(prepared, out)
            click.echo(f"{out}: {out.stat().st_size / 1e6:.1f} MB")
        else:
            serve_replay(prepared, port=port or 0, announce=click.echo, open_browser=not no_open)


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
