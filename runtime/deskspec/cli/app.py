"""`deskspec app`."""

import os
from pathlib import Path

import click

_folder = click.Path(path_type=Path, file_okay=False, resolve_path=True)


@click.group()
def app() -> None:
    """List apps, and install what one needs."""


@app.command("list")
def list_apps() -> None:
    """Show the apps that --app finds by name."""
    from deskspec.apps.catalog import named_apps
    from deskspec.apps.declaration import load_app
    from deskspec.contract import UsageError

    folders = named_apps(os.environ)
    width = max(map(len, folders), default=0)
    for name, folder in folders.items():
        try:
            detail = f"{load_app(folder, environ={}, complete=False).label}  {folder}"
        except UsageError as error:
            detail = f"broken: {error}"
        click.echo(f"{name:{width}}  {detail}")


@app.command()
@click.argument("name_or_dir")
@click.option("--dry-run", is_flag=True, help="List the stages, and change nothing.")
@click.option("--copy", is_flag=True, help="Install a copy that every user can read, and that --app finds by name.")
@click.option("--user", metavar="NAME", help="As root, who the scope `session` runs as.  [default: nobody]")
@click.option("--home", type=_folder, metavar="DIR", help="The home of the scope `session`.")
@click.option("--root", type=_folder, metavar="DIR", default="/", help="Put the system's files under DIR, not /.")
def install(name_or_dir: str, dry_run: bool, copy: bool, user: str | None, home: Path | None, root: Path) -> int:
    """Carry out an app's install description on this machine.

    It runs the app's scripts, so install only what you trust. Exits with 1 at the first stage that fails.
    """
    from deskspec.apps import install as installer
    from deskspec.apps.catalog import installed_folder
    from deskspec.apps.declaration import load_app
    from deskspec.process.user import session_user

    def announce(action: installer.InstallAction) -> None:
        state = "already done" if action.run is None else "would" if dry_run else "now"
        click.echo(f"{state}: {action.summary}")

    definition = load_app(name_or_dir, environ={}, complete=False)
    target = installer.InstallTarget(root, session_user(user), home)
    copy_to = (installed_folder(os.environ) / definition.name).resolve() if copy else None
    os.umask(0o022)  # The session's user, and apt's, must be able to read what is installed.
    try:
        installer.install(definition, target, announce, copy_to=copy_to, dry_run=dry_run)
    except installer.InstallError as error:
        click.echo(f"deskspec: {error}. Nothing after it was done; correct that and install again.", err=True)
        return 1
    if dry_run:
        click.echo("Nothing was changed.")
    else:
        click.echo(f"Installed. Start it with `deskspec up --app {definition.name if copy else name_or_dir}`.")
    return 0
