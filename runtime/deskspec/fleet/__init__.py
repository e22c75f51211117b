"""Pools of desktops, on this machine or on a Ray cluster."""

from typing import TYPE_CHECKING

from deskspec._util.imports import lazy_exports

__all__ = ["LeaseEndedError", "Pool", "PoolError", "PoolTimeoutError", "RolloutResult"]

if TYPE_CHECKING:
    from deskspec.fleet.errors import LeaseEndedError, PoolError, PoolTimeoutError
    from deskspec.fleet.pool import Pool
    from deskspec.fleet.rollouts import RolloutResult
else:
    # A worker process imports this package too, and has no use for the HTTP client.
    __getattr__ = lazy_exports(
        __name__,
        {
            ".errors": ["LeaseEndedError", "PoolError", "PoolTimeoutError"],
            ".pool": ["Pool"],
            ".rollouts": ["RolloutResult"],
        },
    )
