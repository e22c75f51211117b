"""A plan is a generator that yields what it needs done, so that the sync and the async adapter share all logic."""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, cast

from deskspec.client import generators
from deskspec.contract import AsyncTransport, Model, Operation, Transport
from deskspec.contract.operation import ResponseT

_T = TypeVar("_T")


@dataclass(frozen=True)
class Call:
    """A step of a plan: one request to the desktop."""

    operation: Operation[Any, Any]
    request: Model


_Step: TypeAlias = Call | Callable[[], object]
Plan: TypeAlias = Generator[_Step, Any, _T]
"""Yields calls and blocking work. It is sent each one's result, or thrown its exception."""


def call(operation: Operation[Any, ResponseT], **arguments: object) -> Plan[ResponseT]:
    return cast(ResponseT, (yield Call(operation, operation.request.unchecked(**arguments))))


def blocking(work: Callable[[], _T]) -> Plan[_T]:
    return cast(_T, (yield work))


def run(plan: Plan[_T], transport: Transport) -> _T:
    def perform(step: _Step) -> object:
        return transport.call(step.operation, step.request) if isinstance(step, Call) else step()

    return generators.run(plan, perform)


async def run_async(plan: Plan[_T], transport: AsyncTransport) -> _T:
    def perform(step: _Step) -> Awaitable[object]:
        return transport.call(step.operation, step.request) if isinstance(step, Call) else asyncio.to_thread(step)

    return await generators.run_async(plan, perform)
