"""The engines that Quire's queries are timed beside, each on its own copy of some Parquet files."""

import datetime as dt
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import vortex
from chdb.session import Session
from tools.bench.harness import connect_duckdb, duckdb_on_parquet

Engine = Callable[[str], pa.Table]
Tables = Mapping[str, Path]
"""Files, by the names that queries call them."""

TYPED_ROWS = 10_000_000
CANNOT_RUN = pl.exceptions.PolarsError

# Other engines' words for the same thing.
CLICKHOUSE_WORDS = {
    "unnest(": "arrayJoin(",
    "list_contains(": "has(",
    "len(list_filter(spans, s -> s.duration_us > 50000 AND s.name = 'operation/3')) > 0": "arrayExists((d, n) -> d > 50000 AND n = 'operation/3', spans.duration_us, spans.name)",
}
POLARS_WORDS = {"list_contains(": "array_contains("}


def duckdb_storage(tables: Tables, copy: Path, indexed: Sequence[str]) -> Engine:
    connection = connect_duckdb(copy)
    for name, path in tables.items():
        create = f"CREATE TABLE IF NOT EXISTS {name} AS FROM read_parquet(?)"
        connection.execute(create, [str(path)])
    for column in indexed:
        connection.execute(f"CREATE INDEX IF NOT EXISTS {column} ON t ({column})")
    connection.execute("CHECKPOINT")
    return lambda sql: connection.sql(sql).to_arrow_table()


def duckdb_parquet(tables: Tables) -> Engine:
    connection = duckdb_on_parquet(tables)
    return lambda sql: connection.sql(sql).to_arrow_table()


def reworded(sql: str, words: Mapping[str, str]) -> str:
    for ours, theirs in words.items():
        sql = sql.replace(ours, theirs)
    return sql


def polars(frames: Mapping[str, pl.LazyFrame]) -> Engine:
    context = pl.SQLContext(frames)

    def run(sql: str) -> pa.Table:
        # It indexes a list, but not an array of fixed size.
        sql = re.sub(r"(\w+)\[(\d+)\]", r"array_get(\1::float4[], \2)", sql)
        return context.execute(reworded(sql, POLARS_WORDS)).collect(engine="streaming").to_arrow()

    return run


def polars_parquet(tables: Tables) -> Engine:
    return polars({name: pl.scan_parquet(path) for name, path in tables.items()})


def polars_vortex(tables: Tables) -> Engine:
    files = {name: vortex.open(str(path), memory_map=True) for name, path in tables.items()}
    return polars({name: file.to_polars() for name, file in files.items()})


def clickhouse_type(kind: str, first_values: pa.ChunkedArray) -> str:
    """Nullable only where it must be, and with a dictionary where ClickHouse's manual advises one."""
    if first_values.null_count:
        return kind
    plain = re.sub(r"^Nullable\((.*)\)$", r"\1", kind)
    if plain == "String" and len(first_values.unique()) < min(100_000, len(first_values) / 2):
        return f"LowCardinality({plain})"
    return plain


def load_clickhouse(session: Session, name: str, path: Path) -> None:
    source, parameters = "file({path:String}, Parquet)", {"path": str(path)}
    described = session.query(f"DESCRIBE {source}", "ArrowTable", params=parameters).to_pylist()
    first = ds.dataset(path).head(TYPED_ROWS)
    columns = [
        f"`{row['name']}` {clickhouse_type(row['type'], first[row['name']])}" for row in described
    ]
    if "trace_id" in first.column_names:
        columns.append("INDEX traces trace_id TYPE bloom_filter(0.001) GRANULARITY 1")
    engine = "MergeTree ORDER BY ()"
    if len(columns) > 1000:  # Otherwise it opens several files for each column at once.
        engine += " SETTINGS min_bytes_for_wide_part = 1000000000000"
    session.query(f"CREATE OR REPLACE TABLE loading ({', '.join(columns)}) ENGINE {engine}")
    session.query(
        f"INSERT INTO loading SELECT * FROM {source} SETTINGS max_threads = 1", params=parameters
    )
    session.query("OPTIMIZE TABLE loading FINAL")
    session.query(f"RENAME TABLE loading TO {name}")


def clickhouse(tables: Tables, folder: Path, database: str) -> Engine:
    """A process can open one folder, so each set of tables is a database in it."""
    session = Session(str(folder))
    session.query(f"CREATE DATABASE IF NOT EXISTS {database}")
    session.query(f"USE {database}")
    session.query(
        "SET use_query_condition_cache = 0, join_use_nulls = 1, max_query_size = 10000000, max_ast_elements = 1000000"
    )
    present = session.query("SHOW TABLES", "ArrowTable")["name"].to_pylist()
    for name in tables.keys() - present:
        load_clickhouse(session, name, tables[name])
    return lambda sql: session.query(reworded(sql, CLICKHOUSE_WORDS), "ArrowTable")


def as_type_of(ours: pa.ChunkedArray, theirs: pa.ChunkedArray) -> pa.ChunkedArray:
    """ClickHouse gives bytes as strings."""
    return theirs.cast(ours.type) if pa.types.is_binary(ours.type) else theirs


def same_rows(ours: pa.Table, theirs: pa.Table) -> bool:
    """Whatever the engine's types. Polars rounds a product of decimals to its factors' scale."""

    def same(a: object, b: object) -> bool:
        if isinstance(a, float | Decimal) and isinstance(b, float | Decimal | int):
            return abs(float(a) - float(b)) <= 1e-6 * abs(float(a))
        if isinstance(a, dt.datetime) and isinstance(b, dt.datetime):
            return a.replace(tzinfo=None) == b.replace(tzinfo=None)
        return a == b

    return ours.shape == theirs.shape and all(
        all(map(same, mine.to_pylist(), as_type_of(mine, other).to_pylist()))
        for mine, other in zip(ours.columns, theirs.columns, strict=True)
    )
