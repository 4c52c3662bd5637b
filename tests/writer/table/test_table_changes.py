"""What each change to a table promises."""

import os
import pickle
import time
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import quire


@pytest.fixture
def table(tmp_path):
    return quire.Table(tmp_path / "t")


def column(table, name="a"):
    return table.open().read()[name].to_pylist()


def files(table, pattern="*"):
    return {path.name for path in Path(table.path).glob(pattern) if path.is_file()}


def all_bytes(table):
    return b"".join(path.read_bytes() for path in Path(table.path).rglob("*") if path.is_file())


def manifest(table, version):
    return Path(table.path, "_versions", f"{version:020}.manifest")


def labels(index_type=None):
    return pa.dictionary(index_type or pa.int8(), pa.string())


MOMENT = datetime.fromisoformat("2026-01-02T03:04:05Z")
WIDENINGS = [
    (pa.int8(), -5, pa.int64(), 2**62, pa.int64()),
    (pa.int64(), 2**62, pa.uint32(), 2**32 - 1, pa.int64()),
    (pa.uint8(), 255, pa.int8(), -1, pa.int16()),
    (pa.int32(), 2**31 - 1, pa.float32(), 0.5, pa.float64()),
    (pa.null(), None, pa.list_(pa.string()), ["x"], pa.list_(pa.string())),
    (pa.string(), "x", pa.null(), None, pa.string()),
    (pa.string(), "x", pa.string_view(), "y" * 20, pa.string()),
    (pa.string_view(), "x" * 20, labels(), "y", pa.string_view()),
    (labels(), "x", pa.large_string(), "y", labels(pa.int32())),
    (labels(), "x", pa.string_view(), "y", labels(pa.int32())),
    (labels(), "x", labels(pa.int16()), "y", labels(pa.int16())),
    (
        pa.decimal128(5, 1),
        Decimal("1234.5"),
        pa.decimal128(4, 3),
        Decimal("1.234"),
        pa.decimal128(7, 3),
    ),
    (
        pa.timestamp("s", "UTC"),
        MOMENT,
        pa.timestamp("us", "+02:00"),
        MOMENT,
        pa.timestamp("us", "UTC"),
    ),
    (pa.list_(pa.int8()), [1], pa.large_list(pa.int32()), [2**20], pa.list_(pa.int32())),
    (pa.list_view(pa.int8()), [1], pa.list_(pa.int32()), [2**20], pa.list_view(pa.int32())),
    (pa.list_(pa.int8()), [1], pa.list_view(pa.int8()), [2, 3], pa.list_(pa.int8())),
    (
        pa.map_(pa.string(), pa.int8()),
        [("k", 1)],
        pa.map_(pa.string(), pa.int16()),
        [("k", 300)],
        pa.map_(pa.string(), pa.int16()),
    ),
]


@pytest.mark.parametrize(("old_type", "old", "new_type", "new", "wide"), WIDENINGS, ids=str)
def test_lossless_widening(table, old_type, old, new_type, new, wide):
    table.append({"a": pa.array([old, None], old_type)})
    table.append({"a": pa.array([new], new_type)})
    assert table.info().schema.field("a").type == wide
    assert column(table) == [old, None, new]
    table.compact()
    assert column(table) == [old, None, new]


def test_pandas_sees_a_widened_column(table):
    table.append(pd.DataFrame({"a": pd.array([1], dtype="Int8")}))
    table.append(pd.DataFrame({"a": [1000]}))
    assert list(table.open().read().to_pandas()["a"]) == [1, 1000]


