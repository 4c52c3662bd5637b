"""Each operator, cast and function gives DuckDB's type, values and errors."""

import itertools
import random

import duckdb
import pytest
from sql_oracle import load, make_table, rows_of

import quire

NUMBERS = ["i8", "i32", "i64", "u8", "u32", "u64", "d9", "d18", "d30", "f", "d"]
OPERANDS = [*NUMBERS, "k", "2", "-1", "300", "1.5", "2e0"]
NUMBER_TYPES = ["BOOLEAN", "TINYINT", "BIGINT", "UBIGINT", "DECIMAL(4,2)", "DECIMAL(38,5)"]
NUMBER_TYPES += ["FLOAT", "DOUBLE"]
UNITS = [
    "millennium",
    "century",
    "decade",
    "year",
    "quarter",
    "month",
    "week",
    "day",
    "hour",
    "minute",
    "second",
    "ms",
    "us",
]
PARTS = [*UNITS, "dow", "isodow", "doy", "isoyear", "yearweek", "epoch"]
DATED = ["dt", "ts", "ms", "ns", "tz"]


def each(template, *options):
    return [template.format(*choice) for choice in itertools.product(*options)]


def listed(text):
    return [item.strip() for item in text.replace("\n", ";").split(";") if item.strip()]


def pairs(operators):
    """Every pair of operand types, with the operators in turn."""
    cases = zip(itertools.product(NUMBERS, OPERANDS), itertools.cycle(operators), strict=False)
    return [f"{left} {operator} {right}" for (left, right), operator in cases]


