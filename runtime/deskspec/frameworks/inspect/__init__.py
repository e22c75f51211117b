"""A suite as an Inspect AI task. Importing this registers the task and its sandbox with Inspect."""

from deskspec._util.imports import install_command

try:
    import inspect_ai  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"deskspec.frameworks.inspect needs Inspect AI; run: {install_command('inspect')}", name=error.name
    ) from error

from deskspec.frameworks.inspect.reducers import passes
from deskspec.frameworks.inspect.task import desktop_task, desktop_tools

__all__ = ["desktop_task", "desktop_tools", "passes"]
