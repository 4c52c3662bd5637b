"""Quire as a data source of Spark 4.

    quire.spark.register(spark)
    frame = spark.read.format("quire").option("where", "match(message, 'timeout')").load("logs")
    frame.write.format("quire").mode("append").option("sort", "ts").save("timeouts")

Reading takes the options `version`, `columns` and `where`; writing takes `sort`, `index`, `text`,
`network` and `key`. Lists are separated by commas. Every executor must reach the path.
"""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import datasource as ds
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_type
from pyspark.sql.types import StructType

import quire
from quire._arguments import location
from quire._pushdown import Filtered
from quire._types import cast, plain_decimal, plain_text, retyped

_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}


def register(spark: SparkSession) -> None:
    """Makes `format("quire")` known to a session."""
    spark.dataSource.register(QuireDataSource)


class QuireDataSource(ds.DataSource):  # type: ignore[misc]
    def __init__(self, options: MutableMapping[str, str]) -> None:
        super().__init__(options)
        if "path" not in options:
            raise ValueError("give one path to load() or save()")
        self._rows: Filtered | None = None

    @classmethod
    def name(cls) -> str:
        return "quire"

    def schema(self) -> StructType:
        schema = self._open().source.batches(self._list("columns"), limit=0).schema
        shown = pa.schema(retyped(pa.struct(schema), _for_spark))
        return from_arrow_schema(shown, prefer_timestamp_ntz=True)

    def reader(self, schema: StructType) -> _Reader:
        return _Reader(self._open(), _to_arrow(schema))

    def writer(self, schema: StructType, overwrite: bool) -> _Writer:
        options = {name: self._list(name) for name in ("sort", "index", "text", "network", "key")}
        return _Writer(location(self.options["path"]), _to_arrow(schema), options, overwrite)

    def _open(self) -> Filtered:
        """Spark pickles this object after `schema`, so every task reads the version seen there."""
        if self._rows is None:
            version = self.options.get("version")
            source = quire.open(self.options["path"], None if version is None else int(version))
            self._rows = Filtered.of(source, self.options.get("where"), None)
        return self._rows

    def _list(self, option: str) -> list[str] | None:
        text = self.options.get(option)
        return None if text is None else [name.strip() for name in text.split(",")]


@dataclass
class _Reader(ds.DataSourceReader):  # type: ignore[misc]
    """It has no `pushFilters`. Spark keeps one reader for all queries on a frame, and does not tell
    it of a query without filters, which would then get only the rows of the query before.
    """

    rows: Filtered
    schema: pa.Schema

    def partitions(self) -> list[ds.InputPartition]:
        return [ds.InputPartition(group) for group in self.rows.shares()]

    def read(self, partition: ds.InputPartition) -> Iterator[pa.RecordBatch]:
        for batch in self.rows.batches(self.schema.names, row_group=partition.value):
            yield pa.record_batch(list(map(cast, batch.columns, self.schema.types)), self.schema)


@dataclass
class _Draft(ds.WriterCommitMessage):  # type: ignore[misc]
    description: bytes


@dataclass
class _Writer(ds.DataSourceArrowWriter):  # type: ignore[misc]
    """Spark commits one draft of each partition. A failed attempt's files are left to vacuum."""

    path: str
    schema: pa.Schema
    options: dict[str, Any]
    overwrite: bool

    def write(self, iterator: Iterator[pa.RecordBatch]) -> _Draft:
        batches = (batch.cast(self.schema) for batch in iterator)
        stream = pa.RecordBatchReader.from_batches(self.schema, batches)
        table = quire.Table(self.path)
        return _Draft(table.write_segments(stream, replace=self.overwrite, **self.options))

    def commit(self, messages: list[_Draft]) -> None:
        drafts = [message.description for message in messages or [self.write(iter(()))]]
        quire.Table(self.path).commit(drafts, replace=self.overwrite)


def _for_spark(kind: pa.DataType) -> pa.DataType:
    """The nearest type that Spark has. Nulls are allowed, as Arrow does not enforce the flag."""
    if pa.types.is_dictionary(kind):
        return kind.value_type
    if isinstance(kind, pa.BaseExtensionType):
        return retyped(kind.storage_type, _for_spark)
    if pa.types.is_struct(kind):
        return pa.struct((child.name, child.type) for child in kind)
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, kind.item_type)
    if hasattr(kind, "value_field"):
        return pa.list_(kind.value_type)
    return _WIDER.get(kind, plain_text(plain_decimal(kind)))


def _to_arrow(schema: StructType) -> pa.Schema:
    # Later versions of Spark ask for the zone.
    zone = {"timezone": "UTC"} if "timezone" in (to_arrow_type.__kwdefaults__ or {}) else {}
    return pa.schema(to_arrow_type(schema, **zone))