EXPRESSIONS = {
    "literals": listed("""
        1; -2147483648; 2147483648; 9223372036854775808; 1_000; 0.50; .5; 1.; 1e3; 'it''s'; e'a\\nb'
        true; DATE '2020-01-31'; TIME '10:11:12'; TIMESTAMP '2020-01-31 10:11:12'; [1, 2.5]
        TIMESTAMP WITH TIME ZONE '2020-01-31 10:11:12+02'; INTERVAL 3 DAY; INTERVAL '90' MINUTES
        INTERVAL (k) MONTH; INTERVAL '1.5' SECOND; 1 + 2 * 3 - 4; -2 ^ 2; 2 ^ 3 ^ 2; 1 /* c */ + 1
        1 + 1 || 'a'; NOT 1 = 2 AND true OR false; 1 < 2 IS NULL; -1::TINYINT; typeof(d9 + 1)
    """),
    "arithmetic": pairs(["+", "*", "-", "/", "//", "%"])
    + pairs(["%", "+", "*", "-"])
    + each("{}({})", ["-", "+", "abs", "sign"], NUMBERS)
    + each("{} {} k", ["i8", "i64", "k"], ["&", "|", "<<", ">>"])
    + listed("~i8; ~u8; xor(i8, i16); k ** 2; mod(n, k); u64::HUGEINT // k; NULL + k; d + '1'"),
    "comparisons": pairs(["=", "<", ">=", "!=", ">", "<="])
    + each("{} {}", ["s", "path"], ["= w", "< w", ">= 'ab'", "IN ('a', 'é', NULL)", "IN (w, 'a')"])
    + each("{} {} {}", ["dt", "ts", "ms"], ["=", "<"], [*DATED, "'2020-02-29 12:00:00'"])
    + each("{0} {1} {0}", ["b", "l", "st", "iv", "bytes"], ["=", "<", "IS DISTINCT FROM"])
    + each("{} IS {}", ["b", "k"], ["NULL", "NOT NULL", "TRUE", "NOT TRUE", "FALSE", "NOT FALSE"])
    + listed("""
        k IN (1, 2); k NOT IN (1, NULL); d IN (0, 'nan', 2.5); u64 IN (-1, 1); d30 IN (1.5, 0)
        k BETWEEN -1 AND i8; d NOT BETWEEN 0 AND 'inf'; l < [1, 3]; ls = ['a']; iv > INTERVAL 29 DAY
        k IS NOT DISTINCT FROM i8; d IS DISTINCT FROM f; b = 1; k = '2'; bytes >= 'a'; tm < '12:00'
        greatest(k, i8, 3); least(d, f); greatest(s, w); least(dt, ts); k = NULL; 3 > k; st IS NULL
        k = 1 OR k = 2 OR k = NULL; k != 1 AND k != 2; w::VARCHAR = k::VARCHAR; 2 IN l
    """),
    "conditions": each("coalesce({}, {})", NUMBERS, ["i16", "u32", "d9", "1", "-1"])
    + listed("""
        b AND k > 0; b OR k > 0; NOT b; NOT (b AND k > 0 AND d < 1); (b OR NULL) = (k > 0 AND NULL)
        k AND b; CASE WHEN b THEN 1 END; CASE k WHEN 1 THEN 'x' WHEN 2 THEN 'y' ELSE 'z' END
        CASE WHEN b THEN s WHEN k > 0 THEN w END; CASE WHEN b THEN l ELSE [k] END; if(b, i8, 1)
        CASE WHEN k > 0 THEN ln(k) WHEN k < 0 THEN sqrt(-k) END
        coalesce(k, i8 + 100); CASE WHEN false THEN 'x'::INT ELSE 1 END
        CASE WHEN numeral SIMILAR TO '[0-9]{1,3}' THEN numeral::INT ELSE -1 END; coalesce(s, 'none')
        nullif(k, 2); nullif(s, w); ifnull(dt, ts); coalesce(NULL, k, 9); coalesce(st, lst[1])
    """),
    "casts": each("{}::{}", [*NUMBERS, "b", "numeral"], NUMBER_TYPES)
    + each("TRY_CAST({} AS {})", ["i64", "d", "numeral"], NUMBER_TYPES)
    + each(
        "{}::VARCHAR", [*NUMBERS, *DATED, *["b", "tm", "iv", "bytes", "l", "ls", "st", "lst", "m"]]
    )
    + each("moment::{}", ["DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_NS", "INTERVAL"])
    + each("{}::{}", ["dt", "ts", "ns"], ["DATE", "TIMESTAMP", "TIMESTAMP_MS", "TIMESTAMP_NS"])
    + listed("ts::TIME; ts::TIMESTAMP_S; ts::TIMESTAMPTZ; tz::DATE; l::DOUBLE[]; s::BLOB"),
    "math": each("{}({})", ["round", "floor", "ceil", "trunc"], NUMBERS)
    + each("{}({}, {})", ["round", "trunc"], ["n", "d9", "d30", "f", "d"], [-1, 1, 3])
    + each(
        "{}(d)",
        [
            "sqrt",
            "cbrt",
            "exp",
            "ln",
            "log",
            "log2",
            "log10",
            "sin",
            "cos",
            "tan",
            "asin",
            "acos",
            "atan",
        ],
    )
    + each("{}(f)", ["degrees", "radians", "isnan", "isinf", "isfinite"])
    + listed("pow(d, k); atan2(d, k); log(k, n); pi(); round(d, k); ceiling(d)"),
    "strings": each(
        "{}(s)", ["lower", "upper", "length", "strlen", "reverse", "trim", "ltrim", "rtrim"]
    )
    + each(
        "{}(s, w)",
        ["trim", "ltrim", "rtrim", "strpos", "contains", "starts_with", "ends_with", "split"],
    )
    + each("{}(s, k)", ["left", "right", "substring", "repeat"])
    + listed("""
        upper(path); length(path); ascii(s); unicode(s); chr((n + 1000)::INT); octet_length(bytes)
        substring(s, k, i8 % 5); substr(path, 190, 4); substring(s FROM 2 FOR 2); s[k]; s[k:3]; s[2:]
        s || w; s || k; bytes || bytes; concat(s, k, NULL, dt); concat_ws(w, s, k, 'x'); s.upper()
        replace(s, w, 'xy'); lpad(s, k, w); rpad(s, 9, 'é-'); split_part(s, w, k); s ^@ 'a'
        position('b' IN s); trim(BOTH 'a' FROM s); trim(LEADING FROM s); contains(path, 'bin-12')
    """),
    "patterns": each(
        "s {} '{}'",
        ["LIKE", "NOT LIKE", "ILIKE"],
        [
            "%",
            "a",
            "a%",
            "%c",
            "%bc%",
            "%b%",
            "a%c",
            "_",
            "__%",
            "%_",
            "a_c",
            "%a%b%",
            "%ab%c",
            "%a_c%",
            "_%_",
            "É%",
            "%depot/1",
            "%/_",
            "a\\b",
        ],
    )
    + listed("""
        s LIKE ''; s LIKE w; s ILIKE w; s LIKE 'a$%c' ESCAPE '$'; s NOT ILIKE 'A\\_%' ESCAPE '\\'
        path LIKE '%bin-1%'; path LIKE '%9warehouse%'; s LIKE NULL; s ~ 'a.*'; s !~ 'a'
        s SIMILAR TO '(ab)+c?'; regexp_matches(s, 'b.'); regexp_matches(s, 'bc'); regexp_matches(s, w)
        regexp_matches(s, '^A', 'i'); regexp_matches(s, 'e.b', 's'); regexp_full_match(s, '.')
        regexp_replace(s, 'a(.)', '\\1\\1'); regexp_replace(s, '[ab]', '', 'g')
        regexp_extract(s, 'b.'); regexp_extract(s, '(a)(x)?', 2); regexp_extract_all(s, '[a-c]+')
        regexp_extract_all(s, '(a)(.)', 2); string_split_regex(s, '[ ,]')
    """),
    "dates": each("date_part('{}', {})", PARTS, ["dt", "ts", "tz"])
    + each("date_trunc('{}', {})", PARTS, ["dt", "ns"])
    + each("date_diff('{}', ts, {})", UNITS, ["dt", "ms"])
    + each(
        "{}(iv)",
        ["year", "quarter", "month", "day", "hour", "minute", "second", "millisecond", "epoch"],
    )
    + each(
        "{}({})", ["year", "hour", "epoch_ms", "epoch_us", "epoch_ns", "dayname", "last_day"], DATED
    )
    + each("{} {} iv", [*DATED, "tm", "iv"], "+-")
    + each(
        "time_bucket(INTERVAL '{}', {})",
        ["7 seconds", "15 minutes", "2 days", "1 week", "5 months"],
        ["dt", "ts", "tz", "ts, TIMESTAMP '2001-02-03 04:05:06'", "ts, INTERVAL 1 HOUR"],
    )
    + each(
        "to_{}s(k)",
        ["year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond"],
    )
    + listed("""
        extract(minute FROM tm); epoch(tm); monthname(dt); weekofyear(ts); dayofmonth(dt); dt + k
        k + dt; dt - 1; dt - DATE '2000-01-01'; ts - ms; tz - ts; dt + tm; iv + ts; -iv; iv * k
        iv * 1.5; iv / k; ts + '1 day'; epoch_ms(n); to_timestamp(n / 8); to_microseconds(n)
        make_date(2020, k, 30); make_time(k, 5, 1.5); make_timestamp(n); date_trunc('hour', tz)
        make_timestamp(2020, 2, k, 1, 2, 3); strftime(ts, '%Y-%m-%dT%H:%M:%S.%f %a %b %y %I%p %%')
        strftime(dt, '%A %B %-d %V %G %u %w %U %W %x %X %g'); try_strptime(moment, '%Y-%m-%d %H:%M')
        strptime(strftime(ts, '%d/%b/%Y:%H:%M:%S +0130'), '%d/%b/%Y:%H:%M:%S %z')
        ts < now() - INTERVAL 1 YEAR; dt < current_date
    """),
    "lists": listed("""
        st.a; st['b']; (st).A; t.st.a; lst[1].b; l[k]; ls[-1]; l[k:2]; l[2:]; l[:-2]; m['a']; m[w]
        length(l); cardinality(m); map_keys(m); map_values(m); [k, i8, NULL]; l || [k]; ls || ls
        list_concat(l, l); list_contains(l, k); list_contains(ls, 'a'); list_contains(l, 2.0)
        list_position(l, k); list_sort(l); list_reverse(ls); list_min(l); list_max(ls)
        array_to_string(ls, ', '); array_to_string(l, '-'); list_filter(l, x -> x > k)
        list_transform(l, lambda x: x * k); list_transform(lst, e -> e.b || s)
        list_filter([1, 2, 3], x -> x > k); list_transform(l, x -> list_filter(l, y -> y < x))
        list_transform(l, x -> CASE WHEN x > 1 THEN ln(x - 1) ELSE k END)
    """),
}


