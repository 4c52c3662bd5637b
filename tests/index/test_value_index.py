"""Filters with a value index, without one, and in DuckDB."""

import json

import duckdb
import pyarrow as pa
import pytest

import quire

ROWS = 150_000
LONG = "x" * 300
# Rare, frequent and clustered values, with and without a dictionary.
TABLE = f"""
    CREATE TABLE t AS SELECT i AS id,
      CASE WHEN i % 997 = 0 THEN NULL WHEN i = 5 THEN -9223372036854775808
           WHEN i = 6 THEN 9223372036854775807 ELSE (hash(i) % 100000)::BIGINT - 500 END AS number,
      CASE WHEN hash(i) % 50 = 0 THEN 500 WHEN i % 40000 < 20 THEN 404 ELSE 200 END AS status,
      CASE i % 5000 WHEN 1 THEN 'nan' WHEN 2 THEN '-0.0' WHEN 3 THEN '0.0' WHEN 4 THEN NULL
           ELSE (i / 8)::TEXT END::DOUBLE AS real,
      CASE WHEN i % 3001 = 0 THEN NULL ELSE 'host-' || hash(i) % 700 END AS host,
      CASE i % 9000 WHEN 1 THEN '' WHEN 2 THEN '{LONG}' || i WHEN 3 THEN 'c4' WHEN 4 THEN NULL
           ELSE md5((i // 3)::TEXT) END AS trace,
      (i * 10 + 0.5)::DECIMAL(30, 1) AS wide,
      i % 1000 = 0 AS flag,
      CASE WHEN i % 2003 <> 0 THEN {{'team': 'team-' || i % 400}} END AS owner,
      CASE WHEN i % 11 <> 0 THEN [i % 900, NULL, i % 77, i % 900][:i % 5] END AS tags,
      [i % 300, i % 301]::BIGINT[2] AS pair
    FROM range({ROWS}) r(i)"""
INDEXED = [
    "number",
    "status",
    "real",
    "host",
    "trace",
    "wide",
    "flag",
    "owner.team",
    "tags",
    "pair",
]
SELECTIVE = [
    "number = 77",
    "number IN (-500, 3, 99499, 123456)",
    "number BETWEEN -3 AND 900",
    "number < -499",
    "NOT number < 9223372036854775807",
    "number IS NULL",
    "status = 500",
    "status <> 200",
    "real = 0",
    "real > 1e300",
    "real IS NULL OR real BETWEEN 100 AND 101",
    "host = 'host-7'",
    "host LIKE 'host-69%'",
    "host IS NULL",
    "host = 'host-7' AND status = 500",
    "host = 'host-7' OR trace = 'c4' OR number = 5",
    "trace = 'c4ca4238a0b923820dcc509a6f75849c'",
    "trace IN ('c81e728d9d4c2f636f067f89cc14862c', 'c81e728d9d4c2f636f067f89cc14862d', '')",
    "trace LIKE 'c4%'",
    "trace > 'c81e728d9d4c2f636f067f89cc14862b' AND trace < 'c82' OR trace < '001'",
    f"trace = '{LONG}9002'",
    f"trace >= '{LONG}5'",
    "trace IS NULL",
    "wide = 1230.5",
    "flag = true",
    "owner.team = 'team-3'",
    "owner.team IS NULL",
    "any_match(tags, e -> e = 899)",
    "any_match(tags, e -> e > 850)",
    "any_match(pair, e -> e = 300)",
]
BROAD = [
    "number > 0",
    "status = 200",
    "host <> 'host-7'",
    "trace IS NOT NULL",
    "trace LIKE '%abc%'",
    "NOT any_match(tags, e -> e = 899)",
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("value_index")
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as duck:
        duck.sql(TABLE)
        data = duck.table("t").to_arrow_table()
        quire.write(data, folder / "plain.quire")
        quire.write(data, folder / "indexed.quire", index=INDEXED)
        quire.write(
            data, folder / "sorted.quire", index=INDEXED, sort=["host"], row_group_rows=40_000
        )
        yield folder, duck


def ids(path, where):
    return sorted(quire.open(path).read(columns=["id"], where=where)["id"].to_pylist())


def explain(run_cli, path, where):
    done = run_cli("query", path, f"SELECT sum(id) FROM t WHERE {where}", "--explain")
    return done.stdout + done.stderr


@pytest.mark.parametrize("where", SELECTIVE + BROAD, ids=lambda where: where[:50])
def test_an_index_changes_no_answer(where, files, run_cli):
    folder, duck = files
    expected = ids(folder / "plain.quire", where)
    if not where.startswith("NOT any_match"):
        sql = where
        if where.startswith("any_match"):
            sql = f"list_contains({where.replace('any_match', 'list_transform')}, true)"
        assert expected == [
            row for (row,) in duck.sql(f"SELECT id FROM t WHERE {sql} ORDER BY id").fetchall()
        ]
    assert ids(folder / "indexed.quire", where) == expected
    assert ids(folder / "sorted.quire", where) == expected
    assert ("value index" in explain(run_cli, folder / "indexed.quire", where)) == (
        where in SELECTIVE
    )


def test_indexes_verify_and_are_counted_apart(files, run_cli):
    folder, _ = files
    run_cli("verify", folder / "sorted.quire")
    run_cli("verify", folder / "indexed.quire")
    report = json.loads(run_cli("inspect", folder / "indexed.quire", "--json").stdout)
    columns = {column["name"]: column for column in report["columns"]}
    assert columns["id"]["indexes"] == {}
    assert 0 < columns["trace"]["indexes"]["value"] < columns["trace"]["data_bytes"] / 2


def test_a_column_of_nulls_or_no_rows(stored):
    nulls = pa.table({"a": pa.nulls(3, pa.string())})
    assert stored(nulls, index=["a"]).read(where="a IS NULL OR a = 'x'").num_rows == 3
    assert stored(nulls.slice(0, 0), index=["a"]).read(where="a = 'x'").num_rows == 0
