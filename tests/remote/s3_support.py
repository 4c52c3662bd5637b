"""Data and faults for the tests of S3 and of sync."""

import time

import pyarrow as pa
from tools.bench.proxy import SLOW_DOWN

import quire


def rows(*ids):
    return pa.table({"id": pa.array(ids, pa.int64()), "note": [f"note-{i}" for i in ids]})


def ids(path, **options):
    return sorted(quire.open(path, **options).read(columns=["id"])["id"].to_pylist())


def grow(path, versions, files=1):
    """Commits `versions` times `files` segments of one row, with ids that go on from the last."""
    table = quire.Table(path)
    start = quire.open(path).num_rows if table.info() else 0
    for first in range(start, start + versions * files, files):
        drafts = [table.write_segments(rows(i)) for i in range(first, first + files)]
        table.commit(drafts, merge=False)
    return table


def keys(store, bucket, prefix=""):
    return sorted(key for key, _ in store.versions(bucket, prefix))


def once(fault, when):
    """A fault for the first request that `when` picks."""
    left = [fault]
    return lambda request: left.pop() if left and when(request) else None


def flaky(rng, share):
    faults = [SLOW_DOWN, "drop request", "drop reply", "cut reply"]
    return lambda _: rng.choice(faults) if rng.random() < share else None


def puts(suffix):
    return lambda request: request.method == "PUT" and request.path.endswith(suffix)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
