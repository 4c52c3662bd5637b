"""Every format gives back what went in, or refuses the column that it cannot hold."""

import datetime as dt
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

local = dt.datetime.fromisoformat

FORMATS = ["quire", "parquet", "arrow", "orc", "csv", "tsv", "jsonl", "json", "csv.gz", "jsonl.zst"]
FLAT = pa.table(
    {
        "n": [-(2**63), 2**53 + 1, None, None],
        "x": [0.1 + 0.2, float("inf"), 2.0, None],
        "text": ["", 'a,"b"\t\r\n', " é\0\x1b ", None],
        "digits": ["1", "2", "3", None],
        "flag": [True, False, None, None],
        "day": [dt.date(1, 1, 1), dt.date(9999, 12, 31), None, None],
        "time": pa.array([1, -(10**18), 10**9, None], pa.timestamp("ns", "UTC")),
    }
)


@pytest.fixture
def put_arrow(put):
    def write(table, name="in.arrow"):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write(table)
        return put(name, sink.getvalue().to_pybytes())

    return write


@pytest.mark.parametrize("extension", FORMATS)
def test_values_come_back(put_arrow, run_cli, load, extension):
    run_cli("convert", put_arrow(FLAT), f"a.{extension}")
    assert load(f"a.{extension}")[0] == FLAT


@pytest.mark.parametrize("name", ["quire", "parquet", "arrow", "orc", "csv", "json"])
def test_formats_pass_through_pipes(put_arrow, run_cli, load, name):
    written = run_cli("convert", put_arrow(FLAT), "-", "--to", name, text=False).stdout
    assert load("-", "--from", name, input=written)[0] == FLAT


@pytest.mark.parametrize("extension", ["csv", "tsv"])
@pytest.mark.parametrize(
    "columns",
    [
        {"a": ["x;y", "x;z", None, "", "u;v"]},
        {"a": ["x,y", "x,z"]},
        {" a ": ["", "x"]},
        {"a;b": ["true"], "c": ["2025-03-04"], "d": ["NaN"], "e": [" 1"]},
        {"a": ["1,234", "5,678"], "b": [0.5, 1.5]},
        {"2024": [None, 1, None], "2025": [None, 2, None]},
    ],
    ids=str,
)
def test_misleading_text_comes_back(put_arrow, run_cli, load, columns, extension):
    run_cli("convert", put_arrow(pa.table(columns)), f"a.{extension}")
    assert load(f"a.{extension}")[0] == pa.table(columns)


def test_large_output_keeps_its_order(run_cli, load):
    tables = []
    for name in ("a.quire", "a.csv", "a.json"):
        run_cli("generate", "logs", name, "--rows", 70_000)
        tables.append(load(name, "--types", "status=int32")[0])
    assert tables[0].num_rows == 70_000 and tables[0] == tables[1] == tables[2]


def test_nested_values_are_json(put_arrow, run_cli):
    table = pa.table(
        {
            "list": [[{"k": 'a"b', "v": None}]],
            "map": pa.array([[(1, 2**64 - 1)]], pa.map_(pa.int8(), pa.uint64())),
            "price": [Decimal("-0.050")],
            "bytes": [b"\0\xff"],
        }
    )
    name = put_arrow(table)
    assert json.loads(run_cli("convert", name, "-", "--to", "jsonl").stdout, parse_float=str) == {
        "list": [{"k": 'a"b', "v": None}],
        "map": {"1": 2**64 - 1},
        "price": "-0.050",
        "bytes": "0x00ff",
    }
    assert run_cli("convert", name, "-", "--to", "csv").stdout.splitlines()[1] == (
        '"[{""k"":""a\\""b"",""v"":null}]","{""1"":18446744073709551615}",-0.050,0x00ff'
    )


def test_formulas_are_guarded_unless_raw(put_arrow, run_cli, load):
    formulas = ["=1+1", "+A1*2", "-2+cmd|x", "@SUM(A1)", "\t=A1"]
    harmless = ["-5", "+1 555", "@name", "a=b", "-"]
    name = put_arrow(pa.table({"=name": formulas + harmless}))
    assert "6 cells" in run_cli("convert", name, "a.csv").stderr
    assert load("a.csv")[0].to_pydict() == {"'=name": [f"'{text}" for text in formulas] + harmless}
    assert run_cli("convert", name, "raw.csv", "--raw").stderr == ""
    assert load("raw.csv")[0].to_pydict() == {"=name": formulas + harmless}


