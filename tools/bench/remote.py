"""Cold reads from a real MinIO beside Parquet, and sync beside its ancestor and rclone."""

import os
from unittest import mock

from tools.bench import minio, remote_reads, remote_sync
from tools.bench.harness import Bench
from tools.bench.proxy import Proxy


def run(bench: Bench) -> None:
    with (
        minio.serve(bench.path("minio")) as port,
        Proxy(port) as proxy,
        mock.patch.dict(os.environ, minio.settings(proxy.url), clear=True),
    ):
        store = minio.Client(port)
        if bench.wants("reads"):
            remote_reads.run(bench, proxy, store)
        if bench.wants("sync"):
            remote_sync.run(bench, proxy, store)
