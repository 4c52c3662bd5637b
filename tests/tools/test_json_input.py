"""JSON is typed from all of its records, and no value changes on the way in."""

import datetime as dt
import gzip
import json
from decimal import Decimal

import pyarrow as pa
import pytest

RECORDS = [
    {"id": 1, "name": "Zoë", "tags": ["a", "b]"], "box": {"w": 1.5, "h": None}},
    {"id": 2, "name": 'a "b"\n{\\', "tags": [], "box": {"w": 2.0, "h": 3}},
    {"id": 3, "name": None, "tags": None, "box": None},
]
# Files are read in blocks of 2 MiB. This many short records fill a few.
MANY = 150_000


def lines(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


SAME = {
    "plain.jsonl": lines(RECORDS, ensure_ascii=False, separators=",:"),
    "escaped.NDJSON": lines(RECORDS),
    "lines.json": lines(RECORDS),
    "windows.jsonl": "\ufeff" + lines(RECORDS).replace("\n", "\r\n"),
    "blank.jsonl": "\n" + lines(RECORDS).replace("\n", "\n \n").rstrip(),
    "array.json": json.dumps(RECORDS),
    "array.jsonl": json.dumps(RECORDS),
    "pretty.json": json.dumps(RECORDS, indent=2),
    "pretty.jsonl": lines(RECORDS, indent=2),
    "packed.jsonl.gz": gzip.compress(lines(RECORDS).encode()),
}


@pytest.mark.parametrize("name", SAME)
def test_spellings_give_the_same_table(put, load, name):
    assert load(put(name, SAME[name]))[0] == pa.Table.from_pylist(RECORDS)


EARLY = {"box": None, "list": [], "number": 1, "big": 1, "time": "2025-03-04T10:00:00Z"}
LATE = {
    "box": {"a": 1},
    "list": [{"b": True}],
    "number": 0.5,
    "big": 2**64 - 1,
    "time": "now",
    "key": "x",
}


@pytest.mark.parametrize("source", ["lines", "array", "pipe", "files"])
def test_types_come_from_the_whole_input(put, load, source):
    early = json.dumps(EARLY) + "\n"
    text = early * MANY + json.dumps(LATE)
    if source == "pipe":
        table, _ = load("-", "--from", "jsonl", input=text.encode())
    elif source == "files":
        table, _ = load(put("a.jsonl", early * MANY), put("b.json", json.dumps([LATE])))
    else:
        table, _ = load(
            put("a.json", text if source == "lines" else "[" + text.replace("\n", ",") + "]")
        )
    assert table.slice(MANY - 1).to_pylist() == [EARLY | {"key": None}, LATE]
    assert (table["number"].type, table["big"].type) == (pa.float64(), pa.uint64())


def test_records_of_one_shape_keep_their_own_values(put, load, rng):
    choices = {
        "n": [None, 0, -7, 10**15, 123456789],
        "x": [None, 1e-9, -0.5, 3, 0.1 + 0.2, float("inf")],
        'é"': [None, "", "plain", "é" * 20, 'q"', "\\", "\t", "x" * 16],
        "b": [None, True, False],
        "box": [None, {"k": 1}, {"k": None}],
        "list": [None, [], [1], [None], [1, 2]],
    }
    records = [{key: values[-1] for key, values in choices.items()}]
    for _ in range(5000):
        key = rng.choice([*choices])
        records.append(records[-1] | {key: rng.choice(choices[key])})
    assert load(put("a.jsonl", lines(records, ensure_ascii=False)))[0].to_pylist() == records


def test_numbers_stay_exact(put, load):
    text = '{"a":9007199254740993,"b":1e999,"c":"007"}\n{"a":0.5,"b":1,"c":"8"}\n'
    table, notes = load(put("a.jsonl", text))
    assert table.to_pydict() == {
        "a": [2**53 + 1, Decimal("0.5")],
        "b": ["1e999", "1"],
        "c": ["007", "8"],
    }
    assert '"b"' in notes


def test_conflicting_kinds_are_kept_as_json_and_reported(put, load, run_cli):
    records = [{"box": {"v": value, "n": 1}} for value in (1, "1", [1], {"a": None}, None)]
    table, notes = load(put("a.jsonl", lines(records)))
    assert table["box"].type == pa.struct({"v": pa.json_(), "n": pa.int64()})
    assert '"box.v"' in notes and "JSON text" in notes
    run_cli("convert", "a.jsonl", "a.quire")
    assert run_cli("cat", "a.quire", "--format", "jsonl").stdout == lines(records, separators=",:")


def test_endless_keys_become_maps(put, load):
    records = [{"id": i, "seen": {f"user{i}": i}, f"extra{i}": True} for i in range(50_000)]
    table, notes = load(put("a.jsonl", lines(records)))
    assert table.column_names == ["id", "seen", "_other"] and '"_other"' in notes
    assert table.to_pylist() == [
        {"id": i, "seen": [(f"user{i}", i)], "_other": [(f"extra{i}", True)]} for i in range(50_000)
    ]


def test_a_key_may_be_common_in_one_file_and_rare_in_another(put, load):
    endless = [{"id": i, f"key{i}": "x" * 100} for i in range(40_000)]
    put("a.jsonl", lines([{"id": 0, "size": 1}] * 10_000))
    put("b.jsonl", lines([{"id": 0, "size": "large"}, *endless]))
    table, _ = load("a.jsonl", "b.jsonl")
    assert table["_other"][9_999:10_001].to_pylist() == [[("size", "1")], [("size", '"large"')]]


def test_iso_times_are_typed_where_that_loses_nothing(put, load):
    columns = {
        "zoned": ["1970-01-01T02:00:00.000000001+02:00", "1970-01-01T00:00:00Z"],
        "day": ["2025-03-04", None],
        "mixed": ["2025-03-04T10:00:00", "2025-03-04T10:00:00Z"],
        "fine": ["2025-03-04T10:00:00.0000000001Z", None],
        "far": ["9999-03-04T10:00:00.000000001Z", None],
        "spelled": ["03/14/2025", None],
    }
    table, _ = load(put("a.jsonl", lines(pa.table(columns).to_pylist())))
    typed = {
        "zoned": pa.array([1, 0], pa.timestamp("ns", "UTC")),
        "day": [dt.date(2025, 3, 4), None],
    }
    assert table == pa.table(columns | typed)


BAD = [
    b'{"a":1,"b":"x"',
    b'{"a":1,"b":"x',
    b'{"a":1,"b":"x"}}',
    b'{"a":1,"b":"x",}',
    b'{"a":01,"b":"x"}',
    b'{"a":1.,"b":"x"}',
    b'{"a":-,"b":"x"}',
    b'{"a":,"b":"x"}',
    b'{"a":1 2,"b":"x"}',
    b'{"a":nul,"b":"x"}',
    b'{"a":truex,"b":"x"}',
    b'{"a":1,"b":"x":2}',
    b'{"a":1,"b":"\t"}',
    b'{"a":1,"b":"\\q"}',
    b'{"a":1,"b":"\\ud800"}',
    b'{"a":[1},"b":"x"}',
    b"[INFO] starting",
    b"42",
    b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}",
]
GOOD = b'{"a":1,"b":"x"}\n'


