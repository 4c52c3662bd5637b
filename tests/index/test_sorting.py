"""`sort=` against DuckDB's ORDER BY, in memory and with runs on disk."""

import datetime
import json
import math
from decimal import Decimal

import pyarrow as pa
import pytest

import quire

PREFIX = "a prefix that is longer than one step of the sort " * 3
TEXTS = ["", "\0", "\0\0", "\1", "a", "a\0", "a\1b", "a\2", "ab", "é", PREFIX, PREFIX + "x"]
FLOATS = [-math.inf, -1.5, -0.0, 0.0, 0.25, 3.0, math.inf, math.nan, -math.nan]
DAY_NS = 86_400 * 10**9
KEYS = {
    pa.bool_(): [False, True],
    pa.int8(): [-128, -1, 0, 127],
    pa.uint16(): [0, 255, 256, 65535],
    pa.int64(): [-(2**63), -1, 0, 256, 2**63 - 1],
    pa.uint64(): [0, 2**63 - 1, 2**63, 2**64 - 1],
    pa.float16(): FLOATS,
    pa.float32(): FLOATS,
    pa.float64(): FLOATS,
    pa.decimal128(9, 2): [Decimal("-1.01"), Decimal("0.00"), Decimal("2.56")],
    pa.decimal128(38, 0): [Decimal(1 - 10**38), Decimal(-1), Decimal(2**64), Decimal(255)],
    pa.date32(): [datetime.date(1, 1, 1), datetime.date(1970, 1, 1), datetime.date(2026, 1, 1)],
    pa.timestamp("us"): [-1, 0, 10**15],
    pa.month_day_nano_interval(): [
        (1, 0, 0),
        (0, 30, 0),
        (0, 31, 0),
        (0, 0, 2 * DAY_NS),
        (0, -1, 0),
    ],
    pa.string(): TEXTS,
    pa.large_string(): TEXTS,
    pa.string_view(): TEXTS,
    pa.binary(): [b"", b"\0", b"\xfe", b"\xff", b"\xff\0", b"\xff\xff"],
    pa.binary(2): [b"\0\1", b"\1\0", b"\xff\0"],
    pa.dictionary(pa.int8(), pa.string()): TEXTS,
    pa.run_end_encoded(pa.int32(), pa.string()): TEXTS,
    pa.null(): [],
}


def column(rng, kind, rows):
    """Chunks that each have a dictionary of their own, if the type has one."""
    values = rng.choices([*KEYS[kind], None], k=rows)
    return pa.chunked_array(pa.array(values[i : i + 150], kind) for i in range(0, rows, 150))


def for_duckdb(values):
    if values.type == pa.float16():
        return values.cast(pa.float32())
    if pa.types.is_dictionary(values.type) or pa.types.is_run_end_encoded(values.type):
        return pa.array(values.to_pylist())
    return values


@pytest.mark.parametrize("kind", KEYS, ids=str)
def test_order_is_duckdbs_and_stable(kind, rng, duck, stored):
    rows = 600
    keys = {"a": column(rng, kind, rows), "b": column(rng, rng.choice(list(KEYS)), rows)}
    data = pa.table({**keys, "id": range(rows)})
    plain = pa.table({**{name: for_duckdb(key) for name, key in keys.items()}, "id": range(rows)})
    duck.from_arrow(plain).to_table("t")
    for sort, memory in [(["a", "b desc"], {}), (["a DESC", "b asc"], {"row_group_bytes": 10_000})]:
        expected = duck.sql(f"SELECT id FROM t ORDER BY {', '.join(sort)}, id").fetchall()
        found = stored(data, sort=sort, **memory).read()
        assert found.schema == data.schema
        assert found["id"].to_pylist() == [row for (row,) in expected]
        before = data["a"].to_pylist()
        assert repr(found["a"].to_pylist()) == repr([before[row] for (row,) in expected])


def test_many_rows_merge_from_disk(duck, stored):
    duck.sql("""CREATE TABLE t AS SELECT i, 'k' || hash(i) % 999 AS k, hash(i + 1) % 7 AS n, [i] AS l
                FROM range(400000) r(i)""")
    found = stored(duck.table("t").to_arrow_table(), sort=["k desc", "n"], row_group_bytes=8 << 20)
    assert found.read().equals(duck.sql("FROM t ORDER BY k DESC, n, i").to_arrow_table())


@pytest.mark.parametrize("memory", [{}, {"row_group_bytes": 100}])
def test_an_ordered_dictionary_keeps_its_entries(memory, stored):
    def chunk(indices, entries):
        return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int8()), entries, ordered=True)

    sizes = [chunk([1, 0], ["small", "large"]), chunk([2, 1], ["small", "medium", "large", "huge"])]
    data = pa.table({"size": pa.chunked_array(sizes), "n": [1, 4, 3, 2]})
    found = stored(data, sort=["n"], **memory).read()["size"]
    assert found.to_pylist() == ["large", "medium", "large", "small"]
    assert found.chunk(0).dictionary.to_pylist() == ["small", "medium", "large", "huge"]


def test_the_order_is_recorded(tmp_path, run_cli):
    quire.write(pa.table({"a": [2, 1], "b desc": [1, 2]}), tmp_path / "in.quire")
    run_cli("convert", "in.quire", "out.quire", "--sort", "b desc,a desc")
    assert json.loads(run_cli("inspect", "out.quire", "--json").stdout)["sort"] == [
        "b desc",
        "a desc",
    ]
    assert quire.open(tmp_path / "out.quire").read()["a"].to_pylist() == [2, 1]


@pytest.mark.parametrize(
    ("sort", "cause"),
    [
        (["nope desc"], "'nope': there is no such"),
        (["Tags"], 'did you mean "tags"'),
        (["tags"], "'tags'.* not a flat type"),
        (["a", "a desc"], "'a' twice"),
        (["same"], "several columns"),
    ],
)
def test_a_bad_key_is_refused(sort, cause, tmp_path):
    data = pa.table([[1], [[1]], [1], [2]], names=["a", "tags", "same", "same"])
    with pytest.raises((ValueError, TypeError), match=cause):
        quire.write(data, tmp_path / "out.quire", sort=sort)
    assert not list(tmp_path.iterdir())


def test_an_index_outside_its_dictionary_is_refused(tmp_path):
    broken = pa.DictionaryArray.from_arrays([0, 9], ["a"], safe=False)
    for sort in ["d", "n"]:
        with pytest.raises(ValueError, match="out of bounds"):
            quire.write(pa.table({"d": broken, "n": [2, 1]}), tmp_path / "out.quire", sort=[sort])
