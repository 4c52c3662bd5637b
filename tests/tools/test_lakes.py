"""Directories, globs and partitions, in and out."""

import datetime as dt
import json
import signal
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def put_parquet(put):
    def write(name, **columns):
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table(columns), sink)
        return put(name, sink.getvalue().to_pybytes())

    return write


@pytest.mark.parametrize(
    "source", ["lake", "lake/", "lake/*", "lake/*/*/*.parquet", "lake/**/part-*"]
)
def test_paths_become_columns_and_schemas_unify(put, put_parquet, load, source):
    first, second = "lake/day=2025-03-04/shop=007", "lake/day=__HIVE_DEFAULT_PARTITION__/shop=a%2Fb"
    put_parquet(f"{first}/part-0.parquet", id=pa.array([1], pa.int32()), box=[{"w": 1}])
    put_parquet(f"{second}/part-0.parquet", note=["x"], box=[{"h": 2, "w": 3}], id=[2**40])
    for name in (
        "lake/_SUCCESS",
        f"{first}/.part-0.parquet.crc",
        "lake/_temporary/0/part-0.parquet",
    ):
        put(name, "not data")
    assert load(source)[0].to_pylist() == [
        {
            "id": 1,
            "box": {"w": 1, "h": None},
            "note": None,
            "day": dt.date(2025, 3, 4),
            "shop": "007",
        },
        {"id": 2**40, "box": {"w": 3, "h": 2}, "note": "x", "day": None, "shop": "a/b"},
    ]


def test_text_files_are_typed_together(put, load):
    put("in/n=1/a.csv", "id,zip\n1,123\n")
    put("in/n=2/b.csv", "zip;more;id\n007;x;2\n")
    put("in/README", "notes")
    table, notes = load("in")
    assert table.to_pydict() == {
        "id": [1, 2],
        "zip": ["123", "007"],
        "more": [None, "x"],
        "n": [1, 2],
    }
    assert "skipped 1 file" in notes


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_each_file_may_bring_a_new_column(put, put_parquet, load, kind):
    rows = []
    for i in range(30):
        own = [{"id": i, f"c{i}": f"v{n}" if i % 2 else n} for n in range(i % 3 + 1)]
        name = f"lake/day={i + 10}/a.{kind}"
        if kind == "parquet":
            put_parquet(name, **pa.Table.from_pylist(own).to_pydict())
        elif kind == "csv":
            put(name, f"id,c{i}\n" + "".join(f"{i},{row[f'c{i}']}\n" for row in own))
        else:
            put(name, "".join(json.dumps(row) + "\n" for row in own))
        rows += [{f"c{n}": None for n in range(30)} | row | {"day": i + 10} for row in own]
    assert load("lake")[0].to_pylist() == rows


def test_unifying_changes_no_value(put_parquet, refusal):
    put_parquet("a.parquet", v=[2**53 + 1])
    message = refusal("a.parquet", put_parquet("b.parquet", v=["x"]))
    assert '"v"' in message and "a.parquet" in message and "b.parquet" in message
    assert '"v"' in refusal("a.parquet", put_parquet("c.parquet", v=[0.5]))


@pytest.mark.parametrize(
    ("marker", "data", "kind"),
    [("_delta_log/0.json", "k=1", "Delta"), ("metadata/v1.metadata.json", "data/k=1", "Iceberg")],
)
def test_managed_tables_are_refused(put, put_parquet, refusal, marker, data, kind):
    put(f"in/t/{marker}", "{}")
    put_parquet(f"in/t/{data}/a.parquet", id=[1])
    for source in ("in", "in/t", f"in/t/{data}", "in/**/*.parquet"):
        assert kind in refusal(source)


def test_a_glob_follows_links_as_a_shell_does(put, load, tmp_path):
    put("lake/a/part.csv", "id\n1\n")
    put("elsewhere/part.csv", "id\n2\n")
    (tmp_path / "lake/b").symlink_to("../elsewhere")
    assert load("lake/*/part.csv")[0]["id"].to_pylist() == [1, 2]
    assert load("lake/**/part.csv")[0]["id"].to_pylist() == [1]


def test_missing_inputs_are_named(put, refusal):
    put("empty/_SUCCESS", "")
    assert "a.csv: no such file" in refusal("a.csv")
    assert "no data files" in refusal("empty")
    assert "no data files" in refusal("*.csv")
    assert "--from" in refusal(put("a.dat", "a\n1\n"))


def test_a_table_leaves_as_one_snapshot_of_live_rows(put_parquet, run_cli, load, duck, tmp_path):
    keys = ["a", "../up", "x=y/z", "", None, "é %41", ".", "__HIVE_DEFAULT_PARTITION__"]
    rows = {"id": list(range(32)), "key": keys * 4, "n": [1] * 16 + [2] * 16}
    run_cli("append", "t", put_parquet("a.parquet", **rows))
    run_cli("delete", "t", "--where", "id < 4")
    run_cli("convert", "t", "out", "--to", "parquet", "--partition-by", "key,n")
    live = pa.table(rows).slice(4)
    assert load("out")[0].sort_by("id") == live
    theirs = duck.execute(
        "SELECT id, key, n FROM read_parquet(?) ORDER BY id", [f"{tmp_path}/out/**/*.parquet"]
    )
    # DuckDB takes the marker of NULL for NULL even where it is escaped.
    assert [row for row in theirs.fetchall() if row[0] % 8 != 7] == [
        tuple(row.values()) for row in live.to_pylist() if row["id"] % 8 != 7
    ]
    assert {path.name for path in tmp_path.iterdir()} == {"a.parquet", "t", "out"}

    assert (
        "--force"
        in run_cli("convert", "t", "out", "--to", "csv", "--partition-by", "n", code=1).stderr
    )
    run_cli("convert", "t", "out", "--to", "csv", "--partition-by", "n", "--at", 1, "--force")
    assert load("out")[0] == pa.table(rows)


def test_only_an_export_is_replaced(put, refusal):
    put("out/thesis.txt", "mine")
    options = ("--to", "csv", "--partition-by", "a", "--force")
    assert "not empty" in refusal(put("a.csv", "a,b\n1,2\n"), *options, output="out")


def test_formulas_are_counted_once_for_all_partitions(put, run_cli):
    notes = run_cli(
        "convert", put("a.csv", "a,b\n1,=x\n2,=y\n"), "out", "--to", "csv", "--partition-by", "a"
    ).stderr
    assert notes.count("\n") == 1 and "2 cells" in notes


@pytest.mark.parametrize(
    "output", [["a.quire"], ["a.csv"], ["out", "--to", "csv", "--partition-by", "level"]]
)
def test_ctrl_c_leaves_nothing(start_cli, tmp_path, output):
    process = start_cli("generate", "logs", *output, "--rows", 10**10)
    while not process.poll() and len(list((tmp_path / f"/proc/{process.pid}/task").iterdir())) < 3:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == -signal.SIGINT
    assert not list(tmp_path.iterdir())
