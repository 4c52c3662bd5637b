"""Every Arrow form of a type means the same in SQL as its plain form does in DuckDB."""

import datetime as dt
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sql_oracle import load, rows_of

TEXT = pa.array(["a", None, "b" * 20, "", "ab", "a"])
LISTS = pa.array([["a", "b"], None, [None, "c" * 20], ["a", "a"], ["", "b"], ["c", "a"]])
MONEY = pa.array([Decimal("1.50"), None, Decimal("-2.25"), Decimal(0), Decimal("9999.99"), 2])
MONEY = MONEY.cast(pa.decimal128(6, 2))
DAYS = pa.array([0, None, -1, 18_000, 18_001, 40_000], pa.date32())
CLOCK = pa.array([dt.time(0), None, dt.time(9, 30), dt.time(23, 59, 59), dt.time(9), dt.time(10)])
SPANS = pa.array([dt.timedelta(seconds=s) for s in (0, 59, 60, 61, -90_000)] + [None])
STAMPS = pa.array([0, None, -1, 1_600_000_000, 1_600_000_001, 4 * 10**9], pa.timestamp("s", "UTC"))

OF_TEXT = [
    "x = 'a'",
    "x > 'ab'",
    "x LIKE '%b'",
    "upper(x) || x",
    "coalesce(x, 'none')",
    "x IS NULL",
]
OF_LISTS = ["x[2]", "len(x)", "list_contains(x, 'a')", "x = ['a', 'b']", "x::VARCHAR", "x IS NULL"]
OF_LISTS += ["list_transform(x, e -> e || id)", "CASE WHEN id > 3 THEN x ELSE ['z'] END"]
OF_MONEY = ["x > 1.499", "x <= 2", "x IN (1.5, 2)", "x * 2", "x < 1e0", "x != 100000000"]
OF_DAYS = ["x = '2019-04-14'", "x < TIMESTAMP '2019-04-14 00:00:01'", "x + 1", "year(x) = 1969"]
OF_CLOCK = ["x >= '09:30'", "x < '09:30:00.0001'", "hour(x)"]
OF_SPANS = ["x > INTERVAL 1 MINUTE", "x = INTERVAL 60 SECOND", "epoch(x)", "DATE '2020-01-01' + x"]
OF_STAMPS = ["x > '2020-09-13 12:26:40.5'", "x = '2020-09-13 14:26:40+02'", "x::VARCHAR", "hour(x)"]
OF_STAMPS += ["date_trunc('day', x) = '2020-09-13'", "x >= DATE '1970-01-01'"]


def forms(plain, expressions, *types):
    arrays = [t if isinstance(t, pa.Array) else pa.array(plain.to_pylist(), t) for t in types]
    return [pytest.param(plain, form, expressions, id=str(form.type)) for form in arrays]


CASES = [
    *forms(TEXT, OF_TEXT, pa.large_string(), pa.string_view(), pa.json_()),
    *forms(TEXT, OF_TEXT, TEXT.dictionary_encode(), pc.run_end_encode(TEXT)),
    *forms(LISTS, OF_LISTS, pa.large_list(pa.large_string()), pa.list_view(pa.string_view())),
    *forms(LISTS, OF_LISTS, pa.list_(pa.string(), 2), pa.large_list_view(pa.string())),
    *forms(LISTS, OF_LISTS, pa.list_(pa.dictionary(pa.int8(), pa.string()))),
    *forms(MONEY, OF_MONEY, pa.decimal32(6, 2), pa.decimal64(12, 2), pa.decimal256(6, 2)),
    *forms(MONEY, OF_MONEY, pa.decimal256(30, 2), pa.decimal128(25, 2)),
    *forms(MONEY.cast(pa.float64()), OF_MONEY, MONEY.cast(pa.decimal256(60, 2))),
    *forms(pa.array([1.5, None, -2.25, 0, 1024, 2], pa.float32()), OF_MONEY, pa.float16()),
    *forms(DAYS, OF_DAYS, pa.date64()),
    *forms(CLOCK, OF_CLOCK, pa.time32("s"), pa.time32("ms"), pa.time64("ns")),
    *forms(SPANS, OF_SPANS, *map(pa.duration, ["s", "ms", "us", "ns"])),
    *forms(STAMPS, OF_STAMPS, STAMPS, *(pa.timestamp(u, "Asia/Tokyo") for u in ["ms", "ns"])),
    *forms(pa.nulls(6), ["x IS NULL", "x = 1", "coalesce(x, 3)", "x IN (1, 2)"], pa.null()),
]


@pytest.mark.parametrize(("plain", "form", "expressions"), CASES)
def test_a_form_means_what_its_type_means(duck, stored, plain, form, expressions):
    load(duck, "t", pa.table({"id": range(6), "x": plain}))
    source = stored(pa.table({"id": range(6), "x": form}))
    for expression in expressions:
        queries = [f"SELECT {expression} FROM t"]
        if duck.sql(queries[0]).types == ["BOOLEAN"]:
            queries += [f"SELECT id FROM t WHERE {no} ({expression})" for no in ("", "NOT")]
        for sql in queries:
            assert rows_of(source.query(sql)) == rows_of(duck.execute(sql).to_arrow_table()), sql


def test_uuids_are_read_and_printed_in_their_usual_form(stored):
    ids = [uuid.UUID(int=2**127 + 5), uuid.UUID(int=7)]
    source = stored(pa.table({"x": pa.array([i.bytes for i in ids], pa.uuid())}))
    found = source.query(f"SELECT x::VARCHAR FROM t WHERE x = '{ids[0]}'")
    assert rows_of(found) == [(str(ids[0]),)]


def test_parameters_are_values_and_never_sql(stored):
    source = stored(
        {"s": ["a", "' OR '' = '", None], "u": pa.array([1, 2**64 - 1, 3], pa.uint64())}
    )
    assert rows_of(source.query("SELECT u FROM t WHERE s = ?", ["' OR '' = '"])) == [(2**64 - 1,)]
    assert rows_of(source.query("SELECT u FROM t WHERE u > $2 AND u < $1", [4, 1.5])) == [(3,)]
    assert rows_of(source.query("SELECT u FROM t WHERE s = ?", [None])) == []
