"""SQL beside DuckDB, ClickHouse and Polars, on every data set.

Parts: the name of a data set, `tpch` and `cold_needle`, which follows `logs`.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from tools.bench import query_peers
from tools.bench.contest import Contest, Rivals
from tools.bench.corpus_queries import INDEXED
from tools.bench.data import DATA_SETS, order_queries, tpch_file
from tools.bench.data.queries import QUERIES
from tools.bench.file_peers import WRITERS, copies_of
from tools.bench.harness import Bench, Table, ms, number, seconds
from tools.bench.query_peers import Engine

import quire

PEERS = ("DuckDB", "DuckDB on Parquet", "ClickHouse", "Polars on Parquet", "Polars on Vortex")
LEFT_OUT_OF_LARGE = ("Polars on Parquet", "Polars on Vortex")
"""They would take minutes, and decide no ratio."""
FIRST = "Quire, first"
ON_PARQUET = ("DuckDB on Parquet", "Polars on Parquet")
METHOD = (
    "Milliseconds from the text of a query to its rows, with no cache of results. Quire, like DuckDB"
    " on its own storage, keeps pages that it reads again and again in memory; its first query opens"
    " the file and has no such help. DuckDB and ClickHouse (chDB) read their own storage unless the"
    " column says otherwise. All give the same rows. A dash is a query that Polars cannot run."
)

Figures = dict[str, dict[str, float | None]]
"""By query and engine."""


def load(bench: Bench, name: str) -> pa.Table:
    if name in DATA_SETS:
        return DATA_SETS[name].load(bench)
    return pq.read_table(tpch_file(bench, name))


def prepare(bench: Bench, name: str) -> dict[str, Path]:
    """The peers' copies are kept. Quire's is new, or in a whole run the one that `files` wrote."""
    data = cache(partial(load, bench, name))
    copies = copies_of(bench, name)
    if bench.only or name in INDEXED or not bench.is_current(copies["Quire"]):
        copies["Quire"] = bench.path(f"{name}.quire")
        quire.write(data(), copies["Quire"], index=INDEXED.get(name, []), overwrite=True)
    for writer in ("pyarrow", "DuckDB", "Polars", "Vortex"):
        bench.once(copies[writer], lambda to, by=writer: WRITERS[by](data())(to))  # type: ignore[misc]
    return copies


def engines(bench: Bench, name: str, tables: Mapping[str, str]) -> dict[str, Engine]:
    """`tables` gives the data set behind each name that the queries use."""
    copies = {table: prepare(bench, data_set) for table, data_set in tables.items()}

    def by(writer: str) -> dict[str, Path]:
        return {table: paths[writer] for table, paths in copies.items()}

    def opened() -> Engine:
        sources = {table: quire.open(path) for table, path in by("Quire").items()}
        return partial(sources.pop("t").query, sources=sources)

    peers = (
        query_peers.duckdb_storage(
            by("pyarrow"), bench.path(f"{name}.duckdb"), INDEXED.get(name, [])
        ),
        query_peers.duckdb_parquet(by("DuckDB")),
        query_peers.clickhouse(by("pyarrow"), bench.path("clickhouse"), name),
        query_peers.polars_parquet(by("Polars")),
        query_peers.polars_vortex(by("Vortex")),
    )
    ours = {"Quire": opened(), FIRST: lambda sql: opened()(sql)}
    return ours | dict(zip(PEERS, peers, strict=True))


def time_query(contenders: Mapping[str, Engine], sql: str) -> dict[str, float | None]:
    expected = contenders["Quire"](sql)
    times: dict[str, float | None] = dict.fromkeys(("Quire", FIRST, *PEERS))
    for label, engine in contenders.items():
        try:
            rows = expected if label == "Quire" else engine(sql)
        except query_peers.CANNOT_RUN:
            continue
        if not query_peers.same_rows(expected, rows):
            raise AssertionError(f"{label} gives other rows for {sql}")
        times[label] = seconds(partial(engine, sql), 0.12, warm=False)
    return times


def on_data_set(bench: Bench, name: str) -> Figures:
    contenders = engines(bench, name, {"t": name})
    for peer in LEFT_OUT_OF_LARGE if DATA_SETS[name].large else ():
        del contenders[peer]
    return {f"{name} {query}": time_query(contenders, sql) for query, sql in QUERIES[name].items()}


def on_tpch(bench: Bench) -> Figures:
    contenders = engines(bench, "tpch", order_queries.TABLES)
    figures = {}
    for query, sql in order_queries.QUERIES.items():
        data_set = "lineitem" if re.search(r"FROM t\b", sql) else "orders"
        figures[f"{data_set} {query}"] = time_query(contenders, sql)
    return figures


def record(bench: Bench, title: str, data: str, parts: Mapping[str, Callable[[], Figures]]) -> None:
    rivals = (
        Rivals("To the best", PEERS, "Queries"),
        Rivals("First, to Parquet", ON_PARQUET, "First queries", FIRST),
    )
    contest = Contest(title, f"{METHOD} {data}", rivals)
    for name, measure in parts.items():
        contest.figures |= bench.part(name, measure) or {}
    if contest.figures:
        bench.record(contest.table())


def cold_needle(bench: Bench) -> Table:
    method = (
        "The `logs needle` query on a newly opened file: all bytes read, the footer's included."
    )
    table = Table("Finding one trace", method, ["File, MB", "Read, kB", "Time, ms"])
    path = bench.path("logs.quire")

    def find() -> None:
        quire.open(path).query(QUERIES["logs"]["needle"])

    def bytes_read() -> int:
        return int(re.findall(r"rchar: (\d+)", Path("/proc/self/io").read_text())[0])

    before = bytes_read()
    find()
    read = bytes_read() - before
    table.rows.append([number(path.stat().st_size / 1e6), number(read / 1e3), ms(seconds(find))])
    return table


def run(bench: Bench) -> None:
    record(
        bench,
        "Queries on each data set",
        "Polars, which leads on no query of the logs, is left out of logs_x10. In the logs, `trace_id`"
        " has a value index in Quire, an index in DuckDB's storage and a Bloom filter in ClickHouse.",
        {name: partial(on_data_set, bench, name) for name in QUERIES},
    )
    record(
        bench,
        "Queries of other shapes",
        "The tables are TPC-H's at scale factor 1, with no sort key or index.",
        {"tpch": partial(on_tpch, bench)},
    )
    bench.record_parts(cold_needle)
