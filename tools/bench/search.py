"""Full-text search beside Lucene and Tantivy, and facets beside ClickHouse.

Parts: `dictionary`, `logs` and `facets`.
"""

import random
import re
import shutil
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from tools.bench.harness import (
    Bench,
    Table,
    files_in,
    mb,
    mean_ratio,
    ms,
    number,
    ratio,
    seconds,
    size_of,
)
from tools.bench.search_peers import (
    ClickHouse,
    Lucene,
    Tantivy,
    Timings,
    timings_of,
)

import quire

COLUMNS = {"dictionary": "body", "logs": "message"}
QUERIES_PER_KIND = 25
SAMPLE_ROWS = 20_000
BUILDING_ROWS = 2_000_000
BUDGET_SECONDS = 0.005
FACET_WORDS = ("upstream", "timeout", "cache", "cache miss", "connection reset", "18565")
MEASURES: dict[str, Callable[[Timings], float]] = {
    "Top 10": lambda timings: timings.top,
    "Top 10 with their text": lambda timings: timings.with_text,
    "Count": lambda timings: timings.count,
}


def draw_queries(texts: pa.ChunkedArray) -> dict[str, list[str]]:
    """Queries by kind, from random rows. Words of AND and of a phrase come from one row."""
    rng = random.Random(1)
    sample = texts.take(rng.sample(range(len(texts)), SAMPLE_ROWS)).to_pylist()
    rows: list[list[str]] = [
        re.findall("[a-z0-9]+", text.lower()) for text in sample if text.isascii()
    ]
    rows = [row for row in rows if len(row) > 1]
    frequency = Counter(word for row in rows for word in set(row))

    def any_word() -> str:
        return rng.choice(rng.choice(rows))

    def neighbours() -> list[str]:
        row = rng.choice(rows)
        return row[rng.randrange(len(row) - 1) :][:2]

    shapes: dict[str, tuple[str, Callable[[], list[str]]]] = {
        "word": ("{}", lambda: [any_word()]),
        "AND": ("{} AND {}", lambda: rng.sample(rng.choice(rows), 2)),
        "OR": ("{} OR {}", lambda: [any_word(), any_word()]),
        "phrase": ('"{} {}"', neighbours),
    }
    queries: dict[str, list[str]] = {}
    for shape, (form, draw) in shapes.items():
        for rarity, low, high in (("rare", 0, 0.001), ("common", 0.01, 1)):
            drawn = queries[f"{shape}, {rarity}"] = []
            while len(drawn) < QUERIES_PER_KIND:
                words = draw()
                share = min(frequency[word] for word in words) / len(rows)
                if low <= share <= high and len(set(words)) == len(words):
                    drawn.append(form.format(*words))
    return queries


def search_table(name: str, kinds: list[str], engines: list[list[Timings]]) -> Table:
    table = Table(
        f"Searching {name}.{COLUMNS[name]}",
        f"The mean of {QUERIES_PER_KIND} queries of each kind, drawn from the text, each at its best"
        " of the rounds that fit in 5 ms. A rare query has a word in at most 0.1% of rows; in a common one each"
        " word is in 1% or more. All run on one thread. Quire runs from C++ and is timed with"
        " parsing; the peers get parsed queries and have one segment. Lucene 8.7 has no query cache."
        " Tantivy runs from Python, where a count of several words also collects one unscored hit."
        " The ratio is against the faster peer.",
        ["Measure", "Kind", "Quire, µs", "Lucene, µs", "Tantivy, µs", "Ratio"],
    )
    for measure, time_of in MEASURES.items():
        ratios = []
        for i, kind in enumerate(kinds):
            of_kind = slice(i * QUERIES_PER_KIND, (i + 1) * QUERIES_PER_KIND)
            means = [statistics.mean(map(time_of, engine[of_kind])) for engine in engines]
            ratios.append(min(means[1:]) / means[0])
            cells = [number(mean * 1e6) for mean in means]
            table.rows.append([measure, kind, *cells, ratio(ratios[-1])])
        table.headlines[measure] = {
            f"{name} {kind}": r for kind, r in zip(kinds, ratios, strict=True)
        }
        table.rows.append([measure, "all", "", "", "", mean_ratio(ratios)])
    return table


