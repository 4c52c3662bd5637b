"""Size, writing, full reads and random rows, beside Parquet, Vortex and Lance.

Parts: the name of a data set, `one_column` and `peak_memory`.
"""

import os
import statistics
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
from tools.bench.harness import (
    Bench,
    Table,
    drop_from_cache,
    flush,
    mb,
    ms,
    number,
    ratio,
    seconds,
    size_of,
    timed,
)
from tools.bench.memory import peak_bytes_and_seconds

import quire

LEFT_OUT_OF_LARGE = {"write": ("pyarrow", "DuckDB", "Vortex"), "read": ("pyarrow", "DuckDB")}
"""They would take minutes, and decide no ratio."""
CONVERTED_BYTES = 10e9

Figures = dict[str, float | None]


def contests() -> dict[str, Contest]:
    size = (
        "In MB. pyarrow, DuckDB (with version 2 encodings) and Polars write Parquet with zstd. For"
        " Tuned, pyarrow tries every encoding on each column and keeps the smallest, with zstd at"
        " level 3 and a page index. Below 1 is a win."
    )
    write = (
        "Milliseconds from a table in memory, which Polars gets in its own form, to the files above."
        " Only Quire flushes to disk. Of the peers only Polars, the fastest on the logs, is timed on"
        " logs_x10."
    )
    flushed = "The same, plus the time to flush the file to disk afterwards."
    read = (
        "Milliseconds to open the file and read all of it into Arrow. Polars and"
        " Vortex give strings as views, but the ratios use Quire's plain strings. pyarrow and Polars"
        " take the faster of their own file and the tuned one, whose split integers DuckDB cannot read."
        " Vortex maps its file into memory. logs_x10 is streamed, and from Parquet only by Polars, the"
        " fastest on the logs."
    )
    cold = (
        "The same after dropping the file from the system's cache: the median of three reads, or the"
        " better of two if one takes over a second."
    )
    take = (
        "Milliseconds for all columns of 100 new random rows each time, from an open file. Pages that"
        " Quire reads again and again stay in memory, as most do in a small file."
    )
    smallest = Rivals("To smallest Parquet", (*PARQUET, "Tuned"), "Size")
    readers = (
        Rivals("To Parquet", PARQUET, "Full read"),
        Rivals("To Vortex", ["Vortex"], "Read beside Vortex"),
    )
    return {
        "size": Contest("Size", size, [smallest], mb, is_size=True),
        "write": Contest("Write", write, [Rivals("To Parquet", PARQUET, "Write")]),
        "flushed": Contest(
            "Write and flush", flushed, [Rivals("To Parquet", PARQUET, "Write and flush")]
        ),
        "read": Contest("Full read", read, readers),
        "cold": Contest("Cold read", cold, [Rivals("To Parquet", PARQUET, "Cold read")]),
        "take": Contest("Random rows", take, [Rivals("Ratio", ("Lance", "Vortex"), "Random rows")]),
    }


def check_rows(reader: str, got: pa.Table, data: pa.Table, rows: list[int]) -> None:
    if got.to_pylist() != [data.slice(row, 1).to_pylist()[0] for row in rows]:
        raise AssertionError(f"{reader} gives other rows")


def count_streamed(reader: str, path: Path) -> int:
    return sum(map(len, STREAMERS[reader](path)))


def check_whole(path: Path, data: pa.Table) -> None:
    start = 0
    for batch in quire.open(path).batches():
        if not pa.Table.from_batches([batch]).equals(data.slice(start, len(batch))):
            raise AssertionError(f"{path.name} came back changed")
        start += len(batch)
    if start != len(data):
        raise AssertionError(f"{path.name} lost rows")


def cold_seconds(job: Callable[[], object], path: Path) -> float:
    def cold() -> float:
        drop_from_cache(path)
        return timed(job)

    # The first also pays for the growth of the heap.
    first = cold()
    return statistics.median((first, cold(), cold())) if first < 1 else min(first, cold())


def time_reads(reader: str, data: pa.Table, copies: Copies, large: bool) -> tuple[float, float]:
    """Warm and cold."""
    own = copies[reader.partition(",")[0]]
    read = partial(count_streamed, reader) if large else READERS[reader]
    check_rows(reader, pa.table(next(iter(STREAMERS[reader](own)))).slice(0, 1), data, [0])
    paths = [own, copies["Tuned"]] if reader in ("pyarrow", "Polars") else [own]
    warm, cold = [], []
    for path in paths:
        job = partial(read, path)
        cold.append(cold_seconds(job, path))
        warm.append(seconds(job, warm=False))
    return min(warm), min(cold)


def time_takes(taker: str, take: Taker, data: pa.Table) -> float:
    draws = np.random.default_rng(1).integers(0, data.num_rows, (1002, 100))
    samples = (sorted(set(rows)) for rows in draws.tolist())
    rows = next(samples)
    check_rows(taker, take(rows).slice(0, 5), data, rows[:5])
    return seconds(lambda: take(next(samples)), warm=False)


def measure(bench: Bench, name: str) -> dict[str, Figures]:
    """By contest."""
    data, large, copies = DATA_SETS[name].load(bench), DATA_SETS[name].large, copies_of(bench, name)
    bench.once(copies["Tuned"], partial(write_tuned, data))
    bench.once(copies["Lance"], partial(lance.write_dataset, data))
    write: Figures = dict.fromkeys(WRITERS)
    flushed: Figures = dict.fromkeys(WRITERS)
    os.sync()  # What others left unwritten must not hold up a flush.
    for writer, prepare in WRITERS.items():
        if large and writer in LEFT_OUT_OF_LARGE["write"]:
            bench.once(copies[writer], prepare(data))
        else:
            write[writer] = time = seconds(partial(prepare(data), copies[writer]), 0.5, warm=False)
            flushed[writer] = time + timed(partial(flush, copies[writer]))
    check_whole(copies["Quire"], data)
    warm: Figures = dict.fromkeys(READERS)
    cold: Figures = dict.fromkeys(READERS)
    for reader in READERS:
        if not (large and reader in LEFT_OUT_OF_LARGE["read"]):
            warm[reader], cold[reader] = time_reads(reader, data, copies, large)
    return {
        "size": {writer: size_of(path) for writer, path in copies.items()},
        "write": write,
        "flushed": flushed,
        "read": warm,
        "cold": cold,
        "take": {by: time_takes(by, opened(copies[by]), data) for by, opened in TAKERS.items()},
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
    for name in DATA_SETS:
        for kind, figures in (bench.part(name, partial(measure, bench, name)) or {}).items():
            results[kind].figures[name] = figures
    for contest in results.values():
        if contest.figures:
            bench.record(contest.table())
    bench.record_parts(one_column, peak_memory)
