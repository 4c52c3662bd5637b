"""Random filters and queries give DuckDB's answer, however the rows are stored."""

import os
from collections import Counter

import duckdb
import pytest
from sql_generator import QUERIES, Generator, for_duckdb
from sql_oracle import load, make_table, rows_of

ROUNDS = int(os.environ.get("QUIRE_ROUNDS", "1"))
INDEXED = [
    "k",
    "i8",
    "i64",
    "u64",
    "d9",
    "d30",
    "f",
    "d",
    "b",
    "s",
    "path",
    "bytes",
    "dt",
    "ts",
    "ns",
    "st.a",
    "l",
    "ls",
    "lst.a",
]
SORTABLE = ["k", "i8", "i64", "u64", "d9", "d30", "f", "d", "b", "s", "path", "dt", "ts"]


@pytest.fixture
def layouts(rng, duck, stored):
    """The same rows stored in several ways, by their options; DuckDB has them as `t`."""
    table = make_table(rng, 1200)
    load(duck, "t", table)
    duck.execute("SET threads = 1")

    def key():
        return [name + rng.choice(["", " desc"]) for name in rng.sample(SORTABLE, 2)]

    tiny = {"row_group_rows": 256, "blocklet_rows": 64}
    choices = [{}, {"sort": key(), **tiny}, {"index": INDEXED, **tiny}]
    choices.append({"sort": key(), "index": INDEXED})
    return {str(options): stored(table, **options) for options in choices}


def agree(layouts, duck, sql, ordered):
    """False if DuckDB refuses the query, as it does where a constant does not fit a type."""
    print(sql)
    try:
        expected = rows_of(duck.execute(for_duckdb(sql)).to_arrow_table(), digits=11)
    except (duckdb.DataError, duckdb.BinderException):
        return False
    arrange = list if ordered else Counter
    for options, source in layouts.items():
        assert arrange(rows_of(source.query(sql), digits=11)) == arrange(expected), options
    return True


def test_filters(layouts, duck, rng):
    generator = Generator(rng)
    filters = [generator.make("bool", i % 3) for i in range(300 * ROUNDS)]
    ran = [agree(layouts, duck, f"SELECT id FROM t WHERE {where}", False) for where in filters]
    assert sum(ran) > 0.9 * len(ran)


def test_queries(layouts, duck, rng):
    generator = Generator(rng)
    ran = [
        agree(layouts, duck, generator.fill(shape), shape.endswith("<limit>"))
        for shape in QUERIES * 8 * ROUNDS
    ]
    assert sum(ran) > 0.8 * len(ran)
