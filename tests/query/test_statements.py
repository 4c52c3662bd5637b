"""Statements of every shape, compared with DuckDB on the same rows in tables of its own."""

import math
import random
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import quire

ROWS = 6000
LAYOUTS = {
    "one blocklet": {},
    "many row groups": {"row_group_rows": 1500, "blocklet_rows": 256},
    "sorted and indexed": {"sort": ["city", "day desc"], "index": ["team", "n"]},
}


def tables():
    rng = random.Random(7)

    def column(make, kind=None, nulls=0.1):
        return pa.array([None if rng.random() < nulls else make(i) for i in range(ROWS)], kind)

    def part():
        return {"kind": rng.choice("abc"), "grams": rng.randrange(50)}

    cities = ["Oslo", "Lima", "", "Pune", "Kobe", "Saint-Jean-de-Védas"]
    floats = [0.0, -0.0, math.nan, math.inf, -math.inf, 1.5, -2.25]
    extremes = [-(2**63), 2**63 - 1, 2**63 - 2, 0, -1]
    events = {
        "id": range(ROWS),
        "city": column(lambda _: rng.choice(cities)),
        "team": column(lambda _: rng.randrange(-3, 12), pa.int16()),
        "day": column(lambda i: 19_000 + i // 400, pa.date32(), nulls=0),
        "ts": column(lambda i: 17 * 10**14 + i * 7_654_321, pa.timestamp("us"), nulls=0),
        "n": column(lambda _: rng.randrange(1000)),
        "huge": column(lambda _: rng.choice(extremes)),
        "serial": column(lambda _: 2**64 - rng.randrange(1, 9), pa.uint64()),
        "odd": column(lambda _: rng.choice(floats)),
        "weight": column(lambda _: rng.randrange(4000) / 4, pa.float32()),
        "price": column(lambda _: Decimal(rng.randrange(-999, 999)) / 100, pa.decimal128(9, 2)),
        "wide": column(lambda _: Decimal(rng.randrange(-9, 9) * 10**25), pa.decimal128(30, 0)),
        "ok": column(lambda _: rng.random() < 0.7),
        "path": column(lambda _: "deep/" * 20 + str(rng.randrange(3000)), pa.large_string()),
        "code": column(lambda _: f"{rng.getrandbits(24):x}", pa.string_view()),
        "tier": column(lambda _: rng.choice(["gold", "base"])).dictionary_encode(),
        "owner": column(lambda _: {"name": rng.choice(cities), "floor": rng.randrange(4)}),
        "tags": column(lambda _: rng.choices(["x", "y", "z", None], k=rng.randrange(4))),
        "parts": column(lambda _: [part() for _ in range(rng.randrange(3))]),
        "blanks": pa.nulls(ROWS, pa.int32()),
    }
    teams = {
        "team": [0, 1, 2, 3, 5, 8, 100, None],
        "label": ["zero", "one", None, "three", "five", "one", "far", "none"],
    }
    visits = {
        "city": ["Oslo", "Lima", "Oslo", None, "Oslo", "Rome", "Saint-Jean-de-Védas"],
        "team": [1, 2, 1, 3, 4, 5, None],
        "stars": [5, 3, 4, 1, 2, 5, 4],
    }
    return {"t": pa.table(events), "teams": pa.table(teams), "visits": pa.table(visits)}


def statements():
    lines = Path(__file__).with_name("statements.sql").read_text().splitlines()
    text = "\n".join(line for line in lines if not line.startswith("--"))
    return [" ".join(sql.split()) for sql in text.split(";") if sql.strip()]


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    """DuckDB, and the sources for each layout."""
    folder = tmp_path_factory.mktemp("statements")
    sources = {layout: {} for layout in LAYOUTS}
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as duck:
        # With its optimizer, DuckDB 1.5 gives no rows for one of the joins.
        duck.execute("PRAGMA disable_optimizer")
        for name, data in tables().items():
            duck.from_arrow(data).create(name)
            for layout, options in LAYOUTS.items():
                path = folder / f"{name} {layout}.quire"
                quire.write(data, path, **(options if name == "t" else {}))
                sources[layout][name] = quire.open(path)
        yield duck, sources


def spelt(table):
    def spell(value):
        return f"{value + 0.0:.9g}" if isinstance(value, float) else repr(value)

    return list(
        zip(
            *([spell(value) for value in column.to_pylist()] for column in table.columns),
            strict=True,
        )
    )


def kinds(table):
    texts = (pa.large_string(), pa.string_view())
    return [
        str(pa.string() if kind in texts else kind).split("<")[0] for kind in table.schema.types
    ]


@pytest.mark.parametrize("sql", statements())
def test_agrees_with_duckdb(engines, sql):
    duck, sources = engines
    expected = duck.sql(sql).to_arrow_table()
    arrange = list if "ORDER BY" in sql.rpartition("FROM")[2] else sorted
    expected_rows = arrange(spelt(expected))
    for layout, named in sources.items():
        others = {name: source for name, source in named.items() if name != "t"}
        result = named["t"].query(sql, sources=others)
        result.validate(full=True)
        assert result.column_names == expected.column_names
        assert kinds(result) == kinds(expected)
        assert arrange(spelt(result)) == expected_rows, layout


def test_selected_columns_keep_their_written_types(stored):
    data = pa.table(
        {
            "key": pa.array([uuid.UUID(int=i % 2).bytes for i in range(3)], pa.uuid()),
            "wait": pa.array([3, None, 1], pa.duration("ns")),
            "exact": pa.array([10**50, 2, 3], pa.decimal256(60, 0)),
            "pair": pa.array([[1, 2], None, [5, 6]], pa.list_(pa.int8(), 2)),
            "views": pa.array([["a"], [], ["b" * 20]], pa.list_(pa.string_view())),
        }
    )
    source = stored(data)
    assert source.query("SELECT * FROM t").equals(data)
    rows = data.to_pylist()
    for limit in ("", "LIMIT 3"):
        result = source.query(f"SELECT * FROM t ORDER BY wait {limit}")
        assert result.schema == data.schema
        assert result.to_pylist() == [rows[2], rows[0], rows[1]]
    assert source.query("SELECT key, count(*) AS n FROM t GROUP BY key").to_pydict() == {
        "key": [uuid.UUID(int=0), uuid.UUID(int=1)],
        "n": [2, 1],
    }


def test_nested_dictionaries_pass_through_joins_and_orders(tmp_path):
    def rows(first):
        labels = pa.array([f"label {i}" for i in range(first, first + 100)])
        codes = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), labels)
        parts = pa.StructArray.from_arrays([labels.cast(pa.string_view()), codes], ["view", "code"])
        return pa.table({"id": range(first, first + 100), "part": parts})

    table = quire.Table(tmp_path / "parts")
    table.append(rows(0))
    table.append(rows(100))
    for sql, ids in {
        "SELECT part FROM t ORDER BY id % 100, id LIMIT 2": [0, 100],
        "SELECT part FROM t ORDER BY id DESC": range(199, -1, -1),
        "SELECT b.part FROM t a JOIN t b ON a.id = 199 - b.id": range(199, -1, -1),
        "SELECT coalesce(b.part, a.part) AS part FROM t a JOIN t b USING (id)": range(200),
        "SELECT b.part FROM t a LEFT JOIN t b ON a.id = b.id AND b.id % 100 = 1 WHERE a.id < 2": [
            None,
            1,
        ],
        "SELECT b.part FROM t a LEFT JOIN t b ON a.id = b.id + 999 AND b.id < 5 WHERE a.id < 1": [
            None
        ],
    }.items():
        result = table.open().query(sql)
        result.validate(full=True)
        expected = [i if i is None else dict.fromkeys(["view", "code"], f"label {i}") for i in ids]
        assert result["part"].to_pylist() == expected


def test_the_nulls_of_a_union_are_not_counted(stored):
    choices = pa.UnionArray.from_sparse(pa.array([0, 0], pa.int8()), [pa.array([1, None])])
    assert stored(pa.table({"u": choices})).query("SELECT count(u) AS n FROM t").to_pydict() == {
        "n": [1]
    }


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT e FROM t GROUP BY e",
        "SELECT min(e) FROM t",
        "SELECT DISTINCT e FROM t",
        "SELECT 1 FROM t ORDER BY e",
    ],
)
def test_a_struct_without_fields_is_no_key(stored, sql):
    source = stored(pa.table({"e": pa.array([{}, None], pa.struct([]))}))
    with pytest.raises(NotImplementedError, match="DuckDB"):
        source.query(sql)
