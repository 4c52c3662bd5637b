"""Columns that move together share one stream of codes, and read as if they did not."""

import json

import numpy as np
import pyarrow as pa
import pytest

ROWS = 90_000


def routes(odd_rows=()):
    """`route` fixes three other columns, one of them partly NULL. `noise` is independent."""
    random = np.random.default_rng(1)
    route = random.integers(0, 900, ROWS)
    miles = random.integers(100, 9000, 900)[route]
    miles[list(odd_rows)] = -np.arange(len(odd_rows))
    fares = np.concatenate([[np.nan, -0.0, 0.0], random.random(897)])
    return pa.table(
        {
            "id": np.arange(ROWS),
            "route": [f"route-{r}" for r in route],
            "noise": random.integers(0, 200, ROWS),
            "miles": miles,
            "hub": [None if r % 10 == 0 else f"hub-{r % 61}" for r in route],
            "fare": pa.array(fares[route], mask=route % 7 == 3),
        }
    )


def shared_columns(run_cli, source):
    report = json.loads(run_cli("inspect", source.path, "--json").stdout)
    return {column["name"] for column in report["columns"] if "shared codes" in column["encodings"]}


def spelt(table):
    return repr(table.to_pydict())


@pytest.mark.parametrize("odd_rows", [(), (5, 44_444, 89_999)])
def test_they_are_found_and_come_back(stored, run_cli, odd_rows):
    data = routes(odd_rows)
    source = stored(data, blocklet_rows=20_000)
    assert shared_columns(run_cli, source) == {"route", "miles", "hub", "fare"}
    assert spelt(source.read()) == spelt(data)
    rows = [44_444, 3, 89_999, 3]
    assert spelt(source.take(rows)) == spelt(data.take(rows))
    run_cli("verify", source.path)


def test_an_indexed_column_keeps_its_own_codes(stored, run_cli):
    assert shared_columns(run_cli, stored(routes(), index=["hub"])) == {"route", "miles", "fare"}


@pytest.mark.parametrize(
    "where",
    [
        "hub IS NULL",
        "hub = 'hub-7' AND miles > 4000",
        "NOT (hub LIKE '%-1%') AND noise < 20 AND route >= 'route-5'",
        "miles < 0 OR fare = 0",
        "fare > 0.99 AND hub IS NOT NULL",
        "miles > 5000 AND miles < 4000",
        "length(hub) + miles % 7 = 9",
    ],
)
def test_filters_agree_with_duckdb(stored, duck, where):
    data = routes(odd_rows=(5, 44_444))
    duck.execute("CREATE TABLE t AS FROM data")
    want = duck.sql(f"SELECT id, hub FROM t WHERE {where} ORDER BY id").to_arrow_table()
    source = stored(data, blocklet_rows=20_000)
    for _ in range(4):  # The later reads come from the cache of pages.
        assert source.read(columns=["id", "hub"], where=where).to_pydict() == want.to_pydict()


def test_columns_before_the_one_that_fixes_them_join_it(stored, run_cli):
    stop = np.random.default_rng(1).integers(0, 900, ROWS)
    data = pa.table({"line": stop % 30, "zone": stop // 30, "stop": stop * stop})
    source = stored(data)
    assert shared_columns(run_cli, source) == {"line", "zone", "stop"}
    assert source.read() == data


def test_a_column_with_a_long_tail_does_not_spoil_its_group(stored, run_cli):
    """The sample takes the rare values of `ticket` for far fewer than they are."""
    random = np.random.default_rng(1)
    stop = random.integers(0, 900, 4 * ROWS)
    ticket = np.where(random.random(len(stop)) < 0.2, np.arange(len(stop)) + 900, stop)
    data = pa.table({"stop": stop, "name": stop * stop, "ticket": ticket})
    source = stored(data)
    assert shared_columns(run_cli, source) == {"stop", "name"}
    assert source.read() == data
