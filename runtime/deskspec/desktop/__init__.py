"""`Desktop`, and the three nested scopes in which one runs: machine, lease and boot."""

from typing import TYPE_CHECKING

from deskspec._util.imports import lazy_exports

__all__ = ["AsyncDesktopClient", "Desktop", "DesktopClient", "Sandbox"]

if TYPE_CHECKING:
    from deskspec.desktop.desktop import AsyncDesktopClient, Desktop, DesktopClient
    from deskspec.process.sandbox import Sandbox
else:
    # These bring the HTTP client, which `deskspec up` and `deskspec doctor` shouldn't pay for.
    __getattr__ = lazy_exports(
        __name__,
        {".desktop": ["AsyncDesktopClient", "Desktop", "DesktopClient"], "deskspec.process.sandbox": ["Sandbox"]},
    )
