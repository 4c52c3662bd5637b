"""What the benchmarks share: where data lives, how to time, and how a result is kept.

Each benchmark is a module of this folder with a `run(bench)` that calls `bench.record`. Run one with
`python -m tools.bench NAME`; `make bench` runs all and writes docs/benchmarks.md.
"""

import json
import math
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import duckdb

ROOT = Path(__file__).resolve().parents[2]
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
    tables: list[Table] = field(default_factory=list)

    def wants(self, part: str) -> bool:
        return not self.only or part in self.only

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

    def record(self, table: Table) -> None:
        """Prints a result and, if the run is not a partial one, keeps it for the report."""
        print(table.markdown(), flush=True)
        self.tables.append(table)
        if not self.only:
            kept = json.dumps([asdict(each) for each in self.tables], indent=1)
            (self.work / f"{self.name}.json").write_text(kept)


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


def drop_from_cache(path: Path) -> None:
    """Makes the system forget what it holds of a file, or of those in a folder."""
    for name in filter(Path.is_file, (path, *path.rglob("*"))):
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
