"""CSV and JSON Lines in and out beside DuckDB, and how time and memory grow with the input."""

import gzip
import json
import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
from tools.bench.harness import (
    CORPUS_TABLES,
    Bench,
    Table,
    connect_duckdb,
    mb,
    ms,
    ratio,
    seconds,
)
from tools.bench.memory import peak_bytes_and_seconds

import quire

ROWS = {"flights": 3_000_000, "dictionary": 200_000, "paths": 2_000_000, "logs": 2_000_000}
TEXTS = [f"{name}.{kind}" for kind in ("csv", "jsonl") for name in CORPUS_TABLES]
TEXTS.append("flights.csv.gz")
# Enough for several row groups, after which memory no longer grows.
LARGE_BYTES = 4 * 10**9
# From its sample of paths.csv DuckDB concludes that there are no quotes, and then fails.
CSV_READER = "read_csv($source, quote = '\"', escape = '\"', allow_quoted_nulls = false)"


def convert(bench: Bench, *sources: Path) -> None:
    bench.quire("convert", *sources, bench.path("out.quire"), "--force")


def copy_in_duckdb(rows: str, source: Path, output: Path, options: str) -> None:
    with connect_duckdb() as duck:
        duck.execute("SET enable_progress_bar = false")
        duck.execute(
            f"COPY (FROM {rows}) TO $output ({options})",
            {"source": str(source), "output": str(output)},
        )


def reader_of(path: Path) -> str:
    return CSV_READER if ".csv" in path.suffixes else "read_json($source)"


def prepared(bench: Bench, name: str) -> Path:
    """The first rows of a corpus table, as DuckDB writes them in the format that `name` tells."""
    table, kind = name.split(".")[:2]

    def pack(path: Path) -> None:
        with prepared(bench, path.stem).open("rb") as text, gzip.open(path, "wb", 6) as packed:
            shutil.copyfileobj(text, packed)

    def write(path: Path) -> None:
        options = {"csv": "csv", "jsonl": "json", "parquet": "parquet, COMPRESSION zstd"}[kind]
        rows = f"read_parquet($source) LIMIT {ROWS[table]}"
        copy_in_duckdb(rows, bench.corpus / f"{table}.parquet", path, f"FORMAT {options}")

    return bench.once(bench.path(name), pack if name.endswith(".gz") else write)


def check_same(ours: Path, theirs: Path) -> None:
    expected = pq.read_table(theirs)
    if not quire.open(ours).read().cast(expected.schema).equals(expected):
        raise AssertionError(f"{ours} and {theirs} hold different values")


def importing(bench: Bench) -> Table:
    table = Table(
        "Converting text",
        "`quire convert` without options, start-up and flushing to disk included, beside DuckDB's"
        " `COPY` to Parquet with zstd in a running process. Both take the types from a sample;"
        " Quire also checks that no later value would change them. DuckDB is told the CSV's"
        " quoting. Of paths and logs, the first 2M rows.",
        ["Input", "Text, MB", "Quire, MB", "DuckDB, MB", "Quire, ms", "DuckDB, ms", "Ratio"],
    )
    ours, theirs = bench.path("out.quire"), bench.path("out.parquet")
    ratios = []
    for name in TEXTS:
        source = prepared(bench, name)
        copy = partial(copy_in_duckdb, reader_of(source), source, theirs, "COMPRESSION zstd")
        our_time = seconds(partial(convert, bench, source))
        their_time = seconds(copy)
        check_same(ours, theirs)
        ratios.append(their_time / our_time)
        sizes = [mb(path.stat().st_size) for path in (source, ours, theirs)]
        table.rows.append([name, *sizes, ms(our_time), ms(their_time), ratio(ratios[-1])])
    table.add_mean(ratios)
    return table


def exporting(bench: Bench) -> Table:
    table = Table(
        "Printing text",
        "`quire cat --format` beside DuckDB's `COPY` of the same rows from Parquet, both to"
        " /dev/null.",
        ["Output", "Quire, ms", "DuckDB, ms", "Ratio"],
    )
    ratios = []
    for name in ("flights", "logs"):
        source = prepared(bench, f"{name}.parquet")
        convert(bench, source)
        for kind, theirs in (("csv", "csv"), ("jsonl", "json")):
            cat = partial(bench.quire, "cat", bench.path("out.quire"), "--format", kind)
            options = f"FORMAT {theirs}, USE_TMP_FILE false"
            copy = partial(
                copy_in_duckdb, "read_parquet($source)", source, Path(os.devnull), options
            )
            our_time, their_time = seconds(cat, warm=False), seconds(copy, warm=False)
            ratios.append(their_time / our_time)
            table.rows.append([f"{name}.{kind}", ms(our_time), ms(their_time), ratio(ratios[-1])])
    table.add_mean(ratios)
    return table


