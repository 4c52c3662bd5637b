"""What the benchmarks share: where data lives, how to time, and how a result is kept.

Each benchmark is a module of this folder with a `run(bench)` that calls `bench.record`. Run one with
`python -m tools.bench NAME [PART...]`. `make bench` runs all and writes docs/benchmarks.md.
"""

import json
import logging
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import duckdb
from tools.bench.results import Results

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[2]
DEBIAN_SHARE = Path(sys.prefix, "debian/usr/share")
"""Where `make bench` unpacks Debian's packages."""
FIGURE = re.compile(r"[-+–*\d,.x% ]*")
CORPUS_TABLES = ("flights", "dictionary", "paths", "logs")


@dataclass
class Table:
    """One table of docs/benchmarks.md. `method` says what was measured, in a few sentences."""

    title: str
    method: str
    header: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)
    headlines: dict[str, dict[str, float]] = field(default_factory=dict)
    """Ratios for the report's summary, by measure and row. A row's first word is its data set."""

    def add_mean(self, ratios: Iterable[float]) -> None:
        """Ends the table with the mean of its last column."""
        self.rows.append(["All", *[""] * (len(self.header) - 2), mean_ratio(ratios)])

    def markdown(self) -> str:
        columns = list(zip(*self.rows, strict=True))
        rules = ["--:" if all(map(FIGURE.fullmatch, column)) else "---" for column in columns]
        lines = [self.header, rules, *self.rows]
        cells = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return f"### {self.title}\n\n{self.method}\n\n{cells}\n"


@dataclass
class Bench:
    """One run of one benchmark."""

    name: str
    corpus: Path
    """Holds flights.parquet, dictionary.parquet, paths.parquet and logs.parquet."""
    work: Path
    """Kept between runs: peers' prepared data and the results."""
    build: Path
    only: Sequence[str] = ()
    """Words from the command line that pick data sets or parts. Empty means all."""
    results: Results | None = None
    """A partial run keeps none."""
    tables: list[Table] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)

    def wants(self, part: str) -> bool:
        return not self.only or part in self.only

    def part(self, name: str, measure: Callable[[], T]) -> T | None:
        """None if the part is not wanted, or fails: that must not cost the others their results."""
        if not self.wants(name):
            return None
        try:
            return self.results.part(name, measure) if self.results else measure()
        except Exception:
            logging.getLogger(self.name).exception("%s failed", name)
            self.failed.append(name)
            return None

    def record_parts(self, *parts: Callable[["Bench"], Table | list[Table]]) -> None:
        """Each function is a part of its name."""
        for part in parts:
            tables = self.part(part.__name__, partial(part, self)) or []
            for table in tables if isinstance(tables, list) else [tables]:
                self.record(table)

    def path(self, name: str) -> Path:
        """A place for this benchmark's files."""
        folder = self.work / self.name
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name

    def shared(self, name: str) -> Path:
        """A place for data that several benchmarks read."""
        folder = self.work / "data"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name

    @staticmethod
    def once(path: Path, make: Callable[[Path], object]) -> Path:
        """Makes the file or folder unless a former run has made all of it."""
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                make(Path(folder, path.name))
                Path(folder, path.name).rename(path)
        return path

    def is_current(self, path: Path) -> bool:
        """Whether the file was written since Quire was last built."""
        built = (self.build / "libquire.so").stat().st_mtime
        return path.exists() and path.stat().st_mtime > built

    def quire(self, *arguments: str | Path) -> None:
        """Runs the command, and discards its output."""
        subprocess.run([self.build / "quire", *arguments], stdout=subprocess.DEVNULL, check=True)

    def kernels(self, program: str, *arguments: str | Path) -> list[dict[str, Any]]:
        """The results of a program that is built on Google Benchmark."""
        flags = ["--benchmark_format=json", "--benchmark_min_time=0.1s"]
        report = subprocess.check_output([self.build / program, *arguments, *flags])
        return list(json.loads(report)["benchmarks"])

    def record(self, table: Table) -> None:
        """Prints a result and, if the run is not a partial one, keeps it for the report."""
        print(table.markdown(), flush=True)
        self.tables.append(table)
        if self.results:
            self.results.keep([asdict(each) for each in self.tables])


def timed(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    _result = job()  # Freeing it is not part of the job.
    return time.perf_counter() - start


def seconds(job: Callable[[], object], budget: float = 0.3, warm: bool = True) -> float:
    """The median time of `job`, run until `budget` seconds are spent, and at least once."""
    if warm:
        job()
    times: list[float] = []
    while sum(times) < budget and len(times) < 1000:
        times.append(timed(job))
    return statistics.median(times)


def files_in(path: Path) -> list[Path]:
    """A file itself, or all those in a folder."""
    return [file for file in (path, *path.rglob("*")) if file.is_file()]


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in files_in(path))


def flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def drop_from_cache(path: Path) -> None:
    """Makes the system forget what it holds of a file, or of those in a folder."""
    for name in files_in(path):
        with name.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def number(value: float) -> str:
    """Three significant digits, or the whole part if it has more."""
    decimals = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{value:,.{max(decimals, 0)}f}"


def ms(time_seconds: float) -> str:
    return number(time_seconds * 1e3)


def mb(size_bytes: float) -> str:
    return number(size_bytes / 1e6)


def ratio(value: float) -> str:
    return f"{value:.2f}x" if value < 10 else f"{value:.0f}x"


def mean_ratio(values: Iterable[float]) -> str:
    """The geometric mean, in bold."""
    return f"**{ratio(statistics.geometric_mean(values))}**"


def connect_duckdb(path: Path | str = ":memory:") -> duckdb.DuckDBPyConnection:
    return duckdb.connect(str(path), config={"autoinstall_known_extensions": False})


def duckdb_on_parquet(tables: Mapping[str, Path]) -> duckdb.DuckDBPyConnection:
    """A connection with a view of each file, whose footer it reads only once."""
    connection = connect_duckdb()
    connection.execute("SET parquet_metadata_cache = true")
    for name, path in tables.items():
        connection.read_parquet(str(path)).create_view(name)
    return connection


def write_in_duckdb(rows: object, path: Path) -> None:
    """Writes any Arrow source as Parquet with zstd."""
    connect_duckdb().from_arrow(rows).write_parquet(str(path), compression="zstd")
