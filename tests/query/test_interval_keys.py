"""Intervals that are equal but spelt differently, as a day and 24 hours, are one key."""

import itertools
import random

import duckdb
import pyarrow as pa
import pytest

import quire

HOUR_NS = 3600 * 10**9


@pytest.mark.parametrize("rows", [50, 70_000])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT epoch(span) AS s, n FROM (SELECT span, count(*) AS n FROM t GROUP BY span) ORDER BY s",
        "SELECT count(*) AS n FROM (SELECT DISTINCT span, side FROM t)",
        "SELECT side, count(DISTINCT span) AS n FROM t GROUP BY side ORDER BY side",
        "SELECT count(*) AS n FROM t GROUP BY span + INTERVAL 1 HOUR ORDER BY n",
    ],
)
def test_groups_are_those_of_duckdb(sql, rows, tmp_path):
    rng = random.Random(1)
    spans = [(0, rng.randrange(3), 12 * rng.randrange(6) * HOUR_NS) for _ in range(rows)]
    data = pa.table(
        {
            "span": pa.array([None, *spans], pa.month_day_nano_interval()),
            "side": [i % 2 for i in range(rows + 1)],
        }
    )
    quire.write(data, tmp_path / "t.quire")
    oracle = duckdb.connect(config={"autoinstall_known_extensions": False})
    oracle.execute("CREATE TABLE t AS FROM data")
    got = quire.open(tmp_path / "t.quire").query(sql)
    assert got.to_pylist() == oracle.sql(sql).to_arrow_table().to_pylist()


@pytest.mark.parametrize("rows", [1, 70_000])
def test_the_spelling_of_a_group_does_not_depend_on_the_order_of_rows(rows, tmp_path):
    spellings = [(0, 0, 720 * HOUR_NS), (0, 30, 0), (1, 0, 0)]
    for number, order in enumerate(itertools.permutations(spellings)):
        spans = pa.array(
            [span for span in order for _ in range(rows)], pa.month_day_nano_interval()
        )
        quire.write({"span": spans}, tmp_path / f"{number}.quire")
        source = quire.open(tmp_path / f"{number}.quire")
        for sql in (
            "SELECT DISTINCT span FROM t",
            "SELECT min(span) FROM t",
            "SELECT max(span) FROM t",
        ):
            assert source.query(sql).column(0).to_pylist() == [(1, 0, 0)], sql
        # A test of the key sees the whole group.
        counts = "SELECT count(*) FROM t GROUP BY span HAVING span::VARCHAR = '1 month'"
        assert source.query(counts).column(0).to_pylist() == [3 * rows]
