"""The Python interface: what it takes, what it raises, and how it shares the interpreter."""

import datetime
import decimal
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import quire

ROWS = {"id": [1, 2, 3], "name": ["a", None, "it's"]}


def run_python(code):
    environment = os.environ | {"PYTHONPATH": os.path.dirname(os.path.dirname(quire.__file__))}
    return subprocess.check_output([sys.executable, "-c", code], env=environment, timeout=60)


def test_writes_whatever_holds_rows(stored, duck):
    table = pa.table(ROWS)
    sql = "FROM (VALUES (1, 'a'), (2, NULL), (3, 'it''s')) v(id, name)"
    makers = [
        lambda: ROWS,
        lambda: table,
        table.to_pylist,
        lambda: iter(table.to_pylist()),
        lambda: table.to_batches()[0],
        lambda: table.to_reader(1),
        lambda: (table.slice(row, 1) for row in range(3)),
        lambda: pd.DataFrame(ROWS),
        lambda: pl.DataFrame(ROWS),
        lambda: pl.LazyFrame(ROWS),
        lambda: duck.sql(sql),
        lambda: duck.execute(sql),
        lambda: stored(table),
    ]
    for make in makers:
        assert stored(make()).read().to_pydict() == ROWS
    assert stored(pl.LazyFrame(ROWS).filter(False)).schema.names == ["id", "name"]


def test_rows_keep_every_key_and_whole_strings(stored):
    rows = [{"tags": ["a", "b"]}, {"tags": None, "name": "xy"}, {"user": {"id": 1}}]
    expected = [dict.fromkeys(["tags", "name", "user"]) | row for row in rows]
    assert stored(rows).read().to_pylist() == expected
    many = ({"id": n, "name": "xy"} if n == 0 else {"id": n} for n in range(70_000))
    assert stored(many).take([0, 69_999]).to_pydict() == {"id": [0, 69_999], "name": ["xy", None]}
    with pytest.raises(TypeError, match="schema changed"):
        stored({"id": n} if n < 70_000 else {"late": n} for n in range(70_001))


def test_python_values_are_not_changed(stored):
    def refilled():
        row = {"id": 1, "tags": [0]}
        for row["tags"][0] in range(3):
            yield row

    assert stored(refilled()).read()["tags"].to_pylist() == [[0], [1], [2]]
    prices = ({"price": 0.5 if n == 0 else 2} for n in range(70_000))
    assert stored(prices).take([0, 69_999])["price"].to_pylist() == [0.5, 2.0]
    with pytest.raises(ValueError, match=str(2**53 + 1)):
        stored({"price": 0.5 if n < 65_536 else 2**53 + 1} for n in range(65_537))
    instant = pd.Timestamp("2025-03-04 10:30:00.000000001", tz="Asia/Tokyo")
    for data in ({"at": [None, instant]}, [{"at": None}, {"at": instant}]):
        assert stored(data).read()["at"][1].value == instant.value
    with pytest.raises(TypeError, match="mixes dates and datetimes"):
        stored([{"at": datetime.date(2025, 3, 4)}, {"at": instant.floor("s")}])


def test_times_are_exact_in_any_container(stored):
    day, noon = datetime.date(2025, 3, 4), datetime.datetime.fromisoformat("2025-03-04 12:00")
    zoned = datetime.time(12, tzinfo=datetime.UTC)
    for data in (
        {"x": iter([day, noon])},
        {"x": [[day], None, [noon]]},
        [{"x": {"at": day}}, {"x": {"at": noon}}],
        pd.DataFrame({"x": [day, noon]}),
        {"x": [zoned]},
    ):
        with pytest.raises(TypeError, match="column 'x'"):
            stored(data)
    assert stored(pd.DataFrame({"x": [day, pd.NaT]})).read()["x"].to_pylist() == [day, None]
    fine = {"at": pd.Timestamp(1001), "took": [pd.Timedelta(1500)]}
    for data in ({"x": [None, fine]}, pd.DataFrame({"x": [None, fine]})):
        read = stored(data).read()["x"][1]
        assert (read["at"].value, read["took"][0].value) == (1001, 1500)


