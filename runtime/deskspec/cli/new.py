"""`deskspec new`."""

import shlex
from pathlib import Path

import click

from deskspec.cli.serving import own_command


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, file_okay=False), metavar="DIR")
def new(folder: Path) -> None:
    """Start an extension of your own.

    It writes a spec, its generated package, a handler and a test, all named after DIR. Nothing is overwritten.
    """
    from deskspec.codegen.scaffold import Scaffold

    scaffold = Scaffold(folder)
    for path in scaffold.write():
        click.echo(path)
    steps = (
        f"cd {shlex.quote(str(folder))}",
        "pytest",
        f"{own_command()} serve {scaffold.handler_module}:{scaffold.handler_class}",
        f"{own_command()} generate --out {scaffold.package}  # after each edit of the spec",
    )
    click.echo("\nNext:\n\n" + "\n".join(f"  {step}" for step in steps))
