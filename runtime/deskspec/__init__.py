"""A real Linux desktop for AI agents, over MCP. Each name here is imported on first use."""

import pkgutil
from typing import TYPE_CHECKING

# In a checkout, the package's parts are in four folders. The list is changed in place because `__spec__` shares it.
__path__[:] = pkgutil.extend_path(__path__, __name__)

__all__ = ["AsyncClient", "Client", "Desktop", "Pool", "Sandbox", "UsageError"]

if TYPE_CHECKING:
    from deskspec.client import AsyncClient, Client
    from deskspec.contract import UsageError
    from deskspec.desktop import Desktop, Sandbox
    from deskspec.fleet import Pool
else:
    from deskspec._util.imports import lazy_exports

    __getattr__ = lazy_exports(
        __name__,
        {
            ".client": ["AsyncClient", "Client"],
            ".contract": ["UsageError"],
            ".desktop": ["Desktop", "Sandbox"],
            ".fleet": ["Pool"],
        },
    )
