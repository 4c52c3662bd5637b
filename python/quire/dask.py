"""Dask data frames from Quire, and into its tables. Every worker must reach the path."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa

import quire
from quire._arguments import Names, Path, location, names
from quire._pushdown import Filtered
from quire._source import as_source
from quire._types import plain_text, retyped_stream


def read(
    source: quire.Source | Path,
    columns: Names | None = None,
    where: str | None = None,
    *,
    parameters: Sequence[Any] | None = None,
) -> dd.DataFrame:
    """One partition for each row group, all of one version, with Arrow's types.

    Only the columns that the computation uses are read. Dask pushes no filter down: give `where`.
    """
    rows = Filtered.of(as_source(source), where, parameters)
    empty = _to_pandas(rows.batches(names(columns), limit=0))
    # A file may be replaced under its name, so two reads never share their results.
    reader = _Reader(rows, list(empty.columns), uuid.uuid4().hex)
    return dd.from_map(reader, rows.shares(), meta=empty, label="read-quire")


def write(
    frame: dd.DataFrame,
    path: Path,
    *,
    key: Names | None = None,
    replace: bool = False,
    **options: Unpack[quire.WriteOptions],
) -> quire.Change:
    """Appends a frame, without its index, to a table as one version; or replaces the table's rows.

    Tasks only write segments, so they may be retried. The commit happens here, once.
    """
    address = location(path)
    tasks = [
        dask.delayed(_write_segments)(
            partition, address, {"key": key, "replace": replace, **options}
        )
        for partition in frame.to_delayed()
    ]
    return quire.Table(address).commit(dask.compute(*tasks), replace=replace)


@dataclass
class _Reader:
    rows: Filtered
    columns: list[str]
    token: str

    def __call__(self, share: tuple[int, int] | None, columns: Names | None = None) -> pd.DataFrame:
        """Dask passes the columns that it needs to a function with this parameter."""
        wanted = self.columns if columns is None else names(columns)
        return _to_pandas(self.rows.batches(wanted, row_group=share))


def _to_pandas(batches: pa.RecordBatchReader) -> pd.DataFrame:
    batches = retyped_stream(batches, plain_text)  # pandas cannot index views.
    # With NumPy's types, a column's type would depend on whether its partition has a null.
    return batches.read_all().to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)


def _write_segments(partition: pd.DataFrame, address: str, options: dict[str, Any]) -> bytes:
    rows = pa.Table.from_pandas(partition, preserve_index=False).replace_schema_metadata()
    return quire.Table(address).write_segments(rows, **options)