def test_structs_gain_fields_and_filters_see_widened_values(table):
    table.append({"s": [{"x": 1}], "n": pa.array([200], pa.uint8())}, index=["n", "s.x"])
    table.append({"s": [{"y": "b", "x": 2}], "n": [-200]})
    assert column(table, "s") == [{"x": 1, "y": None}, {"x": 2, "y": "b"}]
    for where in ["n = 200", "n > 0", "s.y IS NULL", "s.x = 1"]:
        assert table.open().read(where=where)["n"].to_pylist() == [200], where


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (pa.int64(), pa.float64()),
        (pa.uint64(), pa.int8()),
        (pa.int64(), pa.string()),
        (pa.string(), pa.binary()),
        (pa.timestamp("s"), pa.timestamp("s", "UTC")),
        (pa.list_(pa.int8()), pa.list_(pa.string())),
    ],
    ids=str,
)
def test_a_mismatch_names_both_types_and_changes_nothing(table, old, new):
    table.append({"a": pa.nulls(1, old)})
    before = all_bytes(table)
    with pytest.raises(TypeError) as error:
        table.append({"b": [1], "a": pa.nulls(1, new)})
    assert f"'a' is {old} in the table and {new} in the new rows" in str(error.value)
    assert all_bytes(table) == before


def test_a_finer_unit_is_refused_if_old_times_would_not_fit(table):
    table.append({"a": pa.array([[2**40]], pa.list_(pa.timestamp("s")))})
    with pytest.raises(TypeError, match="outside the range of timestamp.ns."):
        table.append({"a": pa.array([[1]], pa.list_(pa.timestamp("ns")))})
    assert len(files(table)) == 1


def test_options_are_remembered_through_a_rename(table):
    table.append({"a": [1, 2], "b": ["x", "y"]}, sort="a desc", text="b", key="b")
    table.alter(rename={"a": "b", "b": "a"})
    table.append({"b": [3, 4], "a": ["z", "x"]})
    info = table.info()
    assert (info.sort, info.text, info.key) == (["b desc"], ["a"], ["a"])
    assert column(table, "b") == [2, 4, 3]
    for options, message in [
        ({"sort": "a"}, "compact can change"),
        ({"key": "b"}, "cannot change"),
    ]:
        with pytest.raises(ValueError, match=message):
            table.append({"b": [5], "a": ["w"]}, **options)
    with pytest.raises(ValueError, match="part of the table's key"):
        table.alter(drop="a")


def test_a_column_that_is_all_null_so_far_can_have_indexes(table):
    table.append({"a": [None], "b": [[]]}, text=["a", "b"], index="a")
    table.append({"a": ["red fox"], "b": [["hen"]]})
    assert table.open().read(where="match(a, 'fox') AND match(b, 'hen')").num_rows == 1


def test_a_dropped_column_does_not_return_with_its_name(table):
    table.append({"a": [1], "b": [2]}, index="b")
    table.alter(drop="b")
    table.append({"a": [3], "b": ["new"]})
    assert column(table, "b") == [None, "new"]
    assert table.info().index == []


def test_a_producer_can_retry_and_resume(table):
    results = [table.append({"a": [n]}, producer="p", sequence=n).committed for n in (0, 0, 5, 3)]
    assert results == [True, False, True, False]
    table.append({"a": [1]}, producer="q", sequence=1)
    table.purge()
    assert table.info().producers == {"p": 5, "q": 1}
    assert column(table) == [0, 5, 1]


@pytest.mark.parametrize("key_type", [pa.int16(), pa.string_view(), labels(), pa.date32()], ids=str)
@pytest.mark.parametrize("sort", [None, "v desc"])
def test_the_last_row_with_a_key_wins(table, key_type, sort):
    def rows(keys, values):
        keys = [str(key) for key in keys] if "string" in str(key_type) else keys
        return pa.table({"k": pa.array(keys, key_type), "v": values})

    table.append(rows([1, 2, 3], [10, 20, 30]), key="k", sort=sort)
    # The small bound splits the input, so that duplicates also meet across segments.
    change = table.append([rows([2, 4, 2], [21, 40, 22]), rows([4], [41])], row_group_bytes=16)
    assert (change.operation, change.rows_added, change.rows_deleted) == ("upsert", 2, 1)
    assert sorted(column(table, "v")) == [10, 22, 30, 41]
    with pytest.raises(ValueError, match="NULL in the key column 'k'"):
        table.append({"v": [1]})


def test_an_upsert_of_many_keys(table):
    table.append({"k": range(0, 400_000, 2), "v": [0] * 200_000}, key="k")
    assert table.append({"k": range(150_000), "v": [1] * 150_000}).rows_deleted == 75_000
    assert table.open().read(where="v = 0 AND k < 150000").num_rows == 0


