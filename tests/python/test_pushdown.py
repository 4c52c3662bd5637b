"""DuckDB and Polars give the same rows from Quire as from tables of their own."""

import datetime
import decimal
import math
import operator

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import quire
from quire._pushdown import Filtered

FLOATS = [math.nan, math.inf, -math.inf, 0.0, -0.0, 0.1, 1.5, -2.5, 0.30000000000000004]
TEXTS = ["", "a", "ab", "abc", "B", "é", "it's", "%_", "a.c", "x" * 70, "x" * 70 + "y"]
NANOS = [-(10**9), -1001, -1000, -999, 0, 1, 999, 1000, 1001, 10**9, 1_500_000_000]
DOMAINS = {
    "tiny": (pa.int8(), [-128, -1, 0, 1, 127]),
    'odd "name".x': (pa.int64(), [-(2**63), -1, 0, 2**53 + 1, 2**63 - 1]),
    "unsigned": (pa.uint64(), [0, 1, 2**63, 2**64 - 1]),
    "single": (pa.float32(), FLOATS),
    "double": (pa.float64(), FLOATS),
    "flag": (pa.bool_(), [False, True]),
    "text": (pa.string(), TEXTS),
    "view": (pa.string_view(), TEXTS),
    "coded": (pa.dictionary(pa.int8(), pa.string()), TEXTS),
    "bytes": (pa.binary(), [b"", b"\0", b"a", b"\xff"]),
    "price": (pa.decimal128(9, 2), [decimal.Decimal(each) for each in ("-1.25", "0", "1.5")]),
    "wide": (pa.decimal128(30, 1), [decimal.Decimal(each) for each in ("-1e25", "0.1", "1e25")]),
    "day": (pa.date32(), [-1, 0, 19_000]),
    "clock": (pa.time32("ms"), [0, 1, 1500]),
    "fine_clock": (pa.time64("ns"), [0, 1, 1001]),
    "seconds": (pa.timestamp("s"), [-1, 0, 1, 2]),
    "nanos": (pa.timestamp("ns"), NANOS),
    "zoned_seconds": (pa.timestamp("s", "Asia/Tokyo"), [-1, 0, 1, 2]),
    "zoned_nanos": (pa.timestamp("ns", "UTC"), NANOS),
    "span": (pa.duration("ms"), [-1, 0, 1000]),
    "t": (pa.struct({"text": pa.string()}), [{"text": text} for text in [*TEXTS, None]]),
}
COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@pytest.fixture
def table(rng):
    columns = {"id": range(300)}
    for name, (kind, values) in DOMAINS.items():
        columns[name] = pa.array(rng.choices([*values, None], k=300), kind)
    return pa.table(columns)


@pytest.fixture
def pushed(monkeypatch):
    """The columns and predicate of each scan that an engine starts."""
    scans = []
    batches = Filtered.batches

    def watch(self, columns, **options):
        scans.append((columns, self.where))
        return batches(self, columns, **options)

    monkeypatch.setattr(Filtered, "batches", watch)
    return scans


def duckdb_filter(rng, literals, column, depth):
    if depth > 0:
        terms = [
            duckdb_filter(rng, literals, rng.choice([column, rng.choice([*literals])]), depth - 1)
            for _ in range(2)
        ]
        return rng.choice(
            ["({} AND {})", "({} OR {})", "(NOT {} AND {})", "(NOT ({} OR {}))"]
        ).format(*terms)
    a, b = rng.choices(literals[column], k=2)
    forms = [f"{sign} {a}" for sign in COMPARISONS] + [f"BETWEEN {a} AND {b}", f"IN ({a}, {b})"]
    forms += ["IS NULL", "IS NOT NULL", f"NOT IN ({a}, {b})", f"IN (SELECT {a} UNION SELECT {b})"]
    forms += [f"IN ({a}, {b}, NULL)"]
    return f"({column} {rng.choice(forms)})"


