"""Checking a spec. A rule is an id and a small function that yields places and messages."""

from deskspec.codegen.lint.run import FAULT_IDS, WARNING_IDS, checked_modules, lint_spec

__all__ = ["FAULT_IDS", "WARNING_IDS", "checked_modules", "lint_spec"]
