"""Files in and out of a session's home."""

from deskspec.data.connections import TransferSettings
from deskspec.data.declarations import DataObjects, FileTreeIntake
from deskspec.data.handler import HomeData
from deskspec.data.home import Home
from deskspec.data.staging import Staging
from deskspec.data.tree import PathError
from deskspec.data.uploads import NamespaceUploader, upload_object

__all__ = [
    "DataObjects",
    "FileTreeIntake",
    "Home",
    "HomeData",
    "NamespaceUploader",
    "PathError",
    "Staging",
    "TransferSettings",
    "upload_object",
]
