"""Lucene, Tantivy and ClickHouse, as the search benchmark runs them.

Their indexes take long to build, so each is kept, with the time that it took.
"""

import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import tantivy
from chdb import session

THREADS = pa.cpu_count()
LUCENE_JARS = ("core", "analyzers-common", "queryparser")


@dataclass
class Timings:
    """One query's number of matches, and its best times in seconds."""

    matches: int
    top: float
    with_text: float
    count: float


def timings_of(command: Sequence[str | Path]) -> list[Timings]:
    """Runs bench_search, or a program that prints the same."""
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = [[int(cell) for cell in line.split()] for line in output.splitlines()]
    return [Timings(matches, *(ns / 1e9 for ns in times)) for matches, *times in rows]


def built_once(folder: Path, build: Callable[[], float]) -> tuple[float, int]:
    """The seconds that `build` took to fill `folder`, and the folder's bytes."""
    note = folder.with_name(folder.name + ".seconds")
    if not note.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        note.write_text(str(build()))
    return float(note.read_text()), sum(file.stat().st_size for file in folder.iterdir())


class Lucene:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        jars = [
            str(jar)
            for name in LUCENE_JARS
            for jar in Path("/usr/share/java").glob(f"lucene-{name}-8*.jar")
        ]
        source = Path(__file__).with_name("LucenePeer.java")
        self.java: list[str | Path] = ["java", "-Xmx6g", "-cp", ":".join(jars), source]

    def build(self, texts: pa.ChunkedArray) -> tuple[float, int]:
        def index() -> float:
            dump = self.folder.with_name("texts.txt")
            dump.write_text("\0".join(texts.to_pylist()))
            command = [*self.java, "build", self.folder, dump, str(THREADS)]
            elapsed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
            dump.unlink()
            return float(elapsed)

        return built_once(self.folder, index)

    def search(self, queries: Path, budget: float) -> list[Timings]:
        return timings_of([*self.java, "search", self.folder, queries, str(budget)])


def best_times(count: int, budget: float, job: Callable[[int], object]) -> list[float]:
    best = [float("inf")] * count
    deadline = time.perf_counter() + budget
    rounds = 0
    while (rounds := rounds + 1) <= 2 or time.perf_counter() < deadline:
        for i in range(count):
            start = time.perf_counter()
            job(i)
            best[i] = min(best[i], time.perf_counter() - start)
    return best


class Tantivy:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def build(self, texts: pa.ChunkedArray) -> tuple[float, int]:
        def index() -> float:
            schema = tantivy.SchemaBuilder().add_text_field("text", stored=True).build()
            writer = tantivy.Index(schema, str(self.folder)).writer(10**9, THREADS)
            strings = texts.to_pylist()
            start = time.perf_counter()
            for text in strings:
                document = tantivy.Document()
                document.add_text("text", text)
                writer.add_document(document)
            writer.commit()
            elapsed = time.perf_counter() - start
            writer.wait_merging_threads()
            return elapsed

        return built_once(self.folder, index)

    def search(self, queries: Path, budget: float) -> list[Timings]:
        index = tantivy.Index.open(str(self.folder))
        searcher = index.searcher()
        parsed = [index.parse_query(line) for line in queries.read_text().splitlines()]
        matches = [0] * len(parsed)

        def top(i: int) -> list[tuple[float, tantivy.DocAddress]]:
            hits: list[tuple[float, tantivy.DocAddress]] = searcher.search(
                parsed[i], 10, False
            ).hits
            return hits

        def with_text(i: int) -> list[object]:
            return [searcher.doc(address).get_first("text") for _, address in top(i)]

        def count(i: int) -> None:
            matches[i] = searcher.search(parsed[i], 1, True).count

        times = [best_times(len(parsed), budget, job) for job in (top, with_text, count)]
        return [Timings(*row) for row in zip(matches, *times, strict=True)]


class ClickHouse:
    """The logs' service and message, with a text index on the message."""

    def __init__(self, folder: Path, logs: Path) -> None:
        self.folder = folder
        self.logs = logs
        built_once(folder, self._load)
        self.session = session.Session(str(folder))
        self.session.query("SET use_query_condition_cache = 0")

    def _load(self) -> float:
        start = time.perf_counter()
        loading = session.Session(str(self.folder))
        loading.query("CREATE DATABASE bench")
        loading.query(
            "CREATE TABLE bench.t (service LowCardinality(String), message String, INDEX words"
            " message TYPE text(tokenizer = 'splitByNonAlpha')) ENGINE MergeTree ORDER BY ()"
        )
        loading.query(
            "INSERT INTO bench.t SELECT service, message FROM file({path:String})",
            params={"path": str(self.logs.resolve())},
        )
        loading.query("OPTIMIZE TABLE bench.t FINAL")
        loading.close()
        return time.perf_counter() - start

    def by_service(self, words: str) -> pa.Table:
        return self.session.query(
            "SELECT service, count() AS n FROM bench.t"
            " WHERE hasAllTokens(message, {words:String}) GROUP BY service",
            "ArrowTable",
            params={"words": words},
        )
