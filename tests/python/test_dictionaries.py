"""What comes back of Arrow's dictionaries and run ends, whose layout is not what is stored."""

import decimal

import pyarrow as pa
import pytest


def coded(indices, entries, index_type="int8", ordered=False):
    array = pa.DictionaryArray.from_arrays(pa.array(indices, index_type), entries, ordered=ordered)
    return pa.table({"c": array})


def entries_of(table):
    return [chunk.dictionary.to_pylist() for chunk in table["c"].chunks]


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "entries", [["z", "unused", None, "a", "z"], [[2], [], None, [1, None], [2]], [0.0, 1, 2, -0.0]]
)
def test_entries_come_back_exactly(stored, ordered, entries):
    table = coded([3, 0, None] * 100, entries, ordered=ordered)
    source = stored(table)
    assert source.read().equals(table)
    assert entries_of(source.take([1])) == [entries]


def test_the_entries_are_as_the_specification_spells_them(stored):
    with open(stored(coded([0], ["low", None, "high"])).path, "rb") as file:
        assert bytes.fromhex("04 0501036c6f77 0100 06010468696768") in file.read()


def test_ordered_batches_merge_into_one_order(stored):
    batches = [
        coded([0], entries, ordered=True) for entries in (["c"], ["a", "c"], ["a", "b", "c"])
    ]
    table = stored(batches).read()
    assert table["c"].to_pylist() == ["c", "a", "a"]
    assert entries_of(table) == [["a", "b", "c"]]
    with pytest.raises(ValueError, match="column c: .* conflicting orders"):
        stored([*batches, coded([0], ["b", "a"], ordered=True)])


@pytest.mark.parametrize("ordered", [False, True])
def test_narrow_indices_never_overflow(stored, ordered):
    names = [f"{999 - number}" for number in range(500)]
    batches = [
        coded(range(99, -1, -1), names[at : at + 100], ordered=ordered) for at in range(0, 500, 100)
    ]
    expected = pa.concat_tables(batches)["c"].to_pylist()
    source = stored(batches)
    rows = list(range(499, 0, -2))
    for table, values in (source.read(), expected), (source.take(rows), expected[:0:-2]):
        table.validate(full=True)
        assert table.schema == batches[0].schema
        assert table["c"].to_pylist() == values
        assert not ordered or all(each == sorted(each)[::-1] for each in entries_of(table))


def test_many_unordered_entries_come_back_by_value(stored):
    table = coded([70_000, 5, 70_000], [f"entry {i}" for i in range(70_001)], "int32")
    assert entries_of(stored(table).read()) == [["entry 70000", "entry 5"]]


def test_narrow_run_ends_never_overflow(stored):
    runs = pa.RunEndEncodedArray.from_arrays(pa.array([10, 30_000], "int16"), ["a", None])
    table = pa.table({"c": pa.chunked_array([runs] * 3)})
    assert stored(table).read().equals(table)


def test_required_fields_hold_no_null_below_a_null(stored):
    kind = pa.struct([pa.field("n", pa.int8(), nullable=False)])
    source = stored({"c": pa.array([None, {"n": 1}], kind)})
    assert source.read()["c"].chunk(0).field("n").null_count == 0
    assert source.read("c.n")["c.n"].to_pylist() == [None, 1]


def test_malformed_arrays_are_refused_by_column(stored):
    beyond = pa.DictionaryArray.from_arrays(pa.array([2], "int8"), ["a"], safe=False)
    with pytest.raises(ValueError, match="(?i)column.*out of bounds"):
        stored({"c": beyond})
    wide = pa.array([decimal.Decimal(10**30)], pa.decimal128(38, 0))
    with pytest.raises(ValueError, match="column c: a value has more digits"):
        stored({"c": pa.Array.from_buffers(pa.decimal128(5, 0), 1, wide.buffers())})
