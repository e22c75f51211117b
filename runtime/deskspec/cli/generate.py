"""`deskspec generate`."""

import signal
from contextlib import suppress
from pathlib import Path

import click

_CHECKOUT_SPEC = Path("spec")
_CHECKOUT_PACKAGE = Path("generated/deskspec/generated")
_CHECKOUT_GENERATOR = Path("codegen/deskspec/codegen")


@click.command()
@click.argument("spec", required=False, type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path, file_okay=False), metavar="DIR", help="The package's folder.")
@click.option("--check", is_flag=True, help="Write nothing, and fail if the package is stale.")
@click.option("--watch", is_flag=True, help="Generate again after each edit of the spec, until Ctrl-C.")
def generate(spec: Path | None, out: Path | None, check: bool, watch: bool) -> int:
    """Write the Python package of a spec.

    SPEC is a folder or one file; `spec` when left out. In deskspec's own checkout, --out may be left out too.
    """
    spec = spec or _CHECKOUT_SPEC
    if out is None and not (spec.resolve() == _CHECKOUT_SPEC.resolve() and _CHECKOUT_GENERATOR.is_dir()):
        raise click.UsageError("Say where the package goes, with --out DIR.")
    if check and watch:
        raise click.UsageError("Give --check or --watch, not both.")
    out = out or _CHECKOUT_PACKAGE
    return _watch(spec, out) if watch else _generate(spec, out, check=check)


def _watch(spec: Path, out: Path) -> int:
    from deskspec.codegen.spec import spec_files
    from deskspec.codegen.watch import edits
    from deskspec.contract import UsageError

    spec_files(spec)  # a mistyped path is refused, not watched
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.echo(f"Watching {spec}. Ctrl-C stops it.", err=True)
    with suppress(KeyboardInterrupt):
        for _ in edits(spec):
            try:
                _generate(spec, out, check=False)
            except UsageError as error:
                click.echo(f"deskspec: {error}", err=True)
    return 0


def _generate(spec: Path, out: Path, *, check: bool) -> int:
    from deskspec.codegen import SpecError, python_package

    try:
        package = python_package(spec, out)
    except SpecError as error:
        click.echo(error, err=True)
        return 1
    if check:
        drift = package.drift()
        for state, files in vars(drift).items():
            for file in files:
                click.echo(f"{out / file}: {state}", err=True)
        if drift:
            click.echo(f"{out} is stale; run `deskspec generate` without --check", err=True)
        return int(bool(drift))
    drift = package.write()
    for file in drift.orphaned:
        click.echo(f"{out / file}: wasn't generated, so it was left alone; --check fails until it is moved", err=True)
    click.echo(f"{out}: {len(drift.changed) + len(drift.missing)} files written")
    return 0
