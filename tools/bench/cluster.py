"""MilliSort and MilliQuery beside a plain MPI sample sort, DuckDB and Spark, and in simulation."""

import csv
import io
import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tools.bench.charts import chart
from tools.bench.harness import (
    ROOT,
    Bench,
    Table,
    duckdb_on_parquet,
    mb,
    ms,
    number,
    ratio,
    seconds,
    write_in_duckdb,
)
from tools.bench.mpi import QUERIES, mpirun

import quire

Json = dict[str, Any]

SAMPLES = {"Q1": "pageviews", "Q2": "edits", "Q3": "commits"}
LARGE_ROWS = {"Q1": 1 << 25, "Q2": 1 << 24, "Q3": 1 << 22}
# The first few runs of a process also pay for the growth of its heap.
LARGE_REPEATS = {"Q1": 15, "Q2": 9, "Q3": 3}
# The sizes that are tried against a time limit, as powers of the square root of 2.
LADDERS = {"Q1": range(34, 49), "Q2": range(26, 44), "Q3": range(18, 35)}
LIMITS = (0.001, 0.01)
SIMULATED_RANKS = (10, 30, 60, 120, 240, 1000)
PHASES = ("sort", "partition", "shuffle", "merge")
# The share of partitioning and shuffle in the paper's sorts of 8,000 records a server.
PAPER_SHARES = {120: 0.63, 240: 0.77}


def output(ranks: int, *command: object, stdin: str = "", lineage: bool = True) -> str:
    done = mpirun(ranks, *command, stdin=stdin, fault_tolerant=lineage)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.decode())
    return done.stdout.decode()


def cluster(
    bench: Bench, ranks: int, *words: object, stdin: str = "", lineage: bool = True
) -> list[Json]:
    command = [bench.build / "quire-cluster", *words, "--json", "--threads", 1]
    command += [] if lineage else ["--no-recovery"]
    return [
        json.loads(line)
        for line in output(ranks, *command, stdin=stdin, lineage=lineage).splitlines()
    ]


def sort_records(
    bench: Bench, ranks: int, counts: Sequence[int], repeat: int, *more: str
) -> list[Json]:
    return cluster(
        bench,
        ranks,
        "bench-sort",
        "--records",
        ",".join(map(str, counts)),
        "--repeat",
        repeat,
        *more,
    )


def sample(bench: Bench, name: str, rows: int) -> Path:
    """A small file has two blocklets, so that both ranks have one."""
    path = bench.path(f"{name}-{rows}.quire")
    if not bench.is_current(path):
        bench.quire("generate", name, path, "--rows", str(rows), "--force")
        if rows < 1 << 17:
            quire.write(
                quire.open(path).read(), path, blocklet_rows=(rows + 1) // 2, overwrite=True
            )
    return path


