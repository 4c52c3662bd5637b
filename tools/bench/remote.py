"""Cold reads from a real MinIO beside Parquet, and sync beside its ancestor and rclone."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from tools.bench import minio, remote_reads, remote_sync
from tools.bench.harness import Bench, Table
from tools.bench.proxy import Proxy


@contextlib.contextmanager
def served(folder: Path) -> Iterator[tuple[Proxy, minio.Client]]:
    with (
        minio.serve(folder) as port,
        Proxy(port) as proxy,
        mock.patch.dict(os.environ, minio.settings(proxy.url), clear=True),
    ):
        yield proxy, minio.Client(port)


def reads(bench: Bench) -> list[Table]:
    with served(bench.path("minio")) as server:
        return remote_reads.tables(bench, *server)


def sync(bench: Bench) -> list[Table]:
    # In memory, so that the server's disk is no part of anyone's time.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, served(Path(folder)) as server:
        return remote_sync.tables(bench, *server)


def run(bench: Bench) -> None:
    bench.record_parts(reads, sync)