def test_a_dict_among_others_is_a_row_whatever_it_holds(stored):
    rows = [{"tokens": [1, 2], "mask": [1, 0]}, {"tokens": [3], "mask": [1]}]
    assert stored(rows).read().to_pylist() == stored(iter(rows)).read().to_pylist() == rows


def test_pandas_frames_keep_their_index_and_categories(stored):
    size = pd.Categorical(["large", None], ["small", "medium", "large"], ordered=True)
    frame = pd.DataFrame({"size": size, "n": pd.array([1, None], "Int8")}, index=["x", "y"])
    source = stored(frame)
    pd.testing.assert_frame_equal(source.read().to_pandas(), frame)
    pd.testing.assert_frame_equal(pd.DataFrame.from_arrow(source), frame)


def test_take_accepts_any_integers(stored):
    source = stored(ROWS)
    for rows in ([2, 0], (2, 0), range(2, -1, -2), np.array([2, 0], "u1"), pa.array([2, 0])):
        assert source.take(rows, "id").to_pydict() == {"id": [3, 1]}
    assert source.take([np.int64(1)])["id"].to_pylist() == [2]
    for rows in ([True, False], np.array([True]), [1.0], [None]):
        with pytest.raises(TypeError):
            source.take(rows)


def test_row_groups_share_out_the_rows(stored):
    source = stored({"id": range(10)}, row_group_rows=4)
    shares = [source.read(where="id > 0", row_group=group) for group in source.row_groups()]
    assert [share["id"].to_pylist() for share in shares] == [[1, 2, 3], [4, 5, 6, 7], [8, 9]]
    with pytest.raises(IndexError, match="no row group 3"):
        source.read(row_group=(0, 3))


def test_parameters_are_values_and_never_sql(stored):
    instant = pd.Timestamp("2024-05-06 07:08:09.000000001", tz="Asia/Tokyo")
    values = [
        "' OR true --",
        b"\0",
        2**63,
        0.1,
        decimal.Decimal("1.50"),
        datetime.date.min,
        instant,
    ]
    columns = [pa.array([value, None]) for value in values[:2]]
    columns += [pa.array([2**63, 2**63 + 1], pa.uint64())]
    columns += [pa.array([value, None]) for value in values[3:-1]]
    columns += [pa.array([instant.value, instant.value - 1], pa.timestamp("ns", "UTC"))]
    for value, column in zip(values, columns, strict=True):
        source = stored({"id": [0, 1], "x": column})
        assert source.read("id", "x = ?", parameters=[value])["id"].to_pylist() == [0]
        assert source.query("SELECT id FROM t WHERE x = $1", (value,))["id"].to_pylist() == [0]
        assert source.read("id", "x = ?", parameters=[None]).num_rows == 0
    source = stored({"x": [datetime.date(2024, 5, 6)]})
    for value, rows in (np.datetime64("2024-05-06"), 1), (pd.NaT, 0), (pd.NA, 0):
        assert source.read(where="x = ?", parameters=[value]).num_rows == rows
    with pytest.raises(TypeError, match="list or tuple"):
        source.read(where="x = ?", parameters="a")


def test_queries_join_other_sources(stored):
    left, right = stored(ROWS), stored({"id": [3], "size": [7]})
    sql = "SELECT name, size FROM t JOIN sizes USING (id)"
    expected = [{"name": "it's", "size": 7}]
    assert left.query(sql, sources={"sizes": right}).to_pylist() == expected
    assert left.query_batches(sql, sources={"sizes": right.path}).read_all().to_pylist() == expected
    assert "join" in left.explain(sql, sources={"sizes": right})


