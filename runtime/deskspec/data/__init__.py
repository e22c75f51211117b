"""Files in and out of a session's home."""

from deskspec.data.declarations import DataObjects, FileTreeIntake
from deskspec.data.handler import HomeData
from deskspec.data.home import Home
from deskspec.data.staging import Staging
from deskspec.data.tree import PathError

__all__ = ["DataObjects", "FileTreeIntake", "Home", "HomeData", "PathError", "Staging"]
