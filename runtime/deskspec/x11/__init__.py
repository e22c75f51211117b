"""A virtual X display with a small desktop, and the Driver for it or for a display that is already running."""

from typing import TYPE_CHECKING

from deskspec._util.imports import lazy_exports

__all__ = ["X11Driver"]

if TYPE_CHECKING:
    from deskspec.x11.driver import X11Driver
else:
    # The driver brings numpy and the X libraries, which a look at `programs` shouldn't pay for.
    __getattr__ = lazy_exports(__name__, {".driver": __all__})
