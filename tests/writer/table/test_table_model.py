"""Random operations on a table, beside the same on a list of dicts."""

import copy
from collections import Counter

import pyarrow as pa
import pytest

import quire

WORDS = ["ash", "birch", "cedar", "elm", None]
LAYOUTS = {
    "plain": {},
    "sorted": {"sort": ["rank desc", "id"], "index": "word", "text": "word"},
    "keyed": {"key": "id", "index": "id"},
    "keyed and sorted": {"key": ["id", "shard"], "sort": "rank"},
}


class Model:
    def __init__(self, key):
        self.key = [key] if isinstance(key, str) else key
        self.columns = ["id", "shard", "rank", "word"]
        self.rows = []

    def append(self, rows):
        self.columns += [name for name in rows[0] if name not in self.columns]
        self.rows += rows
        if self.key:
            keys = [tuple(row[name] for name in self.key) for row in self.rows]
            last = {key: place for place, key in enumerate(keys)}
            self.rows = [row for place, row in enumerate(self.rows) if last[keys[place]] == place]

    def delete(self, test):
        before = len(self.rows)
        self.rows = [row for row in self.rows if not test(row)]
        return before - len(self.rows)

    def rename(self, old, new):
        """Drops the column if `new` is None."""
        self.columns = [new if name == old else name for name in self.columns if new or name != old]
        self.rows = [
            {new if name == old else name: value for name, value in row.items()}
            for row in self.rows
        ]

    def tuples(self, test=lambda row: True):
        return [tuple(row.get(name) for name in self.columns) for row in self.rows if test(row)]


def tuples(table):
    return [tuple(row.values()) for row in table.to_pylist()]


def predicate(rng):
    low, word = rng.randrange(3000), rng.choice(WORDS[:-1])
    return rng.choice(
        [
            (f"id BETWEEN {low} AND {low + 200}", lambda row: low <= row["id"] <= low + 200),
            (f"id % 3 = {low % 3}", lambda row: row["id"] % 3 == low % 3),
            (f"rank != {low % 9}", lambda row: row["rank"] not in (None, low % 9)),
            (f"match(word, '{word}')", lambda row: row["word"] == word),
            ("word IS NULL AND shard = 'a'", lambda row: not row["word"] and row["shard"] == "a"),
        ]
    )


def new_rows(rng):
    count = rng.choice([1, 3, 20, 20, 100, 1500] if rng.random() < 0.3 else [1, 5])
    start = rng.randrange(3000)
    columns = {
        "id": pa.array([start + rng.randrange(count * 2) for _ in range(count)]),
        "shard": pa.array(rng.choices("ab", k=count)),
        "rank": pa.array(
            rng.choices([*range(9), None], k=count),
            rng.choice([pa.int8()] * 8 + [pa.uint8(), pa.int64()]),
        ),
        "word": pa.array(rng.choices(WORDS, k=count), pa.string()),
    }
    if rng.random() < 0.2:
        columns[rng.choice(["x", "y"])] = pa.array(rng.choices(range(99), k=count))
    return pa.table(columns)


def check(source, model, rng, in_order):
    same = list if in_order else Counter
    assert source.schema.names == model.columns
    assert source.num_rows == len(model.rows)
    stored = tuples(source.read())
    assert same(stored) == same(model.tuples())
    where, test = predicate(rng)
    assert same(tuples(source.read(where=where))) == same(model.tuples(test)), where
    places = rng.choices(range(len(stored)), k=min(5, len(stored)))
    assert tuples(source.take(places)) == [stored[place] for place in places]
    ranks = [row["rank"] for row in model.rows if row["rank"] is not None]
    totals = source.query("SELECT count(*), count(rank), min(rank), max(rank), sum(rank) FROM t")
    expected = (min(ranks), max(ranks), sum(ranks)) if ranks else (None, None, None)
    assert tuples(totals) == [(len(model.rows), len(ranks), *expected)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_operations(tmp_path, rng, run_cli, layout):
    options = LAYOUTS[layout]
    table, model, kept = quire.Table(tmp_path / "t"), Model(options.get("key")), {}
    table.append(new_rows(rng).select(model.columns).slice(0, 0), **options)
    sizes = {"blocklet_rows": 256, "row_group_rows": 1024}
    for _ in range(100):
        chance = rng.random()
        extra = [name for name in model.columns if name in "xyz"]
        if chance < 0.7:
            pieces = [new_rows(rng) for _ in range(rng.choice([1, 1, 3]))]
            pieces = [
                piece.select(rng.sample(piece.column_names, k=piece.num_columns))
                for piece in pieces
            ]
            if len(pieces) == 1:
                change = table.append(pieces[0], **sizes)
            else:
                change = table.commit([table.write_segments(piece, **sizes) for piece in pieces])
            before = len(model.rows)
            for piece in pieces:
                model.append(piece.to_pylist())
            assert change.rows_added - change.rows_deleted == len(model.rows) - before
        elif chance < 0.82:
            where, test = predicate(rng)
            count = model.delete(test)
            assert table.delete(where, dry_run=True).rows_deleted == count
            assert table.delete(where).rows_deleted == count
        elif chance < 0.87 and extra:
            old, new = rng.choice(extra), rng.choice([None, *sorted(set("xyz") - set(extra))])
            table.alter(rename={old: new}) if new else table.alter(drop=old)
            model.rename(old, new)
        elif chance < 0.9:
            table.compact(segment_rows=rng.choice([500, 5000]), **sizes)
            if "sort" in options:
                ranks = table.open().read(columns="rank")["rank"].to_pylist()
                sign = -1 if layout == "sorted" else 1
                assert ranks == sorted(ranks, key=lambda rank: 99 if rank is None else sign * rank)
        elif chance < 0.96 and kept:
            version = rng.choice(sorted(kept))
            check(table.open(version), kept[version], rng, "sort" not in options)
            table.restore(version)
            model = copy.deepcopy(kept[version])
        else:
            table.vacuum(0) if chance < 0.98 else table.purge()
            assert len(table.history()) == 1
            kept.clear()
        source = table.open()
        if rng.random() < 0.3:
            check(source, model, rng, "sort" not in options)
            kept[source.version] = copy.deepcopy(model)
    check(table.open(), model, rng, "sort" not in options)
    run_cli("verify", table.path)
