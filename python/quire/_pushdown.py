"""What the engines' adapters share: their filters as Quire predicates.

Names are quoted and values are bound, so nothing that an engine passes is ever read as SQL.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from quire import _arrow
from quire._arguments import Strings, read_options

if TYPE_CHECKING:
    import pyarrow as pa

    from quire._source import Source


class Untranslatable(Exception):
    """Quire has no predicate that means exactly what the engine's does."""


class Filtered:
    """A source and the conditions on its rows: the user's own, and then an engine's."""

    def __init__(
        self, source: Source, terms: Iterable[str] = (), parameters: Iterable[Any] = ()
    ) -> None:
        self.source = source
        self.terms = list(terms)
        self.parameters = list(parameters)

    @staticmethod
    def of(source: Source, where: str | None, parameters: Sequence[Any] | None) -> Filtered:
        # A fault shows now, and not from within the engine. Text that parses by itself also
        # cannot reach out of its brackets.
        source.batches([], where, parameters=parameters, limit=0).close()
        return Filtered(
            source, [f"{where}\n"] if where else [], () if parameters is None else parameters
        )

    @property
    def where(self) -> str:
        return " AND ".join(f"({term})" for term in self.terms)

    def copy(self) -> Filtered:
        return Filtered(self.source, self.terms, self.parameters)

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
        """The strings of the columns named in `coded` come as dictionaries."""
        options = read_options(columns, self.where, self.parameters, limit, strings, row_group)
        return _arrow.import_stream(self.source._native.scan(options, coded))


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
