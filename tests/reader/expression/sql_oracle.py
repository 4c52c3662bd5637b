"""Awkward data, and the comparison of Quire's answers with DuckDB's on a table of its own."""

import datetime as dt
import math
from decimal import Decimal

import pyarrow as pa

PREFIX = "warehouse/" + "northern-depot/" * 12
WORDS = [
    *["", " ", "a", "A", "ab", "abc", "abcabc", "b", "ba", " a b ", "a%c", "a_c", "a,b,,c", "it's"],
    *["é", "Éa", "straße", "日本語", "e\u0301x", "😀a", "line\nbreak", "a\\b", "null", "\u00a0a\t"],
    *[PREFIX, PREFIX + "1", PREFIX + "10", PREFIX + "2"],
]
NUMERALS = [
    *[
        "0",
        "1",
        "-1",
        "+7",
        " 12 ",
        "007",
        "127",
        "128",
        "2.5",
        "-2.5",
        ".5",
        "5.",
        "1e2",
        "1.5E-1",
    ],
    *["1_000", "0x1F", "0b11", "9223372036854775808", "1e400", "nan", "inf", "-Infinity", "true"],
    *["F", "no", "", "x", "1x", "1 2", "--1", "1e", "0.125", "99.995"],
]
MOMENTS = [
    *["2020-02-29", "2021-02-29", "2020-1-5", "2020/01/05", " 2020-01-05", "0001-01-01", "x", ""],
    *["2020-01-05 10:11", "2020-01-05T10:11:12", "2020-01-05 10:11:12.3456789", "2020-13-01"],
    *["2020-01-05T10:11:12Z", "2020-01-05 10:11:12+02", "2020-01-05 10:11:12-05:30", "10:11:12.5"],
    *["1969-12-31 23:59:59.5", "10:11", "1 day"],
    *["2 hours 3 minutes", "1.5 months", "1.5 years", "2.5 weeks", "-3 days ago", "1 day 02:03:04"],
]
TIMES = [
    dt.datetime.fromisoformat(text)
    for text in [
        *["1970-01-01", "1969-12-31 23:59:59.999999", "1900-03-01 01:02:03.5", "2000-01-01"],
        *[
            "2000-01-03",
            "2020-02-29 12:00",
            "2020-12-31 23:59:59.999",
            "2021-01-03 00:00:00.000001",
        ],
        *["2021-01-30 23:00", "2021-01-31 01:00", "2024-12-30 06:30:15.250", "2200-07-04 18:45"],
    ]
]
FLOATS = [0.0, -0.0, 0.1, 0.5, 1.0, -1.0, 1.5, 2.5, -2.5, 3.0, 100.0, 1234.5678, 1e-7, 1e10, 1e20]
FLOATS += [math.nan, math.inf, -math.inf]


def integers(type_):
    signed = pa.types.is_signed_integer(type_)
    most = 2 ** (type_.bit_width - signed) - 1
    return [0, 1, 2, 3, 7, 10, 100, most - 1, most] + signed * [-1, -2, -15, -most, -most - 1]