def starting(bench: Bench) -> Table:
    table = Table("Small inputs", "Whole commands on 1,000 rows of logs.", ["Command", "ms"])
    text, small = bench.path("small.csv"), bench.path("out.quire")
    bench.quire("generate", "logs", text, "--rows", "1000", "--force")
    jobs = {
        "--version": partial(bench.quire, "--version"),
        "convert": partial(convert, bench, text),
        "head": partial(bench.quire, "head", small),
        "query": partial(bench.quire, "query", small, "SELECT host, count(*) FROM t GROUP BY 1"),
    }
    table.rows += [[f"`quire {name}`", ms(seconds(job))] for name, job in jobs.items()]
    return table


def lines(kind: str, rows: int, columns: int = 4, length: int = 8) -> Iterator[str]:
    """Numbers and words in turn."""
    names = [f"c{column}" for column in range(columns)]
    if kind == "csv":
        yield ",".join(names) + "\n"
    for row in range(rows):
        word = f"w{row * 7919 % 10**6:06} " * (length // 8)
        values = [word if column % 2 else row * column % 9973 for column in range(columns)]
        record = dict(zip(names, values, strict=True))
        yield (",".join(map(str, values)) if kind == "csv" else json.dumps(record)) + "\n"


def write_files(folder: Path, kind: str, files: int = 1, **shape: int) -> None:
    text = "".join(lines(kind, **shape))
    for number in range(files):
        (folder / f"{number}.{kind}").write_text(text)


def write_new_columns(folder: Path, kind: str, files: int) -> None:
    for number in range(files):
        text = "".join(lines(kind, rows=10))
        (folder / f"{number}.{kind}").write_text(text.replace("c3", f"new{number}"))


# What grows, its smaller size, and how to write an input of a given size.
GROWTH: list[tuple[str, int, Callable[[Path, str, int], None]]] = [
    ("rows", 300_000, lambda folder, kind, n: write_files(folder, kind, rows=n)),
    ("columns", 1_000, lambda folder, kind, n: write_files(folder, kind, rows=500, columns=n)),
    ("files", 500, lambda folder, kind, n: write_files(folder, kind, files=n, rows=100)),
    ("files with a new column", 300, write_new_columns),
    (
        "bytes a value",
        400_000,
        lambda folder, kind, n: write_files(folder, kind, rows=10, length=n),
    ),
]


def fill(write: Callable[[Path, str, int], None], kind: str, count: int, folder: Path) -> None:
    folder.mkdir()
    write(folder, kind, count)


def scaling(bench: Bench) -> Table:
    table = Table(
        "Ten times the input",
        "`quire convert` as one measure of its input grows tenfold. The last column leaves out"
        " the time that the program takes to start.",
        ["Smaller input", "Smaller, ms", "Ten times that, ms", "Growth", "Without start-up"],
    )
    start_up = seconds(partial(bench.quire, "--version"))
    for measure, size, write in GROWTH:
        for kind in ("csv", "jsonl"):
            times = []
            for count in (size, 10 * size):
                make = partial(fill, write, kind, count)
                folder = bench.once(bench.path(f"{count} {measure} of {kind}"), make)
                times.append(seconds(partial(convert, bench, folder), warm=False))
            growths = [f"{(times[1] - less) / (times[0] - less):.1f}x" for less in (0, start_up)]
            table.rows.append([f"{size:,} {measure}, {kind}", *map(ms, times), *growths])
    return table


def memory(bench: Bench) -> Table:
    table = Table(
        "Memory",
        "The peak resident memory of `quire convert`, given the logs many times over.",
        ["Input", "Text, MB", "Peak, MB"],
    )
    for name in ("logs.csv", "logs.jsonl"):
        source = prepared(bench, name)
        size_bytes = source.stat().st_size
        copies = LARGE_BYTES // size_bytes + 1
        peak_bytes, _ = peak_bytes_and_seconds(
            bench.build / "quire", "convert", *[source] * copies, bench.path("out.quire"), "--force"
        )
        table.rows.append([name, mb(copies * size_bytes), mb(peak_bytes)])
    return table


def run(bench: Bench) -> None:
    bench.record_parts(importing, exporting, starting, scaling, memory)
