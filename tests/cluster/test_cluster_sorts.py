"""MilliSort under a real mpirun."""

import pyarrow as pa
import pytest
from tests.query.test_statements import spelt, tables

import quire


def assert_sorted(table, source, order):
    """Stored order is that of a stable sort, so segments cannot overlap."""
    expected = quire.open(source).query(f"SELECT * FROM t ORDER BY {order}")
    assert quire.open(table).schema == quire.open(source).schema
    assert spelt(quire.open(table).query("SELECT * FROM t")) == spelt(expected)


def test_records_end_in_one_order_on_any_number_of_ranks(cluster):
    def sort(ranks, *options):
        counts = f"--records={48_000 // ranks},0"
        return cluster(
            ranks, "bench-sort", counts, "--keys=skewed", "--repeat=1", "--json", *options
        ).reports

    alone, _ = sort(1)
    for ranks, group_size, levels in ((24, 10, 2), (8, 2, 3)):
        spread, empty = sort(ranks, f"--group-size={group_size}")
        assert (spread["digest"], spread["records"], empty["records"]) == (
            alone["digest"],
            48_000,
            0,
        )
        assert spread["most_in_a_rank"] < 1.5 * 48_000 / ranks
        assert [stage["name"] for stage in spread["stages"]].count("pick-splitters") == levels


def test_equal_keys_balance(cluster):
    [report] = cluster(
        4, "bench-sort", "--records=5000", "--keys=equal", "--repeat=1", "--json"
    ).reports
    assert report["most_in_a_rank"] < 5500


def test_records_in_memory_are_lost_with_their_rank(cluster):
    done = cluster(3, "bench-sort", "--records=1000", "--kill=1:cut", code=1)
    assert done.stderr.count("rank 1 died, and its records were only in its memory") == 1


def test_a_table_keeps_every_type_and_is_not_overwritten(cluster, tmp_path):
    data = tables()["t"]
    grades = pa.array([i % 2 * 2 for i in range(len(data))], pa.int8())
    data = data.append_column(
        "grade", pa.DictionaryArray.from_arrays(grades, ["low", "unused", "high"], ordered=True)
    )
    source, table = tmp_path / "t.quire", tmp_path / "sorted"
    quire.write(data, source, blocklet_rows=256)
    words = ["sort", source, table, "--by=city desc,odd", "--index=n", "--json", "--group-size=2"]
    assert cluster(5, *words).reports == [{"version": 1, "rows": len(data), "segments": 5}]
    assert_sorted(table, source, "city DESC, odd")
    for chunk in quire.open(table).read(columns=["grade"])["grade"].chunks:
        assert chunk.dictionary.to_pylist() == ["low", "unused", "high"]

    assert cluster(2, *words, code=1).stderr.count("--force replaces") == 1
    quire.write(data[:0], source, overwrite=True)
    assert cluster(2, *words, "--force").reports == [{"version": 2, "rows": 0, "segments": 0}]


def test_a_table_larger_than_memory(cluster, run_cli, tmp_path):
    run_cli("generate", "records", "records.quire", "--rows", 400_000)
    source, table = tmp_path / "records.quire", tmp_path / "sorted"
    cluster(2, "sort", source, table, "--by=key", "--memory=4MB")
    assert quire.open(table).read().equals(quire.open(source).query("SELECT * FROM t ORDER BY key"))
    # It does spill, and says where it could not.
    nowhere = ["env", f"TMPDIR={tmp_path}/missing"]
    done = cluster(
        2, "sort", source, table, "--by=key", "--memory=4MB", "--force", prefix=nowhere, code=1
    )
    assert f"{tmp_path}/missing" in done.stderr


@pytest.mark.parametrize("kills", [[], ["--kill=0:merge"]])
def test_a_sort_takes_work_from_a_straggler_and_stays_stable(cluster, generated, tmp_path, kills):
    source, table = generated("pageviews", 24_000), tmp_path / "sorted"
    options = ["--by=language", "--delay=1:morsel:100", "--trace", *kills]
    [stages] = cluster(3, "sort", source, table, *options).traces
    assert_sorted(table, source, "language")
    morsels = {task["partition"]: task["morsels"] for task in stages[0]["tasks"]}
    assert sum(morsels.values()) == 48
    assert morsels[1] < 16


@pytest.mark.parametrize(
    "kills",
    [
        ["1:sort"],
        ["2:merge-pivots"],
        ["0:pick-splitters"],
        ["3:cut"],
        ["1:merge"],
        ["0:commit"],
        ["0:cut", "2:merge"],
    ],
)
def test_a_table_is_committed_once_whoever_dies(cluster, generated, tmp_path, kills):
    source, table = generated("edits", 6000), tmp_path / "sorted"
    faults = [f"--kill={kill}" for kill in kills]
    done = cluster(
        4, "sort", source, table, "--by=ip", "--group-size=2", "--json", "--trace", *faults
    )
    assert done.reports == [{"version": 1, "rows": 6000, "segments": 4}]
    assert_sorted(table, source, "ip")
    done.assert_only_lost_work_redone([int(kill[0]) for kill in kills])
    assert f"{len(kills)} of 4 ranks died" in done.stderr
