"""`deskspec doctor`."""

import os
import shutil
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from deskspec.desktop.requirements import Finding


@click.command()
def doctor() -> int:
    """Say what a desktop lacks on this machine, and how to install it.

    Exits with 1 if a desktop can't start.
    """
    from deskspec.desktop.requirements import survey

    findings = survey()
    width = max(len(finding.name) for finding in findings)
    for finding in findings:
        state = click.style("ok     ", fg="green") if finding.location else click.style("missing", fg="red")
        detail = finding.location or (f"optional; without it {finding.loss}" if finding.loss else "required")
        click.echo(f"{state}  {finding.name:{width}}  {detail}")
    missing = [finding for finding in findings if not finding.location]
    click.echo(f"\n{_cure(missing)}" if missing else "\nNothing is missing. Start a desktop with `deskspec up`.")
    return int(any(finding.is_required for finding in missing))


def _cure(missing: "Sequence[Finding]") -> str:
    packages = " ".join(finding.package for finding in missing)
    if not shutil.which("apt-get"):
        return f"Install your system's equivalents of these Debian packages: {packages}"
    sudo = "sudo " if os.geteuid() else ""
    return f"To install what is missing:\n  {sudo}apt-get update && {sudo}apt-get install -y {packages}"
