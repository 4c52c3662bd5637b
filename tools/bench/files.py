"""Size, writing, full reads and random rows, beside Parquet, Vortex and Lance.

Parts: the name of a data set, `column` and `memory`.
"""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tools.bench.contest import Contest, Rivals
from tools.bench.data import DATA_SETS
from tools.bench.file_peers import (
    PARQUET,
    READERS,
    STREAMERS,
    TAKERS,
    WRITERS,
    Copies,
    Taker,
    copies_of,
    write_tuned,
)
from tools.bench.harness import Bench, Table, drop_from_cache, mb, ms, number, ratio, seconds, timed
from tools.bench.memory import peak_bytes_and_seconds

import quire

HELD_BYTES = 4e9
"""A larger table is read as a stream."""
CONVERTED_BYTES = 10e9


def contests() -> dict[str, Contest]:
    size = (
        "In MB. pyarrow, DuckDB (with version 2 encodings) and Polars write Parquet with zstd. For"
        " Tuned, pyarrow tries every encoding on each column and keeps the smallest, with zstd at"
        " level 3 and a page index. Below 1 is a win."
    )
    write = (
        "Milliseconds from a table in memory, which Polars gets in its own form, to the files above."
        " Only Quire flushes to disk."
    )
    read = (
        "Milliseconds to open the file and read all of it into Arrow; logs_x10 is streamed. Polars and"
        " Vortex give strings as views, but the ratios use Quire's plain strings. pyarrow and Polars"
        " take the faster of their own file and the tuned one, whose split integers DuckDB cannot read."
        " Vortex maps its file into memory."
    )
    cold = "The same, once, after dropping the file from the system's cache."
    take = "Milliseconds for all columns of 100 new random rows each time, from an open file."
    smallest = Rivals("To smallest Parquet", (*PARQUET, "Tuned"), "Size")
    readers = (
        Rivals("To Parquet", PARQUET, "Full read"),
        Rivals("To Vortex", ["Vortex"], "Read beside Vortex"),
    )
    return {
        "size": Contest("Size", size, [smallest], mb, is_size=True),
        "write": Contest("Write", write, [Rivals("To Parquet", PARQUET, "Write")]),
        "read": Contest("Full read", read, readers),
        "cold": Contest("Cold read", cold, [Rivals("To Parquet", PARQUET, "Cold read")]),
        "take": Contest("Random rows", take, [Rivals("Ratio", ("Lance", "Vortex"), "Random rows")]),
    }


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def check_rows(reader: str, got: pa.Table, data: pa.Table, rows: list[int]) -> None:
    if got.to_pylist() != [data.slice(row, 1).to_pylist()[0] for row in rows]:
        raise AssertionError(f"{reader} gives other rows")


def reading(reader: str, data: pa.Table) -> Callable[[Path], object]:
    if data.nbytes <= HELD_BYTES:
        return READERS[reader]
    return lambda path: sum(map(len, STREAMERS[reader](path)))


def check_whole(path: Path, data: pa.Table) -> None:
    start = 0
    for batch in quire.open(path).batches():
        if not pa.Table.from_batches([batch]).equals(data.slice(start, len(batch))):
            raise AssertionError(f"{path.name} came back changed")
        start += len(batch)
    if start != len(data):
        raise AssertionError(f"{path.name} lost rows")


def time_reads(reader: str, data: pa.Table, copies: Copies) -> tuple[float, float]:
    """Warm and cold."""
    own = copies[reader.partition(",")[0]]
    read = reading(reader, data)
    check_rows(reader, pa.table(next(iter(STREAMERS[reader](own)))).slice(0, 1), data, [0])
    paths = [own, copies["Tuned"]] if reader in ("pyarrow", "Polars") else [own]
    warm, cold = [], []
    for path in paths:
        job = partial(read, path)
        # The cold run comes after a warm one where that is cheap, so that it pays for the disk alone.
        if data.nbytes <= HELD_BYTES:
            job()
        drop_from_cache(path)
        cold.append(timed(job))
        warm.append(seconds(job, warm=False))
    return min(warm), min(cold)


def time_takes(taker: str, take: Taker, data: pa.Table) -> float:
    draws = np.random.default_rng(1).integers(0, data.num_rows, (1002, 100))
    samples = (sorted(set(rows)) for rows in draws.tolist())
    rows = next(samples)
    check_rows(taker, take(rows).slice(0, 5), data, rows[:5])
    return seconds(lambda: take(next(samples)), warm=False)


def measure(bench: Bench, name: str, results: dict[str, Contest]) -> None:
    data, copies = DATA_SETS[name].load(bench), copies_of(bench, name)
    bench.once(copies["Tuned"], partial(write_tuned, data))
    bench.once(copies["Lance"], partial(lance.write_dataset, data))
    results["write"].figures[name] = {
        writer: seconds(partial(prepare(data), copies[writer]), 0.5, warm=False)
        for writer, prepare in WRITERS.items()
    }
    check_whole(copies["Quire"], data)
    results["size"].figures[name] = {writer: size_of(path) for writer, path in copies.items()}
    reads = {reader: time_reads(reader, data, copies) for reader in READERS}
    results["read"].figures[name] = {reader: warm for reader, (warm, _) in reads.items()}
    results["cold"].figures[name] = {reader: cold for reader, (_, cold) in reads.items()}
    results["take"].figures[name] = {
        taker: time_takes(taker, opened(copies[taker]), data) for taker, opened in TAKERS.items()
    }


def one_column(bench: Bench) -> Table:
    copies = copies_of(bench, "wide")
    ours = seconds(lambda: quire.open(copies["Quire"]).read(columns=["c5000"]))
    theirs = seconds(lambda: pq.ParquetFile(copies["pyarrow"]).read(columns=["c5000"]))
    return Table(
        "One column of 10,000",
        "With the time to open the file.",
        ["", "Quire, ms", "pyarrow, ms", "Ratio"],
        [["wide", ms(ours), ms(theirs), ratio(theirs / ours)]],
    )


def peak_memory(bench: Bench) -> Table:
    source, output = bench.corpus / "logs.parquet", bench.path("large.quire")
    table_bytes = sum(batch.nbytes for batch in pq.ParquetFile(source).iter_batches())
    copies = int(CONVERTED_BYTES // table_bytes) + 1
    peak_bytes, elapsed = peak_bytes_and_seconds(
        bench.build / "quire", "convert", *[source] * copies, output, "--force"
    )
    os.remove(output)
    return Table(
        "Peak memory",
        f"`quire convert` on {copies} copies of the logs as Parquet, into one file.",
        ["", "Input as Arrow, MB", "Peak resident memory, MB", "Seconds"],
        [["Convert", mb(copies * table_bytes), mb(peak_bytes), number(elapsed)]],
    )


def run(bench: Bench) -> None:
    results = contests()
    for name in filter(bench.wants, DATA_SETS):
        measure(bench, name, results)
    for contest in results.values():
        if contest.figures:
            bench.record(contest.table())
    if bench.wants("column"):
        bench.record(one_column(bench))
    if bench.wants("memory"):
        bench.record(peak_memory(bench))
