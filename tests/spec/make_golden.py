"""Writes the golden files that are missing, each beside its rows: `python tests/spec/make_golden.py`.

A released golden file is never written again. A new encoding or feature gets a new one.
"""

import math
import random
import shutil
import tempfile
import uuid
from decimal import Decimal
from functools import partial
from pathlib import Path

import pyarrow as pa

import quire

GOLDEN = Path(__file__).with_name("golden")
WORDS = ["disk", "full", "connection", "timeout", "Straße", "東京", "retry", "served", "of", "the"]


def sentence(rng, words=WORDS, most=9):
    return " ".join(rng.choices(words, k=rng.randint(1, most)))


def numbers(rng):
    """Every encoding of numbers, with two full vectors and a rest."""
    rows = range(2200)

    def column(value, kind):
        return pa.array([value(i) for i in rows], kind)

    return {
        "constant": column(lambda _: -7, pa.int16()),
        "plain": column(lambda _: rng.getrandbits(8), pa.uint8()),
        "packed8": column(lambda _: rng.getrandbits(3) - 4, pa.int8()),
        "packed16": column(lambda _: rng.getrandbits(11), pa.uint16()),
        "packed32": column(lambda _: 1000 * rng.getrandbits(19), pa.int64()),
        "packed64": column(lambda _: rng.getrandbits(35), pa.uint64()),
        "listed": column(lambda i: rng.getrandbits(25 if i % 97 == 0 else 6), pa.int32()),
        "bitmap": column(lambda i: rng.getrandbits(25 if i % 4 == 0 else 3), pa.uint32()),
        "sparse": column(lambda i: rng.getrandbits(30) if i % 9 == 0 else 0, pa.int64()),
        "delta": column(lambda i: 10**15 + 1000 * i + rng.getrandbits(4), pa.timestamp("us")),
        "runs": column(lambda i: (i // 150) * 7919 % 1000, pa.int32()),
        "codes": column(lambda _: 3 ** rng.randrange(39), pa.int64()),
        "alp": column(lambda i: rng.random() if i % 200 == 0 else rng.randrange(9999) / 100, "f8"),
        "alp32": column(lambda _: rng.randrange(9999) / 10, pa.float32()),
        "split": column(lambda _: rng.gauss(0, 1e-30), pa.float64()),
        "split32": column(lambda _: rng.gauss(0, 1e-9), pa.float32()),
        "nulls": column(lambda i: None if i % 3 == 0 else i % 7 == 0, pa.bool_()),
    }, {}


def sequences(rng):
    """The encodings of numbers that need a longer column."""
    timetable = [rng.getrandbits(15) for _ in range(211)]
    return {
        "curve": [math.sin(1 + i / 3000) for i in range(5000)],
        "timetable": pa.array([timetable[i % 211] for i in range(5000)], pa.int16()),
        "coin": [rng.random() < 0.1 for _ in range(5000)],
        "die": [rng.randrange(5) for _ in range(5000)],
        "bell": [int(rng.lognormvariate(5, 1.5)) for _ in range(5000)],
        "numbering": [i // 8 * 32 + i % 8 for i in range(5000)],
    }, {}


def extremes(rng):
    """Coded tops with the most joins, in wide lanes and beside a bitmap of patches, and front-coded
    text that is longer than its values."""

    def column(value, count):
        return pa.array([value(i) if i < count else None for i in range(17_001)])

    def skewed(i, patch_every, patch_bits):
        if i % patch_every == 0:
            return rng.getrandbits(patch_bits)
        return int(rng.expovariate(0.7)) * 19 % 32 << 9 | rng.getrandbits(9)

    letters = "ghijklmnopqrstuvwxyz"
    return {
        "eight": column(lambda _: rng.random() < 0.1, 17_001),
        "listed": column(lambda i: skewed(i, 90, 50), 2100),
        "bitmap": column(lambda i: skewed(i, 7, 30), 2100),
        "short": column(lambda i: letters[i // 400] + letters[i // 20 % 20] + letters[i % 20], 900),
    }, {}


def strings(rng):
    """The encodings of byte strings that small chunks get."""
    rows = range(400)
    return {
        "random": [rng.randbytes(rng.randrange(9)) for _ in rows],
        "prose": [sentence(rng) for _ in rows],
        "paths": [f"usr/share/doc/package-{i // 9}/chapter-{i}.html" for i in rows],
        "ids": [str(uuid.UUID(int=rng.getrandbits(128))) for _ in rows],
        "runs": [f"{max(i, 150) * 7919 % 1000} of the day" for i in rows],
        "codes": [rng.choice([*WORDS, None, ""]) for _ in rows],
        "wide": pa.array([Decimal(rng.getrandbits(20) - 999) for _ in rows], pa.decimal128(30, 2)),
    }, {}


def codecs(rng):
    """Chunks large enough for a trial of codecs, in which zstd saves too little."""
    rows = range(300)

    def noise(length):
        return bytes(rng.choices(range(255), k=length))

    start, end = noise(900), b"=" * 900
    return {
        "lz4": [noise(90) + end for _ in rows],
        "front": [start + noise(600 if i == 7 else 12) for i in rows],
        "front_lz4": [end + noise(24) + start[:20] for _ in rows],
    }, {}


def tokens(rng):
    """Enough text to learn tokens from."""
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(9, 15))) for _ in range(40)]
    return {"text": [sentence(rng, words, 30) for _ in range(5400)]}, {}


def shared(rng):
    """Columns that share a stream of codes."""
    hosts = [rng.randrange(40) for _ in range(33_000)]
    return {
        "host": [f"host-{host}" for host in hosts],
        "service": [f"service-{host // 2}" for host in hosts],
        "rack": [None if host == 3 else host * 7 for host in hosts],
    }, {}


def types(_):
    """Every kind of Arrow type, in two row groups of several blocklets."""
    small = [1, None, 0, 127, 5]
    text = ["a", None, "", "é" * 40, "a"]
    lists = [[1, None], None, [], [3], [4, 5, 6]]
    columns = {"null": pa.nulls(5), "bool": pa.array([True, None, False, True, True])}
    for kind in (
        *map(pa.type_for_alias, ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4"]),
        *(pa.decimal32(5, 1), pa.decimal64(12, 2), pa.decimal128(18, 3), pa.decimal256(50, 4)),
    ):
        columns[str(kind)] = pa.array([None if n is None else str(n) for n in small]).cast(kind)
    for kind in (pa.date32(), pa.time32("s"), pa.time64("ns"), pa.duration("ms")):
        columns[str(kind)] = pa.array(small, kind)
    for unit in ("s", "ms", "us", "ns"):
        for kind in (pa.timestamp(unit), pa.timestamp(unit, "UTC")):
            columns[str(kind)] = pa.array(small, kind)
    for kind in (
        pa.utf8(),
        pa.large_utf8(),
        pa.string_view(),
        pa.binary(),
        pa.large_binary(),
        pa.binary_view(),
    ):
        columns[str(kind)] = pa.array(text, kind)
    for make in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view):
        columns[make.__name__] = pa.array(lists, make(pa.int32()))
    tags = pa.array([0, 1, 0, 1, 1], pa.int8())
    members = [pa.array(small), pa.array(text)]
    levels = pa.array(["low", "unused", "high"])
    columns |= {
        "double": pa.array([-0.0, None, float("nan"), float("inf"), 0.1]),
        "timestamp": pa.array(small, pa.timestamp("ns", "Europe/Oslo")),
        "interval": pa.array([(1, -2, 3), None] + [(0, 0, 0)] * 3, pa.month_day_nano_interval()),
        "uuid": pa.array([b"0123456789abcdef", None] + [bytes(16)] * 3, pa.uuid()),
        "pair": pa.array([[1, 2], None, [None, 3], [4, 5], [6, 7]], pa.list_(pa.int8(), 2)),
        "parts": pa.array([[{"label": t, "sizes": s}] for t, s in zip(text, lists, strict=True)]),
        "empty": pa.array([{}, None, {}, {}, {}], pa.struct([])),
        "map": pa.array([{"a": 1, "b": None}, None, {}, {"c": 3}, {}], pa.map_("utf8", "i4")),
        "sparse": pa.UnionArray.from_sparse(tags, members),
        "dense": pa.UnionArray.from_dense(tags, pa.array([0, 0, 1, 2, 3], pa.int32()), members),
        "ordered": pa.DictionaryArray.from_arrays([2, None, 0, 0, 2], levels, ordered=True),
        "run_ends": pa.RunEndEncodedArray.from_arrays([2, 3, 5], ["x", None, "y"]),
    }
    table = pa.table(columns, metadata={"purpose": "golden"})
    return table, {"row_group_rows": 3, "blocklet_rows": 2}


def nesting(_):
    """The corners of nesting: what fixed-size lists, unions and dictionaries do inside others."""
    pair, ints = pa.list_(pa.int8(), 2), pa.list_(pa.int8())
    pairs = pa.array([[1, 2], None, [None, 3], [4, 5]], pair)
    lists = pa.array([[1, None], None, [], [2]], ints)
    absent = pa.array([False, False, True, False])

    def struct(*fields):
        return pa.StructArray.from_arrays(fields, list("abc"[: len(fields)]), mask=absent)

    def fixed(four):
        return pa.FixedSizeListArray.from_arrays(four.take([0, 1, 2, 3] * 2), 2, mask=absent)

    def variable(four):
        return pa.ListArray.from_arrays([0, 3, 3, 3, 4], four, mask=absent)

    def dictionary(four):
        return pa.DictionaryArray.from_arrays([3, 0, None, 3], four)

    tags = pa.array([9, 5, 5, 9], pa.int8())
    union = pa.UnionArray.from_sparse(tags, [pairs, lists], type_codes=[5, 9])
    names = pa.DictionaryArray.from_arrays([3, 0, None, 2], ["a", "unused", "b", "c"])
    return {
        "fixed_fixed": fixed(pairs),
        "fixed_variable": fixed(lists),
        "fixed_both": fixed(struct(pairs, lists)),
        "variable_fixed": variable(pairs),
        "fixed_empty": fixed(pa.array([[], None, [], []], pa.list_(pa.int8(), 0))),
        "struct_union": struct(union, pa.nulls(4)),
        "variable_union": variable(union),
        "dictionaries": variable(struct(names, dictionary(pa.array([0.5, 1.5, 2.5, 3.5])))),
        "dictionary_fixed": dictionary(pairs),
        "dictionary_variable": variable(dictionary(struct(pairs, lists))),
        "dictionary_dictionary": dictionary(struct(names)),
    }, {}


def no_rows(_):
    return pa.schema({"id": pa.int64(), "tags": pa.list_(pa.utf8())}).empty_table(), {}


def events(rng, first, count):
    ids = range(first, first + count)
    return {
        "id": list(ids),
        "host": [f"web-{rng.randrange(5)}" for _ in ids],
        "trace": [f"{rng.getrandbits(32):08x}" for _ in ids],
        "tags": [rng.choices(WORDS, k=rng.randrange(3)) for _ in ids],
        "message": [None if i % 50 == 7 else f"{sentence(rng)} job{i % 40}" for i in ids],
        "network": [f"10.{i % 200}.0.0/{16 + i % 9}" if i % 5 else f"fd00:{i}::/32" for i in ids],
    }


INDEXES = {
    "sort": ["host", "id desc"],
    "index": ["id", "host", "trace", "tags"],
    "text": ["message", "tags"],
    "network": "network",
}


def indexed(rng):
    """A sort order and every kind of index."""
    return events(rng, 0, 700), INDEXES


def long_indexes(_):
    """Indexes of several blocks, with bitmaps and long lists, in two row groups."""
    ids = range(10_000)
    return {
        "id": ids,
        "half": [None if i % 8 == 1 else i % 2 - 0.5 for i in ids],
        "message": ["ok" + " again" * (i % 3) + f" job{i // 20} try{i % 30}" for i in ids],
        "network": [f"10.{i // 256}.{i % 256}.0/24" if i else "10.0.0.0/8" for i in ids],
    }, {"index": ["id", "half"], "text": "message", "network": "network", "row_group_rows": 9000}


def terms(_):
    """The corners of the tokenizer and of a page of terms."""
    text = [
        "Straße ＡＢＣ ﬁn ½ ㎒ İ ΟΔΟΣ e\u0301 한글 東京タワー ｶﾞ a_b",
        "internationalisation internationalization " + "x" * 300,
        "so very " * 3000,
        "",
        None,
    ]
    lists = [["a", None, "b"], ["", "a", "", "-", "b"], [None], [], None]
    return {"text": text, "lists": lists}, {"text": ["text", "lists"]}


def order(rng):
    """A sort by each kind of key."""
    nan = float("nan")
    choices = [
        ("flag", [False, True], pa.bool_()),
        ("real", [-1.5, -0.0, 0.0, float("inf"), nan], pa.float32()),
        ("text", ["", "\0", "\1", "a", "a\0"], pa.utf8()),
        ("money", [-1, 2], pa.decimal128(9, 0)),
        ("wide", [-1, 2], pa.decimal128(30, 0)),
    ]
    columns = {
        name: pa.array(rng.choices([*values, None], k=600), kind) for name, values, kind in choices
    }
    return columns, {"sort": ["flag", "real", "text desc", "money desc", "wide"]}


def in_order(rows, sort):
    keys = [(key.split()[0], "descending" if " " in key else "ascending") for key in sort]
    return rows.sort_by(keys)


def write_file(make, path):
    """Returns the rows that the file should hold, found without the library."""
    data, options = make(random.Random(1))
    rows = pa.table(data)
    quire.write(rows, path, **options)
    return in_order(rows, options["sort"]) if "sort" in options else rows


def table(path, rng):
    """Two segments with indexes; an upsert, a delete, a new column, a drop and a rename."""
    # An index of ASCII text stays in use under every version of Unicode.
    options = INDEXES | {"text": [*INDEXES["text"], "host"]}
    first = pa.table(events(rng, 0, 60))
    second = pa.table(events(rng, 50, 30) | {"added": [1.5] * 30})
    target = quire.Table(path)
    target.append(first, key="id", producer="golden", sequence=1, **options)
    target.append(second, merge=False)
    target.delete("id % 7 = 0")
    target.alter(drop="trace", rename={"host": "machine"})
    segments = [in_order(rows, INDEXES["sort"]) for rows in (first[:50], second)]
    rows = pa.concat_tables(segments, promote_options="default")
    rows = rows.filter([number % 7 != 0 for number in rows["id"].to_pylist()])
    return rows.drop_columns("trace").rename_columns({"host": "machine"})


def widened(path, _):
    """A table whose types grew, with a delete bitmap in a file of its own."""
    ids = range(1200)
    first = pa.table({"id": pa.array(ids, pa.int16()), "place": [{"x": i} for i in ids]})
    second = pa.table({"id": [2**40], "place": [{"x": 1, "y": "new"}]})
    target = quire.Table(path)
    target.append(first)
    target.delete("id % 2 = 1")
    target.append(second, merge=False)
    return pa.concat_tables([first[::2], second], promote_options="permissive")


def failed_over(path, _):
    """A copy that skipped the versions which its table had forgotten, and then took a commit."""
    with tempfile.TemporaryDirectory() as folder:
        source = quire.Table(folder)
        for number in range(13):
            source.append(pa.table({"id": [number]}), replace=True)
        source.vacuum(0)
        quire.sync(folder, path)
    shutil.rmtree(path / "_sync")
    quire.Table(path).append(pa.table({"id": [13]}))
    return pa.table({"id": [12, 13]})


def write_table(make, path):
    """Returns the rows that the newest version should hold, found without the library."""
    return make(path, random.Random(1))


FILES = [numbers, sequences, strings, codecs, tokens, shared, types, nesting, no_rows]
FILES += [extremes, order, indexed, long_indexes, terms]
WRITERS = {f"{make.__name__}.quire": partial(write_file, make) for make in FILES}
WRITERS |= {make.__name__: partial(write_table, make) for make in (table, widened, failed_over)}


def main():
    options = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 19))
    for name, write in WRITERS.items():
        path = GOLDEN / name
        rows_path = path.with_suffix(".arrow")
        if path.exists() != rows_path.exists():
            raise SystemExit(f"{path} or its rows are missing; restore them from git")
        if not path.exists():
            rows = write(path)
            with pa.ipc.new_file(rows_path, rows.schema, options=options) as file:
                file.write_table(rows)


if __name__ == "__main__":
    main()
