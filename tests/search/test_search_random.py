"""Indexes and scans against the plain reference, on seeded random texts and queries."""

import pyarrow as pa
import pytest
from search_reference import Column, random_query, random_text, scores, spell

import quire


def maybe(rng, value):
    return None if rng.random() < 0.1 else value


def random_table(rng, rows, first_id=0):
    def labels():
        return [maybe(rng, random_text(rng)) for _ in range(rng.randrange(4))]

    return pa.table(
        {
            "id": range(first_id, first_id + rows),
            "body": [maybe(rng, random_text(rng)) for _ in range(rows)],
            "labels": [maybe(rng, labels()) for _ in range(rows)],
        }
    )


def ranking(table):
    return list(zip(table["id"].to_pylist(), table["_score"].to_pylist(), strict=True))


def expected_scores(data, names, columns, query):
    ids = data["id"].to_pylist()
    return {ids[row]: score for row, score in scores([columns[n] for n in names], query).items()}


def check_search(source, words, names, expected):
    """Returns the whole ranking, for which nothing can be pruned."""
    everything = ranking(source.search(words, names, 10**9, columns=["id"]))
    assert dict(everything) == pytest.approx(expected, rel=1e-9), words
    assert everything == sorted(everything, key=lambda hit: (-hit[1], hit[0])), words
    assert source.count_matches(words, names) == len(expected), words
    for limit in (1, 10, 70):
        assert ranking(source.search(words, names, limit, columns=["id"])) == everything[:limit]
    return everything


def check_sql(source, words, name, everything, data):
    def ids(where):
        return source.read(["id"], where, parameters=[words])["id"].to_pylist()

    matching = sorted(row for row, _ in everything)
    assert ids(f"match({name}, ?)") == matching, words
    present = data.filter(data[name].is_valid())["id"].to_pylist()
    assert ids(f"NOT match({name}, ?)") == sorted(set(present) - set(matching)), words

    thirds = [hit for hit in everything if hit[0] % 3 == 0]
    found = source.search(words, name, 5, where="id % 3 = 0", columns=["id"])
    assert ranking(found) == thirds[:5], words
    select = f"SELECT id, score() AS _score FROM t WHERE match({name}, ?) AND id % 3 = 0"
    assert ranking(source.query(select, [words])) == sorted(thirds), words
    best = source.query(select + " ORDER BY _score DESC LIMIT 5 OFFSET 2", [words])
    assert ranking(best) == thirds[2:7], words


def check_sources(rng, data, sources, queries):
    columns = {name: Column(data[name].to_pylist()) for name in ("body", "labels")}
    for _ in range(queries):
        query = random_query(rng)
        words = spell(rng, query)
        names = rng.choice([["body"], ["body"], ["labels"], ["body", "labels"]])
        expected = expected_scores(data, names, columns, query)
        rankings = [check_search(source, words, names, expected) for source in sources]
        assert all(other == rankings[0] for other in rankings), words
        if len(names) == 1:
            check_sql(rng.choice(sources), words, names[0], rankings[0], data)


def test_an_index_and_a_scan_agree_with_the_reference(rng, stored):
    data = random_table(rng, 3000)
    text = ["body", "labels"]
    sources = [
        stored(data, text=text),
        stored(data, text=text, row_group_rows=1100, blocklet_rows=333),
        stored(data, text=["labels"], row_group_rows=2000),
    ]
    check_sources(rng, data, sources, 100)


def test_pruning_changes_nothing_over_many_blocks(rng, stored):
    """Too many rows for the reference: the unpruned ranking is the oracle."""
    pool = pa.array([random_text(rng) for _ in range(4000)])
    rows = 150_000
    body = pool.take([rng.randrange(len(pool)) for _ in range(rows)])
    source = stored({"id": range(rows), "body": body}, text=["body"], row_group_rows=140_000)
    for _ in range(150):
        words = spell(rng, random_query(rng))
        everything = source.search(words, limit=rows, columns=["id"])
        assert source.count_matches(words) == len(everything), words
        for limit in (1, 10, 300):
            assert source.search(words, limit=limit, columns=["id"]) == everything[:limit], words


def test_a_table_scores_its_live_rows(rng, tmp_path):
    table = quire.Table(tmp_path / "table")
    table.append(random_table(rng, 300).select(["id", "body"]))
    table.append(random_table(rng, 900, 300))
    table.append(random_table(rng, 5, 1200))
    table.delete("id % 7 = 1 OR match(body, 'error -the')")
    plain = quire.open(tmp_path / "table")
    table.compact(text=["body", "labels"])
    table.append(random_table(rng, 800, 2000))
    table.delete("id % 5 = 2 OR id BETWEEN 400 AND 700")
    for source in (plain, quire.open(tmp_path / "table")):
        check_sources(rng, source.read(), [source], 30)