def test_duckdb_agrees_with_its_own_table(table, stored, duck, rng, pushed):
    stored(table, blocklet_rows=50).to_duckdb(duck).create_view("ours")
    duck.from_arrow(table).create("own")
    assert duck.sql("FROM ours").types == duck.sql("FROM own").types
    literals = {}
    for name in DOMAINS:
        column = '"' + name.replace('"', '""') + ('".text' if name == "t" else '"')
        spell = (
            f"""'''' || replace({column}::VARCHAR, '''', '''''') || '''::' || typeof({column})"""
        )
        found = duck.sql(f"SELECT DISTINCT {spell} FROM own WHERE {column} IS NOT NULL ORDER BY 1")
        literals[column] = [literal for (literal,) in found.fetchall()]
    literals['"zoned_seconds"'] += ["TIMESTAMPTZ '1970-01-01 00:00:01.5+00'"]
    literals['"zoned_nanos"'] += ["TIMESTAMPTZ '9999-01-01'", "TIMESTAMPTZ '-infinity'"]
    literals['"tiny"'] += ["1000", "0.5"]

    for number in range(400):
        where = duckdb_filter(rng, literals, rng.choice([*literals]), number % 3)
        if "single" in where and "double" in where and "nan" in where:
            continue
        query = "SELECT id FROM {} WHERE {} ORDER BY id"
        try:
            own = duck.sql(query.format("own", where)).fetchall()
        except duckdb.ConversionException:  # The year 9999 in nanoseconds, from DuckDB 2 on.
            continue
        assert duck.sql(query.format("ours", where)).fetchall() == own, where
    assert sum(bool(where) for _, where in pushed) > 100

    for column in literals:
        for order in ("NULLS FIRST", "DESC"):
            query = f"SELECT id FROM {{}} ORDER BY {column} {order}, id LIMIT 40"
            assert (
                duck.sql(query.format("ours")).fetchall()
                == duck.sql(query.format("own")).fetchall()
            )


@pytest.mark.skipif(not duckdb.__version__.startswith("1."), reason="DuckDB 2 keeps it to itself")
def test_duckdb_refuses_a_comparison_that_it_does_not_describe(table, stored, duck):
    relation = stored(table).to_duckdb(duck).select("single, double")
    with pytest.raises(Exception, match="IS NOT NULL"):
        relation.filter("single <= 'nan'").fetchall()


def polars_filter(rng, own, name, depth):
    if depth > 0:
        a, b = (
            polars_filter(rng, own, rng.choice([name, rng.choice([*DOMAINS])]), depth - 1)
            for _ in range(2)
        )
        return rng.choice([a & b, a | b, ~a & b, ~(a | b), a ^ b])
    column = pl.col(name).struct.field("text") if name == "t" else pl.col(name)
    values = own.select(column).to_series().drop_nulls()
    a, b = rng.choices(values.to_list(), k=2)
    if values.dtype.is_numeric() and rng.random() < 0.2:
        a = rng.choice([1, 0.5, 1000])
    forms = [compare(column, a) for compare in COMPARISONS.values()]
    forms += [column.is_null(), column.is_not_null(), column.ne_missing(b), pl.lit(b) < column]
    forms += [
        column.is_between(pl.lit(a), pl.lit(b), rng.choice(["both", "left", "right", "none"]))
    ]
    listed = values.sample(rng.randrange(4), seed=rng.randrange(99)).extend_constant(
        None, rng.randrange(2)
    )
    forms += [column.is_in(listed.implode(), nulls_equal=equal) for equal in (False, False, True)]
    if values.dtype == pl.String:
        forms += [column.str.starts_with(a), column.str.ends_with(a), column.str.contains(a)]
        forms += [column.str.contains(a, literal=True), column.str.len_chars() > 1]
    return rng.choice(forms)


def test_polars_agrees_with_its_own_frame(table, stored, rng, pushed):
    ours, own = stored(table, blocklet_rows=150).to_polars(), pl.DataFrame(table)
    assert ours.collect().equals(own)
    for number in range(400):
        where = polars_filter(rng, own, rng.choice([*DOMAINS]), number % 3)
        plan = [
            lambda frame, where=where: frame.filter(where),
            lambda frame, where=where: frame.filter(where).head(20),
            lambda frame, where=where: frame.head(20).filter(where),
        ][rng.choice([0, 0, 0, 0, 1, 2])]
        try:
            expected = plan(own.lazy()).select("id").collect()
        except pl.exceptions.InvalidOperationError:  # Older versions take fewer forms.
            continue
        assert plan(ours).select("id").collect().equals(expected), where
    assert sum(bool(where) for _, where in pushed) > 80


def test_polars_evaluates_what_quire_would_not_mean(stored):
    sizes = pl.Enum(["small", "large"])
    own = pl.DataFrame({"size": pl.Series(["large", "small"], dtype=sizes), "n": [1, 2]})
    ours = stored(own).to_polars()
    assert ours.filter(pl.col("size") < "large").collect()["n"].to_list() == [2]
    is_even = (pl.col("n") % 2 == 0) & (pl.col("n") > 0)
    assert ours.filter(is_even).collect()["n"].to_list() == [2]
    assert ours.filter(pl.col("n") > 2).collect().schema == own.schema


