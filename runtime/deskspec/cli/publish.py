"""`deskspec publish`."""

from pathlib import Path

import click

from deskspec.cli.outputs import deliver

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
    from deskspec.codegen.publish import publication

    return deliver(lambda: publication(spec, out, only), out, check=check)