def test_a_malformed_line_stops_the_run_with_its_number(put, refusal):
    put("first.jsonl", GOOD)
    put("second.jsonl", GOOD * MANY * 2 + b"\n" + BAD[0] + b"\n" + GOOD)
    assert f"second.jsonl, line {MANY * 2 + 2}:" in refusal("first.jsonl", "second.jsonl")
    assert "line 3: malformed" in refusal(put("a.json", '[{"a":\n1},\n{"a":x}]'))
    assert "cut short" in refusal(put("b.json", '[{"a":1},\n{"a":2}'))
    assert "line 2: malformed" in refusal(put("d.json", '[{"a":1},\n{"a":2,\n{"a":3}]'))
    message = refusal(put("c.jsonl", GOOD + b'{"a":1,"b":"\xe9"}\n'))
    assert "line 2:" in message and "--encoding" in message


def test_rejects_are_set_aside_and_counted(put, load, tmp_path):
    name = put("a.jsonl", b"".join(bad + b"\n" + GOOD for bad in BAD))
    table, notes = load(name, "--rejects", "bad.txt")
    assert table.to_pylist() == [{"a": 1, "b": "x"}] * len(BAD)
    assert (tmp_path / "bad.txt").read_bytes().splitlines() == BAD
    assert f"{len(BAD)} bad lines" in notes


def test_the_mark_of_a_rejected_line_does_not_spoil_the_next(put, load):
    mark = "\ufeff".encode()
    name = put("a.jsonl", GOOD + mark + b"x\n" + mark + GOOD)
    table, _ = load(name, "--rejects", "bad.txt")
    assert table.to_pylist() == [{"a": 1, "b": "x"}] * 2


def test_rejects_never_replace_an_input(put, refusal):
    name = put("a.jsonl", GOOD + b"x\n")
    assert "--rejects" in refusal(name, "--rejects", name, "--force", code=2)
    assert "--rejects" in refusal(name, "--rejects", f"./{name}", "--force", code=2)


def test_deep_values_come_back(put, run_cli):
    text = '{"a":' + '[{"b":' * 200 + "1" + "}]" * 200 + "}\n"
    assert "nests too deeply" in run_cli("convert", put("a.jsonl", text), "a.quire").stderr
    assert run_cli("cat", "a.quire", "--format", "jsonl").stdout == text


def test_a_repeated_key_is_reported(put, load):
    table, notes = load(put("a.jsonl", '{"a":1,"a":2}\n'))
    assert table.to_pylist() == [{"a": 2}] and "twice" in notes


@pytest.mark.parametrize("records, width", [(3_000, 1), (3_000, 70), (MANY, 1)])
def test_a_map_gets_no_key_twice(put, load, records, width):
    endless = [{"id": i, "seen": {f"user{i}": i}, f"extra{i}": i} for i in range(records)]
    between = [(f"key{i}", i) for i in range(width)]
    members = ",".join(f'"{key}":{value}' for key, value in [("z", 1), *between, ("z", 2)])
    last = f'{{"id":0,"seen":{{{members}}},{members}}}\n'
    table, notes = load(put("a.jsonl", lines(endless) + last))
    kept = [*between, ("z", 2)]
    assert table[-1:].to_pylist() == [{"id": 0, "seen": kept, "_other": kept}]
    assert notes.count("drops 1 value") == 2


def test_an_endless_record_is_refused(put, refusal):
    spaces = pa.compress(b" " * 2**24, "zstd", asbytes=True)
    start = pa.compress(GOOD + b'{"a":', "zstd", asbytes=True)
    assert "line 2: a record is longer" in refusal(put("a.jsonl.zst", start + spaces * 64))
