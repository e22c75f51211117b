"""The command line: argument parsing and printing only."""

from deskspec.cli.main import main

__all__ = ["main"]
