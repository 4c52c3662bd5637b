"""Reading a file, or one version of a table."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from quire import _arrow, _native
from quire._arguments import (
    Names,
    Path,
    Strings,
    location,
    names,
    predicate,
    read_options,
    text,
    whole,
)
from quire._pushdown import Filtered
from quire._types import plain_decimal, retyped_stream

if TYPE_CHECKING:
    import duckdb
    import polars as pl
    import pyarrow as pa


def open(path: Path, version: int | None = None) -> Source:
    """Opens a `.quire` file or a table, by path or `s3://` address.

    A table is read at `version`, or as it is now: later commits do not show.
    """
    return Source(path, version)


class Source:
    """Rows that never change once opened. Threads may share one; it pickles as path and version."""

    def __init__(self, path: Path, version: int | None = None) -> None:
        self._path = location(path)
        self._native = _native.open(self._path, version)

    @property
    def path(self) -> str:
        """The absolute path, or the address."""
        return self._path

    @property
    def version(self) -> int | None:
        """The table version being read; None for a file."""
        return self._native.version

    @property
    def num_rows(self) -> int:
        """Live rows: deleted ones are not counted."""
        return self._native.num_rows

    @functools.cached_property
    def schema(self) -> pa.Schema:
        """Reads the description of every column, which opening does not."""
        return _arrow.import_schema(self._native.schema())

    def row_groups(self) -> list[tuple[int, int]]:
        """The shares that `read` and `batches` take as `row_group`, in stored order."""
        return self._native.row_groups()

    def read(
        self,
        columns: Names | None = None,
        where: str | None = None,
        *,
        parameters: Sequence[Any] | None = None,
        limit: int | None = None,
        strings: Strings = None,
        row_group: tuple[int, int] | None = None,
    ) -> pa.Table:
        """The rows for which the SQL predicate `where` is true, in stored order.

        `columns` are names, or dotted paths to struct fields. `parameters` are the values of `?`
        or of `$1`, `$2` and so on. `strings="view"` or `"dictionary"` saves copying.
        """
        options = read_options(columns, where, parameters, limit, strings, row_group)
        return _arrow.import_table(self._native.read(options))

    def batches(
        self,
        columns: Names | None = None,
        where: str | None = None,
        *,
        parameters: Sequence[Any] | None = None,
        limit: int | None = None,
        strings: Strings = None,
        row_group: tuple[int, int] | None = None,
    ) -> pa.RecordBatchReader:
        """The rows of `read` as a stream, in bounded memory."""
        options = read_options(columns, where, parameters, limit, strings, row_group)
        return _arrow.import_stream(self._native.scan(options, []))

    def take(
        self, rows: Iterable[int], columns: Names | None = None, *, strings: Strings = None
    ) -> pa.Table:
        """Rows by number, in the order given, repeats allowed."""
        return _arrow.import_table(self._native.take(_numbers(rows), names(columns), strings))

    def lookup(
        self,
        addresses: Iterable[Any],
        columns: Names | None = None,
        *,
        column: str | None = None,
    ) -> pa.Table:
        """For each IP address, in order, the row of the longest network that holds it, or nulls.

        Addresses are strings or `ipaddress` objects, or an Arrow array of strings, which is fastest.
        `column` holds the networks: by default the one with a network index, or else `network`.
        """
        stream = _arrow.export_texts(addresses)
        return _arrow.import_table(
            _native.lookup(self._native, stream, column or "", names(columns))
        )

    def query(
        self,
        sql: str,
        parameters: Sequence[Any] | None = None,
        *,
        sources: Mapping[str, Source | Path] | None = None,
        memory_limit_bytes: int | None = None,
    ) -> pa.Table:
        """Runs a SELECT statement, in which this source is `t` and `sources` names others.

        `parameters` are the values of `?` or of `$1`, `$2` and so on. A query that needs more than
        `memory_limit_bytes`, by default half of the machine's memory, raises `MemoryError`.
        """
        statement = self._prepare(sql, parameters, sources, memory_limit_bytes)
        return _arrow.import_table(statement.read())

    def query_batches(
        self,
        sql: str,
        parameters: Sequence[Any] | None = None,
        *,
        sources: Mapping[str, Source | Path] | None = None,
        memory_limit_bytes: int | None = None,
    ) -> pa.RecordBatchReader:
        """The rows of `query` as a stream."""
        statement = self._prepare(sql, parameters, sources, memory_limit_bytes)
        return _arrow.import_stream(statement.stream())

    def explain(
        self,
        sql: str,
        parameters: Sequence[Any] | None = None,
        *,
        sources: Mapping[str, Source | Path] | None = None,
    ) -> str:
        """Runs a query, and says what each step read, what it skipped and how long it took."""
        return self._prepare(sql, parameters, sources, None).explain()

    def search(
        self,
        words: str,
        column: Names | None = None,
        limit: int = 10,
        *,
        where: str | None = None,
        parameters: Sequence[Any] | None = None,
        columns: Names | None = None,
    ) -> pa.Table:
        """The rows that best match `words`, best first, with their BM25 score as `_score`.

        It searches `column`, one name or several, or else every column with a text index. Rows
        must also pass the SQL predicate `where`. `columns` are the ones to return.
        """
        if limit is None:
            raise TypeError("search needs a limit; `read` with match(column, words) gives all rows")
        rows, _ = self._search(words, column, where, parameters, limit, columns, count=False)
        return _arrow.import_table(rows)

    def count_matches(
        self,
        words: str,
        column: Names | None = None,
        *,
        where: str | None = None,
        parameters: Sequence[Any] | None = None,
    ) -> int:
        """How many rows `search` would return with no limit."""
        _, total = self._search(words, column, where, parameters, 0, [], count=True)
        return total or 0

    def _search(
        self,
        words: str,
        column: Names | None,
        where: str | None,
        parameters: Sequence[Any] | None,
        limit: int,
        columns: Names | None,
        count: bool,
    ) -> tuple[object, int | None]:
        return _native.search(
            self._native,
            text("words", words),
            names(column),
            predicate(where),
            _arrow.export_values(parameters),
            whole("limit", limit) or 0,
            names(columns),
            count,
        )

    def _prepare(
        self,
        sql: str,
        parameters: Sequence[Any] | None,
        sources: Mapping[str, Source | Path] | None,
        memory_limit_bytes: int | None,
    ) -> _native.Statement:
        others = {name: as_source(other)._native for name, other in (sources or {}).items()}
        values = _arrow.export_values(parameters)
        limit = whole("memory_limit_bytes", memory_limit_bytes)
        return _native.prepare(self._native, text("sql", sql), values, others, limit)

    def to_duckdb(
        self,
        connection: duckdb.DuckDBPyConnection,
        where: str | None = None,
        *,
        parameters: Sequence[Any] | None = None,
    ) -> duckdb.DuckDBPyRelation:
        """A relation that reads only the columns and pages that DuckDB's filters need.

        `where` is a Quire predicate, such as `match(message, 'timeout')`, beside DuckDB's own.
        """
        from quire import _duckdb

        return _duckdb.relation(Filtered.of(self, where, parameters), connection)

    def to_polars(
        self, where: str | None = None, *, parameters: Sequence[Any] | None = None
    ) -> pl.LazyFrame:
        """A LazyFrame that reads only the columns and pages that Polars' filters need.

        `where` is a Quire predicate, such as `match(message, 'timeout')`, beside Polars' own.
        """
        from quire import _polars

        return _polars.lazy_frame(Filtered.of(self, where, parameters))

    def __len__(self) -> int:
        return self.num_rows

    def __arrow_c_schema__(self) -> object:
        return self._native.schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        batches = Filtered(self).batches(None)
        # Polars takes every decimal for one of 128 bits, and the protocol does not say who asks.
        caller = sys._getframe().f_back
        if caller and caller.f_globals.get("__name__", "").startswith("polars."):
            batches = retyped_stream(batches, plain_decimal)
        return batches.__arrow_c_stream__(requested_schema)

    def __reduce__(self) -> tuple[Any, ...]:
        fingerprint = self._native.fingerprint() if self.version is None else None
        return Source, (self.path, self.version), fingerprint

    def __setstate__(self, fingerprint: int) -> None:
        if self.version is not None or fingerprint != self._native.fingerprint():
            raise ValueError(f"{self.path} was replaced after this source was opened")

    def __repr__(self) -> str:
        version = "" if self.version is None else f", version {self.version}"
        return f"<quire.Source {self.path!r}{version}, {self.num_rows:,} rows>"

    def _repr_html_(self) -> str:
        from quire import _summary

        return _summary.html(self)


def as_source(source: Source | Path) -> Source:
    return source if isinstance(source, Source) else Source(source)


def _numbers(rows: Any) -> list[int]:
    """A list of integers from any iterable of them, NumPy and Arrow arrays included."""
    if not isinstance(rows, Iterable):
        raise TypeError(f"expected a list of row numbers, such as [{rows}]")
    if not isinstance(rows, list):
        to_list = getattr(rows, "to_pylist", None) or getattr(rows, "tolist", None)
        rows = to_list() if to_list else list(rows)
    if rows and isinstance(rows[0], bool):
        raise TypeError("take needs row numbers, not a mask")
    if rows and not hasattr(rows[0], "__index__"):
        raise TypeError(f"take needs row numbers, not {rows[0]!r}")
    numbers: list[int] = rows
    return numbers