def test_a_delete_writes_only_bitmaps_and_no_predicate(table):
    table.append({"a": range(10_000)})
    table.append({"a": [-1, -2]})
    segments = files(table)
    change = table.delete("a % 2 = 1 OR a < 0 OR CAST(a AS VARCHAR) = ?", ["unheard-of"])
    assert (change.rows_deleted, change.rows, change.segments) == (5002, 5000, 1)
    assert [Path(name).suffix for name in files(table) - segments] == [".deletes"]
    assert b"unheard-of" not in all_bytes(table)
    assert not table.delete("a = 1").committed
    with pytest.raises(ValueError, match="needs a predicate"):
        table.delete(" ")


def test_scores_leave_deleted_rows_out(table, stored):
    texts = ["red fox", "red red hen", "blue fox in the long grass", "red", None, "fox"]
    table.append({"id": range(3), "m": texts[:3]}, text="m")
    table.append({"id": range(3, 6), "m": texts[3:]})
    table.delete("id IN (2, 3)")
    sql = "SELECT id, score() AS s FROM t WHERE match(m, 'red OR fox') ORDER BY id"
    assert table.open().query(sql) == stored(table.open().read()).query(sql)


def test_small_segments_merge_by_themselves_in_order(table):
    for start in range(0, 93_000, 3000):
        table.append({"a": range(start, start + 3000)})
    assert table.history(1)[0].segments == 3
    assert column(table) == list(range(93_000))


def test_compaction_sorts_across_files_and_changes_indexes(table):
    for start in range(3):
        table.append({"a": range(start, 900, 3), "b": ["x"] * 300}, sort="a", text="b")
    assert table.compact(segment_rows=400, index="a", drop_index="b").segments == 3
    assert column(table) == list(range(900))
    assert (table.info().index, table.info().text) == (["a"], [])
    # Segments that are already in their place stay.
    before = files(table)
    table.append({"a": [850]})
    table.compact(segment_rows=400)
    assert len(files(table) - before) == 2
    assert not table.compact(segment_rows=400).committed
    table.compact(sort="a desc")
    assert column(table) == sorted([*range(900), 850], reverse=True)


def test_vacuum_counts_from_when_a_version_was_superseded(table):
    table.append({"a": [1]})
    table.append({"a": [2]}, replace=True)
    foreign = {"notes.txt", "mine.quire", "1-2.quire"}
    for name in foreign:
        Path(table.path, name).write_text("mine")
    assert table.vacuum() == quire.Cleanup(2, 0, 0, [], 0)
    time.sleep(0.05)
    between = time.time()
    time.sleep(0.05)
    table.append({"a": [3]}, replace=True)
    keep = time.time() - between
    planned = table.vacuum(0, dry_run=True)
    assert (planned.versions_removed, len(planned.files_removed), len(files(table))) == (3, 2, 6)
    if table.vacuum(keep).versions_removed == 1:  # A stalled machine may have aged the next too.
        assert table.open(2).read()["a"].to_pylist() == [2]
    with pytest.raises(ValueError, match="version 1 was removed"):
        table.open(1)
    table.vacuum(0)
    assert len(files(table) - foreign) == 1 and foreign < files(table)


def test_a_reader_keeps_its_snapshot(table):
    table.append({"a": range(5000)})
    table.delete("a % 2 = 0")
    source = table.open()
    table.delete("true")
    table.purge()
    assert not files(table)
    assert source.read()["a"].to_pylist() == list(range(1, 5000, 2))


def dictionaries_within_others():
    """Three rows of each, of which only the first has the entry SECRET."""
    names = pa.array(["SECRET", "b", "b"]).dictionary_encode()
    required = pa.field("name", names.type, nullable=False)
    absent = pa.array([False, True, False])
    tags = pa.array([0, 1, 0], pa.int8())
    return [
        pa.ListArray.from_arrays([0, 1, 2, 3], names),
        pa.StructArray.from_arrays([names], fields=[required], mask=absent),
        pa.FixedSizeListArray.from_arrays(names, type=pa.list_(required, 1), mask=absent),
        pa.DictionaryArray.from_arrays([0, 1, 1], pa.StructArray.from_arrays([names], ["name"])),
        pa.UnionArray.from_sparse(tags, [names, pa.array([1, 2, 3])]),
    ]


