"""`quire query` on data that is easy to get wrong, and what it says about its own work."""

import json
import math
import re

import pyarrow as pa
import pytest

import quire


@pytest.fixture
def ask(run_cli, tmp_path):
    """Converts rows, given as a table or as JSON objects, and returns the query's rows as tuples."""

    def run(data, sql, *options):
        if isinstance(data, pa.Table):
            source = tmp_path / "in.quire"
            quire.write(data, source, overwrite=True)
        else:
            source = tmp_path / "in.jsonl"
            source.write_text("".join(json.dumps(row) + "\n" for row in data))
        run_cli("convert", source, "data.quire", "--force", *options)
        lines = run_cli("query", "data.quire", sql, "--format", "jsonl").stdout.splitlines()
        return [tuple(json.loads(line).values()) for line in lines]

    return run


def test_a_nan_among_equal_values_is_not_pruned(ask):
    readings = [1.5] * 140_000
    readings[3] = readings[139_000] = math.nan
    readings[70_000] = None
    data = pa.table({"row": range(len(readings)), "reading": readings})
    assert ask(data, "SELECT row FROM t WHERE reading <> 1.5") == [(3,), (139_000,)]


@pytest.mark.parametrize("options", [[], ["--index", "colour,size"]])
def test_negation_leaves_out_unknown_rows(ask, options):
    pairs = [(colour, size) for colour in ("red", "blue", None) for size in (1, 8, None)]
    rows = [{"colour": colour, "size": size} for colour, size in pairs]
    sql = "SELECT colour, size FROM t WHERE NOT colour = 'red' OR size NOT IN (1, 2)"
    expected = [(colour, size) for colour, size in pairs if colour == "blue" or size == 8]
    assert ask(rows, sql, *options) == expected


@pytest.mark.parametrize("options", [[], ["--sort", "key"], ["--index", "key"]])
def test_cut_bounds_neither_prune_nor_stand_for_values(ask, options):
    stem = "archive/" * 40
    data = pa.table({"key": [f"{stem}{i * 11 % 9000:04}" for i in range(9000)]})
    assert ask(data, "SELECT min(key), max(key) FROM t", *options) == [
        (stem + "0000", stem + "8999")
    ]
    sql = f"SELECT count(*), min(key) FROM t WHERE key > '{stem}8995'"
    assert ask(data, sql, *options) == [(4, stem + "8996")]


@pytest.mark.parametrize("options", [[], ["--index", "n"]])
def test_integers_past_a_double_stay_apart(ask, options):
    numbers = [2**64 - 1, 2**53 + 1, 5, 2**63, 2**53, 2**64 - 2, 2**63 - 1]
    rows = ask(
        [{"n": n} for n in numbers], f"SELECT n FROM t WHERE n > {2**53} ORDER BY n", *options
    )
    assert rows == [(n,) for n in sorted(numbers) if n > 2**53]


def test_instants_are_ordered_to_the_nanosecond_across_offsets(run_cli, tmp_path):
    times = ["12:00:00.000000002+02:00", "10:00:00.000000003Z", "04:30:00.000000001-05:30"]
    lines = [f"{row},2030-03-04T{time}\n" for row, time in enumerate(times)]
    (tmp_path / "in.csv").write_text("row,seen\n" + "".join(lines))
    run_cli("convert", "in.csv", "data.quire")
    done = run_cli("query", "data.quire", "SELECT row FROM t ORDER BY seen", "--format", "csv")
    assert done.stdout.split() == ["row", "2", "0", "1"]


def test_empty_and_null_lists_stay_apart_through_a_sort(ask):
    lists = [None, [], [None], [{"x": None}], [{"x": 4}, None]]
    rows = [{"place": -i, "items": items} for i, items in enumerate(lists)]
    assert ask(rows, "SELECT items FROM t ORDER BY place") == [(items,) for items in lists[::-1]]


@pytest.mark.parametrize("options", [[], ["--index", "stops.town,stops.nights"]])
def test_one_element_must_meet_the_whole_condition(ask, options):
    trips = [
        [{"town": "Bern", "nights": 1}, {"town": "Graz", "nights": 9}],
        [None, {"town": "Bern", "nights": 4}],
        [{"town": "Bern"}, {"nights": 7}],
        [],
        None,
    ]
    rows = [{"trip": i, "stops": stops} for i, stops in enumerate(trips)]
    sql = "SELECT trip FROM t WHERE any_match(stops, s -> s.town = 'Bern' AND s.nights > 3)"
    assert ask(rows, sql, *options) == [(1,)]


def test_with_names_further_sources(run_cli, tmp_path):
    quire.write(pa.table({"code": [1, 2], "label": ["one", "two"]}), tmp_path / "labels.quire")
    sql = "SELECT label FROM t LEFT JOIN labels USING (code)"
    quire.write(pa.table({"code": [2, 3]}), tmp_path / "data.quire")
    done = run_cli("query", "data.quire", sql, "--with", "labels=labels.quire", "--format", "jsonl")
    assert [json.loads(line)["label"] for line in done.stdout.splitlines()] == ["two", None]
    assert 'there is no table "labels"' in run_cli("query", "data.quire", sql, code=1).stderr


@pytest.fixture
def events(tmp_path):
    rows = range(300_000)
    data = pa.table({"id": rows, "tag": [f"tag {i * 7919 % 300_000}" for i in rows]})
    quire.write(data, tmp_path / "events.quire", index=["tag"], row_group_rows=1 << 17)
    return "events.quire"


def test_explain_shows_what_each_step_skipped(run_cli, events):
    text = run_cli("query", events, "SELECT count(*) FROM t WHERE id < 10", "--explain").stdout
    assert re.match(
        r"aggregate count\(\*\) +\[1 row, [\d.]+ ms\]\n  scan t where id < 10 +\[10 rows", text
    )
    assert re.search(
        r"2 of 3 row groups, 4 of 5 blocklets, \d+ of \d+ pages; read \d+ bytes\n", text
    )
    text = run_cli("query", events, "SELECT id FROM t WHERE tag = 'tag 77'", "--explain").stdout
    assert "value index on tag" in text


@pytest.mark.parametrize(
    ("sql", "work"),
    [
        ("SELECT tag, count(*) FROM t GROUP BY tag", "grouping"),
        ("SELECT count(*) FROM t a JOIN t b USING (tag)", "joining"),
    ],
)
def test_a_query_stops_at_its_memory_limit(run_cli, events, sql, work):
    done = run_cli("query", events, sql, "--memory-limit", "2MB", code=1)
    assert f"memory limit of 2000000 bytes while {work}" in done.stderr


def test_a_sort_past_the_memory_limit_spills(run_cli, events):
    sql = "SELECT tag FROM t ORDER BY tag DESC OFFSET 299998"
    done = run_cli("query", events, sql, "--memory-limit", "2MB", "--format", "csv")
    assert done.stdout.splitlines() == ["tag", "tag 1", "tag 0"]


def test_a_result_stops_at_the_memory_limit(stored):
    source = stored(pa.table({"id": range(2000)}))
    sql = "SELECT a.id, b.id AS other FROM t a, t b"
    with pytest.raises(MemoryError, match="stream it with query_batches"):
        source.query(sql, memory_limit_bytes=8 << 20)
    assert sum(map(len, source.query_batches(sql, memory_limit_bytes=8 << 20))) == 2000**2
