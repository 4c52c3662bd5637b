"""Queries that use only some parts of nested columns, compared with DuckDB."""

import random
import re

import duckdb
import pyarrow as pa
import pytest

import quire

ROWS = 3000
TAG = pa.struct([("key", pa.string()), ("value", pa.int32())])
SPAN = pa.struct(
    [
        ("name", pa.string()),
        ("micros", pa.int64()),
        ("note", pa.large_string()),
        ("level", pa.dictionary(pa.int8(), pa.string())),
        ("tags", pa.list_(TAG)),
        ("peer", pa.struct([("host", pa.string()), ("port", pa.int16())])),
        ("attributes", pa.map_(pa.string(), TAG)),
    ]
)
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "spans": pa.list_(SPAN),
        "words": pa.large_list(pa.string()),
        "grid": pa.list_(pa.list_(pa.int16())),
        "vector": pa.list_(pa.float32(), 3),
        "corners": pa.list_(pa.struct([("x", pa.int8()), ("marks", pa.list_(pa.string()))]), 2),
        "labels": pa.map_(pa.string(), pa.string()),
        "request": pa.struct([("path", pa.string()), ("headers", pa.list_(TAG))]),
    }
)
STATEMENTS = [
    "SELECT id, len(spans), spans IS NULL, len(words), cardinality(labels), request IS NULL FROM t",
    "SELECT id FROM t WHERE len(list_filter(spans, s -> s.micros > 5 AND s.name = 'b')) > 0",
    "SELECT id FROM t WHERE len(list_filter(spans, s -> s.name = 'b')) < 2",
    "SELECT id FROM t WHERE NOT len(list_filter(spans, s -> s.name LIKE '%b%')) >= 1",
    "SELECT id FROM t WHERE len(list_filter(spans, s -> s.name NOT LIKE '%b%')) != 0",
    "SELECT id, list_transform(spans, s -> s IS NULL), list_transform(spans, s -> id) FROM t",
    "SELECT id, list_transform(spans, s -> s.name), list_transform(spans, s -> s.level) FROM t",
    "SELECT id, list_transform(spans, s -> list_filter(s.tags, g -> g.value = s.micros)) FROM t",
    "SELECT id, list_transform(spans, s -> len(list_filter(s.tags, g -> g.key = s.name))) FROM t",
    "SELECT id, list_filter(spans, s -> s.micros > 5)[1].peer, spans[-1].peer.host FROM t",
    "SELECT id, spans[1].name, spans[1].name || spans[2].note, spans[2:3][1].tags[1].key FROM t",
    "SELECT id, list_reverse(spans)[1].micros, spans[1].attributes['a'].key FROM t",
    "SELECT id, map_keys(spans[1].attributes), map_values(spans[1].attributes)[1].value FROM t",
    "SELECT id, labels['a'], len(map_keys(labels)), list_contains(map_values(labels), 'b') FROM t",
    "SELECT id, list_contains(words, 'c'), list_position(words, 'a'), words[2], words[id % 3] FROM t",
    "SELECT id, list_contains(words, spans[1].name), list_sort(words), len(words) FROM t",
    "SELECT id, len(grid[1]), grid[2][1], list_transform(grid, g -> len(g)) FROM t",
    "SELECT id, vector[1], vector[-1], len(vector), list_transform(vector, v -> v + 1) FROM t",
    "SELECT id, corners[1].x, len(corners), len(corners[2].marks) FROM t WHERE corners[2].x > 3",
    "SELECT id, request.headers[1].key, len(request.headers), request.path FROM t",
    "SELECT id, coalesce(spans[1].peer, spans[2].peer).port, if(id > 9, spans[1], NULL).name FROM t",
    "SELECT count(*) FROM t, unnest(spans) u(s)",
    "SELECT s.name, count(*), sum(s.micros), max(s.note) FROM t, unnest(spans) u(s) GROUP BY 1",
    "SELECT id, s.peer.host, s IS NULL FROM t LEFT JOIN unnest(spans) u(s) ON true",
    "SELECT id, s.name, g.key FROM t, unnest(spans) a(s), unnest(s.tags) b(g) WHERE g.value > 4",
    "SELECT id, unnest(words), unnest(spans).level, unnest(vector) FROM t",
    "SELECT w, count(*) FROM (SELECT unnest(words) AS w FROM t) GROUP BY 1",
    "SELECT id, first.name, len(first.tags) FROM (SELECT id, spans[1] AS first FROM t)",
    "SELECT id, spans[1].name FROM (SELECT * FROM t WHERE spans[1].micros > 2 ORDER BY id DESC LIMIT 90)",
    "SELECT id, spans[1].name FROM (SELECT * FROM t ORDER BY spans[1].micros, id OFFSET 10)",
    "SELECT id, s.name FROM (SELECT id, unnest(spans) AS s FROM t) ORDER BY s.micros, id, 2 LIMIT 50",
    "SELECT a.id, b.spans[1].name, b.labels['b'] FROM t a LEFT JOIN t b ON a.id = b.spans[1].micros",
    "SELECT a.id, b.words, a.words[1] FROM t a JOIN t b ON a.id = b.id + 1 AND b.words[1] = 'a'",
]


