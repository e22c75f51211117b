"""Writing rows as JSON Lines or as Parquet, a few at a time."""

import json
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

import pybase64

from deskspec._util.imports import install_command
from deskspec.contract import JsonObject, UsageError
from deskspec.export.columns import IMAGES
from deskspec.export.rows import Row

Writer = Callable[[Iterable[Row], BinaryIO, JsonObject], None]
"""Takes the rows, the file and the columns' features."""

# A group is held in memory a few times over while it is written, and a reader must load a whole one.
_GROUP_BYTES = 16 * 2**20


def writer_for(out: Path) -> Writer:
    if out.suffix == ".jsonl":
        return _write_json_lines
    if out.suffix != ".parquet":
        raise UsageError(f"can't tell what to write to {out}; give a name that ends in .parquet or .jsonl")
    if find_spec("pyarrow") is None:
        raise UsageError(f"Parquet needs the extra `export`; run {install_command('export')}, or write .jsonl")
    return _write_parquet


def _write_json_lines(rows: Iterable[Row], file: BinaryIO, features: JsonObject) -> None:
    for row in rows:
        others = json.dumps({name: value for name, value in row.items() if name != IMAGES}, ensure_ascii=False)
        file.write(f'{others[:-1]}, "{IMAGES}": ['.encode())
        for number, path in enumerate(map(Path, row[IMAGES])):  # Base64 needs no escaping, which would be slow.
            file.write(f'{", " if number else ""}"data:image/{path.suffix[1:]};base64,'.encode())
            file.write(_spaced_base64(path.read_bytes()) + b'"')
        file.write(b"]}\n")


def _spaced_base64(data: bytes) -> bytes:
    """`datasets` takes a `data:` URL for a path, and collapses each `//`. Decoders of such URLs skip spaces."""
    return pybase64.b64encode(data).replace(b"//", b"/ /").replace(b"//", b"/ /")  # Twice, for longer runs.


def _write_parquet(rows: Iterable[Row], file: BinaryIO, features: JsonObject) -> None:
    import pyarrow
    import pyarrow.parquet

    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    schema = pyarrow.schema(list(_arrow_type(features)), metadata=metadata)
    group: list[Row] = []
    size = 0
    # Statistics would keep the largest and the smallest value of each group in memory until the end.
    with pyarrow.parquet.ParquetWriter(file, schema, write_statistics=False) as writer:
        for row in rows:
            images = [Path(path).read_bytes() for path in row[IMAGES]]
            size += len(repr(row)) + sum(map(len, images))
            group.append(row | {IMAGES: [{"bytes": image, "path": None} for image in images]})
            if size >= _GROUP_BYTES:
                writer.write_table(pyarrow.Table.from_pylist(group, schema))
                group, size = [], 0
        if group:
            writer.write_table(pyarrow.Table.from_pylist(group, schema))


def _arrow_type(feature: Any) -> Any:
    import pyarrow

    match feature:
        case [item]:
            return pyarrow.list_(_arrow_type(item))
        case {"_type": "Image"}:
            return pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})
        case {"_type": "Value"}:
            return pyarrow.type_for_alias(feature["dtype"])
    return pyarrow.struct({name: _arrow_type(inner) for name, inner in feature.items()})
