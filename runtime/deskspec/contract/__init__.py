"""The base types of generated code: models, operations, handlers, transports and errors."""

from deskspec.contract.errors import Applied, CodedError, UsageError
from deskspec.contract.handler import Context, Handler
from deskspec.contract.model import (
    ABSENT,
    Absent,
    Image,
    JsonObject,
    Model,
    ModelWithImage,
    Nullable,
    OpenEnum,
    wire_default,
    wire_name,
)
from deskspec.contract.operation import AsyncTransport, Extension, Operation, Transport
from deskspec.contract.schemas import Schemas
from deskspec.contract.unions import branch

__all__ = [
    "ABSENT",
    "Absent",
    "Applied",
    "AsyncTransport",
    "CodedError",
    "Context",
    "Extension",
    "Handler",
    "Image",
    "JsonObject",
    "Model",
    "ModelWithImage",
    "Nullable",
    "OpenEnum",
    "Operation",
    "Schemas",
    "Transport",
    "UsageError",
    "branch",
    "wire_default",
    "wire_name",
]
