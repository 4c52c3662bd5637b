"""`quire sync` from disk to a bucket, beside the original scheme of container sync and rclone."""

import os
import shutil
import subprocess
import time
import zlib
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq
from tools.bench import minio
from tools.bench.harness import Bench, Table, number, ratio
from tools.bench.proxy import DENIED, Proxy
from tools.bench.remote_reads import DELAY

import quire

BUCKET = "sync"
WORKERS, VERSIONS, FILES_IN_VERSION, ROWS_IN_FILE = 3, 20, 100, 100


class Run(NamedTuple):
    seconds: float
    requests: int
    checks: int
    repeated_checks: int


def commit(bench: Bench, path: Path, versions: int, files: int) -> None:
    table = quire.Table(path)
    batches = pq.ParquetFile(bench.corpus / "logs.parquet").iter_batches(ROWS_IN_FILE)
    for _ in range(versions):
        table.commit([table.write_segments(next(batches)) for _ in range(files)], merge=False)


def timed(proxy: Proxy, job: Callable[[], object]) -> Run:
    proxy.reset(DELAY)
    start = time.perf_counter()
    job()
    seconds = time.perf_counter() - start
    checks = Counter(
        request.path
        for request in proxy.requests
        if request.method == "HEAD" and request.path.endswith(".quire")
    )
    return Run(seconds, len(proxy.requests), checks.total(), checks.total() - len(checks))


def on_workers(work: Callable[[int], object], workers: int = WORKERS) -> None:
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(work, range(workers)))


def original_scheme(proxy: Proxy, table: Path, retry: bool, worker: int) -> None:
    """One file at a time: its own share of new files, or a check of every file. No manifests."""
    client = minio.Client(proxy.server_address[1])
    for file in sorted(table.glob("*.quire")):
        key = f"{BUCKET}/original/{file.name}"
        is_own = zlib.crc32(file.name.encode()) % WORKERS == worker
        if client.send("HEAD", key)[0] == 404 if retry else is_own:
            client.call("PUT", key, body=file.read_bytes())


def quire_sync(bench: Bench, table: Path, name: str, workers: int = WORKERS, code: int = 0) -> None:
    def work(worker: int) -> None:
        command = ["sync", str(table), f"s3://{BUCKET}/{name}", f"--worker={worker}/{workers}"]
        done = subprocess.run([bench.build / "quire", *command], capture_output=True, check=False)
        if done.returncode != code:
            raise AssertionError(done.stderr)

    on_workers(work, workers)


def rclone(proxy: Proxy, table: Path) -> None:
    options = [
        *("--s3-provider=Minio", "--s3-env-auth", f"--s3-endpoint={proxy.url}"),
        *(f"--s3-region={minio.REGION}", f"--config={os.devnull}", "--quiet"),
        # Files never change, so its checks of their times and its reading back can go.
        *("--size-only", "--fast-list", "--s3-no-head", "--s3-no-check-bucket"),
        *("--use-server-modtime", f"--transfers={8 * WORKERS}", f"--checkers={8 * WORKERS}"),
    ]
    command = [f"{minio.PROGRAMS}/rclone", "sync", str(table), f":s3:{BUCKET}/rclone"]
    subprocess.run([*command, *options], check=True)


def check_copy(proxy: Proxy, store: minio.Client, table: Path, name: str) -> None:
    proxy.reset()
    copied = {key.rpartition("/")[2] for key, _ in store.versions(BUCKET, f"{name}/")}
    same_version = quire.open(f"s3://{BUCKET}/{name}").version == quire.open(table).version
    if not same_version or any(file.name not in copied for file in table.glob("*.quire")):
        raise AssertionError(f"the copy {name} is not whole")


def retries(bench: Bench, proxy: Proxy, store: minio.Client, table: Path) -> tuple[Run, Run]:
    """Each owner loses an early file, so all that follow lie between the sync points."""
    names = [file.name for file in sorted(table.glob("*.quire"))]
    lost = tuple(names[:FILES_IN_VERSION:4] + names[FILES_IN_VERSION::25])
    proxy.reset()
    proxy.fault = lambda r: DENIED if r.method == "PUT" and r.path.endswith(lost) else None
    quire_sync(bench, table, "retried", code=1)
    ours = timed(proxy, partial(quire_sync, bench, table, "retried"))
    check_copy(proxy, store, table, "retried")
    for name in lost:
        store.call("DELETE", f"{BUCKET}/original/{name}")
    return ours, timed(proxy, partial(on_workers, partial(original_scheme, proxy, table, True)))


def beside_original(stages: dict[str, tuple[Run, Run]]) -> Table:
    method = (
        f"{WORKERS} workers copy {VERSIONS * FILES_IN_VERSION:,} files of {VERSIONS} versions from"
        " disk to MinIO, which keeps them in memory, with 20 ms added to each request."
        " Before the retries, the first attempt at"
        " 5% of the files has failed. The original scheme, rebuilt in Python, copies one file at a"
        " time, and each of its workers rechecks every file. Only Quire's time includes starting"
        " processes and publishing manifests. Checks are requests for one file's size."
    )
    header = ["Stage", "Quire, s", "Original, s", "Less time"]
    header += ["Quire's checks (repeated)", "Original's checks (repeated)"]
    table = Table("Sync beside the original scheme", method, header)
    for name, runs in stages.items():
        saved = f"{1 - runs[0].seconds / runs[1].seconds:.1%}"
        checks = [f"{run.checks:,} ({run.repeated_checks:,})" for run in runs]
        table.rows.append([name, *(number(run.seconds) for run in runs), saved, *checks])
    return table


def beside_rclone(stages: dict[str, tuple[Run, Run]]) -> Table:
    method = (
        f"The same table. `rclone sync` has {8 * WORKERS} transfers, as many as Quire's workers"
        " together, and compares sizes alone. It copies manifests in no order, so its copy may be"
        " unreadable until it ends. One Quire worker copies the new commit."
    )
    header = ["Stage", "Quire, s", "Requests", "rclone, s", "Requests", "Ratio"]
    table = Table("Sync beside rclone", method, header)
    for name, (ours, theirs) in stages.items():
        cells = [
            cell for run in (ours, theirs) for cell in (number(run.seconds), f"{run.requests:,}")
        ]
        table.rows.append([name, *cells, ratio(theirs.seconds / ours.seconds)])
    return table


def tables(bench: Bench, proxy: Proxy, store: minio.Client) -> list[Table]:
    table = bench.path("table")
    shutil.rmtree(table, ignore_errors=True)
    commit(bench, table, VERSIONS, FILES_IN_VERSION)
    store.call("PUT", BUCKET)

    first = timed(proxy, partial(quire_sync, bench, table, "quire"))
    rclone_first = timed(proxy, partial(rclone, proxy, table))
    original = timed(proxy, partial(on_workers, partial(original_scheme, proxy, table, False)))
    stages = {"New files": (first, original), "Retries": retries(bench, proxy, store, table)}

    commit(bench, table, 1, 1)
    ours = timed(proxy, partial(quire_sync, bench, table, "quire", 1))
    theirs = timed(proxy, partial(rclone, proxy, table))
    for name in ("quire", "rclone"):
        check_copy(proxy, store, table, name)
    copies = {"First copy": (first, rclone_first), "One commit": (ours, theirs)}
    return [beside_original(stages), beside_rclone(copies)]
