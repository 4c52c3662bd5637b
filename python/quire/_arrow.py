"""Python objects to and from the capsules of the Arrow C interfaces.

pyarrow is imported on first use, which keeps `import quire` quick.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa


_GATHERED_ROWS = 65_536


class _Exported:
    """Offers one capsule, of either kind, to whichever library asks."""

    __slots__ = ("_capsule",)

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._capsule

    def __arrow_c_schema__(self) -> object:
        return self._capsule


def import_stream(capsule: object) -> pa.RecordBatchReader:
    import pyarrow as pa

    return pa.RecordBatchReader.from_stream(_Exported(capsule))


def import_table(capsule: object) -> pa.Table:
    return import_stream(capsule).read_all()


def import_schema(capsule: object) -> pa.Schema:
    import pyarrow as pa

    return pa.schema(_Exported(capsule))


def export_values(values: Sequence[Any] | None) -> object:
    """Parameters as a stream of one row, or None if there are none."""
    if isinstance(values, str | bytes | Mapping):
        raise TypeError("parameters must be a list or tuple of values")
    if values is None or len(values) == 0:
        return None
    import pyarrow as pa

    columns = [pa.repeat(_scalar(value), 1) for value in values]
    return pa.table(columns, names=[""] * len(columns)).__arrow_c_stream__()


def export_texts(texts: Any) -> object:
    """An array, or any values as their `str`, as a stream of one batch with one column."""
    import pyarrow as pa

    if isinstance(texts, str | bytes):
        raise TypeError(f"expected a list, such as [{texts!r}]")
    if hasattr(texts, "__arrow_c_stream__") or isinstance(texts, pa.Array):
        chunks = pa.chunked_array([texts] if isinstance(texts, pa.Array) else texts)
        array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    else:
        array = pa.array([None if text is None else str(text) for text in texts], pa.large_string())
    return pa.record_batch([array], names=[""]).__arrow_c_stream__()


def _scalar(value: Any) -> pa.Scalar:
    import decimal

    import pyarrow as pa

    if isinstance(value, pa.Scalar):
        return value
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        fits_unsigned = 0 <= value < 2**64
        return pa.scalar(value, pa.uint64()) if fits_unsigned else pa.scalar(decimal.Decimal(value))
    if hasattr(value, "__array__") and getattr(value, "ndim", None) == 0:
        return pa.array(value.reshape(1))[0]  # pyarrow takes some NumPy types only in arrays.
    if "pandas" in sys.modules and any(
        value is missing for missing in (sys.modules["pandas"].NaT, sys.modules["pandas"].NA)
    ):
        return pa.scalar(None)
    if getattr(value, "nanosecond", 0):
        # pyarrow would cut a pandas timestamp to microseconds.
        return pa.scalar(value, pa.timestamp("ns", value.tzinfo))
    return pa.scalar(value)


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


def _from_pandas(frame: Any) -> pa.Table:
    """Labels are stored. Row numbers are not, since a sort or an append would make them wrong."""
    import pyarrow as pa

    is_numbering = frame.index.dtype.kind == "i" and frame.index.name is None
    return pa.Table.from_pandas(frame, preserve_index=not is_numbering)


def _reader(data: Any) -> pa.RecordBatchReader:
    import pyarrow as pa

    if isinstance(data, pa.RecordBatchReader):
        return data
    if isinstance(data, Mapping):
        for name, column in data.items():
            if not _is_column(column):
                raise TypeError(f"column {name!r} is a single value: give rows as a list of dicts")
        return _from_columns(data).to_reader()
    if "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame):
        return _from_pandas(data).to_reader()
    if hasattr(data, "__arrow_c_stream__"):
        return pa.RecordBatchReader.from_stream(data)
    if hasattr(data, "collect_batches"):  # A Polars LazyFrame.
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
        "expected a table, a data frame, an Arrow stream, a dict of columns, or an iterable of"
        f" those or of dicts that are rows, not {type(data).__name__}"
    )


def _is_column(value: Any) -> bool:
    if isinstance(value, str | bytes | bytearray | Mapping):
        return False
    return isinstance(value, Iterable) or hasattr(value, "__arrow_c_array__")


def _is_row(piece: Any) -> bool:
    return isinstance(piece, Mapping) and not all(map(_is_column, piece.values()))


def _pieces(data: Iterable[Any]) -> Iterator[Any]:
    """The items as they are or, if they are rows, gathered into tables."""
    if isinstance(data, Sequence) and any(map(_is_row, data)):
        yield _from_rows(data)
        return
    items = iter(data)
    for first in items:
        items = itertools.chain([first], items)
        yield from _gathered(items) if _is_row(first) else items
        return


def _gathered(rows: Iterator[Any]) -> Iterator[pa.Table]:
    """Tables in the types of the first. A later one may lack a column, or need a narrower type."""
    import pyarrow as pa

    empty: list[pa.Table] = []
    while some := [_copied(dict(row)) for row in itertools.islice(rows, _GATHERED_ROWS)]:
        table = pa.concat_tables([*empty, _from_rows(some)], promote_options="permissive")
        empty = [table.schema.empty_table()]
        yield table


def _copied(value: Any) -> Any:
    """A generator may fill the same dicts and lists again for its next row."""
    if isinstance(value, dict):
        return {key: _copied(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_copied, value))
    return value if isinstance(value, str | int | float) else detached(value)


def _from_rows(rows: Sequence[Any]) -> pa.Table:
    """`Table.from_pylist` would drop the keys that the first row lacks."""
    keys = dict.fromkeys(itertools.chain.from_iterable(rows))
    return _from_columns({key: [row.get(key) for row in rows] for key in keys})


def _from_columns(columns: Mapping[str, Any]) -> pa.Table:
    import pyarrow as pa

    return pa.table(
        {
            name: _from_values(name, column) if isinstance(column, list | tuple) else column
            for name, column in columns.items()
        }
    )


def _from_values(name: str, values: Sequence[Any]) -> pa.Array:
    """pyarrow would cut a time off after a date, and pandas timestamps to microseconds."""
    import datetime

    import pyarrow as pa

    array = pa.array(values)
    if pa.types.is_date(array.type) and any(isinstance(x, datetime.datetime) for x in values):
        raise TypeError(f"column {name!r} mixes dates and datetimes")
    if pa.types.is_timestamp(array.type) and any(getattr(x, "nanosecond", 0) for x in values):
        return pa.array(values, pa.timestamp("ns", array.type.tz))
    return array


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
