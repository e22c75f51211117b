"""Removing whatever a program left: read-only folders, special files, and trees of any depth. No link is followed."""

import os
import stat

from deskspec._util.files import draft_name
from deskspec.data.tree import FOLDER_FLAGS, closing, lstat


def remove(folder: int, name: str) -> None:
    """Deeper folders are moved up before they are emptied, so this needs no recursion and two descriptors."""
    if _unlink_unless_folder(folder, name):
        return
    with closing(os.open(name, FOLDER_FLAGS, dir_fd=folder)) as top:
        pending = _subfolders_left(top)
        while pending:
            emptied = pending.pop()
            with closing(os.open(emptied, FOLDER_FLAGS, dir_fd=top)) as inner:
                for subfolder in _subfolders_left(inner):
                    pending.append(draft_name())
                    os.rename(subfolder, pending[-1], src_dir_fd=inner, dst_dir_fd=top)
            os.rmdir(emptied, dir_fd=top)
    os.rmdir(name, dir_fd=folder)


def unlock(folder: int, name: str, status: os.stat_result) -> bool:
    """Let a folder's owner into it, and say whether that took a change. Root needs none, so no link can aim one."""
    is_locked = os.geteuid() != 0 and status.st_mode & stat.S_IRWXU != stat.S_IRWXU
    if is_locked:
        os.chmod(name, stat.S_IMODE(status.st_mode) | stat.S_IRWXU, dir_fd=folder)
    return is_locked


def names_in(folder: int) -> list[str]:
    return os.listdir(folder)


def _subfolders_left(folder: int) -> list[str]:
    return [name for name in names_in(folder) if not _unlink_unless_folder(folder, name)]


def _unlink_unless_folder(folder: int, name: str) -> bool:
    status = lstat(folder, name)
    if status and stat.S_ISDIR(status.st_mode):
        unlock(folder, name, status)
        return False
    if status:
        os.unlink(name, dir_fd=folder)
    return True
