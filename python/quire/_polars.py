"""A source as a Polars LazyFrame.

The terms of a predicate that mean the same in Quire are pushed down. Polars then evaluates the
other terms on the rows that are left.
"""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from quire._pushdown import Filtered, Untranslatable, reference, value_type
from quire._types import plain_decimal, retyped_stream

Node = dict[str, Any]

_FRAME_ROWS = 65_536
_COMPARISONS = {"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_CONNECTIVES = {"And": "AND", "LogicalAnd": "AND", "Or": "OR", "LogicalOr": "OR"}
_BOUNDS = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
# The regular expressions that LIKE can spell. `.` is any character only after `(?s)`.
_PLAIN = r"\\[-\\.^$*+?()[\]{}|#&~/]|[^\\.^$*+?()[\]{}|]"
_BRANCH = re.compile(rf"(\^?)(?:\(\?s\)((?:{_PLAIN}|\.\*?)*)|((?:{_PLAIN})*))(\$?)(\||\Z)")


def lazy_frame(rows: Filtered) -> pl.LazyFrame:
    empty = pl.DataFrame(_for_polars(rows.batches(None, limit=0)))

    def scan(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        pushed = rows.copy()
        # Given both, Polars means the limit to come first.
        if predicate is not None and limit is None and _push(predicate, pushed, empty.schema):
            predicate = None
        yield empty if columns is None else empty.select(columns)
        batches = _for_polars(pushed.batches(columns, limit=limit, strings="view"))
        if predicate is None:
            for run in _runs(batches, _FRAME_ROWS):
                yield _frame(run)
        else:
            # Polars waits for this generator on one thread, so the others are put to work here.
            for run in _runs(batches, 2 * _FRAME_ROWS * pl.thread_pool_size()):
                yield from pl.collect_all(_frame([each]).lazy().filter(predicate) for each in run)

    return register_io_source(scan, schema=empty.schema, is_pure=True)


def _runs(batches: pa.RecordBatchReader, most_rows: int) -> Iterator[list[pa.RecordBatch]]:
    """Gathers batches, since each frame has a cost. The first come soon, as they may be enough."""
    run, rows, most_batches = [], 0, 1
    for batch in batches:
        run.append(batch)
        rows += batch.num_rows
        if rows >= most_rows or len(run) == most_batches:
            yield run
            run, rows, most_batches = [], 0, 2 * most_batches
    if run:
        yield run


def _frame(batches: list[pa.RecordBatch]) -> pl.DataFrame:
    return pl.DataFrame(pa.Table.from_batches(batches).combine_chunks())


def _for_polars(batches: pa.RecordBatchReader) -> pa.RecordBatchReader:
    """Polars reads every decimal as 128 bits, whatever its type says."""
    return retyped_stream(batches, plain_decimal)


def _push(predicate: pl.Expr, rows: Filtered, schema: pl.Schema) -> bool:
    """Adds the terms that Quire can run to `rows`, and says whether that was all of them."""
    try:
        terms = list(_terms(json.loads(predicate.meta.serialize(format="json"))))
    except (pl.exceptions.PolarsError, RecursionError):
        return False
    before = len(rows.terms)
    for term in terms:
        bound = len(rows.parameters)
        try:
            rows.terms.append(_Translator(rows, schema).condition(term))
        except (Untranslatable, RecursionError):
            del rows.parameters[bound:]
    return len(rows.terms) - before == len(terms)


def _terms(node: Node) -> Iterator[Node]:
    match node:
        case {"BinaryExpr": {"left": left, "op": "And" | "LogicalAnd", "right": right}}:
            yield from _terms(left)
            yield from _terms(right)
        case _:
            yield node


class _Translator:
    """Polars too has three-valued logic, and a NaN that equals itself and is the greatest."""

    def __init__(self, rows: Filtered, schema: pl.Schema) -> None:
        self._rows = rows
        self._schema = schema

    def condition(self, node: Node) -> str:
        match node:
            case {"BinaryExpr": {"left": left, "op": op, "right": right}} if op in _CONNECTIVES:
                return f"({self.condition(left)} {_CONNECTIVES[op]} {self.condition(right)})"
            case {"BinaryExpr": {"left": left, "op": op, "right": right}} if op in _COMPARISONS:
                operator = _COMPARISONS[op]
                if "Literal" in left:
                    return self._compare(right, _MIRRORED.get(operator, operator), left)
                return self._compare(left, operator, right)
            case {"Function": {"function": {"Boolean": function}, "input": inputs}}:
                return self._test(function, inputs)
            case {"Function": {"function": {"StringExpr": function}, "input": [text, pattern]}}:
                return self._search(function, text, pattern)
        return self._operand(node, pl.Boolean())

    def _test(self, function: Any, inputs: list[Node]) -> str:
        match function, inputs:
            case "Not", [term]:
                return f"(NOT {self.condition(term)})"
            case "IsNull", [column]:
                return f"({self._operand(column, None)} IS NULL)"
            case "IsNotNull", [column]:
                return f"({self._operand(column, None)} IS NOT NULL)"
            case {"IsBetween": {"closed": closed}}, [column, low, high]:
                above, below = _BOUNDS[closed]
                return f"({self._compare(column, above, low)} AND {self._compare(column, below, high)})"
            case {"IsIn": {"nulls_equal": False}}, [column, listed]:
                lists = _literal(listed)
                if isinstance(lists.dtype, pl.List):
                    values = lists[0].drop_nulls()
                    operand = self._operand(column, values.dtype)
                    return f"({self._rows.among(operand, values.to_arrow())})"
        raise Untranslatable(function)

    def _compare(self, column: Node, operator: str, literal: Node) -> str:
        value = _literal(literal)
        operand = self._operand(column, value.dtype)
        return f"({operand} {operator} {self._rows.bind(value.to_arrow()[0])})"

    def _search(self, function: Any, column: Node, literal: Node) -> str:
        pattern = _literal(literal)
        operand = self._operand(column, pl.String())
        if pattern.dtype == pl.String:
            match function:
                case "StartsWith":
                    return f"starts_with({operand}, {self._rows.bind(pattern[0])})"
                case "EndsWith":
                    return f"ends_with({operand}, {self._rows.bind(pattern[0])})"
                case {"Contains": {"literal": True}}:
                    return f"contains({operand}, {self._rows.bind(pattern[0])})"
                case {"Contains": _}:
                    likes = map(self._rows.bind, _like_patterns(pattern[0]))
                    return "(" + " OR ".join(f"{operand} LIKE {x} ESCAPE '!'" for x in likes) + ")"
        raise Untranslatable(function)

    def _operand(self, node: Node, meets: pl.DataType | None) -> str:
        """A column or struct field that compares with values of type `meets` as it does in Quire."""
        cast = None
        if "Cast" in node:
            cast, node = node, node["Cast"]["expr"]
        path = _path(node)
        stored = value_type(self._rows.source.schema, path)
        dtype = self._dtype(node)
        if isinstance(dtype, pl.Categorical):
            dtype = pl.String()
        if cast is not None:
            if not _widens(dtype, self._dtype(cast)):
                raise Untranslatable(cast)
            dtype = self._dtype(cast)
        if not _is_comparable(stored) or isinstance(dtype, pl.Enum):
            raise Untranslatable(path)
        if meets is not None and dtype != meets:
            raise Untranslatable(path)
        return reference(path)

    def _dtype(self, node: Node) -> pl.DataType:
        if "Column" in node:
            return self._schema[node["Column"]]
        frame = pl.LazyFrame(schema=self._schema).select(_expression(node))
        return frame.collect_schema().dtypes()[0]


def _like_patterns(regex: str) -> Iterator[str]:
    """A pattern, with `!` as its escape, for each branch of `a|b`. Polars writes its own LIKE so."""
    at, has_more = 0, True
    while has_more:
        branch = _BRANCH.match(regex, at)
        if branch is None:
            raise Untranslatable(regex)
        start, wild, plain, end, bar = branch.groups()
        pieces = [
            {".*": "%", ".": "_"}.get(piece) or re.sub("[%_!]", r"!\g<0>", piece[-1])
            for piece in re.findall(r"\\.|\.\*|.", wild or plain or "", re.DOTALL)
        ]
        yield ("" if start else "%") + "".join(pieces) + ("" if end else "%")
        at, has_more = branch.end(), bool(bar)


def _path(node: Node) -> list[str]:
    match node:
        case {"Column": name}:
            return [name]
        case {"Function": {"function": {"StructExpr": {"FieldByName": name}}, "input": [parent]}}:
            return [*_path(parent), name]
    raise Untranslatable(node)


def _expression(node: Node) -> pl.Expr:
    return pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")


def _literal(node: Node) -> pl.Series:
    """One value that is not null. JSON has no NaN or infinity, so those fail here too."""
    match node:
        case {"Literal": {"Scalar": {"String": str(text)}}}:
            return pl.Series([text])
        case {"Literal": {"Scalar": {"Float64": float(number)}}}:
            return pl.Series([number])  # Polars may not parse its own JSON to the last bit.
        case {"Literal": {"Scalar": _}}:
            try:
                value = pl.select(_expression(node)).to_series()
            except pl.exceptions.PolarsError:
                raise Untranslatable(node) from None
            if value.len() == 1 and not value.has_nulls():
                return value
    raise Untranslatable(node)


def _is_comparable(kind: pa.DataType) -> bool:
    tests = (
        pa.types.is_integer,
        pa.types.is_float32,
        pa.types.is_float64,
        pa.types.is_boolean,
        pa.types.is_string,
        pa.types.is_large_string,
        pa.types.is_string_view,
        pa.types.is_binary,
        pa.types.is_large_binary,
        pa.types.is_binary_view,
        pa.types.is_date32,
        pa.types.is_timestamp,
        pa.types.is_decimal128,
    )
    return any(test(kind) for test in tests)


def _widens(narrow: pl.DataType, wide: pl.DataType) -> bool:
    """Whether a cast keeps every value."""
    if isinstance(narrow, pl.Decimal) and isinstance(wide, pl.Decimal):
        return bool(
            narrow.scale == wide.scale and (narrow.precision or 38) <= (wide.precision or 0)
        )
    if wide == pl.Int64:
        return bool(narrow.is_integer() and narrow != pl.UInt64)
    return bool(narrow == wide or (narrow == pl.Float32 and wide == pl.Float64))