def make_value(rng, kind):
    if rng.random() < 0.15:
        return None
    if pa.types.is_struct(kind):
        return {field.name: make_value(rng, field.type) for field in kind}
    if pa.types.is_map(kind):
        return [
            (key, make_value(rng, kind.item_type)) for key in rng.sample("abc", rng.randrange(3))
        ]
    if kind.num_fields:
        size = getattr(kind, "list_size", rng.randrange(4))
        return [make_value(rng, kind.value_type) for _ in range(size)]
    if kind == pa.large_string():
        return f"{rng.getrandbits(64):x}"
    return rng.randrange(9) if pa.types.is_primitive(kind) else rng.choice("abcd")


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nested")
    rng = random.Random(3)
    rows = [{f.name: make_value(rng, f.type) for f in SCHEMA} | {"id": i} for i in range(ROWS)]
    data = pa.Table.from_pylist(rows, SCHEMA)
    quire.write(data, folder / "whole.quire")
    quire.write(data, folder / "split.quire", row_group_rows=1024, blocklet_rows=256)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as duck:
        # DuckDB 1.5 crashes on these dictionaries within lists of Arrow data.
        plain = pa.struct([f.with_type(pa.string()) if f.name == "level" else f for f in SPAN])
        schema = SCHEMA.set(1, pa.field("spans", pa.list_(plain)))
        duck.from_arrow(pa.Table.from_pylist(rows, schema)).create("t")
        yield duck, [quire.open(path) for path in sorted(folder.iterdir())]


def rows_of(table):
    return sorted(map(repr, zip(*(column.to_pylist() for column in table.columns), strict=True)))


@pytest.mark.parametrize("sql", STATEMENTS)
def test_agrees_with_duckdb(engines, sql):
    duck, sources = engines
    expected = rows_of(duck.sql(sql).to_arrow_table())
    assert expected
    for source in sources:
        result = source.query(sql)
        result.validate(full=True)
        assert rows_of(result) == expected


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM t WHERE any_match(spans, s -> s.micros > 5 AND s.name = 'b')",
        "SELECT s.name, sum(s.micros) FROM t, unnest(spans) u(s) GROUP BY 1",
        "SELECT len(spans) FROM t",
        "SELECT spans[1].peer.host FROM t",
    ],
)
def test_other_fields_are_not_read(engines, sql):
    def bytes_read(statement):
        return int(re.search(r"read (\d+) bytes", engines[1][1].explain(statement))[1])

    assert bytes_read(sql) * 4 < bytes_read("SELECT spans FROM t")


def test_segments_may_lack_fields_or_have_narrower_ones(tmp_path):
    def spans(kind, rows):
        return pa.table({"spans": pa.array(rows, kind)})

    table = quire.Table(tmp_path / "spans")
    table.append(spans(pa.list_(pa.struct({"n": pa.int8()})), [[{"n": 1}, None], [], None]))
    table.append(pa.table({"other": [1]}))
    wider = pa.list_(pa.struct({"name": pa.string(), "n": pa.int64(), "tags": pa.list_(TAG)}))
    table.append(spans(wider, [[{"name": "a", "n": 2**40, "tags": [{"key": "k", "value": 1}]}]]))
    for value, expected in {
        "list_transform(spans, s -> s.n)": [[1, None], [], None, None, [2**40]],
        "list_transform(spans, s -> s.name)": [[None, None], [], None, None, ["a"]],
        "list_transform(spans, s -> s.tags[1].key)": [[None, None], [], None, None, ["k"]],
        "any_match(spans, s -> s.name IS NULL AND s.n = 1)": [True, False, None, None, False],
        "unnest(spans).name": [None, None, "a"],
    }.items():
        assert table.open().query(f"SELECT {value} FROM t").column(0).to_pylist() == expected


@pytest.mark.parametrize(
    "where",
    [
        "list_contains(words, 'w77')",
        "list_contains(texts, 'text 1234')",
        "list_contains(pair, 77)",
        "len(list_filter(texts, e -> e LIKE '%t 123%')) > 0",
        "len(list_filter(grid, g -> list_contains(g, 77))) > 0",
        "len(list_filter(tags, g -> g.value IN (5, 77, 300, 302) AND g.key < 'm')) > 0",
        "list_contains(words, 'w77') OR NOT list_contains(pair, 77) AND id < 9",
    ],
)
def test_rare_elements_are_found_in_their_pages(rare_elements, where):
    duck, source = rare_elements
    sql = f"SELECT id FROM t WHERE {where} ORDER BY id"
    expected = duck.sql(sql).to_arrow_table()
    assert expected.num_rows > 0
    assert source.query(sql).equals(expected)


@pytest.fixture(scope="module")
def rare_elements(tmp_path_factory):
    path = tmp_path_factory.mktemp("rare") / "t.quire"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as duck:
        duck.execute("""
            CREATE TABLE t AS SELECT id, list_transform(drawn, n -> 'w' || n % 900) AS words,
              list_transform(drawn, n -> 'text ' || if(n % 99 = 0, 1234, n)) AS texts,
              if(id % 9 > 0, [drawn[1] % 900, drawn[2] % 900], NULL)::INTEGER[2] AS pair,
              [list_transform(drawn, n -> n % 900), [], NULL, [id % 900]] AS grid,
              list_transform(drawn, n -> {'key': chr(97 + n % 26), 'value': n % 2000}) AS tags
            FROM (
              SELECT id, CASE WHEN id % 11 > 0 THEN list_transform(
                range(id % 5), i -> if(hash(i, id) % 7 = 0, NULL, (hash(id, i) % 1e6::INT)::INT)
              ) END AS drawn FROM range(70000) r(id)
            ) ORDER BY id
        """)
        quire.write(duck.table("t").to_arrow_table(), path)
        yield duck, quire.open(path)