def sources(bench: Bench, query: str, rows: int) -> dict[str, Path]:
    others = {"languages": sample(bench, "languages", rows // 10)} if query == "Q3" else {}
    return {"t": sample(bench, SAMPLES[query], rows), **others}


def arguments(files: dict[str, Path]) -> list[object]:
    return [files["t"], *(f"--with={name}={path}" for name, path in files.items() if name != "t")]


def most_within(times: dict[int, float]) -> list[str]:
    return [
        f"{max((size for size in times if times[size] <= limit), default=0):,}" for limit in LIMITS
    ]


def query_ladder(bench: Bench, query: str) -> dict[int, float]:
    sizes = [round(2 ** (step / 2)) for step in LADDERS[query]]
    files, script = sources(bench, query, sizes[0]), ""
    for rows in sizes:
        files |= {f"{name}{rows}": path for name, path in sources(bench, query, rows).items()}
        script += (
            QUERIES[query]
            .replace("FROM t", f"FROM t{rows}")
            .replace("JOIN languages", f"JOIN languages{rows}")
        )
    timed = cluster(bench, 2, "bench-query", *arguments(files), "--repeat", 15, stdin=script)
    return {rows: each["seconds"] for rows, each in zip(sizes, timed, strict=True)}


def bursts(bench: Bench) -> Table:
    table = Table(
        "Within a millisecond",
        "The largest input whose median time on 2 ranks of one thread is within the limit, planning"
        " and agreement included. Sizes step by 10% for the sort and by 41% for queries.",
        ["Job", "Within 1 ms", "Within 10 ms"],
    )
    timed = sort_records(bench, 2, [100 * round(40 * 1.1**step) for step in range(42)], 15)
    table.rows.append(["Records sorted", *most_within({t["records"]: t["seconds"] for t in timed})])
    table.rows += [
        [f"{query}, rows", *most_within(query_ladder(bench, query))] for query in QUERIES
    ]
    return table


def stage_rows(job: str, timed: Json) -> list[Sequence[str]]:
    return [
        [
            job,
            stage["name"],
            *(
                ms(max(task[key] for task in stage["tasks"]))
                for key in ("wait_seconds", "run_seconds")
            ),
            *(f"{sum(task[key] for task in stage['tasks']):,}" for key in ("messages", "bytes")),
        ]
        for stage in timed["stages"]
    ]


def record_sort(bench: Bench) -> list[Table]:
    table = Table(
        "Record sort",
        "100-byte records with uniform keys, on 2 ranks of one thread. The plain MPI sample sort uses"
        " `std::sort`, an all-gather, an all-to-all and `std::merge`, and gives the same order.",
        [
            "Records a rank",
            "MilliSort, ms",
            "Sample sort, ms",
            "Ratio",
            "All on 1 rank, ms",
            "Ratio",
        ],
    )
    stages = Table(
        "Stages of the record sort",
        "One run. Each time is that of the slower rank; a shuffle is the wait of the stage after it.",
        ["Records a rank", "Stage", "Wait, ms", "Run, ms", "Messages", "Bytes"],
    )
    for count, repeat in ((8000, 200), (4_000_000, 5)):
        [ours], [alone] = (
            sort_records(bench, 2, [count], repeat),
            sort_records(bench, 1, [2 * count], repeat),
        )
        plain = json.loads(
            output(2, bench.build / "bench_sample_sort", repeat // 2, count, lineage=False)
        )
        if not ours["digest"] == alone["digest"] == plain["digest"]:
            raise AssertionError(f"the sorts of {count} records a rank disagree")
        others = [
            cell
            for other in (plain, alone)
            for cell in (ms(other["seconds"]), ratio(other["seconds"] / ours["seconds"]))
        ]
        table.rows.append([f"{count:,}", ms(ours["seconds"]), *others])
        stages.rows += stage_rows(f"{count:,}", ours)
    return [table, stages]


def balance(bench: Bench) -> Table:
    table = Table(
        "Balance",
        "16 ranks of 8,000 records. Of a million skewed keys, the kth is as likely as 1/k.",
        ["Keys", "Most records in a rank", "Of its share"],
    )
    for keys in ("skewed", "equal"):
        most = sort_records(bench, 16, [8000], 1, "--keys", keys)[0]["most_in_a_rank"]
        table.rows.append([keys, f"{most:,}", ratio(most / 8000)])
    return table


def shuffle(bench: Bench) -> Table:
    table = Table(
        "Shuffle alone",
        "2 ranks on shared memory send each other one message, and agree that it has arrived.",
        ["Message, bytes", "µs", "MB/s from each rank"],
    )
    sizes = ",".join(str(10**power) for power in range(2, 8))
    for timed in cluster(bench, 2, "bench-shuffle", "--sizes", sizes, "--repeat", 100):
        size, took = timed["message_bytes"], timed["seconds"]
        table.rows.append([f"{size:,}", number(took * 1e6), mb(size / took)])
    return table


def as_parquet(path: Path) -> Path:
    write = partial(write_in_duckdb, quire.open(path).batches())
    return Bench.once(path.with_suffix(".parquet"), write)


def check_rows(peer: str, rows: Sequence[Sequence[object]], expected: list[list[str]]) -> None:
    if [[str(value) for value in row] for row in rows] != expected:
        raise AssertionError(f"{peer} gives other rows")


def time_duckdb(sql: str, files: dict[str, Path], expected: list[list[str]]) -> float:
    with duckdb_on_parquet({name: as_parquet(path) for name, path in files.items()}) as duck:
        duck.execute("SET threads = 2")
        check_rows("DuckDB", duck.sql(sql).fetchall(), expected)
        return seconds(lambda: duck.sql(sql).fetchall(), 1, warm=False)


def time_spark(sql: str, files: dict[str, Path], expected: list[list[str]]) -> float:
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "6g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
    }
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    for name, path in files.items():
        spark.read.parquet(str(as_parquet(path))).createOrReplaceTempView(name)
    check_rows("Spark", spark.sql(sql).collect(), expected)
    return seconds(lambda: spark.sql(sql).collect(), warm=False)


def large_queries(bench: Bench) -> Table:
    peers = {"DuckDB": time_duckdb, "Spark": time_spark}
    table = Table(
        "Large queries",
        "Ranks have one thread each. DuckDB and Spark read Parquet with zstd on the same 2 cores, are"
        " warm, and give the same rows. Each ratio is to the time of 2 ranks.",
        [
            "Query",
            "Rows",
            "2 ranks, ms",
            *(cell for name in ("1 rank", *peers) for cell in (f"{name}, ms", "Ratio")),
        ],
    )
    for query, sql in QUERIES.items():
        files = sources(bench, query, LARGE_ROWS[query])
        printed = output(
            2, bench.build / "quire-cluster", "query", *arguments(files), "--format=csv", stdin=sql
        )
        expected = list(csv.reader(io.StringIO(printed)))[1:]
        ours, alone = (time_query(bench, query, ranks)["seconds"] for ranks in (2, 1))
        times = [alone, *(time_peer(sql, files, expected) for time_peer in peers.values())]
        cells = [cell for took in times for cell in (ms(took), ratio(took / ours))]
        table.rows.append([query, f"{LARGE_ROWS[query]:,}", ms(ours), *cells])
    return table


def time_query(bench: Bench, query: str, ranks: int, lineage: bool = True) -> Json:
    files = arguments(sources(bench, query, LARGE_ROWS[query]))
    words = ["bench-query", *files, "--repeat", LARGE_REPEATS[query]]
    return cluster(bench, ranks, *words, stdin=QUERIES[query], lineage=lineage)[0]


def lineage_cost(bench: Bench) -> Table:
    table = Table(
        "The cost of lineage",
        "2 ranks as usual, and with `--no-recovery` on an MPI without fault tolerance. Each is"
        " started three times, in turn, and its fastest run counts. The noise is how far the second"
        " best start of a side lies behind its best.",
        ["Query", "With, ms", "Without, ms", "Cost", "Noise"],
    )
    for query in ("Q1", "Q2"):
        times: dict[bool, list[float]] = {True: [], False: []}
        for lineage in (True, False) * 3:
            times[lineage].append(time_query(bench, query, 2, lineage)["fastest_seconds"])
        kept, dropped = min(times[True]), min(times[False])
        noise = max(sorted(side)[1] / min(side) - 1 for side in times.values())
        cost = kept / dropped - 1
        table.rows.append([query, ms(kept), ms(dropped), f"{cost:+.1%}", f"{noise:.1%}"])
    return table


def table_sort(bench: Bench) -> Table:
    table = Table(
        "Sorting into a table",
        "2 million rows of `quire generate logs` by `host,ts`, without the start of MPI.",
        ["Ranks", "ms", "Sent, MB", "Ratio"],
    )
    words = [
        "sort",
        sample(bench, "logs", 2_000_000),
        bench.path("sorted"),
        "--by=host,ts",
        "--force",
        "--explain",
    ]
    times = []
    for ranks in (1, 2):
        tasks = [
            task for stage in cluster(bench, ranks, *words)[1]["stages"] for task in stage["tasks"]
        ]
        times.append(sum(t["wait_seconds"] + t["run_seconds"] for t in tasks if t["rank"] == 0))
        table.rows.append(
            [
                str(ranks),
                ms(times[-1]),
                mb(sum(t["bytes"] for t in tasks)),
                ratio(times[0] / times[-1]),
            ]
        )
    shutil.rmtree(bench.path("sorted"))
    return table


def plot(runs: list[Json], path: Path) -> None:
    times = [[run[phase]["seconds"] * 1e3 for run in runs] for phase in PHASES]
    with chart(path, (7, 3.6)) as axes:
        axes.stackplot([run["ranks"] for run in runs], times, labels=PHASES)
        axes.set(title="MilliSort, 8,000 records a rank (simulated)", xlabel="ranks", ylabel="ms")
        axes.margins(x=0)
        axes.legend(loc="upper left", reverse=True)


def simulation(bench: Bench) -> Table:
    table = Table(
        "Scaling, simulated",
        "Not a measurement: the real sort of 8,000 records a rank runs in one process, and a model"
        " times its tasks and messages, with 1 µs of latency, 0.25 µs at each end of a message and"
        " 25 Gbit/s links. The share is that of partitioning and shuffle. The model has no"
        " congestion and no stragglers, which a real cluster adds to those two phases."
        "\n\n![Simulated time of each phase, by the number of ranks](cluster-scaling.svg)",
        [
            "Ranks",
            *(f"{phase.title()}, ms" for phase in PHASES),
            "All, ms",
            "Messages",
            "Share",
            "In the paper",
            "Difference, points",
        ],
    )
    command = ["simulate", "--json", "--ranks", ",".join(map(str, SIMULATED_RANKS))]
    printed = subprocess.check_output([bench.build / "quire-cluster", *command])
    runs = [json.loads(line) for line in printed.splitlines()]
    for each in runs:
        times = [each[phase]["seconds"] for phase in PHASES]
        messages = sum(each[phase]["messages"] for phase in PHASES)
        paper = PAPER_SHARES.get(each["ranks"])
        share = sum(times[1:3]) / sum(times)
        beside = [f"{paper:.0%}", f"{(share - paper) * 100:+.0f}"] if paper else ["", ""]
        shares = [f"{share:.0%}", *beside]
        table.rows.append(
            [f"{each['ranks']:,}", *map(ms, [*times, sum(times)]), f"{messages:,}", *shares]
        )
    plot(runs, ROOT / "docs/cluster-scaling.svg")
    return table


def run(bench: Bench) -> None:
    bench.record_parts(
        record_sort, bursts, balance, shuffle, large_queries, lineage_cost, table_sort, simulation
    )
