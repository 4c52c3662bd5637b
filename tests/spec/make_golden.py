"""Writes the golden files that are missing, each beside its rows: `python tests/spec/make_golden.py`.

A released golden file is never written again. A new encoding or feature gets a new one.
"""

import random
import uuid
from decimal import Decimal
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
    for kind in (pa.utf8(), pa.large_utf8(), pa.string_view(), pa.binary(), pa.binary_view()):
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


def write_table(path, rng):
    """Two segments with indexes; an upsert, a delete, a new column, a drop and a rename."""
    table = quire.Table(path)
    table.append(events(rng, 0, 60), key="id", producer="golden", sequence=1, **INDEXES)
    table.append(events(rng, 50, 30) | {"added": [1.5] * 30}, merge=False)
    table.delete("id % 7 = 0")
    table.alter(drop="trace", rename={"host": "machine"})


def main():
    for make in (numbers, strings, tokens, shared, types, indexed):
        if not (path := GOLDEN / f"{make.__name__}.quire").exists():
            data, options = make(random.Random(1))
            quire.write(data, path, **options)
            keep_rows(path, quire.open(path).read() if "sort" in options else pa.table(data))
    if not (path := GOLDEN / "table").exists():
        write_table(path, random.Random(1))
        keep_rows(path, quire.open(path).read())


def keep_rows(path, rows):
    options = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 19))
    with pa.ipc.new_file(path.with_suffix(".arrow"), rows.schema, options=options) as writer:
        writer.write_table(rows)


if __name__ == "__main__":
    main()
