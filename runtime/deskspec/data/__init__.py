"""Files in and out of a session's home."""

from deskspec.data.adding import add_files
from deskspec.data.connections import Connections, TransferSettings
from deskspec.data.declarations import DataObjects, FileTreeIntake
from deskspec.data.handler import HomeData
from deskspec.data.home import Home
from deskspec.data.incoming import Incoming
from deskspec.data.staging import Staging
from deskspec.data.tree import PathError, is_under
from deskspec.data.uploads import NamespaceUploader, upload_object

__all__ = [
    "Connections",
    "DataObjects",
    "FileTreeIntake",
    "Home",
    "HomeData",
    "Incoming",
    "NamespaceUploader",
    "PathError",
    "Staging",
    "TransferSettings",
    "add_files",
    "is_under",
    "upload_object",
]
