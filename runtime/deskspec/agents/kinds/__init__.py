"""One module for each kind of agent, named as the spec names the kind. Each has an `ADAPTER`."""

import importlib

from deskspec.agents.adapter import CliAdapter
from deskspec.contract import UsageError
from deskspec.generated.agent_runs import SCHEMAS

__all__ = ["KINDS", "adapter_for"]

KINDS: tuple[str, ...] = tuple(SCHEMAS["Kind"]["enum"])


def adapter_for(kind: str) -> CliAdapter:
    if kind not in KINDS:
        raise UsageError(f"{kind!r} is not a kind of agent: choose from {', '.join(KINDS)}")
    adapter: CliAdapter = importlib.import_module(f"{__name__}.{kind}").ADAPTER
    return adapter