def decimals(type_):
    most = 10**type_.precision - 1
    unit = 10**type_.scale
    unscaled = [0, 1, -1, unit, unit * 3 // 2, -unit * 5 // 2, 12345, most // 7, most, -most]
    return [Decimal(f"{value}e-{type_.scale}") for value in unscaled]


def choices():
    """The type of each column, and the values that it draws from."""
    whole = {f"i{bits}": getattr(pa, f"int{bits}")() for bits in (8, 16, 32, 64)}
    whole |= {f"u{bits}": getattr(pa, f"uint{bits}")() for bits in (8, 32, 64)}
    exact = {"d9": pa.decimal128(9, 2), "d18": pa.decimal128(18, 4), "d30": pa.decimal128(30, 10)}
    part = pa.struct([("a", pa.int32()), ("b", pa.string())])
    parts = [{"a": 1, "b": "a"}, {"a": 2, "b": None}, {"a": None, "b": "ab"}, {"a": 1, "b": "b"}]
    spans = [
        (0, 0, 0),
        (1, 0, 0),
        (0, 30, 0),
        (-14, 3, 1500),
        (0, 1, -3600 * 10**6),
        (0, 0, 10**11),
    ]
    return {
        **{name: (type_, integers(type_)) for name, type_ in whole.items()},
        **{name: (type_, decimals(type_)) for name, type_ in exact.items()},
        "k": (pa.int32(), range(-4, 7)),
        "n": (pa.int64(), range(-1000, 1000)),
        "f": (pa.float32(), FLOATS),
        "d": (pa.float64(), FLOATS),
        "b": (pa.bool_(), [True, False]),
        "s": (pa.string(), WORDS),
        "w": (pa.string(), ["", "a", "b", "ab", "c", ",", "é", "%", "a%", "_b%", "%c"]),
        "path": (pa.string(), [f"{PREFIX}bin-{i}" for i in range(5000)]),
        "numeral": (pa.string(), NUMERALS),
        "moment": (pa.string(), MOMENTS),
        "bytes": (pa.binary(), [b"", b"a", b"a\0", b"ab", b"\xff", b"\xff\xff", b"'\\"]),
        "dt": (pa.date32(), [time.date() for time in TIMES]),
        "tm": (pa.time64("us"), [time.time() for time in TIMES]),
        "ts": (pa.timestamp("us"), TIMES),
        "ms": (pa.timestamp("ms"), TIMES),
        "ns": (pa.timestamp("ns"), [*TIMES, 1, -1, 1_600_000_000_123_456_789]),
        "tz": (pa.timestamp("us", "UTC"), TIMES),
        "iv": (pa.month_day_nano_interval(), [(m, d, us * 1000) for m, d, us in spans]),
        "st": (part, parts),
        "l": (pa.list_(pa.int32()), [[], [None], [1], [1, 2, 3], [3, None, 1], [2, 2], [7, -1]]),
        "ls": (pa.list_(pa.string()), [[], [None], ["a"], ["b", None, "a"], ["", "a,b", " x"]]),
        "lst": (pa.list_(part), [[], [None], parts[:1], parts[1:3], parts]),
        "m": (pa.map_(pa.string(), pa.int32()), [[], [("a", 1)], [("b", 2), ("a", None)]]),
    }


def make_table(rng, rows):
    """Every value of the small pools comes up, and about one value in eight is NULL."""
    columns = {"id": pa.array(range(rows), pa.int32())}
    for name, (type_, pool) in choices().items():
        values = [None if rng.random() < 0.125 else rng.choice(pool) for _ in range(rows)]
        if len(pool) < rows:
            for row, value in zip(rng.sample(range(rows), len(pool)), pool, strict=True):
                values[row] = value
        columns[name] = pa.array(values, type_)
    return pa.table(columns)


def load(duck, name, table):
    """DuckDB loses NaN rows when it filters Arrow data, so it gets a copy."""
    duck.register("incoming", table)
    duck.execute(f"CREATE OR REPLACE TABLE {name} AS FROM incoming")
    duck.unregister("incoming")


def comparable(value, digits):
    if isinstance(value, float):
        return repr(value) if digits is None else f"{value + 0.0:.{digits}g}"
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        return tuple(comparable(item, digits) for item in value)
    return value


def rows_of(table, digits=None):
    """Floats are compared exactly or, given `digits`, to that many and without the sign of zero."""
    columns = []
    for column in table.columns:
        type_ = column.type
        if pa.types.is_temporal(type_) and not pa.types.is_interval(type_):
            column = column.cast(pa.int32() if type_.bit_width == 32 else pa.int64())
        columns.append([comparable(value, digits) for value in column.to_pylist()])
    return list(zip(*columns, strict=True))
