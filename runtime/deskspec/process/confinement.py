"""Confining a session: in namespaces where the machine allows them, and otherwise with Landlock."""

import asyncio
import copy
import logging
import os
import shutil
import socket
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from deskspec.contract import UsageError
from deskspec.generated.sites import MAX_SITES
from deskspec.process.bubblewrap import LOOPBACK, NoNamespacesError, in_namespaces
from deskspec.process.daemon import landlock
from deskspec.process.guardian import Limits
from deskspec.process.mounts import INNER_HOME, SCRATCH, Mounts, accounts_with_home
from deskspec.process.sandbox import Sandbox
from deskspec.process.session import RunningSandbox, Session

logger = logging.getLogger(__name__)

_RESOLVER = Path("/etc/resolv.conf")  # Often a link into /run.
_DEVICES = tuple(Path("/dev", name) for name in ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts"))


class NoSandboxError(UsageError):
    """This machine can't confine a session."""


@asynccontextmanager
async def confined(
    session: Session,
    sandbox: Sandbox,
    *,
    shown: Sequence[Path] = (),
    hidden: Sequence[Path] = (),
    own_ports: Sequence[int] = (),
    locked_files: Mapping[Path, bytes] | None = None,
    home_alias: Path | None = None,
) -> AsyncIterator[None]:
    """From here on the session starts its programs in a sandbox. `own_ports` are those that its apps listen on.

    With `locked_files`, the sandbox has those in its system folders, and no terminals. `home_alias` is the path outside
    by which its programs also reach the home, if that isn't where the home is now.
    """
    if (uid := session.user.uid if session.user else os.geteuid()) == 0:
        raise UsageError("a sandbox can't hold a session that is root: name another --user, or give --no-sandbox")
    async with AsyncExitStack() as stack:
        protected = Path(tempfile.mkdtemp(prefix="deskspec-run-", dir=session.runtime_dir.parent))
        stack.callback(shutil.rmtree, protected, ignore_errors=True)
        session.guardian.remove_on_abandon(protected)
        await asyncio.to_thread(protected.chmod, 0o755 if session.user else 0o700)  # Its files are the user's alone.
        mounts = await asyncio.to_thread(_plan_mounts, session, sandbox, [*shown, protected], hidden)
        if locked_files is not None:
            await asyncio.to_thread(_lock, mounts, locked_files, protected)
        in_place = copy.deepcopy(mounts)  # Landlock can move nothing.
        is_moved = await asyncio.to_thread(_move_home, mounts, session.home, home_alias, uid, protected)
        try:
            init = await stack.enter_async_context(in_namespaces(session.guardian, sandbox, mounts))
        except NoNamespacesError as error:
            if locked_files is not None:
                raise UsageError(
                    f"a locked desktop needs the sandbox's namespaces ({error}): allow them, or leave out --locked"
                ) from None
            spare = [stack.enter_context(socket.socket()) for _ in range(0 if sandbox.network else MAX_SITES)]
            for listener in spare:
                listener.bind((LOOPBACK, 0))
            ports = [*own_ports, *(listener.getsockname()[1] for listener in spare)]
            limits = await asyncio.to_thread(_landlock_limits, sandbox, in_place, ports, str(error))
            session.sandbox = RunningSandbox(None, {}, protected, limits, spare_listeners=spare)
            session.env["TMPDIR"] = str(session.runtime_dir)
        else:
            # Abstract sockets belong to the network, so with the machine's they would lead to its other X servers.
            needs_scope = sandbox.network and landlock.version() >= landlock.WITH_SCOPES
            scoped = Limits(None, landlock.ABSTRACT_SOCKETS, None) if needs_scope else None
            scratch = {folder: mounts.names_in(folder) for folder in SCRATCH}
            links = {folder: mounts.links_in(folder) for folder in SCRATCH}
            home = INNER_HOME if is_moved else None
            session.sandbox = RunningSandbox(init, scratch, protected, scoped, home, links, not sandbox.network)
            session.env["HOME"] = str(session.inner_home)
        yield


def _plan_mounts(session: Session, sandbox: Sandbox, shown: Sequence[Path], hidden: Sequence[Path]) -> Mounts:
    resolver = [_RESOLVER] if sandbox.network and _RESOLVER.is_symlink() and _RESOLVER.exists() else []
    return Mounts([session.home, session.runtime_dir], [*resolver, *shown, *map(Path, sandbox.read_only)], hidden)


def _move_home(mounts: Mounts, home: Path, alias: Path | None, uid: int, protected: Path) -> bool:
    accounts = None
    if (content := accounts_with_home(uid)) is not None:
        accounts = protected / "passwd"
        accounts.write_bytes(content)
        accounts.chmod(0o644)
    return mounts.move_home(home, accounts, alias)


def _lock(mounts: Mounts, files: Mapping[Path, bytes], protected: Path) -> None:
    sources = {place: protected / f"locked-{index}" for index, place in enumerate(files)}
    for place, source in sources.items():
        source.write_bytes(files[place])
        source.chmod(0o755)
    mounts.lock(sources)


def _landlock_limits(sandbox: Sandbox, mounts: Mounts, own_ports: Sequence[int], why: str) -> Limits:
    version = landlock.version()
    if not version or (version < landlock.WITH_TCP and not sandbox.network):
        lack = "this kernel's Landlock can't turn the network off" if version else "this kernel has no Landlock"
        raise NoSandboxError(f"the sandbox can't start ({why}), and {lack}: allow either, or give --no-sandbox")
    logger.debug("the sandbox uses Landlock %d, since %s", version, why)
    readable, writable = mounts.paths()
    files = ([*map(os.fsencode, readable), b"/proc"], [*map(os.fsencode, (*writable, *_DEVICES))])
    ports = None if sandbox.network else [*sandbox.ports, *own_ports]
    return Limits(files, landlock.ABSTRACT_SOCKETS | landlock.SIGNALS, ports)
