"""Forking into a sandbox, while the guardian itself stays outside, where no program can see it."""

# ruff: noqa: PTH116  (pathlib would bring `re` and more into the guardian)

import errno
import fcntl
import os
import socket

from . import kernel

_NS_GET_USERNS = 0xB701


class Namespaces:
    """The namespaces of a sandbox's first process, except ours. They are held open, so its pid may be reused."""

    def __init__(self, init: int) -> None:
        self.init = init
        theirs = {
            kind: os.open(f"/proc/{init}/ns/{kind}", os.O_RDONLY)
            for kind in ("ipc", "uts", "net", "pid", "mnt", "user")
            if kind == "mnt" or not os.path.samestat(*(os.stat(f"/proc/{pid}/ns/{kind}") for pid in (init, "self")))
        }
        self._fds, self._pids = list(theirs.values()), theirs.get("pid")
        if "user" in theirs:
            # The right to enter comes from the user namespace that owns the rest. Bubblewrap may nest another in it.
            owner = fcntl.ioctl(theirs["mnt"], _NS_GET_USERNS)
            if os.path.sameopenfile(owner, theirs["user"]):
                os.close(self._fds.pop())
            self._fds.insert(0, owner)

    def fork(self, *, apart: bool = False) -> int:
        """Like `os.fork`. A pid namespace takes only the children of one who enters, so we adopt such a child.

        One that is `apart` gets a pid namespace of its own, so that nothing in the sandbox can see or signal it.
        """
        reader, writer = os.pipe()
        adopted, adopting = os.pipe()
        try:
            if go_between := os.fork():
                os.waitpid(go_between, 0)
                os.write(adopting, b".")
                os.set_blocking(reader, False)
                if (pid := int(os.read(reader, 32))) < 0:
                    raise OSError(-pid, os.strerror(-pid))
                return pid
            pid = -errno.EINVAL
            try:
                for fd in self._fds:
                    if not (apart and fd == self._pids):
                        kernel.enter_namespace(fd)
                if apart:
                    kernel.start_pid_namespace()
                kernel.seal()
                pid = os.fork()
            except OSError as error:
                pid = -(error.errno or errno.EINVAL)
            finally:
                if pid:
                    os.write(writer, b"%d" % pid)
                    os._exit(0)
            if apart:  # It is to die with the guardian, and not with the go-between.
                os.read(adopted, 1)
            return 0
        finally:
            for fd in (reader, writer, adopted, adopting):
                os.close(fd)

    def send_socket(self, connection: int) -> None:
        """Send a new TCP socket over `connection`. It belongs to the sandbox's network, whoever holds it."""
        if self.fork() == 0:
            try:
                made = socket.socket()
                socket.send_fds(socket.socket(fileno=connection), [b"."], [made.fileno()])
            finally:
                os._exit(0)
