"""Sorted conversion beside DuckDB, and what a value index costs and saves."""

from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
from tools.bench.harness import Bench, Table, connect_duckdb, mb, ms, ratio, seconds

import quire

ORDERS = {
    "flights": "origin,destination,date",
    "dictionary": "word desc",
    "paths": "package,path",
    "logs": "service,ts",
}
INDEXES = {"logs": "trace_id", "paths": "path"}


def convert(bench: Bench, source: Path, output: Path, *options: str) -> None:
    bench.quire("convert", source, output, "--force", *options)


def sort_in_duckdb(source: Path, output: Path, order: str) -> None:
    with connect_duckdb() as duck:
        duck.execute(
            f"COPY (FROM read_parquet($source) ORDER BY {order}) TO $output (COMPRESSION zstd)",
            {"source": str(source), "output": str(output)},
        )


def sorted_conversion(bench: Bench) -> Table:
    table = Table(
        "Sorted conversion",
        "From Parquet: `quire convert --sort`, which also flushes to disk, beside DuckDB's"
        " `COPY (... ORDER BY ...)` to Parquet with zstd.",
        ["Table", "Order", "Quire, MB", "DuckDB, MB", "Quire, ms", "DuckDB, ms", "Ratio"],
    )
    ratios = []
    for name, order in ORDERS.items():
        source = bench.corpus / f"{name}.parquet"
        ours, theirs = bench.path(f"{name}.quire"), bench.path(f"{name}.parquet")
        our_time = seconds(partial(convert, bench, source, ours, "--sort", order), 1, warm=False)
        their_time = seconds(partial(sort_in_duckdb, source, theirs, order), 1, warm=False)
        keys = [key.split()[0] for key in order.split(",")]
        expected = pq.read_table(theirs, columns=keys)
        if not quire.open(ours).read(columns=keys).cast(expected.schema).equals(expected):
            raise AssertionError(f"{name} is in another order than DuckDB's")
        ratios.append(their_time / our_time)
        sizes = [mb(path.stat().st_size) for path in (ours, theirs)]
        table.rows.append([name, order, *sizes, ms(our_time), ms(their_time), ratio(ratios[-1])])
    table.add_mean(ratios)
    return table


def find(path: Path, column: str, value: str) -> int:
    rows: int = quire.open(path).read(where=f"{column} = ?", parameters=[value]).num_rows
    return rows


def value_index(bench: Bench) -> Table:
    table = Table(
        "Value index",
        "Opening the file and reading all columns of the rows that have one value.",
        ["Column", "Index, MB", "Building it, ms", "With it, ms", "Without, ms", "Ratio"],
    )
    for name, column in INDEXES.items():
        source = bench.corpus / f"{name}.parquet"
        plain, indexed = bench.path(f"{name}.plain.quire"), bench.path(f"{name}.indexed.quire")
        writing = seconds(partial(convert, bench, source, plain), 6, warm=False)
        indexing = seconds(
            partial(convert, bench, source, indexed, "--index", column), 6, warm=False
        )
        value = quire.open(plain).take([1_234_567])[column][0].as_py()
        if find(indexed, column, value) != find(plain, column, value):
            raise AssertionError(f"the index on {column} changed the answer")
        fast, slow = (seconds(partial(find, path, column, value)) for path in (indexed, plain))
        size_bytes = indexed.stat().st_size - plain.stat().st_size
        table.rows.append(
            [
                f"{name}.{column}",
                mb(size_bytes),
                ms(indexing - writing),
                ms(fast),
                ms(slow),
                ratio(slow / fast),
            ]
        )
    return table


def run(bench: Bench) -> None:
    bench.record_parts(sorted_conversion, value_index)
