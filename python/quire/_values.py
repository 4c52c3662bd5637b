"""Python's own values as Arrow tables, without the changes that pyarrow would make to some."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa


def from_rows(rows: Sequence[Any]) -> pa.Table:
    """`Table.from_pylist` would drop the keys that the first row lacks."""
    for kind in set(map(type, rows)):
        if not issubclass(kind, Mapping):
            raise TypeError(f"expected each row to be a dict, not {kind.__name__}")
    keys = dict.fromkeys(itertools.chain.from_iterable(rows))
    return from_columns({key: [row.get(key) for row in rows] for key in keys})


def from_columns(columns: Mapping[str, Any]) -> pa.Table:
    import pyarrow as pa

    return pa.table({name: _column(name, values) for name, values in columns.items()})


def from_pandas(frame: Any) -> pa.Table:
    """Labels are stored. Row numbers are not, since a sort or an append would make them wrong."""
    import pyarrow as pa

    is_numbering = frame.index.dtype.kind == "i" and frame.index.name is None
    table = pa.Table.from_pandas(frame, preserve_index=not is_numbering)
    for place, dtype in enumerate(frame.dtypes):
        if dtype.name == "object":
            field, values = table.field(place), frame.iloc[:, place]
            exact = _exact_type(field.name, values, field.type)
            if exact != field.type:
                table = table.set_column(place, field.name, pa.array(values, exact))
    return table


def _column(name: str, values: Any) -> Any:
    import pyarrow as pa

    if not isinstance(name, str):
        raise TypeError(f"expected the name of a column, not {name!r}")
    if hasattr(values, "__arrow_c_array__") or isinstance(values, pa.ChunkedArray):
        return values
    if isinstance(values, str | bytes | bytearray | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"column {name!r} is a single value: give rows as a list of dicts")
    if isinstance(values, Iterator):
        values = list(values)
    try:
        array = pa.array(values)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"column {name!r} has values that no one type holds: {error}") from None
    if str(getattr(values, "dtype", "object")) != "object":
        return array
    exact = _exact_type(name, values, array.type)
    return array if exact == array.type else pa.array(values, exact)


def _exact_type(name: str, values: Iterable[Any], kind: pa.DataType) -> pa.DataType:
    """`kind` as pyarrow chose it, but with the nanoseconds of pandas, which pyarrow would cut.

    It would also drop the time that follows a date, and the zone of a time.
    """
    import pyarrow as pa

    if not _has_times(kind):
        return kind
    if pa.types.is_struct(kind):
        dicts = [value for value in values if isinstance(value, Mapping)]
        return pa.struct(
            child.with_type(_exact_type(name, (each.get(child.name) for each in dicts), child.type))
            for child in kind
        )
    if pa.types.is_list(kind):
        items = (item for value in values if isinstance(value, Iterable) for item in value)
        return pa.list_(_exact_type(name, items, kind.value_type))
    if pa.types.is_date(kind) and any(isinstance(getattr(x, "hour", None), int) for x in values):
        raise TypeError(f"column {name!r} mixes dates and datetimes")
    if pa.types.is_time(kind) and any(getattr(x, "tzinfo", None) for x in values):
        raise TypeError(f"column {name!r} has times of day with a zone, which Arrow lacks")
    if pa.types.is_timestamp(kind) and any(getattr(x, "nanosecond", 0) > 0 for x in values):
        return pa.timestamp("ns", kind.tz)
    if pa.types.is_duration(kind) and any(getattr(x, "nanoseconds", 0) > 0 for x in values):
        return pa.duration("ns")
    return kind


def _has_times(kind: pa.DataType) -> bool:
    import pyarrow as pa

    children = (kind.field(place).type for place in range(kind.num_fields))
    return pa.types.is_temporal(kind) or any(map(_has_times, children))
