"""A source as a DuckDB relation.

DuckDB hands columns and filters to a pyarrow dataset, and does not check the rows that come back.
The filter is a pyarrow expression but has DuckDB's meaning, which is also Quire's. So it is
translated, never run by pyarrow, and a column that it could misdescribe is hidden from it.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute
import pyarrow.dataset

from quire import _arrow, _native
from quire._pushdown import (
    Filtered,
    cast,
    plain_decimal,
    plain_text,
    quote,
    reference,
    retyped,
    value_type,
)

Node = tuple[Any, ...]

_OPERATORS = {
    "equal": "=",
    "not_equal": "<>",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "and_kleene": "AND",
    "or_kleene": "OR",
}
_FORMS = {
    "invert": "NOT {}",
    "is_nan": "{} = 'nan'",
    "is_null": "{} IS NULL",
    "is_valid": "{} IS NOT NULL",
}


def relation(rows: Filtered, connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyRelation:
    _pushes_is_null()  # Settled now, and not in the middle of a query.
    dataset = _Dataset(rows)
    scan = connection.from_arrow(dataset)
    hidden = [column.hidden for column in dataset.columns.values()]
    if not any(hidden):
        return scan
    items = (
        f"{quote(name)}{'[1]' if is_hidden else ''} AS {quote(name)}"
        for name, is_hidden in zip(scan.columns, hidden, strict=True)
    )
    return scan.project(", ".join(items))


@functools.cache
def _pushes_is_null() -> bool:
    """Whether this DuckDB ever leaves a query's IS NULL to the dataset.

    If not, an IS NULL that it passes is only half of the hint `x IS NULL OR x < bound`, which comes
    from ORDER BY x NULLS FIRST LIMIT n. Obeying that half would lose rows.
    """

    class Unfiltered(pyarrow.dataset.Dataset):  # type: ignore[misc]
        rows = pa.table({"x": [1, None]})
        schema = rows.schema

        def __init__(self) -> None:
            pass

        def scanner(self, **_: Any) -> pa.Table:
            return self.rows

    with duckdb.connect(config={"threads": 1}) as connection:
        return len(connection.from_arrow(Unfiltered()).filter("x IS NULL").fetchall()) == 2


@dataclass(frozen=True)
class _Column:
    """How one column is shown to DuckDB."""

    field: pa.Field
    cast_to: pa.DataType
    hidden: bool
    """Each value goes in a list of one, on which DuckDB pushes no filter but runs it itself."""

    @staticmethod
    def of(field: pa.Field) -> _Column:
        cast_to = _shown_type(retyped(field.type, plain_decimal))
        hidden = not _is_pushable(cast_to) or pa.types.is_float16(field.type)
        return _Column(field.with_type(pa.list_(cast_to) if hidden else cast_to), cast_to, hidden)

    def show(self, array: pa.Array) -> pa.Array:
        if array.type != self.cast_to:
            array = cast(array, self.cast_to)
        if not self.hidden:
            return array
        offsets = pa.compute.cumulative_sum(pa.repeat(pa.scalar(1, pa.int32()), len(array) + 1), -1)
        return pa.ListArray.from_arrays(offsets, array)


def _shown_type(kind: pa.DataType) -> pa.DataType:
    # One column of views makes DuckDB keep the filters on all columns to itself.
    kind = plain_text(kind)
    if pa.types.is_float16(kind):
        return pa.float32()
    if pa.types.is_dictionary(kind) and kind.value_type.num_fields:
        return kind.value_type
    # DuckDB holds instants as microseconds, and would cut a filter's value to a coarser unit.
    if pa.types.is_timestamp(kind) and kind.tz:
        return pa.timestamp("us", kind.tz)
    return kind


def _is_pushable(kind: pa.DataType) -> bool:
    """Whether DuckDB and Quire see the same values in a column of this type."""
    if pa.types.is_struct(kind):
        return all(_is_pushable(child.type) for child in kind)
    if pa.types.is_dictionary(kind):
        return _is_pushable(kind.value_type)
    if pa.types.is_timestamp(kind):
        return not kind.tz or kind.unit == "us"
    if pa.types.is_time(kind):
        return bool(kind.unit != "ns")
    if pa.types.is_uint64(kind):
        return False  # DuckDB fails on an IN or a join key from 2^63 up.
    return not isinstance(kind, pa.BaseExtensionType | pa.RunEndEncodedType)


class _Dataset(pyarrow.dataset.Dataset):  # type: ignore[misc]
    """Private, because pyarrow's own functions crash on a dataset with no C++ object behind it."""

    def __init__(self, rows: Filtered) -> None:
        self._rows = rows
        self.columns = {field.name: _Column.of(field) for field in rows.source.schema}
        if len(self.columns) < len(rows.source.schema):
            raise ValueError(f"{rows.source.path} has several columns of one name")
        self._schema = pa.schema(column.field for column in self.columns.values())

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    def scanner(
        self, columns: list[str] | None = None, filter: pa.compute.Expression | None = None
    ) -> _Scanner:
        names = list(self.columns) if columns is None else columns
        rows = self._rows.copy()
        if filter is not None:
            serialized = filter.__reduce__()[1][0].to_pybytes()
            rows.terms.append(_Translator(rows, names).sql(_native.read_expression(serialized)))
        return _Scanner(rows.batches(names), [self.columns[name] for name in names])


