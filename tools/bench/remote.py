"""Cold reads from a real MinIO beside Parquet, and sync beside its ancestor and rclone."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from tools.bench import minio, remote_reads, remote_sync
from tools.bench.harness import Bench
from tools.bench.proxy import Proxy


@contextlib.contextmanager
def served(folder: Path) -> Iterator[tuple[Proxy, minio.Client]]:
    with (
        minio.serve(folder) as port,
        Proxy(port) as proxy,
        mock.patch.dict(os.environ, minio.settings(proxy.url), clear=True),
    ):
        yield proxy, minio.Client(port)


def run(bench: Bench) -> None:
    if bench.wants("reads"):
        with served(bench.path("minio")) as (proxy, store):
            remote_reads.run(bench, proxy, store)
    if bench.wants("sync"):
        # In memory, so that the server's disk is no part of anyone's time.
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, served(Path(folder)) as server:
            remote_sync.run(bench, *server)
