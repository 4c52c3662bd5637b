"""Small appends, deletes and upserts beside Lance and delta-rs, and how a table ages."""

import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

import deltalake
import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tools.bench.harness import Bench, Table, ms, ratio, seconds, timed

import quire

BATCH_ROWS = 1000
TABLE_ROWS = 1_000_000
APPENDS = 500
FIRST_APPENDS = 100
CHANGES = 5
SMALL_APPENDS = 10_000
SMALL_ROWS = 100
QUERIES = {
    "One row by id": "SELECT * FROM t WHERE id = 654321",
    "Count with a filter": "SELECT count(*) FROM t WHERE status = 500",
    "Group by host": "SELECT host, count(*) AS n FROM t GROUP BY host ORDER BY host",
    "Substring": "SELECT count(*) FROM t WHERE message LIKE '%timeout%'",
}


class Engine(Protocol):
    def append(self, rows: pa.Table) -> object: ...
    def delete(self, where: str) -> object: ...
    def upsert(self, rows: pa.Table) -> object: ...
    def read(self) -> pa.Table: ...


class Quire:
    def __init__(self, path: Path, rows: pa.Table) -> None:
        self.table = quire.Table(path)
        self.append, self.delete = self.table.append, self.table.delete
        self.append(rows)

    def upsert(self, rows: pa.Table) -> object:
        return self.table.append(rows, key="id")

    def read(self) -> pa.Table:
        return self.table.open().read(columns=["id", "status"])


class Lance:
    def __init__(self, path: Path, rows: pa.Table) -> None:
        self.dataset = lance.write_dataset(rows, path)
        self.append, self.delete = self.dataset.insert, self.dataset.delete

    def upsert(self, rows: pa.Table) -> object:
        merge = self.dataset.merge_insert("id")
        return merge.when_matched_update_all().when_not_matched_insert_all().execute(rows)

    def read(self) -> pa.Table:
        return self.dataset.to_table(columns=["id", "status"])


class Delta:
    def __init__(self, path: Path, rows: pa.Table) -> None:
        deltalake.write_deltalake(path, rows)
        self.table = deltalake.DeltaTable(path)
        self.append = partial(deltalake.write_deltalake, self.table, mode="append")
        self.delete = self.table.delete

    def upsert(self, rows: pa.Table) -> object:
        merge = self.table.merge(rows, "s.id = t.id", source_alias="s", target_alias="t")
        return merge.when_matched_update_all().when_not_matched_insert_all().execute()

    def read(self) -> pa.Table:
        return self.table.to_pyarrow_table(columns=["id", "status"])


def load(bench: Bench) -> pa.Table:
    """The first logs, with a number as their key."""
    file = pq.ParquetFile(bench.corpus / "logs.parquet")
    rows = pa.Table.from_batches([next(file.iter_batches(TABLE_ROWS))])
    return rows.add_column(0, "id", pa.array(np.arange(rows.num_rows)))


def change(engine: Engine, logs: pa.Table) -> dict[str, float]:
    """The same changes to any engine's table, and how long each kind takes."""
    random = np.random.default_rng(1)
    traces = random.choice(logs["trace_id"].to_numpy(), CHANGES)
    deletes = [timed(partial(engine.delete, f"trace_id = '{trace}'")) for trace in traces]
    picks = [random.choice(TABLE_ROWS, BATCH_ROWS, replace=False) for _ in range(CHANGES)]
    status = logs.schema.get_field_index("status")
    new_status = pa.array([599] * BATCH_ROWS, logs["status"].type)
    updates = [logs.take(pick).set_column(status, "status", new_status) for pick in picks]
    upserts = [timed(partial(engine.upsert, rows)) for rows in updates]
    return {
        "Delete one trace": statistics.median(deletes),
        "Upsert 1,000 scattered rows": statistics.median(upserts),
    }


def grow(engine: Engine, logs: pa.Table, count: int) -> list[float]:
    starts = range(BATCH_ROWS, (count + 1) * BATCH_ROWS, BATCH_ROWS)
    batches = [logs.take(np.arange(start, start + BATCH_ROWS)) for start in starts]
    return [timed(partial(engine.append, rows)) for rows in batches]


