"""Cold lookups, searches and filtered reads of the corpus's logs in a bucket."""

import statistics
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.fs
import pyarrow.parquet as pq
from tools.bench import minio
from tools.bench.harness import Bench, Table, mb, ms, ratio
from tools.bench.proxy import Proxy, round_trips

import quire

DELAY = 0.02
BUCKET = "reads"
FILE, TABLE, PARQUET = (f"{BUCKET}/{name}" for name in ("logs.quire", "logs", "logs.parquet"))
TRACE = "2fbf0a271798acd5"
SLOWEST = "SELECT * FROM t ORDER BY latency_ms DESC LIMIT 10"


class Cost(NamedTuple):
    seconds: float
    trips: int
    requests: int
    size_bytes: int


class Filter(NamedTuple):
    columns: list[str] | None
    sql: str
    arrow: Any
    polars: pl.Expr


def measure(proxy: Proxy, job: Callable[[], Any]) -> tuple[Any, Cost]:
    """The result, and the run of median time among up to five."""
    costs: list[Cost] = []
    while len(costs) < 2 or (len(costs) < 5 and sum(cost.seconds for cost in costs) < 1):
        proxy.reset(DELAY)
        start = time.perf_counter()
        result = job()
        seconds, seen = time.perf_counter() - start, proxy.requests
        costs.append(Cost(seconds, round_trips(seen), len(seen), sum(r.reply_bytes for r in seen)))
    return result, statistics.median_low(costs)


def prepare(bench: Bench, store: minio.Client) -> None:
    """Writes the logs again whenever the library has changed."""
    built = str((bench.build / "libquire.so").stat().st_mtime_ns).encode()
    if store.send("GET", f"{BUCKET}/built") == (200, built):
        return
    store.send("DELETE", BUCKET, headers={"x-minio-force-delete": "true"})
    store.call("PUT", BUCKET)
    corpus = str(bench.corpus / "logs.parquet")
    store.call("PUT", PARQUET, body=Path(corpus).read_bytes())
    for command in (["convert", corpus, f"s3://{FILE}"], ["append", f"s3://{TABLE}", corpus]):
        bench.quire(*command, "--index=trace_id", "--text=message")
    store.call("PUT", f"{BUCKET}/built", body=built)


def lookups(proxy: Proxy) -> Table:
    method = (
        "The corpus's logs in MinIO on loopback, with `trace_id` and `message` indexed, behind a"
        " proxy that adds 20 ms to each request and counts. Each run opens the source anew and"
        " returns all columns. Round trips are the longest chain of requests, one after another."
    )
    header = ["Operation", "Round trips", "Requests", "MB", "ms"]
    table = Table("Cold lookups and searches", method, header)
    jobs: dict[str, Callable[[quire.Source], Any]] = {
        "Lookup by `trace_id`": lambda source: source.read(where=f"trace_id = '{TRACE}'"),
        "Top 10 for `connection timeout`": lambda source: source.search("connection timeout"),
        "The 10 slowest rows": lambda source: source.query(SLOWEST),
    }
    for name, job in jobs.items():
        answers = []
        for kind, key in (("file", FILE), ("table", TABLE)):
            answer, cost = measure(proxy, partial(on_new_source, job, key))
            answers.append(answer.to_pylist())
            counts = [str(cost.trips), str(cost.requests), mb(cost.size_bytes), ms(cost.seconds)]
            table.rows.append([f"{name}, {kind}", *counts])
        if not answers[0] or answers[0] != answers[1]:
            raise AssertionError(f"the file and the table give other rows: {name}")
    return table


def on_new_source(job: Callable[[quire.Source], Any], key: str) -> Any:
    return job(quire.open(f"s3://{key}"))


def filters(bench: Bench) -> dict[str, Filter]:
    logs = pq.ParquetFile(bench.corpus / "logs.parquet")
    start = logs.read_row_group(logs.num_row_groups // 2, ["ts"])["ts"][0].as_py()
    end = start + timedelta(minutes=1)
    field, column = pc.field, pl.col
    return {
        "One trace": Filter(
            None, f"trace_id = '{TRACE}'", field("trace_id") == TRACE, column("trace_id") == TRACE
        ),
        "One minute": Filter(
            None,
            f"ts >= '{start}' AND ts < '{end}'",
            (field("ts") >= start) & (field("ts") < end),
            column("ts").is_between(start, end, closed="left"),
        ),
        "Errors of one service": Filter(
            ["latency_ms"],
            "status = 500 AND service = 'svc-7'",
            (field("status") == 500) & (field("service") == "svc-7"),
            (column("status") == 500) & (column("service") == "svc-7"),
        ),
        "Hosts of a substring": Filter(
            ["host"],
            "message LIKE '%connection timeout%'",
            pc.match_substring(field("message"), "connection timeout"),
            column("message").str.contains("connection timeout", literal=True),
        ),
    }


def read_quire(wanted: Filter) -> Any:
    return quire.open(f"s3://{FILE}").read(columns=wanted.columns, where=wanted.sql)


def read_pyarrow(files: Any, wanted: Filter) -> Any:
    # A fragment spares the requests with which a dataset looks at its path.
    fragment = ds.ParquetFileFormat().make_fragment(PARQUET, files)
    return fragment.to_table(columns=wanted.columns, filter=wanted.arrow)


def read_polars(url: str, wanted: Filter) -> Any:
    options = {
        "aws_endpoint_url": url,
        "aws_region": minio.REGION,
        "aws_access_key_id": minio.ACCESS_KEY,
        "aws_secret_access_key": minio.SECRET_KEY,
        "aws_allow_http": "true",
    }
    frame = pl.scan_parquet(
        f"s3://{PARQUET}", storage_options=options, credential_provider=None, glob=False
    )
    return frame.filter(wanted.polars).select(wanted.columns or pl.all()).collect().to_arrow()


def filtered_reads(bench: Bench, proxy: Proxy) -> Table:
    method = (
        "The same file beside the corpus's Parquet file in the same bucket. Each run opens the file"
        " anew, on open connections, and all give the same rows. pyarrow has 32 threads for I/O."
        " The ratio is to the faster peer."
    )
    header = ["Filter", "Quire, ms", "Trips", "MB", "pyarrow, ms", "Polars, ms", "Ratio"]
    table = Table("Cold filtered reads", method, header)
    pa.set_io_thread_count(32)
    files = pyarrow.fs.S3FileSystem(
        access_key=minio.ACCESS_KEY,
        secret_key=minio.SECRET_KEY,
        region=minio.REGION,
        endpoint_override=proxy.url,
    )
    ratios = []
    for name, wanted in filters(bench).items():
        rows, ours = measure(proxy, partial(read_quire, wanted))
        times = []
        for read in (partial(read_pyarrow, files), partial(read_polars, proxy.url)):
            their_rows, theirs = measure(proxy, partial(read, wanted))
            if not rows or not their_rows.cast(rows.schema).equals(rows):
                raise AssertionError(f"a peer gives other rows: {name}")
            times.append(theirs.seconds)
        ratios.append(min(times) / ours.seconds)
        cost = [ms(ours.seconds), str(ours.trips), mb(ours.size_bytes)]
        table.rows.append([name, *cost, *map(ms, times), ratio(ratios[-1])])
    table.add_mean(ratios)
    return table


def tables(bench: Bench, proxy: Proxy, store: minio.Client) -> list[Table]:
    prepare(bench, store)
    return [lookups(proxy), filtered_reads(bench, proxy)]