# DuckDB refuses these, or rounds them on the way; docs/sql.md lists the differences.
DIFFERENT = listed("""
    ms < tz;  ns::TIMESTAMP_MS; ns::DATE; f::DECIMAL(38,5); date_part('epoch', tz)
""")


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    table = make_table(random.Random(7), 160)
    path = tmp_path_factory.mktemp("functions") / "t.quire"
    quire.write(table, path)
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as duck:
        duck.execute("SET TimeZone = 'UTC'; PRAGMA disable_optimizer")
        load(duck, "t", table)
        yield quire.open(path), duck


def check(source, duck, expression):
    sql = f"SELECT id, {expression} AS value, typeof({expression}) FROM t"
    try:
        expected = duck.execute(sql).to_arrow_table()
    except (duckdb.DataError, duckdb.InvalidInputException):
        failing = duck.execute(f"SELECT id FROM t WHERE try([{expression}]) IS NULL").fetchall()
        ids = [str(row) for (row,) in failing]
        for row in ids[:: len(ids) // 4 + 1]:
            with pytest.raises(ValueError):
                source.query(f"{sql} WHERE id = {row}")
        sql += f" WHERE id NOT IN ({', '.join(ids)})"
        expected = duck.execute(sql).to_arrow_table()
    assert rows_of(source.query(sql)) == rows_of(expected), expression


@pytest.mark.parametrize("family", EXPRESSIONS)
def test_expressions_agree_with_duckdb(engines, family):
    for expression in EXPRESSIONS[family]:
        print(expression)
        if expression not in DIFFERENT:
            check(*engines, expression)


def test_columns_are_named_as_duckdb_names_them(engines):
    source, duck = engines
    items = listed("""
        t.k; st.a; (st).a; k + 1; -k; -1; 1.50; 1e3; 'a''b'; true; NULL; k::BIGINT; k::DOUBLE; k <> 1
        d9::DECIMAL(12,3); DATE '2020-01-01'; NOT b; NOT k = 1; b AND b AND b; k IS NULL; k IN (1, 2)
        k NOT IN (1, 2); k NOT BETWEEN 1 AND 2; s LIKE 'a'; s NOT ILIKE 'a'; s ~ 'a'; s || w; l[1]
        l[1:2]; [1, 2]; CASE k WHEN 1 THEN 2 END; coalesce(k, 1); extract(year FROM ts); year(ts)
        left(s, 1); substring(s, 1, 2); date_trunc('day', ts); k IS DISTINCT FROM 1
    """)
    for sql in [", ".join(items), "count(*), count(DISTINCT t.k), sum(k) FILTER (WHERE b)"]:
        sql = f"SELECT {sql} FROM t"
        assert source.query(sql).column_names == duck.sql(sql).columns
