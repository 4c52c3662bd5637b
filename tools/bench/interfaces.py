"""Each verb through C++, Python and the command, warm and cold, on a small and a large source."""

import shutil
import statistics
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from tools.bench.corpus_queries import QUERIES
from tools.bench.harness import Bench, Table, drop_from_cache, ms, timed

import quire

ROWS = {"small": 100, "large": 3_000_000}
RUNS = 4
"""The first is the cold one."""


@dataclass
class Verb:
    path: Path
    arguments: list[str]
    """One for each run."""
    python: Callable[[Path, str], object]
    command: Callable[[Path, str], list[Path | str]]


def batches(path: str) -> pa.RecordBatchReader:
    return pa.ipc.open_stream(pa.memory_map(path))


def as_stream(data: pa.Table, path: Path) -> list[str]:
    with pa.ipc.new_stream(path, data.schema) as stream:
        stream.write_table(data)
    return [str(path)] * RUNS


def reading_verbs(bench: Bench, data: pa.Table) -> dict[str, Verb]:
    logs, networks = bench.path("logs.quire"), bench.path("networks.quire")
    quire.write(data, logs, text="message", overwrite=True)
    addresses = data["ip"].unique()
    blocks = pa.table({"network": pc.binary_join_element_wise(addresses, "32", "/")})
    quire.write(blocks, networks, network="network", overwrite=True)
    draws = np.random.default_rng(1).integers(0, len(data), (RUNS, 100))
    arrow = ["--format", "arrow"]
    return {
        "read": Verb(
            logs, [""] * RUNS, lambda p, _: quire.open(p).read(), lambda p, _: ["cat", p, *arrow]
        ),
        "take": Verb(
            logs,
            [",".join(map(str, rows)) for rows in draws],
            lambda p, rows: quire.open(p).take(map(int, rows.split(","))),
            lambda p, rows: ["cat", p, "--rows", rows, *arrow],
        ),
        "query": Verb(
            logs,
            [QUERIES["logs"]["group"]] * RUNS,
            lambda p, sql: quire.open(p).query(sql),
            lambda p, sql: ["query", p, sql],
        ),
        "search": Verb(
            logs,
            ["cache miss"] * RUNS,
            lambda p, words: quire.open(p).search(words),
            lambda p, words: ["search", p, words],
        ),
        "lookup": Verb(
            networks,
            addresses[:RUNS].to_pylist(),
            lambda p, address: quire.open(p).lookup([address]),
            lambda p, address: ["lookup", p, address],
        ),
    }


def writing_verbs(bench: Bench, data: pa.Table) -> dict[str, Verb]:
    return {
        "write": Verb(
            bench.path("written.quire"),
            as_stream(data, bench.path("all.arrow")),
            lambda p, source: quire.write(batches(source), p, overwrite=True),
            lambda p, source: ["convert", source, p, "--force"],
        ),
        "append": Verb(
            bench.path("table"),
            as_stream(data[:100], bench.path("few.arrow")),
            lambda p, source: quire.Table(p).append(batches(source)),
            lambda p, source: ["append", p, source],
        ),
        "delete": Verb(
            bench.path("table"),
            [f"trace_id = '{data['trace_id'][20 * run]}'" for run in range(RUNS)],
            lambda p, where: quire.Table(p).delete(where),
            lambda p, where: ["delete", p, "--where", where],
        ),
    }


def in_cpp(bench: Bench, name: str, verb: Verb) -> list[float]:
    lines = subprocess.check_output([bench.build / "bench_verbs", name, verb.path, *verb.arguments])
    return [float(line) for line in lines.split()]


def in_python(_: Bench, __: str, verb: Verb) -> list[float]:
    return [timed(partial(verb.python, verb.path, argument)) for argument in verb.arguments]


def in_command(bench: Bench, _: str, verb: Verb) -> list[float]:
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    lines = ([bench.build / "quire", *verb.command(verb.path, each)] for each in verb.arguments)
    return [timed(partial(run, line)) for line in lines]


def measure(bench: Bench, size: str, data: pa.Table, table: Table) -> None:
    original = bench.path("original")
    shutil.rmtree(original, ignore_errors=True)
    quire.Table(original).append(data)
    for name, verb in (reading_verbs(bench, data) | writing_verbs(bench, data)).items():
        times = []
        for interface in (in_cpp, in_python, in_command):
            if verb.path.suffix != ".quire":
                shutil.rmtree(verb.path, ignore_errors=True)
                shutil.copytree(original, verb.path)
            drop_from_cache(Path(verb.arguments[0]) if name == "write" else verb.path)
            times.append(interface(bench, name, verb))
        warm = (ms(statistics.median(runs[1:])) for runs in times)
        table.rows.append([f"{name}, {size}", *warm, *(ms(runs[0]) for runs in times)])


def run(bench: Bench) -> None:
    table = Table(
        "C++, Python and the command",
        "Milliseconds, with opening the source, on the first 100 and the first 3 million rows of the"
        " logs. Take gets 100 rows, append adds 100, and delete removes one trace. A cold run is a"
        " verb's first, with the source dropped from the system's cache. The command's times include"
        " starting it and printing.",
        ["", "C++", "Python", "Command", "C++, cold", "Python, cold", "Command, cold"],
    )
    logs = pq.read_table(bench.corpus / "logs.parquet")
    for size, rows in ROWS.items():
        measure(bench, size, logs[:rows], table)
    bench.record(table)
