"""The benchmark's parts. Each is a module with `async def measure(options: Options) -> Report`."""

from collections.abc import Callable, Coroutine, Mapping

from bench.parts import (
    calls,
    elements,
    episodes,
    evaluating,
    generating,
    keyboard,
    memory,
    native_elements,
    pool,
    recorders,
    recording,
    reset,
    scaling,
    stages,
    staleness,
    start,
    steps,
    watching,
)
from bench.report import Options, Report

__all__ = ["ON_REQUEST", "PARTS"]

PARTS: Mapping[str, Callable[[Options], Coroutine[None, None, Report]]] = {
    "calls": calls.measure,
    "start": start.measure,
    "typing": keyboard.measure,
    "steps": steps.measure,
    "episodes": episodes.measure,
    "elements": elements.measure,
    "staleness": staleness.measure,
    "recording": recording.measure,
    "watching": watching.measure,
    "memory": memory.measure,
    "native-elements": native_elements.measure,
    "reset": reset.measure,
    "scaling": scaling.measure,
    "pool": pool.measure,
    "evaluating": evaluating.measure,
    "generating": generating.measure,
    "recorders": recorders.measure,
    "stages": stages.measure,
}
"""By the name that `--only` takes, which also marks the part's table in the docs."""

ON_REQUEST = frozenset({"generating", "recorders", "stages", "staleness"})
"""Left out unless `--only` names them."""
