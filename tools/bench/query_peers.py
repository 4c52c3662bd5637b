"""The engines that Quire's queries are timed beside, each on its own copy of some Parquet files."""

import datetime as dt
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path

import polars as pl
import pyarrow as pa
from chdb.session import Session
from tools.bench.harness import connect_duckdb

Engine = Callable[[str], pa.Table]
Tables = Mapping[str, Path]
"""Parquet files, by the names that queries call them."""


def duckdb_storage(tables: Tables, copy: Path) -> Engine:
    connection = connect_duckdb(copy)
    for name, path in tables.items():
        create = f"CREATE TABLE IF NOT EXISTS {name} AS FROM read_parquet(?)"
        connection.execute(create, [str(path)])
    connection.execute("CHECKPOINT")
    return lambda sql: connection.sql(sql).to_arrow_table()


def duckdb_parquet(tables: Tables) -> Engine:
    connection = connect_duckdb()
    connection.execute("SET parquet_metadata_cache = true")
    for name, path in tables.items():
        connection.read_parquet(str(path)).create_view(name)
    return lambda sql: connection.sql(sql).to_arrow_table()


def polars(tables: Tables) -> Engine:
    context = pl.SQLContext({name: pl.scan_parquet(path) for name, path in tables.items()})
    return lambda sql: context.execute(sql).collect(engine="streaming").to_arrow()


def clickhouse_type(name: str, kind: str, frame: pl.LazyFrame) -> str:
    """Nullable only where it must be, and with a dictionary where ClickHouse's manual advises one."""
    nulls, distinct = (
        frame.select(nulls=pl.col(name).null_count(), n=pl.col(name).n_unique()).collect().row(0)
    )
    plain = re.sub(r"^Nullable\((.*)\)$", r"\1", kind)
    if nulls:
        return kind
    return f"LowCardinality({plain})" if plain == "String" and distinct < 100_000 else plain


def load_clickhouse(session: Session, name: str, path: Path) -> None:
    source, parameters = "file({path:String}, Parquet)", {"path": str(path)}
    described = session.query(f"DESCRIBE {source}", "ArrowTable", params=parameters).to_pylist()
    frame = pl.scan_parquet(path)
    columns = [
        f"`{row['name']}` {clickhouse_type(row['name'], row['type'], frame)}" for row in described
    ]
    if "trace_id" in frame.collect_schema():
        columns.append("INDEX traces trace_id TYPE bloom_filter(0.001) GRANULARITY 1")
    session.query(
        f"CREATE OR REPLACE TABLE loading ({', '.join(columns)}) ENGINE MergeTree ORDER BY ()"
    )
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
    session.query("SET use_query_condition_cache = 0, join_use_nulls = 1")
    present = session.query("SHOW TABLES", "ArrowTable")["name"].to_pylist()
    for name in tables.keys() - present:
        load_clickhouse(session, name, tables[name])
    return lambda sql: session.query(sql, "ArrowTable")


def same_rows(ours: pa.Table, theirs: pa.Table) -> bool:
    """Whatever the engine's types. Polars rounds a product of decimals to its factors' scale."""

    def same(a: object, b: object) -> bool:
        if isinstance(a, float | Decimal) and isinstance(b, float | Decimal | int):
            return abs(float(a) - float(b)) <= 1e-6 * abs(float(a))
        if isinstance(a, dt.datetime) and isinstance(b, dt.datetime):
            return a == b.replace(tzinfo=None)
        return a == b

    return ours.shape == theirs.shape and all(
        all(map(same, mine.to_pylist(), other.to_pylist()))
        for mine, other in zip(ours.columns, theirs.columns, strict=True)
    )
