"""DuckDB and Polars on Quire beside themselves on Parquet, and what Python adds to a call."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from tools.bench.corpus_queries import INDEXED, QUERIES
from tools.bench.harness import (
    Bench,
    Table,
    connect_duckdb,
    duckdb_on_parquet,
    ms,
    number,
    ratio,
    seconds,
    write_in_duckdb,
)

import quire

Runner = Callable[[str], list[Any]]


def duckdb_runner(path: Path) -> Runner:
    if path.suffix == ".quire":
        connection = connect_duckdb()
        quire.open(path).to_duckdb(connection).create_view("t")
    else:
        connection = duckdb_on_parquet({"t": path})
    return lambda sql: connection.sql(sql).fetchall()


def polars_runner(path: Path) -> Runner:
    frame = quire.open(path).to_polars() if path.suffix == ".quire" else pl.scan_parquet(path)
    context = pl.SQLContext(t=frame)
    return lambda sql: context.execute(sql).collect(engine="streaming").rows()


def prepare(bench: Bench, name: str) -> tuple[Path, Path]:
    ours, corpus = bench.path(f"{name}.quire"), bench.corpus / f"{name}.parquet"
    index = INDEXED.get(name, [])
    quire.write(pq.ParquetFile(corpus).iter_batches(), ours, index=index, overwrite=True)
    write = partial(write_in_duckdb, ds.dataset(corpus))
    return ours, bench.once(bench.path(f"{name}.parquet"), write)


def rounded(rows: list[Any]) -> list[Any]:
    return [
        [f"{value:.9g}" if isinstance(value, float) else value for value in row] for row in rows
    ]


def compare(engine: str, runner: Callable[[Path], Runner], files: dict[str, Any]) -> Table:
    method = (
        f"{engine} runs each query on Quire, with `trace_id` indexed, and on Parquet with zstd."
        " Both are warm, and give the same rows."
    )
    table = Table(f"{engine} on Quire", method, ["Query", "Quire, ms", "Parquet, ms", "Ratio"])
    ratios = []
    for name, paths in files.items():
        runners = [runner(path) for path in paths]
        for query, sql in QUERIES[name].items():
            if rounded(runners[0](sql)) != rounded(runners[1](sql)):
                raise AssertionError(f"{engine} gives other rows for {name} {query}")
            ours, theirs = (seconds(partial(run, sql), 0.15, warm=False) for run in runners)
            ratios.append(theirs / ours)
            table.rows.append([f"{name} {query}", ms(ours), ms(theirs), ratio(ratios[-1])])
    table.add_mean(ratios)
    return table


def take_overhead(bench: Bench, files: dict[str, Any]) -> Table:
    method = "All columns of one row, from an open file, as a pyarrow table and in C++."
    table = Table("One row from Python", method, ["Table", "Python, µs", "C++, µs", "Added, µs"])
    for name, (path, _) in files.items():
        source = quire.open(path)
        python = seconds(partial(source.take, [source.num_rows // 2])) * 1e6
        native = bench.kernels("bench_take", path)[0]["real_time"] / 1e3
        table.rows.append([name, number(python), number(native), number(python - native)])
    return table


def run(bench: Bench) -> None:
    files = {name: prepare(bench, name) for name in QUERIES if bench.wants(name)}
    bench.record(compare("DuckDB", duckdb_runner, files))
    bench.record(compare("Polars", polars_runner, files))
    bench.record(take_overhead(bench, files))