@pytest.mark.parametrize("values", dictionaries_within_others())
def test_a_purge_erases_entries_at_any_depth(table, values):
    table.append({"id": [0, 1, 2], "a": values})
    table.delete("id = 0")
    assert b"SECRET" in all_bytes(table)
    table.purge()
    assert b"SECRET" not in all_bytes(table)
    assert column(table) == values[1:].to_pylist()


def test_input_without_columns_changes_none(table):
    schema = pa.schema([pa.field("a", pa.int64(), nullable=False)])
    with pytest.raises(ValueError, match="at least one column"):
        table.append(pa.table({}))
    table.append(pa.table({"a": [1]}, schema))
    assert not table.append(pa.table({})).committed
    assert table.append(pa.table({}), producer="hourly", sequence=7).committed
    with pytest.raises(ValueError, match="rows have no columns"):
        table.append(pa.table({"a": [2]}).select([]))
    assert table.open().read().equals(pa.table({"a": [1]}, schema))


def test_a_column_without_a_type_takes_any_index(table, tmp_path):
    rows = pa.table({"a": [None], "b": [{"label": None, "n": 1}]})
    options = {"index": "a", "text": ["a", "b.label"], "network": "a"}
    quire.write(rows, tmp_path / "nulls.quire", **options)
    assert quire.open(tmp_path / "nulls.quire").read().equals(rows)
    table.append(rows, **options)
    table.append({"a": ["10.0.0.0/8"], "b": [{"label": "red fox"}]})
    assert table.open().search("fox")["a"].to_pylist() == ["10.0.0.0/8"]


def test_a_purge_leaves_no_trace(table):
    def rows(names, notes):
        order = pa.array(["zz-last", "SECRET", "aa-first"])
        grade = pa.DictionaryArray.from_arrays([0, 1, 2][-len(names) :], order, ordered=True)
        return pa.table({"name": names, "grade": grade, "HIDDEN": notes})

    table.append(rows(["b", "SECRET", "c"], ["PRIVATE"] * 3), index="name", text="name")
    table.append(rows(["d"], ["PRIVATE"]))
    table.write_segments(rows(["SECRET"], ["PRIVATE"]))
    Path(table.path, ".00.quire-tmp").write_text("SECRET")
    table.delete("name = 'SECRET'")
    table.alter(drop="HIDDEN")
    traces = [b"SECRET", b"secret", b"PRIVATE", b"HIDDEN"]
    assert all(trace in all_bytes(table) for trace in traces)
    assert table.purge().segments_rewritten == 2
    assert not any(trace in all_bytes(table) for trace in traces)
    assert table.open().read()["grade"].chunk(0).dictionary.to_pylist() == ["zz-last", "aa-first"]
    assert [change.operation for change in table.history()] == ["purge"]
    untouched = files(table)
    table.append({"name": ["e", "f"]})
    table.delete("name = 'e'")
    assert table.purge().segments_rewritten == 1 and untouched < files(table)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:99] + b"?" + data[100:]]
)
def test_a_damaged_manifest_is_an_error_that_restore_mends(table, damage):
    for number in range(3):
        table.append({"a": [number]})
    manifest(table, 3).write_bytes(damage(manifest(table, 3).read_bytes()))
    for action in [table.open, table.purge, table.vacuum, lambda: table.append({"a": [9]})]:
        with pytest.raises(ValueError, match="damaged.*last good version is 2"):
            action()
    assert table.open(2).num_rows == 2
    assert table.restore(2).version == 4
    assert [change.operation for change in table.history(2)] == ["damaged", "restore"]
    table.vacuum(0)
    assert column(table) == [0, 1]


def test_lost_manifests_and_damaged_bitmaps_are_noticed(table):
    for number in range(9):
        table.append({"a": range(number * 2000, number * 2000 + 2000)}, merge=False)
    for lost in [4, 8, 1]:
        manifest(table, lost).unlink()
        assert table.open().version == 9
    table.delete("a % 2 = 0")
    os.truncate(next(Path(table.path).glob("*.deletes")), 100)
    with pytest.raises(ValueError, match=r"\.deletes: damaged"):
        table.open().read()


