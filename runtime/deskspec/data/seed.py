"""Copying a seed folder into a home."""

import contextlib
import os
import shutil
import stat
from pathlib import Path

from deskspec.data.tree import ENTER, WRITE, Tree, closing, create, lstat, private_folder


def copy_into(tree: Tree, source: Path, folder: int) -> None:
    """Add what `folder` lacks. Links are copied as links, and FIFOs, sockets and devices are left out."""
    for entry in sorted(source.iterdir()):
        status, existing = entry.lstat(), lstat(folder, entry.name)
        if stat.S_ISDIR(status.st_mode):
            if os.path.samestat(status, tree.root.stat()) or (existing and not stat.S_ISDIR(existing.st_mode)):
                continue
            if not existing:
                tree.make_folder(folder, entry.name, status.st_mode | 0o700)
            with closing(tree.open_folder(folder, entry.name, ENTER | WRITE)) as inner:
                copy_into(tree, entry, inner)
        elif not existing:
            with contextlib.suppress(FileExistsError):
                if stat.S_ISLNK(status.st_mode):
                    _copy_link(tree, entry, folder)
                elif stat.S_ISREG(status.st_mode):
                    _copy_file(tree, entry, status, folder)


def _copy_link(tree: Tree, link: Path, folder: int) -> None:
    # A link changes owner by name, which is safe only where nobody can swap it for something of ours.
    with private_folder(folder) as scratch:
        os.symlink(link.readlink(), link.name, dir_fd=scratch)
        if tree.user:
            os.chown(link.name, tree.user.uid, tree.user.gid, dir_fd=scratch, follow_symlinks=False)
        os.link(link.name, link.name, src_dir_fd=scratch, dst_dir_fd=folder, follow_symlinks=False)


def _copy_file(tree: Tree, file: Path, status: os.stat_result, folder: int) -> None:
    with file.open("rb") as content, os.fdopen(create(folder, file.name), "wb") as copy:
        try:
            shutil.copyfileobj(content, copy)
            copy.flush()
            os.utime(copy.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
            tree.hand_over(copy.fileno(), status.st_mode)
        except BaseException:
            os.unlink(file.name, dir_fd=folder)
            raise
