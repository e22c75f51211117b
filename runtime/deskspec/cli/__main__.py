"""Runs the command as `python -m deskspec.cli`."""

from deskspec.cli import main

main()
