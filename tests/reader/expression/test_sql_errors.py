"""What a wrong, unsupported or huge query is told."""

import contextlib
import re

import pyarrow as pa
import pytest
from sql_generator import QUERIES, Generator
from sql_oracle import make_table, rows_of


@pytest.fixture
def source(stored):
    return stored(
        {
            "id": pa.array([1, 2, 127], pa.int8()),
            "latency_ms": [1.5, 2.5, None],
            "Host": ["a", "7", "é"],
            "owner": [{"team": "x"}] * 3,
            "tags": [["a"], [], None],
        }
    )


def pointed_at(error):
    """The query from the caret on."""
    *_, line, caret = str(error).split("\n")
    return line[caret.index("^") :]


@pytest.mark.parametrize(
    ("sql", "message", "place"),
    [
        (
            "SELECT latncy_ms FROM t",
            'no column "latncy_ms"; did you mean "latency_ms"',
            "latncy_ms",
        ),
        ("SELECT 'é', t.hots FROM t", 'did you mean "Host"', "t.hots"),
        ("SELECT owner.taem FROM t", 'no field "taem"; did you mean "team"', "owner.taem"),
        ("SELECT tags.a FROM t", "try any_match", "tags.a"),
        ("SELECT id\nFROM t\nWHERE id = 'x'", "cannot convert 'x' to TINYINT\nLINE 3", "= 'x'"),
        ("SELECT DATE '2021-02-29'", "cannot convert '2021-02-29' to DATE", "DATE"),
        ("SELECT host + 1 FROM t", '"+" does not take (VARCHAR, INTEGER)', "+ 1"),
        ("SELECT upper(host, 1) FROM t", "upper takes 1 argument, not 2", "upper"),
        ("SELECT id FROM t WHERE host ~ '('", "malformed regular expression", "~"),
        ("SELECT id FROM t WHERE id = ?", "no value was given for the parameter $1", "?"),
        ("SELECT id FROM t WHERE", "expected an expression at the end", ""),
        ("SELECT id FROM t WHERE desc = 1", 'in double quotes: "desc"', "desc"),
        ("SELECT (id FROM t", 'expected ")", not "from"', "FROM"),
        ("SELECT 'open FROM t", "never closed", "'open"),
        ("SELECT id FROM t a JOIN t b ON a.id = b.id", '"id" is ambiguous', "id FROM"),
    ],
)
def test_a_mistake_is_pointed_at(source, sql, message, place):
    with pytest.raises(ValueError, match=re.escape(message)) as caught:
        source.query(sql)
    assert pointed_at(caught.value).startswith(place)


@pytest.mark.parametrize(
    ("sql", "place"),
    [
        ("SELECT sum(id) OVER () FROM t", "OVER"),
        ("SELECT id FROM t UNION SELECT 1", "UNION"),
        ("SELECT id FROM t WHERE id IN (SELECT 1)", "SELECT 1"),
        ("SELECT * FROM t a FULL JOIN t b USING (id)", "FULL"),
        ("SELECT id FROM t GROUP BY ROLLUP (id)", "ROLLUP"),
        ("SELECT levenshtein(host, 'a') FROM t", "levenshtein"),
        ("SELECT host::JSON FROM t", "JSON"),
        ("DESCRIBE t", "DESCRIBE"),
    ],
)
def test_other_sql_is_sent_to_duckdb(source, sql, place):
    with pytest.raises(NotImplementedError, match="DuckDB can run it on the same file") as caught:
        source.query(sql)
    assert pointed_at(caught.value).startswith(place)


def test_a_row_that_fails_is_quoted(source):
    with pytest.raises(ValueError, match=re.escape("overflow in 127 + 1 (TINYINT)")):
        source.query("SELECT id + 1 FROM t")
    with pytest.raises(ValueError, match="cannot convert 'a' to INTEGER"):
        source.query("SELECT host::INT FROM t")


@pytest.mark.parametrize(
    "where",
    [
        "host = '7' AND host::INT = 7",
        "host ~ '[0-9]+' AND host::INT = 7",
        "(host ~ '[0-9]+' OR host ~ '-[0-9]+') AND host::INT = 7",
        "host LIKE '%7_%' OR host LIKE '_%' AND host NOT ILIKE 'a' AND id < 9 AND host::INT = 7",
        "NOT (NOT host ~ '[0-9]+' OR host::INT != 7)",
    ],
)
def test_an_earlier_condition_guards_a_later_one(source, where):
    assert rows_of(source.query(f"SELECT id FROM t WHERE {where}")) == [(2,)]


@pytest.mark.parametrize(
    "where",
    [
        f"id IN ({', '.join(map(str, range(2, 100_002)))})",
        " OR ".join(f"id = {i}" for i in range(2, 30_000)),
        " OR ".join(f"id = {i} OR host = 'x{i}'" for i in range(2, 3000)),
        "(" * 200 + "id > 1" + ")" * 200,
        "id::INT" + " + 1" * 200 + " > 201",
    ],
    ids=["in", "or", "mixed", "brackets", "sum"],
)
def test_long_queries_work(source, where):
    assert rows_of(source.query(f"SELECT id FROM t WHERE {where}")) == [(2,), (127,)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT " + "(" * 100_000,
        "SELECT " + "NOT " * 100_000 + "true",
        "SELECT 1" + " + 1" * 100_000,
        "SELECT 1" + "::INT" * 100_000,
        "SELECT * FROM " + "(SELECT * FROM " * 10_000,
        "SELECT 1 FROM t" + ", t" * 10_000,
        "SELECT " + "CASE " * 60 + "id" + " WHEN 1 THEN 1 WHEN 2 THEN 2 END" * 60 + " FROM t",
        "SELECT " + "nullif(" * 60 + "id" + ", 1)" * 60 + " FROM t",
        "SELECT id AS a0" + "".join(f", a{i} + a{i} AS a{i + 1}" for i in range(60)) + " FROM t",
        "SELECT 1" + ",1" * 600_000,
        "SELECT '" + "x" * 2**24 + "'",
        "SELECT repeat('abc', 1000000000)",
    ],
    ids=lambda sql: sql[7:25],
)
def test_a_query_past_a_limit_is_refused(source, sql):
    with pytest.raises(ValueError, match="limit"):
        source.query(sql)


def test_garbled_queries_give_an_error_or_an_answer(stored, rng):
    source = stored(make_table(rng, 40))
    generator = Generator(rng)
    queries = [re.findall(r"'[^']*'|\w+|\S", generator.fill(shape)) for shape in QUERIES * 10]
    words = [word for query in queries for word in query]
    answered = 0
    for query in queries * 10:
        garbled = list(query)
        at = rng.randrange(len(garbled))
        garbled[at : at + rng.randrange(3)] = rng.sample(words, rng.randrange(3))
        sql = re.sub(r"(?<=[<>!:|/.-]) (?=[=:|/>])", "", " ".join(garbled))
        with contextlib.suppress(ValueError, TypeError, NotImplementedError):
            source.query(sql).validate(full=True)
            answered += 1
    assert 0 < answered < len(queries) * 10
