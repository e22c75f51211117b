"""The types of an export's columns, worked out from the spec's rows."""

from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from deskspec.contract import JsonObject, Model
from deskspec.generated.export_format import ChatRow, StepRow

IMAGES = "images"
_SCALARS = {str: "string", int: "int64", float: "float64", bool: "bool"}


def features(*, chat: bool = False) -> JsonObject:
    """The columns as `datasets.Features.from_dict` takes them. Parquet holds them itself, and JSON Lines can't."""
    columns: JsonObject = _feature(ChatRow if chat else StepRow)
    return columns | {IMAGES: [{"_type": "Image"}]}


def _feature(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        return _feature(next(argument for argument in arguments if argument is not NoneType))
    if origin is list:
        return [_feature(arguments[0])]  # Every version of `datasets` reads this form of a list.
    if issubclass(annotation, Model):
        annotation.model_rebuild()
        return {name: _feature(field.annotation) for name, field in annotation.model_fields.items()}
    return {"dtype": _SCALARS[annotation], "_type": "Value"}