def test_polars_patterns_mean_the_same(stored, rng, pushed):
    texts = ["".join(rng.choices("ab.%_!\\\né|", k=rng.randrange(4))) for _ in range(300)]
    own = pl.DataFrame({"s": [*texts, None]})
    ours = stored(own).to_polars()
    pieces = [*"ab%_!\né.|^$", ".*", r"\.", r"\\", r"\|", r"\w", "a*", "(?s)"]
    for _ in range(150):
        middle = "".join(rng.choices(pieces, k=rng.randrange(4)))
        regex = rng.choice(["", "^", "(?s)", "^(?s)"]) + middle + rng.choice(["", "$"])
        where = pl.col("s").str.contains(regex)
        where = rng.choice([where, ~where])
        assert ours.filter(where).collect().equals(own.filter(where)), regex
    assert sum("LIKE" in where for _, where in pushed) > 50
    pushed.clear()
    pl.SQLContext(t=ours).execute("SELECT s FROM t WHERE s LIKE '%a%'").collect()
    assert pushed[-1][1]


def test_polars_gets_every_batch_in_order(stored):
    ours = stored({"n": range(1000)}, blocklet_rows=10).to_polars()
    assert ours.select(pl.len()).collect().item() == 1000
    assert ours.filter(pl.col("n") > 4).collect()["n"].to_list() == list(range(5, 1000))
    assert ours.filter(pl.col("n") % 3 == 0).collect()["n"].to_list() == list(range(0, 1000, 3))


def test_duckdb_gets_codes_whatever_each_segment_stores(tmp_path, duck, rng):
    table = quire.Table(tmp_path / "table")
    often = rng.choices(["north", "south", "", None], k=5000)
    pieces = [{"n": [1]}, {"s": [None]}, {"s": often}, {"s": [f"rare {i}" for i in range(50)]}]
    for piece in pieces:
        table.append(piece, merge=False)
    source = table.open()
    assert source._native.coded_columns(100) == ["s"]
    source.to_duckdb(duck).create_view("ours")
    duck.from_arrow(source.read()).create("own")
    for where in "true", "s >= 'rare 3'", "s = 'rare 7'", "s IS NULL":
        query = f"SELECT s, count(*) FROM {{}} WHERE {where} GROUP BY s ORDER BY s"
        assert duck.sql(query.format("ours")).fetchall() == duck.sql(query.format("own")).fetchall()


def test_engines_read_only_what_they_need_beside_a_quire_filter(stored, duck, pushed):
    days = [datetime.date(2024, 1, day) for day in (1, 2, 3)]
    columns = {"day": days, "message": ["Timeout!", "timeout", "ok"], "n": [1, 2, 3], "x": [0] * 3}
    source = stored(columns, text="message")
    match = {"where": "match(message, ?) OR n = 0 -- a comment", "parameters": ["timeout"]}
    relation = source.to_duckdb(duck, **match).filter("day > DATE '2024-01-01'").select("n")
    assert relation.fetchall() == [(2,)]
    frame = source.to_polars(**match).filter(pl.col("day") > days[0]).select("n")
    assert frame.collect().rows() == [(2,)]
    scans = [({*names, "day"}, '"day" > $2' in where) for names, where in pushed if names]
    assert scans == [({"day", "n"}, True)] * 2
    with pytest.raises(ValueError):
        source.to_polars("true) OR (true")


@pytest.mark.parametrize(
    ("name", "scale"), [("decimal32", 1), ("decimal64", 1), ("decimal128", -1)]
)
def test_engines_read_every_decimal(stored, duck, name, scale):
    if not hasattr(pa, name):
        pytest.skip(f"this pyarrow has no {name}")
    kind = getattr(pa, name)(5, scale)
    values = pa.array([decimal.Decimal(10), None, decimal.Decimal("-2e1")], kind)
    lists = pa.ListArray.from_arrays([0, 1, 2, 3], values)
    rows = pa.table({"x": values, "s": pa.StructArray.from_arrays([lists], ["l"])})
    source = stored(rows)
    for frame in source.to_polars().collect(), pl.DataFrame(source), pl.from_dataframe(source):
        assert frame.to_dicts() == rows.to_pylist()
    assert pa.table(source).equals(rows)
    assert source.to_duckdb(duck).fetchall() == [tuple(row.values()) for row in rows.to_pylist()]


def test_polars_reads_its_own_nested_categories(stored):
    frame = pl.DataFrame({"c": ["a", "b"]}, {"c": pl.Categorical}).select(x=pl.concat_list("c"))
    assert stored(frame).to_polars().collect().to_dicts() == frame.to_dicts()


def test_an_older_duckdb_is_refused(stored, duck, monkeypatch):
    monkeypatch.setattr("quire._duckdb._VERSION", (1, 4, 4))
    with pytest.raises(ImportError, match="1.5.1 or later"):
        stored({"x": [1]}).to_duckdb(duck)


def test_duckdb_reads_a_dictionary_of_structs(stored, duck):
    source = stored({"x": pa.DictionaryArray.from_arrays([1, None], [{"a": 1}, {"a": 2}])})
    assert source.to_duckdb(duck).fetchall() == [({"a": 2},), (None,)]
