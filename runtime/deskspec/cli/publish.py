"""`deskspec publish`."""

from pathlib import Path

import click

_DEFAULT_SPEC = Path("spec")
_FOLDERS = ("schemas", "vectors", "reference", "typescript")


@click.command()
@click.argument("spec", default=_DEFAULT_SPEC, type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(path_type=Path, file_okay=False), metavar="DIR", help="Where it all goes."
)
@click.option("--only", type=click.Choice(_FOLDERS), help="Write one folder alone, as DIR itself.")
@click.option("--check", is_flag=True, help="Write nothing, and fail if DIR is stale.")
def publish(spec: Path, out: Path, only: str | None, check: bool) -> int:
    """Write a spec's schemas, OpenAPI, vectors, reference and TypeScript.

    SPEC is a folder or one file; `spec` when left out.
    """
    from deskspec.codegen import SpecError
    from deskspec.codegen.publish import publication

    try:
        output = publication(spec, out, only)
    except SpecError as error:
        click.echo(error, err=True)
        return 1
    if check:
        drift = output.drift()
        for state, files in vars(drift).items():
            for file in files:
                click.echo(f"{out / file}: {state}", err=True)
        if drift:
            click.echo(f"{out} is stale; run `deskspec publish` without --check", err=True)
        return int(bool(drift))
    drift = output.write()
    for file in drift.orphaned:
        click.echo(f"{out / file}: wasn't generated, so it was left alone; --check fails until it is moved", err=True)
    click.echo(f"{out}: {len(drift.changed) + len(drift.missing)} files written")
    return 0
