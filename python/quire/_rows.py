"""Whatever holds rows, as an Arrow stream to write."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from quire import _values

if TYPE_CHECKING:
    import pyarrow as pa

_GATHERED_ROWS = 65_536


@contextlib.contextmanager
def export_stream(data: Any) -> Iterator[object]:
    """Yields the capsule of anything that `quire.write` accepts.

    The C interface reduces an exception to text, so one that `data` raises is kept, and raised
    again in place of the failure that it caused.
    """
    import pyarrow as pa

    if isinstance(data, pa.Table | pa.RecordBatch):  # These raise nothing.
        yield data.__arrow_c_stream__()
        return
    raised: list[BaseException] = []

    def watch(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        try:
            yield from batches
        except GeneratorExit:
            raise
        except BaseException as error:
            raised.append(error)
            raise

    reader = _reader(data)
    try:
        yield pa.RecordBatchReader.from_batches(reader.schema, watch(reader)).__arrow_c_stream__()
    except Exception:
        if raised:
            raise raised[0] from None
        raise


def detached(piece: Any) -> Any:
    """A copy of columns that Arrow would only point to, for a caller that may fill them again."""
    if isinstance(piece, Mapping):
        return {name: detached(column) for name, column in piece.items()}
    return piece.copy() if hasattr(piece, "__array__") and hasattr(piece, "copy") else piece


def _is_a(data: Any, package: str, kind: str) -> bool:
    """Imports nothing: a package that is not loaded has made no objects."""
    return package in sys.modules and isinstance(data, getattr(sys.modules[package], kind))


def _reader(data: Any) -> pa.RecordBatchReader:
    import pyarrow as pa

    if isinstance(data, pa.RecordBatchReader):
        return data
    if isinstance(data, Mapping):
        return _values.from_columns(data).to_reader()
    if _is_a(data, "pandas", "DataFrame"):
        return _values.from_pandas(data).to_reader()
    if _is_a(data, "polars", "DataFrame"):
        _check_polars(data)
    if _is_a(data, "pandas", "Series") or _is_a(data, "polars", "Series"):
        raise TypeError("expected a data frame, not a series: `to_frame()` makes one")
    if hasattr(data, "__arrow_c_stream__"):
        return pa.RecordBatchReader.from_stream(data)
    if _is_a(data, "polars", "LazyFrame"):
        return _chain(itertools.chain([data.clear().collect()], data.collect_batches()))
    if hasattr(data, "to_arrow_reader"):  # A DuckDB connection after `execute`.
        return data.to_arrow_reader()
    if isinstance(data, str | os.PathLike):
        raise TypeError(
            "expected rows, not a path: the command `quire convert` reads other formats"
        )
    if isinstance(data, Iterable) and not isinstance(data, bytes):
        return _chain(_pieces(data))
    raise TypeError(
        "expected a table, a data frame or an Arrow stream, an iterable of those, a dict of columns"
        f" or dicts that are rows, not {type(data).__name__}"
    )


def _check_polars(frame: Any) -> None:
    """Polars would hand over the addresses of objects, and a type that Arrow does not know."""
    for name, dtype in frame.schema.items():
        if str(dtype) in ("Object", "Int128", "UInt128"):
            raise TypeError(f"column {name!r} is of Polars' type {dtype}, which Arrow lacks")


def _pieces(data: Iterable[Any]) -> Iterator[Any]:
    """The items as they are or, if they are dicts and so rows, gathered into tables."""
    if isinstance(data, Sequence) and data and isinstance(data[0], Mapping):
        yield _values.from_rows(data)
        return
    items = iter(data)
    for first in items:
        if isinstance(first, tuple):
            raise TypeError("a tuple names no columns: give each row as a dict")
        items = itertools.chain([first], items)
        yield from _gathered(items) if isinstance(first, Mapping) else items
        return


def _gathered(rows: Iterator[Any]) -> Iterator[pa.Table]:
    """Tables in the types of the first. A later one may lack a column, or need a narrower type."""
    import pyarrow as pa

    empty: list[pa.Table] = []
    while some := [_copied(dict(row)) for row in itertools.islice(rows, _GATHERED_ROWS)]:
        table = pa.concat_tables([*empty, _values.from_rows(some)], promote_options="permissive")
        empty = [table.schema.empty_table()]
        yield table


def _copied(value: Any) -> Any:
    """A generator may fill the same dicts and lists again for its next row."""
    if isinstance(value, dict):
        return {key: _copied(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_copied, value))
    return value if isinstance(value, str | int | float) else detached(value)


def _chain(pieces: Iterator[Any]) -> pa.RecordBatchReader:
    import pyarrow as pa

    readers = map(_reader, map(detached, pieces))
    first = next(readers, None)
    if first is None:
        raise ValueError("an empty iterable has no schema: pass an empty table instead")

    def batches() -> Iterator[pa.RecordBatch]:
        for reader in itertools.chain([first], readers):
            for batch in reader:
                if not batch.schema.equals(first.schema):
                    raise TypeError(f"the schema changed from\n{first.schema}\nto\n{batch.schema}")
                yield batch

    return pa.RecordBatchReader.from_batches(first.schema, batches())
