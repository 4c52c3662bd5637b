"""Size, writing, full reads, random rows, wide files and peak memory, beside Parquet and Lance."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import lance
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from tools.bench.harness import (
    CORPUS_TABLES,
    Bench,
    Table,
    connect_duckdb,
    mb,
    mean_ratio,
    ms,
    ratio,
    seconds,
)

import quire

WIDE_COLUMNS = 10_000
LARGE_BYTES = 10e9


@dataclass
class Contest:
    """Quire's figure and one peer's, for each data set."""

    table: Table
    show: Callable[[float], str] = ms
    smaller_is_ratio: bool = False

    def __post_init__(self) -> None:
        self.ratios: list[float] = []

    def add(self, name: str, ours: float, theirs: float) -> None:
        self.ratios.append(ours / theirs if self.smaller_is_ratio else theirs / ours)
        self.table.rows.append([name, self.show(ours), self.show(theirs), ratio(self.ratios[-1])])

    def finish(self) -> Table:
        self.table.rows.append(["All", "", "", mean_ratio(self.ratios)])
        return self.table


def contests() -> dict[str, Contest]:
    def table(title: str, method: str, peer: str, unit: str = "ms") -> Table:
        return Table(title, method, ["Table", f"Quire, {unit}", f"{peer}, {unit}", "Ratio"])

    size = "Beside DuckDB's Parquet with version 2 encodings and zstd. Below 1 is a win."
    write = "From an Arrow table. Quire also flushes to disk; pyarrow writes Parquet with zstd."
    read = "Opening the file and reading all of it into Arrow; the peer reads Parquet with zstd."
    take = "All columns of 100 new random rows each time, in random order, from an open file."
    return {
        "size": Contest(table("Size", size, "Parquet", "MB"), mb, smaller_is_ratio=True),
        "write": Contest(table("Write", write, "pyarrow")),
        "read": Contest(table("Full read", read, "pyarrow")),
        "views": Contest(table("Full read, strings as views", read, "Polars")),
        "take": Contest(table("100 random rows", take, "Lance")),
    }


def read_quire(path: Path, **options: object) -> pa.Table:
    return quire.open(path).read(**options)  # type: ignore[arg-type]


def time_takes(take: Callable[[list[int]], pa.Table], data: pa.Table) -> float:
    random = np.random.default_rng(1)
    samples = iter(random.integers(0, data.num_rows, (1002, 100)).tolist())
    rows = next(samples)
    if take(rows).to_pylist() != [data.slice(row, 1).to_pylist()[0] for row in rows]:
        raise AssertionError("the rows differ")
    return seconds(lambda: take(next(samples)))


def measure(bench: Bench, name: str, results: dict[str, Contest]) -> None:
    source = bench.corpus / f"{name}.parquet"
    ours, theirs, smallest, lance_folder = (
        bench.path(name + suffix) for suffix in (".quire", ".parquet", ".v2.parquet", ".lance")
    )
    data = pq.read_table(source)
    if not smallest.exists():
        options = "FORMAT parquet, PARQUET_VERSION v2, COMPRESSION zstd"
        connect_duckdb().execute(f"COPY (FROM data) TO $path ({options})", {"path": str(smallest)})
    if not lance_folder.exists():
        lance.write_dataset(data, lance_folder)

    results["write"].add(
        name,
        seconds(partial(quire.write, data, ours, overwrite=True), 1, warm=False),
        seconds(partial(pq.write_table, data, theirs, compression="zstd"), 1, warm=False),
    )
    if not read_quire(ours).equals(data):
        raise AssertionError(f"{name} came back changed")
    results["size"].add(name, ours.stat().st_size, smallest.stat().st_size)
    results["read"].add(
        name,
        seconds(partial(read_quire, ours), 1),
        seconds(partial(pq.read_table, theirs), 1),
    )
    results["views"].add(
        name,
        seconds(partial(read_quire, ours, strings="view"), 1),
        seconds(partial(pl.read_parquet, theirs), 1),
    )
    results["take"].add(
        name,
        time_takes(quire.open(ours).take, data),
        time_takes(lance.dataset(lance_folder).take, data),
    )


def wide(bench: Bench) -> Table:
    random = np.random.default_rng(1)
    data = pa.table({f"c{i}": random.integers(0, 1000, 1000) for i in range(WIDE_COLUMNS)})
    ours, theirs = bench.path("wide.quire"), bench.path("wide.parquet")
    quire.write(data, ours, overwrite=True)
    pq.write_table(data, theirs, compression="zstd")
    our_time = seconds(partial(read_quire, ours, columns=["c5000"]))
    their_time = seconds(lambda: pq.ParquetFile(theirs).read(columns=["c5000"]))
    return Table(
        "One column of 10,000",
        "1,000 rows of integers, with the time to open the file.",
        ["", "Quire, ms", "pyarrow, ms", "Ratio"],
        [["Open and read", ms(our_time), ms(their_time), ratio(their_time / our_time)]],
    )


def peak_memory(bench: Bench) -> Table:
    source, output = bench.corpus / "logs.parquet", bench.path("large.quire")
    table_bytes = sum(batch.nbytes for batch in pq.ParquetFile(source).iter_batches())
    copies = int(LARGE_BYTES // table_bytes) + 1
    command: list[Path | str] = [
        bench.build / "quire",
        "convert",
        *[source] * copies,
        output,
        "--force",
    ]
    # A child starts out with its parent's peak, so a small process stands between.
    report = bench.path("peak.txt")
    subprocess.run(["time", "-f", "%M %e", "-o", report, *command], check=True)
    peak_kib, elapsed = report.read_text().split()
    os.remove(output)
    return Table(
        "Peak memory",
        f"`quire convert` on {copies} copies of the logs as Parquet, into one file.",
        ["", "Input as Arrow, MB", "Peak resident memory, MB", "Seconds"],
        [["Convert", mb(copies * table_bytes), mb(int(peak_kib) * 1024), elapsed]],
    )


def run(bench: Bench) -> None:
    results = contests()
    for name in filter(bench.wants, CORPUS_TABLES):
        measure(bench, name, results)
    for contest in results.values():
        if contest.ratios:
            bench.record(contest.finish())
    if bench.wants("wide"):
        bench.record(wide(bench))
    if bench.wants("memory"):
        bench.record(peak_memory(bench))