def test_orc_widens_without_loss(put_arrow, run_cli, tmp_path):
    table = pa.table(
        {
            "byte": pa.array([255], pa.uint8()),
            "huge": pa.array([[2**64 - 1]], pa.list_(pa.uint64())),
            "coded": pa.array(["x"]).dictionary_encode(),
            "view": pa.array(["y"], pa.string_view()),
            "time": [local("2025-03-04 01:02:03.000004")],
        }
    )
    run_cli("convert", put_arrow(table), "a.orc")
    assert pyarrow.orc.read_table(tmp_path / "a.orc").to_pylist() == table.to_pylist()


@pytest.mark.parametrize(
    ("output", "values"),
    [
        ("a.orc", pa.array([dt.time(1)])),
        ("a.orc", pa.array([local("9999-01-01")])),
        ("a.orc", pa.array([1], pa.decimal256(50, 0))),
        ("a.parquet", pa.array([(1, 2, 3)], pa.month_day_nano_interval())),
    ],
)
def test_what_a_format_lacks_is_refused_by_column(put_arrow, refusal, output, values):
    assert 'column "odd"' in refusal(put_arrow(pa.table({"odd": values})), output=output)


def test_batches_may_bring_their_own_dictionaries(put_arrow, run_cli, tmp_path):
    chunks = [pa.array(texts).dictionary_encode() for texts in (["a", "b"], ["c", "a"])]
    run_cli("convert", put_arrow(pa.table({"k": pa.chunked_array(chunks)})), "a.arrow")
    assert pa.ipc.open_file(tmp_path / "a.arrow").read_all()["k"].to_pylist() == list("abca")


def test_int96_timestamps_never_wrap(load, refusal, tmp_path):
    def write(name, **columns):
        pq.write_table(
            pa.table(columns),
            tmp_path / name,
            use_deprecated_int96_timestamps=True,
            store_schema=False,
        )
        return name

    far, near = (
        [local("0001-01-01"), local("9999-12-31 00:00:00.000001")],
        [local("2025-01-01")],
    )
    fine = pa.array([1, 2], pa.timestamp("ns"))
    assert load(write("far.parquet", t=[far]))[0]["t"].to_pylist() == [far]
    assert load(write("fine.parquet", t=fine))[0]["t"].combine_chunks() == fine
    assert "INT96" in refusal(write("both.parquet", t=far, u=fine))
    files = write("a.parquet", t=near), write("b.parquet", t=far)
    assert load(*files)[0]["t"].to_pylist() == near + far
    assert '"t"' in refusal("fine.parquet", "b.parquet")


@pytest.mark.parametrize("extension", ["parquet", "arrow", "orc", "quire"])
def test_a_truncated_input_is_named(put, put_arrow, run_cli, refusal, tmp_path, extension):
    name = f"a.{extension}"
    run_cli("convert", put_arrow(FLAT), name)
    assert name in refusal(put(name, (tmp_path / name).read_bytes()[:-30]))


def test_an_extension_of_a_union_goes_into_arrow(stored, run_cli, tmp_path):
    members = [pa.array([1, 2]), pa.array(["a", "b"])]
    union = pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), members)
    rows = pa.table({"x": pa.opaque(union.type, "shape", "test").wrap_array(union), "n": [3, 4]})
    run_cli("convert", stored(rows).path, "out.arrow")
    assert pa.ipc.open_file(tmp_path / "out.arrow").read_all().to_pylist() == rows.to_pylist()


@pytest.mark.parametrize(
    ("kind", "fits", "expected", "changed"),
    [
        ("date", local("2025-03-04"), dt.date(2025, 3, 4), local("2025-03-04 10:30")),
        ("decimal(4,2)", 1.15, Decimal("1.15"), 1.155),
        ("bool", 1, True, 5),
        ("int8", 2.0, 2, 2.5),
    ],
)
def test_a_given_type_changes_no_typed_value(
    load, refusal, tmp_path, kind, fits, expected, changed
):
    pq.write_table(pa.table({"x": [fits, None]}), tmp_path / "a.parquet")
    assert load("a.parquet", "--types", f"x={kind}")[0]["x"].to_pylist() == [expected, None]
    pq.write_table(pa.table({"x": [fits, changed]}), tmp_path / "a.parquet")
    assert 'column "x"' in refusal("a.parquet", "--types", f"x={kind}")
