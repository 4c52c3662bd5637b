"""Real Spark and Dask, on this host: they read one snapshot, and commit once despite retries."""

import datetime
import math
import os
import sys

import pyarrow as pa
import pytest

import quire

pytestmark = pytest.mark.engine


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    import quire.spark

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", os.path.dirname(os.path.dirname(quire.__file__)))
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
            "spark.ui.enabled": "false",
            "spark.sql.session.timeZone": "America/New_York",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        }
        # Two threads, and two attempts for each task.
        session = SparkSession.builder.master("local[2,2]").config(map=settings).getOrCreate()
    quire.spark.register(session)
    yield session
    session.stop()


@pytest.fixture
def events(tmp_path):
    """A table of two row groups, with a deleted row."""
    table = quire.Table(tmp_path / "events")
    rows = {
        "id": pa.array(range(8), pa.uint32()),
        "x": pa.array([math.nan, None, -0.0, 0.1] * 2, pa.float32()),
        "at": pa.array(range(8), pa.timestamp("s", "Asia/Tokyo")),
        "message": pa.array(["Timeout!", "ok", None, "it's ok"] * 2, pa.string_view()),
        "labels": pa.array([[("a", 1)], None] * 4, pa.map_(pa.string(), pa.uint8())),
        "level": pa.array(["low", "high"] * 4).dictionary_encode(),
        "tags": pa.array([[1], [], None, [2, None]] * 2, pa.large_list(pa.uint8())),
    }
    table.append(rows, row_group_rows=4)
    table.delete("id = 7")
    return table


def ids(frame):
    return sorted(row.id for row in frame.collect())


def test_spark_reads_one_snapshot_and_agrees_with_its_own_rows(spark, events):
    frame = spark.read.format("quire").load(events.path)
    events.delete("id = 0")
    own = frame.localCheckpoint()
    assert ids(own) == list(range(7))
    assert own.rdd.getNumPartitions() == 2
    first = own.first()
    assert (first.at.astimezone(datetime.UTC).timestamp(), first.tags) == (0, [1])
    assert (first.labels, first.level) == ({"a": 1}, "low")
    for where in [
        "x > 0 AND id NOT IN (0, 1)",
        "x IN (0, float('nan')) AND at >= TIMESTAMP '1970-01-01 00:00:00.5Z'",
        "message LIKE '%ok' AND NOT message <=> 'ok' AND id % 2 = 1",
        "true",
    ]:
        assert ids(frame.where(where)) == ids(own.where(where)) != [], where
    options = {"columns": "id, x", "where": "match(message, 'timeout')", "version": "1"}
    assert ids(spark.read.format("quire").options(**options).load(events.path)) == [0, 4]


def test_spark_commits_once_though_a_task_is_retried(spark, tmp_path):
    from pyspark import TaskContext

    def fail_once(batches):
        yield from batches
        if TaskContext.get().attemptNumber() == 0 and TaskContext.get().partitionId() == 1:
            raise RuntimeError("a lost executor")

    path = str(tmp_path / "out")
    frame = spark.range(0, 100, numPartitions=2).mapInArrow(fail_once, "id long")
    frame.write.format("quire").mode("append").option("index", "id").save(path)
    assert quire.open(path).read()["id"].to_pylist() == list(range(100))
    assert quire.Table(path).history()[0].rows_added == 100
    spark.range(0).write.format("quire").mode("overwrite").save(path)
    assert quire.open(path).num_rows == 0


def test_dask_reads_one_snapshot_in_other_processes(events):
    import quire.dask

    frame = quire.dask.read(events.path, where="id <> ?", parameters=[1])
    events.delete("id = 0")
    assert frame.npartitions == 2
    assert frame["id"].compute(scheduler="processes", num_workers=1).tolist() == [0, 2, 3, 4, 5, 6]
    assert len(frame) == 6


def test_dask_commits_once_though_tasks_run_twice(events, tmp_path, monkeypatch):
    import quire.dask

    write = quire.Table.write_segments

    def write_twice(*arguments, **options):
        write(*arguments, **options)
        return write(*arguments, **options)

    monkeypatch.setattr(quire.Table, "write_segments", write_twice)
    change = quire.dask.write(quire.dask.read(events.path, ["id", "tags"]), tmp_path / "out")
    assert change.rows_added == 7
    assert quire.open(tmp_path / "out").read().equals(quire.open(events.path).read(["id", "tags"]))