def test_failures_are_ordinary_exceptions(stored, tmp_path):
    source = stored(ROWS)
    (tmp_path / "text").write_text("not a Quire file" * 10)
    failures = [
        (FileNotFoundError, "absent", lambda: quire.open(tmp_path / "absent")),
        (ValueError, "text", lambda: quire.open(tmp_path / "text")),
        (FileExistsError, "exists", lambda: quire.write(ROWS, source.path)),
        (ValueError, "no column 'nam'", lambda: source.read(["nam"])),
        (ValueError, "strings must be", lambda: source.read(strings="views")),
        (IndexError, "no row 3", lambda: source.take([3])),
        (TypeError, "not int", lambda: stored(7)),
        (TypeError, "quire convert", lambda: stored("rows.csv")),
        (TypeError, "'name' is a single value", lambda: stored({"name": "xy"})),
        (TypeError, "name of a column", lambda: stored(ROWS, index=True)),
        (TypeError, "SQL text", lambda: source.read(where=pl.col("id") > 1)),
        (TypeError, r"such as \[2\]", lambda: source.take(2)),
        (TypeError, "'sorted'", lambda: stored(ROWS, sorted="id")),
        (TypeError, "schema changed", lambda: stored([pa.table({"id": [x]}) for x in (1, "1")])),
        (TypeError, "column 'id'", lambda: stored({"id": [1, "x"]})),
        (TypeError, "as a dict", lambda: stored([(1, "a")])),
        (TypeError, "be a dict", lambda: stored([{"id": 1}, None])),
        (TypeError, "to_frame", lambda: stored(pd.Series([1]))),
        (TypeError, "Object", lambda: stored(pl.DataFrame({"x": [object()]}))),
        (TypeError, "limit must be", lambda: source.read(limit=1e3)),
        (TypeError, "words must be", lambda: source.search(["a"])),
        (TypeError, "needs a limit", lambda: source.search("a", limit=None)),
        (TypeError, "list or tuple", lambda: source.read(where="id = ?", parameters={1})),
        (TypeError, "seconds", lambda: quire.Table(tmp_path / "t").vacuum("7d")),
        (ValueError, "no schema", lambda: stored([])),
        (ValueError, "null", lambda: quire.write(ROWS, f"{tmp_path}/cut\0short")),
    ]
    for kind, message, action in failures:
        with pytest.raises(kind, match=message):
            action()


def test_the_exception_of_a_generator_comes_through(tmp_path):
    def pieces():
        yield pa.table(ROWS)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        quire.write(pieces(), tmp_path / "f.quire")
    assert os.listdir(tmp_path) == []


def test_a_writer_publishes_only_on_success(tmp_path):
    table, path = pa.table(ROWS), tmp_path / os.fsdecode(b"\xff.quire")
    with pytest.raises(ZeroDivisionError), quire.FileWriter(path, table.schema) as writer:
        writer.write(table)
        writer.write(1 / 0)
    assert os.listdir(tmp_path) == []
    with quire.FileWriter(path, table.schema) as writer:
        writer.write(table)
        writer.write(ROWS)
        writer.finish()
    assert len(quire.open(path)) == 6
    with pytest.raises(ValueError, match="has finished"):
        writer.write(table)


@pytest.fixture(params=["query", "query_batches", "batches"])
def endless_query(stored, request):
    """A join that would run for hours, or a filter for minutes, before its first row."""
    source = stored({"k": np.zeros(1_000_000, "i1"), "n": np.arange(1_000_000)})
    if request.param == "batches":
        source = stored({"n": np.arange(2_000_000)}, blocklet_rows=500)
        where = "reverse(upper(repeat(n::VARCHAR, 5000))) = 'x'"
        return lambda: [len(batch) for batch in source.batches(where=where)]
    sql = "SELECT count(*) FROM t a JOIN t b USING (k) WHERE a.n + b.n = 7"
    return lambda: [len(piece) for piece in getattr(source, request.param)(sql)]


def test_other_threads_run_and_ctrl_c_stops_a_query(endless_query):
    def press_ctrl_c():
        time.sleep(0.1)
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press_ctrl_c).start()
    with pytest.raises(KeyboardInterrupt):
        endless_query()
    signal.signal(signal.SIGINT, previous)