def test_drafts(table, tmp_path):
    workers = [pickle.loads(pickle.dumps(table)) for _ in range(2)]
    drafts = [
        workers[0].write_segments({"a": [1]}),
        workers[1].write_segments({"b": [2], "a": [3]}),
    ]
    assert table.info() is None
    assert table.commit(drafts).version == 1
    assert table.open().read().to_pylist() == [{"a": 1, "b": None}, {"a": 3, "b": 2}]
    table.compact()
    for repeated in [drafts[1:], [table.write_segments({"a": [5]})] * 2]:
        with pytest.raises(ValueError, match="committed twice"):
            table.commit(repeated)
    stalled = table.write_segments({"a": [4]})
    with pytest.raises(FileNotFoundError):
        quire.Table(tmp_path / "other").commit([stalled])
    table.vacuum(0)
    with pytest.raises(FileNotFoundError, match="must be written again"):
        table.commit([stalled])


def test_only_an_empty_directory_becomes_a_table(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for path, message in [(tmp_path, "not empty"), (tmp_path / "notes.txt", "is a file")]:
        with pytest.raises(ValueError, match=message):
            quire.Table(path).append({"a": [1]})
    assert os.listdir(tmp_path) == ["notes.txt"]


def test_the_streaming_writer(table):
    with table.writer(key="a", producer="p", commit_interval=0.01) as writer:
        writer.write({"a": [1, 2]}, 1)
        deadline = time.monotonic() + 60
        while table.info() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        assert column(table) == [1, 2]
        with pytest.raises(TypeError, match="'a' is int64"):
            writer.write({"a": ["text"]}, 2)
        with pytest.raises(ValueError, match="NULL"):
            writer.write({"a": [None, 3]}, 2)
        writer.write({"a": [9]}, 1)
        writer.write({"a": [2], "b": ["x"]}, 2)
    assert table.open().read().to_pylist() == [{"a": 1, "b": None}, {"a": 2, "b": "x"}]
    assert table.info().producers == {"p": 2}


def test_a_writer_skips_what_its_twin_has_sent_and_commits_when_dropped(table):
    old, new = (table.writer(producer="p", commit_interval=3600) for _ in range(2))
    for sequence in range(4):
        new.write({"a": [sequence]}, sequence)
    for sequence in range(2):
        old.write({"a": [sequence]}, sequence)
    old.flush()
    del new
    assert column(table) == [0, 1, 2, 3]


def test_a_writer_follows_an_alter(table):
    with table.writer() as writer:
        writer.write({"a": [1], "b": [2]})
        writer.flush()
        table.alter(drop="b")
        writer.write({"a": [3], "b": ["text"]})
    assert column(table, "b") == [None, "text"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("sort", [None, "n"])
def test_segments_merge_whose_labels_outnumber_their_index_type(table, ordered, sort):
    names = [f"label {n}" for n in range(550)]
    for start in range(0, 550, 50):
        entries = names[start : start + 50]
        codes = pa.array(range(50), pa.int8())
        rows = pa.DictionaryArray.from_arrays(codes, entries, ordered=ordered)
        table.append({"a": rows, "n": range(start, start + 50)}, sort=sort)
    assert table.compact().segments == 1
    assert column(table) == names


def test_a_compaction_of_more_than_its_memory(table, rng):
    numbers = rng.sample(range(60_000), k=60_000)
    for start in range(0, 60_000, 20_000):
        table.append({"a": numbers[start : start + 20_000]})
    table.delete("a % 10 = 0")
    table.compact(sort="a", row_group_bytes=50_000)
    assert column(table) == [n for n in range(60_000) if n % 10]


def test_an_earlier_damaged_version_names_the_last_good_one(table):
    for number in range(4):
        table.append({"a": [number]})
    manifest(table, 2).write_bytes(b"")
    manifest(table, 3).write_bytes(b"junk")
    for version in [2, 3]:
        with pytest.raises(ValueError, match="damaged.*last good version is 1"):
            table.open(version)
    assert column(table) == [0, 1, 2, 3]
