"""A source as a DuckDB relation.

DuckDB hands columns and filters to a pyarrow dataset, and does not check the rows that come back.
The filter is a pyarrow expression but has DuckDB's meaning, which is also Quire's. So it is
translated, never run by pyarrow, and a column that it could misdescribe is hidden from it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute
import pyarrow.dataset

from quire import _arrow, _native
from quire._pushdown import Filtered, quote, reference, value_type
from quire._types import cast, plain_decimal, plain_text, retyped

Node = tuple[Any, ...]

_VERSION = tuple(map(int, re.findall(r"\d+", duckdb.__version__)[:3]))
# DuckDB 2 passes only filters that it can spell exactly. Before it, some were hints or near misses.
_IS_EXACT = _VERSION >= (2,)

# DuckDB is quicker on codes than on strings, but converts the whole dictionary for each batch.
_MOST_ENTRIES = 8192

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
    if _VERSION < (1, 5, 1):  # 1.5.0 crashes on an empty dictionary; earlier ones are untested.
        raise ImportError(f"to_duckdb needs DuckDB 1.5.1 or later, not {duckdb.__version__}")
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
    # DuckDB 1 holds instants as microseconds, and would cut a filter's value to a coarser unit.
    if pa.types.is_timestamp(kind) and kind.tz and not _IS_EXACT:
        return pa.timestamp("us", kind.tz)
    return kind


def _is_pushable(kind: pa.DataType) -> bool:
    """Whether DuckDB and Quire see the same values in a column of this type."""
    if pa.types.is_struct(kind):
        return all(_is_pushable(child.type) for child in kind)
    if pa.types.is_dictionary(kind):
        return _is_pushable(kind.value_type)
    if _IS_EXACT and pa.types.is_primitive(kind):
        return True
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
        self._coded = rows.source._native.coded_columns(_MOST_ENTRIES)
        schema = rows.batches(None, limit=0, coded=self._coded).schema
        self.columns = {field.name: _Column.of(field) for field in schema}
        if len(self.columns) < len(schema):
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
            translator = _Translator(rows) if _IS_EXACT else _FirstVersionTranslator(rows, names)
            rows.terms.append(translator.sql(_native.read_expression(serialized)))
        return _Scanner(
            rows.batches(names, coded=self._coded), [self.columns[name] for name in names]
        )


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
    def __init__(self, rows: Filtered) -> None:
        self._rows = rows

    def sql(self, node: Node) -> str:
        match node:
            case "field", *path:
                return reference(path)
            case "values", _:
                return self._rows.bind(_values(node)[0])
            case "if_else", ("is_valid", _), test, _:
                return self.sql(test)  # This makes pyarrow's IN null for a null, as Quire's is.
            case "is_in", field, values:
                return self._rows.among(self.sql(field), _values(values))
            case name, operand if name in _FORMS:
                return f"({_FORMS[name].format(self.sql(operand))})"
            case name, left, right if name in _OPERATORS:
                return f"({self.sql(left)} {_OPERATORS[name]} {self.sql(right)})"
        raise NotImplementedError(f"DuckDB pushed down an unknown function: {node[0]}")


class _FirstVersionTranslator(_Translator):
    """Also reads what DuckDB 1 passes in place of the filter that it means."""

    def __init__(self, rows: Filtered, columns: list[str]) -> None:
        super().__init__(rows)
        self._schema = rows.source.schema
        self._columns = columns

    def sql(self, node: Node) -> str:
        match node:
            case "values", _:
                return self._at_most_nan() if _values(node)[0].as_py() else "false"
            case "is_in", field, values:
                return self._among(field, _values(values))
            case "is_null", _:
                # Half of the hint `x IS NULL OR x < bound`, from ORDER BY x NULLS FIRST LIMIT n.
                return "true"
            case name, ("field", *_) as field, value if name in _OPERATORS:
                return self._compare(field, _OPERATORS[name], _values(value)[0])
        return super().sql(node)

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