def time_building(bench: Bench, data: pa.Table, peers: Sequence[Lucene | Tantivy]) -> list[str]:
    folder = bench.path("building")
    theirs = [peer.build(data[0], folder, pa.cpu_count()) for peer in peers]
    write = partial(quire.write, data, folder / "t.quire", text=data.column_names, overwrite=True)
    ours = seconds(write, 1, warm=False)
    shutil.rmtree(folder)
    return [f"{len(data):,}", *map(number, (ours, *theirs)), ratio(min(theirs) / ours)]


def measure(bench: Bench, name: str) -> tuple[Table, list[str], list[str]]:
    """The table of searches, and a row each for building and for size."""
    column = COLUMNS[name]
    data = pq.read_table(bench.corpus / f"{name}.parquet", columns=[column])
    peers = Lucene(bench.path(f"{name}.lucene")), Tantivy(bench.path(f"{name}.tantivy"))
    building = [name, *time_building(bench, data[:BUILDING_ROWS], peers)]

    path = bench.path(f"{name}.quire")
    quire.write(data, path, text=[column], overwrite=True)
    our_bytes = path.stat().st_size
    peer_bytes = [
        size_of(bench.once(peer.folder, partial(peer.build, data[0], threads=1))) for peer in peers
    ]
    sizes = [name, *map(mb, (our_bytes, *peer_bytes)), ratio(our_bytes / min(peer_bytes))]
    # Quire's file is in the system's cache, and an index that was kept may not be.
    for peer in peers:
        for file in files_in(peer.folder):
            file.read_bytes()

    by_kind = draw_queries(data[column])
    queries = [query for of_kind in by_kind.values() for query in of_kind]
    listing = bench.path(f"{name}.queries")
    listing.write_text("\n".join(queries))
    ours = timings_of([bench.build / "bench_search", path, column, listing, str(BUDGET_SECONDS)])
    engines = [ours, *(peer.search(listing, BUDGET_SECONDS) for peer in peers)]
    for query, *answers in zip(queries, *engines, strict=True):
        if len({answer.matches for answer in answers}) > 1:
            raise AssertionError(f"the engines count {query} differently: {answers}")
    return search_table(name, list(by_kind), engines), building, sizes


def facets(bench: Bench) -> Table:
    logs, path = bench.corpus / "logs.parquet", bench.path("facets.quire")
    data = pq.read_table(logs, columns=["service", "message"])
    quire.write(data, path, text=["message"], overwrite=True)
    source = quire.open(path)
    clickhouse = ClickHouse(bench.path("logs.clickhouse"), logs)
    sql = "SELECT service, count(*) AS n FROM t WHERE match(message, ?) GROUP BY service"
    table = Table(
        "Match, then GROUP BY",
        "The matching rows of the logs, counted by service, from Python. ClickHouse has its text"
        " index, and no cache of conditions.",
        ["Words", "Matches", "Quire, ms", "ClickHouse, ms", "Ratio"],
    )
    ratios = []
    for words in FACET_WORDS:
        jobs = partial(source.query, sql, [words]), partial(clickhouse.by_service, words)
        ours, theirs = (job().sort_by("service").to_pydict() for job in jobs)
        if ours != theirs:
            raise AssertionError(f"the counts for {words} differ")
        our_time, their_time = map(seconds, jobs)
        ratios.append(their_time / our_time)
        table.rows.append(
            [words, f"{sum(ours['n']):,}", ms(our_time), ms(their_time), ratio(ratios[-1])]
        )
    table.add_mean(ratios)
    return table


def run(bench: Bench) -> None:
    building = Table(
        "Building the index",
        "Storing one text column with its index, on all cores, from memory to a flushed file."
        " Merging segments afterwards is not counted. One Python thread feeds Tantivy, and Lucene"
        " starts on a Java machine that has compiled nothing yet.",
        ["Text", "Rows", "Quire, s", "Lucene, s", "Tantivy, s", "Ratio"],
    )
    sizes = Table(
        "Text plus index",
        "The stored text and an index with positions. The ratio is to the smaller peer; below 1 is a win.",
        ["Text", "Quire, MB", "Lucene, MB", "Tantivy, MB", "Ratio"],
    )
    for name in COLUMNS:
        if measured := bench.part(name, partial(measure, bench, name)):
            searches, building_row, sizes_row = measured
            bench.record(searches)
            building.rows.append(building_row)
            sizes.rows.append(sizes_row)
    if building.rows:
        bench.record(building)
        bench.record(sizes)
    bench.record_parts(facets)