def test_a_stream_that_a_signal_stopped_never_passes_for_whole(stored):
    source = stored({"n": np.arange(2_000_000)}, blocklet_rows=500)
    # No row passes, so the signal comes while the stream is at work, and not between two batches.
    stream = source.batches(where="reverse(upper(repeat(n::VARCHAR, 5000))) = 'x'")
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        for _ in stream:
            pass
    with pytest.raises(ValueError, match="interrupted"):
        stream.read_all()


def test_python_exits_while_an_engine_reads_ahead(stored):
    source = stored({"n": np.arange(2_000_000)}, blocklet_rows=100)
    code = f"""
import pyarrow.dataset, quire
source = quire.open({source.path!r})
for stream in source.batches(), source.query_batches("SELECT n FROM t"):
    print(len(pyarrow.dataset.Scanner.from_batches(stream).head(1)))
"""
    assert run_python(code) == b"1\n1\n"


def test_results_and_streams_outlive_their_source(stored):
    source = stored(ROWS)
    table, stream = source.read(strings="view"), source.batches()
    os.remove(source.path)
    del source
    gc.collect()
    assert table.to_pydict() == stream.read_all().to_pydict() == ROWS


def test_a_pickled_source_is_its_path_and_version(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = quire.Table("events")
    table.append(ROWS)
    pickled = pickle.dumps(quire.open("events"))
    table.append(ROWS)
    monkeypatch.chdir("/")
    assert pickle.loads(pickled).read().to_pydict() == ROWS


def test_the_notebook_summary_is_short_and_escaped(stored):
    columns = {"<b>": ["<script>" * 1000], "when": pa.array([2**62], pa.timestamp("s"))}
    source = stored(columns | {f"c{i}": [i] for i in range(100)})
    html = source._repr_html_()
    assert "1 rows, 102 columns" in html and "and 62 more" in html and "&lt;script&gt;" in html
    assert "<script>" not in html and "<b>" not in html and len(html) < 10_000


def test_a_table_shows_its_newest_version_and_may_lie_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    table = quire.Table("~/events")
    assert table._repr_html_() is None
    table.append(ROWS)
    assert f"{tmp_path}/events, version 1: 3 rows" in table._repr_html_()


def test_importing_loads_no_other_package():
    code = "import sys, quire; print({'pyarrow', 'numpy', 'pandas'} & set(sys.modules))"
    assert run_python(code) == b"set()\n"


def test_pandas_row_numbers_are_not_stored(stored, tmp_path):
    frame = pd.DataFrame({"a": [3, 1, 2]}, index=range(10, 13))
    assert stored(frame, sort="a").read().to_pandas().index.tolist() == [0, 1, 2]
    table = quire.Table(tmp_path / "table")
    table.append([frame, frame.iloc[[2, 0, 1]]])
    assert table.open().schema.names == ["a"]


@pytest.mark.parametrize("wrap", [dict, lambda columns: pd.DataFrame(columns, copy=False)])
def test_a_buffer_may_be_filled_again(stored, tmp_path, wrap):
    def pieces():
        buffer = np.zeros(2, "i8")
        for number in range(3):
            buffer[:] = number
            yield wrap({"a": buffer})

    with quire.Table(tmp_path / "table").writer() as writer:
        for piece in pieces():
            writer.write(piece)
    for source in (stored(pieces()), quire.open(tmp_path / "table")):
        assert np.ravel(source.read()["a"].to_pylist()).tolist() == [0, 0, 1, 1, 2, 2]


def test_a_writer_keeps_its_place_across_chdir(tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path)
    with quire.FileWriter("f.quire", pa.table(ROWS).schema):
        monkeypatch.chdir("other")
    assert (tmp_path / "f.quire").exists()


def test_a_pickled_file_is_not_taken_for_its_replacement(stored):
    source = stored({"a": [1, 2]})
    pickled = pickle.dumps(source)
    assert pickle.loads(pickled).read() == source.read()
    quire.write({"a": [1, 3]}, source.path, overwrite=True)
    with pytest.raises(ValueError, match="was replaced"):
        pickle.loads(pickled)
