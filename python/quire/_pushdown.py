"""What the engines' adapters share: their filters as Quire predicates.

Names are quoted and values are bound, so nothing that an engine passes is ever read as SQL.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from quire import _arrow, _native

if TYPE_CHECKING:
    import pyarrow as pa

    from quire._source import Source, Strings


class Untranslatable(Exception):
    """Quire has no predicate that means exactly what the engine's does."""


@dataclass
class Filtered:
    """A source and the conditions on its rows: the user's own, and then an engine's."""

    source: Source
    terms: list[str] = field(default_factory=list)
    parameters: list[Any] = field(default_factory=list)

    @staticmethod
    def of(source: Source, where: str | None, parameters: Sequence[Any] | None) -> Filtered:
        # A fault shows now, and not from within the engine. Text that parses by itself also
        # cannot reach out of its brackets.
        source.batches([], where, parameters=parameters, limit=0).close()
        return Filtered(source, [f"{where}\n"] if where else [], list(parameters or []))

    @property
    def where(self) -> str:
        return " AND ".join(f"({term})" for term in self.terms)

    def copy(self) -> Filtered:
        return Filtered(self.source, list(self.terms), list(self.parameters))

    def shares(self) -> Sequence[tuple[int, int] | None]:
        """A `row_group` for each task of a job. There is one task even if there are no rows."""
        return self.source.row_groups() or (None,)

    def bind(self, value: Any) -> str:
        self.parameters.append(value)
        return f"${len(self.parameters)}"

    def among(self, operand: str, values: Iterable[Any]) -> str:
        bound = ", ".join(map(self.bind, values))
        if not bound:
            # Like IN, this is NULL for NULL.
            return f"{operand} <> {operand}"
        return f"{operand} IN ({bound})"

    def batches(
        self,
        columns: Sequence[str] | None,
        *,
        limit: int | None = None,
        strings: Strings = None,
        row_group: tuple[int, int] | None = None,
        coded: Sequence[str] = (),
    ) -> pa.RecordBatchReader:
        """A stream that an engine's threads read without the GIL. `coded` become dictionaries."""
        values = _arrow.export_values(self.parameters)
        options = _native.ReadOptions(columns, self.where, values, limit, strings, row_group)
        return _arrow.import_stream(self.source._native.scan(options, coded).rest())


def quote(*path: str) -> str:
    """A column, or a field within its structs, as Quire and DuckDB both spell it."""
    return ".".join('"' + name.replace('"', '""') + '"' for name in path)


def reference(path: Sequence[str]) -> str:
    """The same in a Quire predicate, where a first name must not be taken for the table's."""
    return quote(path[0]) if len(path) == 1 else f"({quote(path[0])}).{quote(*path[1:])}"


def value_type(schema: pa.Schema, path: Sequence[str]) -> pa.DataType:
    """The type of the values at `path`, without a dictionary around them."""
    import pyarrow as pa

    kind = pa.struct(schema)
    for name in path:
        if not pa.types.is_struct(kind) or kind.get_field_index(name) < 0:
            raise Untranslatable(name)
        kind = kind.field(name).type
        if pa.types.is_dictionary(kind):
            kind = kind.value_type
    return kind


def retyped(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """The type with `change` applied at every depth, the inner types first."""
    import pyarrow as pa

    def inner(child: pa.Field) -> pa.Field:
        return child.with_type(retyped(child.type, change))

    if pa.types.is_map(kind):
        return change(pa.map_(inner(kind.key_field), inner(kind.item_field), kind.keys_sorted))
    children = [inner(kind.field(i)) for i in range(kind.num_fields)]
    if pa.types.is_dictionary(kind):
        kind = pa.dictionary(kind.index_type, retyped(kind.value_type, change), kind.ordered)
    elif all(child == kind.field(i) for i, child in enumerate(children)):
        pass
    elif pa.types.is_struct(kind):
        kind = pa.struct(children)
    elif hasattr(kind, "value_field"):
        kind = pa.list_(children[0], getattr(kind, "list_size", -1))
    return change(kind)


def retyped_stream(
    batches: pa.RecordBatchReader, change: Callable[[pa.DataType], pa.DataType]
) -> pa.RecordBatchReader:
    import pyarrow as pa

    schema = pa.schema(retyped(pa.struct(batches.schema), change))
    return batches if schema.equals(batches.schema) else batches.cast(schema)


def plain_decimal(kind: pa.DataType) -> pa.DataType:
    """A decimal as the engines can take it: in 128 bits or more, with no negative scale."""
    import pyarrow as pa

    if not pa.types.is_decimal(kind) or (kind.bit_width >= 128 and kind.scale >= 0):
        return kind
    digits = kind.precision - min(kind.scale, 0)
    return (pa.decimal128 if digits <= 38 else pa.decimal256)(digits, max(kind.scale, 0))


def plain_text(kind: pa.DataType) -> pa.DataType:
    """Strings and binary without views."""
    import pyarrow as pa

    if pa.types.is_string_view(kind):
        return pa.string()
    return pa.binary() if pa.types.is_binary_view(kind) else kind


def cast(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """The array in a type that an engine has. Times are cut toward zero; nothing else is lost."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(array.type) and not pa.types.is_dictionary(kind):
        array = array.dictionary_decode()  # `cast` cannot, where the values are nested.
    return array.cast(options=pc.CastOptions(kind, allow_time_truncate=True))