@dataclass
class _Scanner:
    reader: pa.RecordBatchReader
    columns: list[_Column]

    def to_reader(self) -> pa.RecordBatchReader:
        schema = pa.schema(column.field for column in self.columns)
        if schema.equals(self.reader.schema):
            return self.reader  # No Python between Quire and DuckDB.
        batches = (
            pa.record_batch(list(map(_Column.show, self.columns, batch.columns)), schema=schema)
            for batch in self.reader
        )
        return pa.RecordBatchReader.from_batches(schema, batches)


class _Translator:
    def __init__(self, rows: Filtered, columns: list[str]) -> None:
        self._rows = rows
        self._schema = rows.source.schema
        self._columns = columns

    def sql(self, node: Node) -> str:
        name, *arguments = node
        if name == "field":
            return reference(arguments)
        if name == "values":
            return self._at_most_nan() if _values(node)[0].as_py() else "false"
        if name == "is_in":
            return self._among(arguments[0], _values(arguments[1]))
        if name == "is_null" and not _pushes_is_null():
            return "true"
        if name in _FORMS:
            return f"({_FORMS[name].format(self.sql(arguments[0]))})"
        if name not in _OPERATORS:
            raise NotImplementedError(f"DuckDB pushed down an unknown function: {name}")
        if arguments[0][0] == "field":
            return self._compare(arguments[0], _OPERATORS[name], _values(arguments[1])[0])
        return f"({self.sql(arguments[0])} {_OPERATORS[name]} {self.sql(arguments[1])})"

    def _compare(self, field: Node, operator: str, value: pa.Scalar) -> str:
        kind = value_type(self._schema, field[1:])
        if not (pa.types.is_timestamp(kind) and kind.tz and kind.unit == "ns"):
            return f"{self.sql(field)} {operator} {self._rows.bind(value)}"
        # DuckDB cuts nanoseconds toward zero, so one of its values stands for a range of ours.
        low = value.value * 1000 - (999 if value.value <= 0 else 0)
        high = value.value * 1000 + (999 if value.value >= 0 else 0)
        above, below = self._at_least(field, low), f"NOT {self._at_least(field, high + 1)}"
        forms = {">=": above, "<=": below, "=": f"{above} AND {below}"}
        opposite = {"<": ">=", ">": "<=", "<>": "="}
        return f"({forms[operator]})" if operator in forms else f"NOT ({forms[opposite[operator]]})"

    def _at_least(self, field: Node, nanoseconds: int) -> str:
        most = 2**63 - 1
        bound = pa.scalar(max(-most - 1, min(nanoseconds, most)), pa.timestamp("ns", "UTC"))
        return f"({self.sql(field)} {'>' if nanoseconds > most else '>='} {self._rows.bind(bound)})"

    def _among(self, field: Node, values: pa.ChunkedArray) -> str:
        """DuckDB does check IN again, which matters because its times pass through Python's."""
        kind = value_type(self._schema, field[1:])
        if pa.types.is_temporal(kind) or values.null_count:
            return "true"
        return self._rows.among(self.sql(field), values)

    def _at_most_nan(self) -> str:
        """DuckDB passes `x <= NaN` as TRUE, which is wrong where x is NULL and does not name x."""
        floats = [
            path
            for name in self._columns
            for path in _floats([name], self._schema.field(name).type)
        ]
        if len(floats) > 1:
            raise NotImplementedError(
                "DuckDB does not say which column it compares with NaN by <=. Write IS NOT NULL,"
                " or for a join SET disabled_optimizers = 'join_filter_pushdown'."
            )
        return f"({reference(floats[0])} IS NOT NULL)" if floats else "true"


def _floats(path: list[str], kind: pa.DataType) -> Iterator[list[str]]:
    if pa.types.is_dictionary(kind):
        yield from _floats(path, kind.value_type)
    elif pa.types.is_struct(kind):
        for child in kind:
            yield from _floats([*path, child.name], child.type)
    elif pa.types.is_floating(kind):
        yield path


def _values(node: Node) -> pa.ChunkedArray:
    return _arrow.import_table(node[1]).column(0)
