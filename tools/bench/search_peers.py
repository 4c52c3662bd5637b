"""Lucene, Tantivy and ClickHouse, as the search benchmark runs them.

The indexes that they search take long to build, so each is kept between runs.
"""

import math
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import tantivy
from chdb import session
from tools.bench.harness import DEBIAN_SHARE, Bench

LEAST_CHARGE_SECONDS = 1e-4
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


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


class Lucene:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        jars = [
            str(jar)
            for name in LUCENE_JARS
            for jar in DEBIAN_SHARE.glob(f"java/lucene-{name}-8*.jar")
        ]
        source = Path(__file__).with_name("LucenePeer.java")
        self.java: list[str | Path] = ["java", "-Xmx6g", "-cp", ":".join(jars), source]

    def build(self, texts: pa.ChunkedArray, folder: Path, threads: int) -> float:
        """The seconds that indexing took."""
        dump = emptied(folder).with_name("texts.txt")
        dump.write_text("\0".join(texts.to_pylist()))
        command = [*self.java, "build", folder, dump, str(threads)]
        elapsed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        dump.unlink()
        return float(elapsed)

    def search(self, queries: Path, budget: float) -> list[Timings]:
        return timings_of([*self.java, "search", self.folder, queries, str(budget)])


def best_times(count: int, budget: float, job: Callable[[int], object]) -> list[float]:
    """As in search.cc."""
    best = [math.inf] * count
    left = [budget] * count
    while unfinished := [i for i in range(count) if left[i] > 0]:
        for i in unfinished:
            start = time.perf_counter()
            job(i)
            elapsed = time.perf_counter() - start
            # A first run may be cold, and must not use up the budget of a quick query.
            left[i] -= max(elapsed / (4 if best[i] == math.inf else 1), LEAST_CHARGE_SECONDS)
            best[i] = min(best[i], elapsed)
    return best


class Tantivy:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def build(self, texts: pa.ChunkedArray, folder: Path, threads: int) -> float:
        schema = tantivy.SchemaBuilder().add_text_field("text", stored=True).build()
        writer = tantivy.Index(schema, str(emptied(folder))).writer(2 * 10**9, threads)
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

    def search(self, queries: Path, budget: float) -> list[Timings]:
        index = tantivy.Index.open(str(self.folder))
        searcher = index.searcher()
        lines = queries.read_text().splitlines()
        parsed = [index.parse_query(line) for line in lines]
        unscored = [tantivy.Query.const_score_query(query, 1) for query in parsed]
        matches = [0] * len(parsed)

        def top(i: int) -> list[tuple[float, tantivy.DocAddress]]:
            hits: list[tuple[float, tantivy.DocAddress]] = searcher.search(
                parsed[i], 10, False
            ).hits
            return hits

        def with_text(i: int) -> list[object]:
            return [searcher.doc(address).get_first("text") for _, address in top(i)]

        def count(i: int) -> None:
            if lines[i].isalnum():
                matches[i] = searcher.doc_freq("text", lines[i])
            else:
                matches[i] = searcher.search(unscored[i], 1, True).count

        for i in range(len(parsed)):  # The others are warm too.
            with_text(i)
        times = [best_times(len(parsed), budget, job) for job in (top, with_text, count)]
        return [Timings(*row) for row in zip(matches, *times, strict=True)]


class ClickHouse:
    """The logs' service and message, with a text index on the message."""

    def __init__(self, folder: Path, logs: Path) -> None:
        self.logs = logs
        Bench.once(folder, self._load)
        self.session = session.Session(str(folder))
        self.session.query("SET use_query_condition_cache = 0")

    def _load(self, folder: Path) -> None:
        loading = session.Session(str(folder))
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

    def by_service(self, words: str) -> pa.Table:
        return self.session.query(
            "SELECT service, count() AS n FROM bench.t"
            " WHERE hasAllTokens(message, {words:String}) GROUP BY service",
            "ArrowTable",
            params={"words": words},
        )