def appends(on_disk: Engine, in_memory: Engine, logs: pa.Table) -> dict[str, float]:
    times = grow(on_disk, logs, APPENDS)
    return {
        f"Append 1,000 rows, median of the first {FIRST_APPENDS}": statistics.median(
            times[:FIRST_APPENDS]
        ),
        "Append 1,000 rows, median of all": statistics.median(times),
        "Append 1,000 rows, mean with merges": statistics.mean(times),
        "Append 1,000 rows on tmpfs, where a flush is free": statistics.median(
            grow(in_memory, logs, FIRST_APPENDS)
        ),
    }


def changes(work: Path, logs: pa.Table) -> Table:
    engines: list[Callable[[Path, pa.Table], Engine]] = [Quire, Lance, Delta]
    figures, answers = [], []
    for number, create in enumerate(engines):
        small = create(work / f"small-{number}", logs.slice(0, BATCH_ROWS))
        large = create(work / f"large-{number}", logs)
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            in_memory = create(Path(folder, "table"), logs.slice(0, BATCH_ROWS))
            figures.append(appends(small, in_memory, logs) | change(large, logs))
        answers.append([engine.read().sort_by("id").columns for engine in (small, large)])
    if any(answer != answers[0] for answer in answers):
        raise AssertionError("the tables differ")
    table = Table(
        "Changes to a table",
        f"From Python, through an open table, with no index. {APPENDS} appends of the logs to a new "
        f"table; deletes and upserts in {TABLE_ROWS:,} rows. Quire flushes each new file, the "
        "manifest and both directories to disk before it returns. Lance and delta-rs flush "
        "nothing, and do not merge small files. The ratio is to the faster of them.",
        ["Change", "Quire, ms", "Lance, ms", "delta-rs, ms", "Ratio"],
    )
    for name in figures[0]:
        ours, *theirs = (each[name] for each in figures)
        table.rows.append([name, ms(ours), *map(ms, theirs), ratio(min(theirs) / ours)])
    return table


def add_pair(table: Table, name: str, first: float, second: float) -> None:
    table.rows.append([name, ms(first), ms(second), ratio(second / first)])


def scans(work: Path, logs: pa.Table) -> Table:
    table = quire.Table(work / "deleted")
    table.append(logs)
    whole = table.open()
    table.delete("(id * 2654435761) % 1000003 < 100000")
    holed = table.open()
    result = Table(
        "Scans past deleted rows",
        f"{TABLE_ROWS:,} rows of the logs, with a scattered tenth deleted. Below 1 is faster.",
        ["Scan", "None deleted, ms", "10% deleted, ms", "Ratio"],
    )
    add_pair(result, "Read every column", seconds(whole.read), seconds(holed.read))
    for name, sql in list(QUERIES.items())[1:]:
        add_pair(result, name, *(seconds(partial(each.query, sql)) for each in (whole, holed)))
    return result


def ageing(work: Path, logs: pa.Table) -> Table:
    table = quire.Table(work / "aged")
    starts = range(0, SMALL_APPENDS * SMALL_ROWS, SMALL_ROWS)
    times = [timed(partial(table.append, logs.slice(start, SMALL_ROWS))) for start in starts]
    aged = table.history(1)[0]
    versions = (table.compact().version, aged.version)
    result = Table(
        "A table after many small appends",
        f"{len(times):,} appends of {SMALL_ROWS} rows leave "
        f"{aged.segments} segments and take {sum(times):.1f} s. Commits compare the median of the "
        "last 200 with that of the first 200; queries compare the table with its compacted form, "
        "and include opening it. Below 1 is faster.",
        ["Job", "New or compacted, ms", "Aged, ms", "Ratio"],
    )
    add_pair(result, "Commit", statistics.median(times[:200]), statistics.median(times[-200:]))

    def ask(version: int, sql: str) -> pa.Table:
        return table.open(version).query(sql)

    for name, sql in QUERIES.items():
        if ask(versions[0], sql) != ask(versions[1], sql):
            raise AssertionError(f"compaction changed the answer of {sql}")
        add_pair(result, name, *(seconds(partial(ask, version, sql)) for version in versions))
    return result


def run(bench: Bench) -> None:
    logs = load(bench)
    # Nothing is removed before the end: ext4 creates files slowly for a while after that.
    with tempfile.TemporaryDirectory(dir=bench.path("")) as work:
        for part in (changes, scans, ageing):
            if table := bench.part(part.__name__, partial(part, Path(work), logs)):
                bench.record(table)
