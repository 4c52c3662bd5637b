"""SQL beside DuckDB, ClickHouse and Polars: on the corpus, and in other shapes on TPC-H's data."""

import re
import subprocess
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from tools.bench import corpus_queries, order_queries, query_peers
from tools.bench.harness import Bench, Table, mean_ratio, ms, number, ratio, seconds
from tools.bench.query_peers import Engine, Tables

import quire

HEADER = [
    "Query",
    "Quire",
    "DuckDB",
    "DuckDB on Parquet",
    "ClickHouse",
    "Polars",
    "Best peer / Quire",
]
METHOD = (
    "Milliseconds from the text of a query to its rows, with no cache of results. DuckDB and"
    " ClickHouse (chDB) read their own storage, and Polars reads Parquet. All give the same rows."
)


def converted(bench: Bench, source: Path, *options: str) -> Path:
    path = bench.path(f"{source.stem}.quire")
    subprocess.run(
        [bench.build / "quire", "convert", source, path, "--force", *options], check=True
    )
    return path


def engines(bench: Bench, name: str, tables: Tables, *options: str) -> list[Engine]:
    """In the order of `HEADER`."""
    sources = {
        table: quire.open(converted(bench, path, *options)) for table, path in tables.items()
    }
    main = sources.pop("t")
    return [
        partial(main.query, sources=sources),
        query_peers.duckdb_storage(tables, bench.path(f"{name}.duckdb")),
        query_peers.duckdb_parquet(tables),
        query_peers.clickhouse(tables, bench.path("clickhouse"), name),
        query_peers.polars(tables),
    ]


def compare(contenders: list[Engine], queries: Mapping[str, str], table: Table) -> list[float]:
    """Adds a row for each query, and returns the ratios."""
    ratios = []
    for name, sql in queries.items():
        expected = contenders[0](sql)
        times = [seconds(partial(contenders[0], sql), 0.2)]
        for label, engine in zip(HEADER[2:], contenders[1:], strict=False):
            if not query_peers.same_rows(expected, engine(sql)):
                raise AssertionError(f"{label} gives other rows for {name}")
            times.append(seconds(partial(engine, sql), 0.12, warm=False))
        ratios.append(min(times[1:]) / times[0])
        table.rows.append([name, *map(ms, times), ratio(ratios[-1])])
    return ratios


def record(bench: Bench, table: Table, ratios: list[float]) -> None:
    if ratios:
        table.rows.append(["All", *[""] * (len(HEADER) - 2), mean_ratio(ratios)])
        bench.record(table)


def on_corpus(bench: Bench) -> None:
    indexes = " `trace_id` has a value index in Quire and a Bloom filter in ClickHouse."
    table = Table("Queries on the corpus", METHOD + indexes, HEADER)
    ratios = []
    for name in filter(bench.wants, corpus_queries.QUERIES):
        options = ["--index", "trace_id"] if name == "logs" else []
        contenders = engines(bench, name, {"t": bench.corpus / f"{name}.parquet"}, *options)
        queries = {f"{name} {query}": sql for query, sql in corpus_queries.QUERIES[name].items()}
        ratios += compare(contenders, queries, table)
    record(bench, table, ratios)


def cold_needle(bench: Bench) -> Table:
    method = (
        "The `logs needle` query on a newly opened file: all bytes read, the footer's included."
    )
    table = Table("Finding one trace", method, ["File, MB", "Read, kB", "Time, ms"])
    path = bench.path("logs.quire")

    def find() -> None:
        quire.open(path).query(corpus_queries.QUERIES["logs"]["needle"])

    def bytes_read() -> int:
        return int(re.findall(r"rchar: (\d+)", Path("/proc/self/io").read_text())[0])

    before = bytes_read()
    find()
    read = bytes_read() - before
    table.rows.append([number(path.stat().st_size / 1e6), number(read / 1e3), ms(seconds(find))])
    return table


def order_tables(bench: Bench) -> Tables:
    folder = bench.path("tpch")
    paths = {name: folder / f"{name}.parquet" for name in order_queries.TABLES}
    if not all(path.exists() for path in paths.values()):
        generator = Path(sys.executable).with_name("tpchgen-cli")
        options = ["parquet", "--scale-factor=1", f"--tables={','.join(paths)}"]
        subprocess.run([generator, *options, "--output-dir", folder], check=True)
    return {"t" if name == "lineitem" else name: path for name, path in paths.items()}


def on_orders(bench: Bench) -> None:
    data = " The tables are TPC-H's at scale factor 1, with no sort key or index."
    table = Table("Queries of other shapes", METHOD + data, HEADER)
    contenders = engines(bench, "tpch", order_tables(bench))
    record(bench, table, compare(contenders, order_queries.QUERIES, table))


def run(bench: Bench) -> None:
    on_corpus(bench)
    if bench.wants("logs"):
        bench.record(cold_needle(bench))
    if bench.wants("tpch"):
        on_orders(bench)
