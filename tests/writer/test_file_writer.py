"""The writer's promises: any batch size, and never a partial file."""

import resource
import signal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import quire

OLD = pa.table({"kept": [1, 2, 3]})


def noise(rows):
    return pa.table({"n": np.random.default_rng(1).integers(0, 2**62, rows)})


@pytest.fixture
def old_file(tmp_path):
    """A file that the test tries to replace, and must find as it was and alone."""
    path = tmp_path / "out" / "old.quire"
    path.parent.mkdir()
    quire.write(OLD, path)
    yield path
    assert quire.open(path).read() == OLD
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("batch_rows", [1, 999, 10**6])
def test_batch_size_does_not_change_the_file(tmp_path, batch_rows):
    data = pa.table({"n": range(5000), "s": [f"v{i % 70}" if i % 9 else None for i in range(5000)]})
    options = {"row_group_rows": 3000, "blocklet_rows": 1024}
    quire.write(data, tmp_path / "whole.quire", **options)
    quire.write(data.to_reader(batch_rows), tmp_path / "parts.quire", **options)
    assert (tmp_path / "parts.quire").read_bytes() == (tmp_path / "whole.quire").read_bytes()
    assert quire.open(tmp_path / "parts.quire").read() == data


def test_threads_do_not_change_the_file(tmp_path):
    """A chunk is written while it is encoded if all before it are done, which depends on timing."""
    random = np.random.default_rng(1)
    stop = random.integers(0, 900, 60_000)
    words = random.integers(0, 500, (len(stop), 4)) ** 3
    data = pa.table(
        {
            "text": [" ".join(map(str, row)) for row in words.tolist()],
            "stop": stop,
            "name": [f"stop {n}" for n in stop],
            "noise": noise(len(stop))["n"],
            "skewed": random.geometric(0.2, len(stop)),
            "lists": [row[: row[0] % 5] for row in words.tolist()],
        }
    )
    files = set()
    before = pa.cpu_count()
    try:
        for threads in (1, 2, 7):
            pa.set_cpu_count(threads)
            quire.write(data, tmp_path / f"{threads}.quire", blocklet_rows=7000, index=["noise"])
            files.add((tmp_path / f"{threads}.quire").read_bytes())
    finally:
        pa.set_cpu_count(before)
    assert len(files) == 1
    assert quire.open(tmp_path / "7.quire").read() == data


def test_large_values_among_small_ones(stored):
    random = np.random.default_rng(1)
    sizes = [9_000_000 if i in (0, 1500, 1501) else i % 40 for i in range(3000)]
    data = pa.table({"id": range(3000), "blob": [random.bytes(size) for size in sizes]})
    source = stored(data)
    assert source.read() == data
    assert source.take([1501, 7, 0]) == data.take([1501, 7, 0])
    assert max(len(batch) for batch in source.batches()) < 3000


def test_an_existing_file_is_kept_unless_asked(old_file):
    with pytest.raises(FileExistsError):
        quire.write(noise(10), old_file)


def test_failing_input(old_file):
    def batches():
        yield from noise(5000).to_batches()
        raise ValueError("the producer broke")

    reader = pa.RecordBatchReader.from_batches(noise(1).schema, batches())
    with pytest.raises(Exception, match="the producer broke"):
        quire.write(reader, old_file, overwrite=True, row_group_rows=1000)


def test_full_disk(old_file, tmp_path, run_cli):
    def cap_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    quire.write(noise(100_000), tmp_path / "in.quire")
    done = run_cli("convert", "in.quire", old_file, "--force", code=1, preexec_fn=cap_file_size)
    assert "old.quire" in done.stderr


KILLED_WRITER = """
import os, sys
import numpy as np, pyarrow as pa
sys.path.insert(0, sys.argv[2])
import quire

batch = pa.record_batch({"n": np.random.default_rng(1).integers(0, 2**62, 100_000)})
def batches():
    yield from [batch] * 3
    os.kill(os.getpid(), 9)

reader = pa.RecordBatchReader.from_batches(batch.schema, batches())
quire.write(reader, sys.argv[1], overwrite=True, row_group_rows=100_000)
"""


def test_kill(old_file, quire_cli):
    command = [sys.executable, "-c", KILLED_WRITER, old_file, quire_cli.parent / "python"]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
