"""The formats that Quire's files are measured beside: how each is written, read and sampled."""

import io
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import lance
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import vortex
from tools.bench.harness import Bench, connect_duckdb

import quire

PARQUET = ("pyarrow", "DuckDB", "Polars")
SAMPLE_BYTES = 100e6
TUNED = {"compression": "zstd", "compression_level": 3, "write_page_index": True}
TUNED_ENCODINGS = {
    "INT32": ("PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"),
    "INT64": ("PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"),
    "FLOAT": ("PLAIN", "BYTE_STREAM_SPLIT"),
    "DOUBLE": ("PLAIN", "BYTE_STREAM_SPLIT"),
    "BYTE_ARRAY": ("PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"),
}

Copies = dict[str, Path]
"""One data set in each format, by the writer's name."""
Writer = Callable[[Path], object]
Taker = Callable[[list[int]], pa.Table]

vortex.set_worker_threads(pa.cpu_count())
DUCKDB = connect_duckdb()
# It must read the file as the others do, and not the bytes that it kept from the last time.
DUCKDB.execute("SET enable_external_file_cache = false")


def copies_of(bench: Bench, name: str) -> Copies:
    suffixes = {"Quire": "quire", "Vortex": "vortex", "Lance": "lance"}
    return {
        writer: bench.shared(f"{name}.{suffixes.get(writer, f'{writer.lower()}.parquet')}")
        for writer in ("Quire", *PARQUET, "Tuned", "Vortex", "Lance")
    }


def duckdb_writer(data: pa.Table) -> Writer:
    connection = DUCKDB.cursor()
    connection.register("data", data)
    options = "FORMAT parquet, PARQUET_VERSION v2, COMPRESSION zstd"
    return lambda path: connection.execute(f"COPY data TO ? ({options})", [str(path)])


def polars_writer(data: pa.Table) -> Writer:
    frame = pl.concat(pl.DataFrame(part) for part in slices(data))
    return partial(frame.write_parquet, compression="zstd")


def slices(data: pa.Table, rows: int = 10_000_000) -> Iterable[pa.Table]:
    return (data.slice(start, rows) for start in range(0, data.num_rows, rows))


# Each takes the table into the form that it writes from, which is not timed.
WRITERS: dict[str, Callable[[pa.Table], Writer]] = {
    "Quire": lambda data: partial(quire.write, data, overwrite=True),
    "pyarrow": lambda data: partial(pq.write_table, data, compression="zstd"),
    "DuckDB": duckdb_writer,
    "Polars": polars_writer,
    "Vortex": lambda data: lambda path: vortex.io.write(data, str(path)),
}


def leaf_sizes(data: pa.Table, encodings: dict[str, str]) -> list[tuple[str, str, int]]:
    """Path, physical type and bytes of each leaf. Those without an encoding get a dictionary."""
    file = io.BytesIO()
    write_parquet(data, file, encodings, row_group_size=data.num_rows)
    group = pq.read_metadata(file).row_group(0)
    leaves = map(group.column, range(group.num_columns))
    return [
        (leaf.path_in_schema, leaf.physical_type, leaf.total_compressed_size) for leaf in leaves
    ]


def write_parquet(data: pa.Table, to: Any, encodings: dict[str, str], **options: Any) -> None:
    options |= {**TUNED, "store_decimal_as_integer": True, "dictionary_pagesize_limit": 1 << 24}
    empty = io.BytesIO()
    pq.write_table(data.slice(0, 0), empty, **options)
    schema = pq.read_metadata(empty).schema
    coded = [path for i in range(len(schema)) if (path := schema.column(i).path) not in encodings]
    pq.write_table(data, to, use_dictionary=coded, column_encoding=encodings, **options)


def write_tuned(data: pa.Table, path: Path) -> None:
    """Tries every encoding on the first rows, and gives each leaf the one that came out smallest."""
    sample = data.slice(0, min(1 << 20, int(data.num_rows * SAMPLE_BYTES / data.nbytes)))
    coded = leaf_sizes(sample, {})
    least, chosen = {leaf: size for leaf, _, size in coded}, {}
    for turn in range(3):
        trial = {
            leaf: choices[turn]
            for leaf, kind, _ in coded
            if turn < len(choices := TUNED_ENCODINGS.get(kind, ()))
        }
        for leaf, _, size in leaf_sizes(sample, trial):
            if size < least[leaf]:
                least[leaf], chosen[leaf] = size, trial[leaf]
    write_parquet(data, path, chosen)


def vortex_batches(path: Path) -> Any:
    return vortex.open(str(path), memory_map=True).to_arrow()


READERS: dict[str, Callable[[Path], Any]] = {
    "Quire": lambda path: quire.open(path).read(),
    "Quire, views": lambda path: quire.open(path).read(strings="view"),
    "pyarrow": lambda path: pq.ParquetFile(path).read(),
    "DuckDB": lambda path: DUCKDB.read_parquet(str(path)).to_arrow_table(),
    "Polars": pl.read_parquet,
    "Vortex": lambda path: vortex_batches(path).read_all(),
}
# For a table that is too large to hold.
STREAMERS: dict[str, Callable[[Path], Iterable[Any]]] = {
    "Quire": lambda path: quire.open(path).batches(),
    "Quire, views": lambda path: quire.open(path).batches(strings="view"),
    "pyarrow": lambda path: pq.ParquetFile(path).iter_batches(),
    "DuckDB": lambda path: DUCKDB.read_parquet(str(path)).to_arrow_reader(),
    "Polars": lambda path: pl.scan_parquet(path).collect_batches(),
    "Vortex": vortex_batches,
}


def vortex_taker(path: Path) -> Taker:
    file = vortex.open(str(path), memory_map=True)
    return lambda rows: file.to_arrow(indices=vortex.array(pa.array(rows, pa.uint64()))).read_all()


TAKERS: dict[str, Callable[[Path], Taker]] = {
    "Quire": lambda path: quire.open(path).take,
    "Lance": lambda path: lance.dataset(path).take,
    "Vortex": vortex_taker,
}
