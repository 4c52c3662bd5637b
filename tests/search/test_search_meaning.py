"""Tokens, syntax, the kinds of text column, and errors. Each holds with an index and without."""

import math

import pyarrow as pa
import pytest
from search_reference import tokens

import quire


@pytest.fixture(params=["indexed", "scanned"])
def source_of(request, stored):
    """Stores some columns beside an `id`, with a text index on `indexed` or with none."""

    def store(indexed="text", **columns):
        rows = len(next(iter(columns.values())))
        text = indexed if request.param == "indexed" else []
        return stored({"id": pa.array(range(rows), pa.int64()), **columns}, text=text)

    return store


def ids(source, where, *parameters):
    return source.read(["id"], where, parameters=parameters)["id"].to_pylist()


def matching(source, words):
    found = ids(source, "match(text, ?)", words)
    assert sorted(source.search(words, "text", 1000)["id"].to_pylist()) == found
    return found


def test_addresses_paths_and_digests_are_found_as_written(source_of):
    digest = "5d0fa3b8" * 8
    source = source_of(
        text=[
            "denied from 192.168.7.21:22",
            "denied from 192.168.7.210:22",
            "denied from 192.7.168.21.",
            "queued <REQ-77ab>",
            "77ab was no req",
            "cannot stat /var/spool/mail.lock",
            "cannot stat /spool/var/mail.lock",
            f"sha256={digest}",
            f"sha256={digest[:-1]}9",
        ]
    )
    assert matching(source, "192.168.7.21") == [0]
    assert matching(source, "192.168.7.21*") == [0, 1]
    assert matching(source, "req-77AB") == [3]
    assert matching(source, "/var/spool/mail.lock") == [5]
    assert matching(source, digest) == [7]
    assert matching(source, digest[:40] + "*") == [7, 8]


def test_no_token_is_too_long(source_of):
    long = "k" * 200_000
    source = source_of(text=[f"a {long} b", f"a {long}k b", "x" + "\u0316\u0301" * 100_000])
    assert matching(source, f'"a {long} b"') == [0]
    assert matching(source, "x" + "\u0316" * 100_000 + "\u0301" * 100_000) == [2]


def test_a_long_row_among_many_short_ones(source_of):
    """Row and position no longer fit one word together, so the writer splits its work."""
    source = source_of(text=["tick"] * 40_000 + ["pad " * 300_000 + "tick tock"] + ["tock"] * 9)
    assert matching(source, '"pad tick tock"') == [40_000]
    assert source.count_matches("tick", "text") == 40_001


def test_many_distinct_words(stored, run_cli):
    """The writer merges them in a dozen batches, each of many pages."""
    texts = [" ".join(f"{row * 10 + i:x}" for i in range(10)) for row in range(40_000)]
    source = stored({"id": range(len(texts)), "text": texts}, text="text")
    for number in range(0, 400_000, 1999):
        assert ids(source, "match(text, ?)", f"{number:x}") == [number // 10]
    assert source.count_matches("a*") == sum(" a" in " " + text for text in texts)
    run_cli("verify", source.path)


def test_a_phrase_stays_within_one_element(source_of):
    source = source_of(
        text=[
            ["deep blue", "sea salt"],
            ["the Blue Sea"],
            ["blue", "", None, "sea"],
            ["blue sky", "open sea"],
            ["...", None, "calm blue sea"],
            [],
            None,
            [None],
        ]
    )
    assert matching(source, '"blue sea"') == [1, 4]
    assert matching(source, "blue sea") == [0, 1, 2, 3, 4]
    assert matching(source, "-blue") == [5, 7]
    assert ids(source, "match(text, 'blue') IS NULL") == [6]
    assert ids(source, "any_match(text, e -> match(e, 'blue sea'))") == [1, 4]
    assert ids(source, "any_match(text, e -> match(e, 'blue -sea'))") == [0, 2, 3]
    assert ids(source, "NOT any_match(text, e -> match(e, 'sky'))") == [0, 1, 2, 4, 5, 7]


@pytest.mark.parametrize(
    ("text", "words", "found"),
    [
        ("STRASSE", "straße", True),
        ("cafe\u0301", "CAFÉ", True),
        ("café", "cafe", False),
        ("ｆｕｌｌ ﬁt ①", '"full fit 1"', True),
        ("ΟΔΟΣ", "οδος", True),
        ("東京都に行く", "京都", True),
        ("東京と都", "京都", False),
        ("ｶﾞｽ", "ガス", True),
        ("abc東def", "def", True),
        ("\u1112\u1161\u11ab\u1100\u1173\u11af", "한글", True),
        ("한글", "한", False),
        ("हिन्दी भाषा", "हिन्दी", True),
        ("हिन्दी", "ह", False),
        ("x=\u0338y", '"x y"', True),
        ("snake_case😀it's", '"snake case it s"', True),
    ],
)
def test_tokens(source_of, text, words, found):
    assert matching(source_of(text=[text]), words) == [0] * found


def test_random_unicode_splits_as_pythons_tables_say(source_of, rng):
    blocks = [(0x20, 0x24F), (0x300, 0x33F), (0x400, 0x4FF), (0x900, 0x97F), (0x1100, 0x11FF)]
    blocks += [(0x2100, 0x218B), (0x3041, 0x3094), (0x3300, 0x33FF), (0xFB00, 0xFB06)]
    texts = [
        "".join(chr(rng.randint(*rng.choice(blocks))) for _ in range(12)) + f" row{row}"
        for row in range(300)
    ]
    source = source_of(text=texts)
    for row, text in enumerate(texts):
        assert matching(source, '"' + " ".join(tokens(text)) + '"') == [row], ascii(text)


SENTENCES = ["red fox", "red hen", "fox or hen", "not red", 'a 5" nail (steel', "use --force", None]


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("red fox OR hen", [0, 1, 2]),
        ("red (fox OR hen)", [0, 1]),
        ("red AND NOT fox", [1, 3]),
        ("red -(fox OR hen)", [3]),
        ('red -"red fox"', [1, 3]),
        ("fox OR -red", [0, 2, 4, 5]),
        ("NOT NOT fox", [0, 2]),
        ("fox or hen", [2]),
        ("fox OR", [2]),
        ("OR hen", [2]),
        ("red NOT", [3]),
        ("red - fox", [0]),
        ("red & () fox", [0]),
        ("red\u3000fox", [0]),
        ("fox\u00a0red", [0]),
        ("--force", [5]),
        ("fo*", [0, 2, 5]),
        ('"fo*"', []),
        ('5" nail', [4]),
        ("nail (steel", [4]),
        ('"fox red', [0]),
        (")fox red(", [0]),
        ("", []),
        ("* - !", []),
    ],
)
def test_syntax(source_of, words, found):
    assert matching(source_of(text=SENTENCES), words) == found


def test_null_text_is_neither_match_nor_miss(source_of):
    source = source_of(text=SENTENCES)
    assert ids(source, "NOT match(text, 'red')") == [2, 4, 5]
    assert ids(source, "NOT (match(text, '-red') OR id = 0)") == [1, 3]
    assert ids(source, "match(text, NULL) OR match(NULL, 'red')") == []
    assert ids(source, "match(upper(text) || ' x', 'hen x')") == [1, 2]
    hens = source.query("SELECT match(text, 'hen') AS m FROM t")["m"].to_pylist()
    assert hens == [False, True, True, False, False, False, None]


def test_scores_are_bm25(source_of):
    source = source_of(text=["red fox", None, "red red hen", "", "fox"])
    idf = math.log(1 + (4 - 2 + 0.5) / (2 + 0.5))

    def saturated(frequency, length):
        return frequency * 2.2 / (frequency + 1.2 * (0.25 + 0.75 * length / 1.5))

    def scores(words):
        return source.search(words, "text")["_score"].to_pylist()

    assert scores("red") == pytest.approx([idf * saturated(2, 3), idf * saturated(1, 2)])
    assert scores('"red fox"') == pytest.approx([2 * idf * saturated(1, 2)])
    assert scores("fo*") == [1, 1]
    assert scores("-red") == [0, 0]


def test_score_adds_the_matches_that_hold(source_of):
    source = source_of(["a", "b"], a=["x", "x", "y", "y"], b=["z", "w", "z", "w"])
    sql = "SELECT id, score() AS s FROM t WHERE match(a, 'x') OR match(b, 'z') ORDER BY s DESC, id"
    assert source.query(sql).to_pydict() == {
        "id": [0, 1, 2],
        "s": pytest.approx([2 * math.log(2), math.log(2), math.log(2)]),
    }
    assert source.search("x z")["id"].to_pylist() == [0]
    assert source.search("x -z")["id"].to_pylist() == [1]


def test_pruning_allows_for_each_columns_own_length(source_of):
    """The best rows come last, with a short title and a long body."""
    titles = ["x pad pad"] * 3000 + ["x"] * 200
    source = source_of(["title", "body"], title=titles, body=["z" + " pad" * 20] * 3200)
    assert source.search("x z", limit=2)["id"].to_pylist() == [3000, 3001]


def test_words_that_keep_their_place_in_templates(source_of):
    source = source_of(text=["get api v2 items", "get api v2 cart", "put web v2 items"] * 200)
    assert source.count_matches('"get api v2"') == 400
    assert source.count_matches('"api v2 items"') == 200
    assert source.count_matches('"get v2"') == source.count_matches('"api get"') == 0
    assert source.search('"v2 cart" OR web', limit=3)["id"].to_pylist() == [1, 4, 7]


def test_score_in_other_clauses(source_of):
    source = source_of(text=["red red", "red fox fox", "fox", "red hen fox a b"])
    ranked = source.search("red", "text")
    score = dict(zip(ranked["id"].to_pylist(), ranked["_score"].to_pylist(), strict=True))
    red = "FROM t WHERE match(text, 'red')"

    def first_column(sql):
        return source.query(sql).column(0).to_pylist()

    assert first_column(f"SELECT id {red} ORDER BY score() DESC LIMIT 2") == [0, 1]
    assert first_column(f"SELECT id {red} ORDER BY score() LIMIT 1") == [3]
    assert first_column(
        f"SELECT id {red} AND score() < {score[0] - 1e-6} ORDER BY score() DESC LIMIT 1"
    ) == [1]
    assert first_column(f"SELECT count(*) {red} HAVING max(score()) > 0") == [3]
    outer = f"SELECT s FROM (SELECT text, score() AS s {red}) WHERE match(text, 'fox')"
    assert first_column(outer + " ORDER BY s DESC LIMIT 5") == [score[1], score[3]]
    joined = "SELECT score() FROM t u JOIN t ON u.id = t.id + 1 WHERE match(t.text, 'red')"
    assert first_column(joined + " ORDER BY 1 DESC LIMIT 9") == [score[0], score[1]]


def test_only_indexed_columns_are_searched_unless_others_are_named(stored):
    source = stored({"a": ["x", "y"], "b": ["y", "x"]}, text="b")
    assert source.search("x")["a"].to_pylist() == ["y"]
    assert source.search("x", column="a")["a"].to_pylist() == ["x"]
    assert source.count_matches("x", ["a", "b"], where="a <> ?", parameters=["x"]) == 1
    assert "text index on b" in source.explain("SELECT a FROM t WHERE match(b, 'x')")


def test_a_table_searches_its_indexed_columns_whatever_its_segments(tmp_path):
    table = quire.Table(tmp_path / "table")
    table.append({"id": [1, 2], "a": ["x", "y"], "b": ["z", "x"], "c": ["w", "w"]}, text="a")
    table.append({"id": [3], "a": ["q"], "b": ["q"]}, text="b")
    table.delete("id = 3")
    before = table.open().search("x OR w")
    assert before["id"].to_pylist() == [1, 2]
    assert table.open().count_matches("w") == 0
    table.compact()
    assert table.open().search("x OR w") == before


def test_a_stored_score_keeps_out_of_the_way(stored):
    found = stored({"text": ["a"], "_score": [7]}).search("a*")
    assert found.to_pylist() == [{"text": "a", "__score": 7, "_score": 1}]


WORDS = ["red fox", None, "hen", "red"]
PAIRS = [["red", "fox"], None, ["hen", None], [None, "red"]]


@pytest.mark.parametrize(
    "text",
    [
        pa.array(WORDS, pa.large_string()),
        pa.array(WORDS, pa.string_view()),
        pa.array(WORDS).dictionary_encode(),
        pa.RunEndEncodedArray.from_arrays([1, 2, 3, 4], WORDS),
        pa.array(PAIRS, pa.list_(pa.string(), 2)),
        pa.array(PAIRS, pa.large_list(pa.string())),
        pa.array(PAIRS, pa.list_view(pa.string())),
        pa.array([[["red"], None, ["fox"]], None, [[], ["hen"]], [["red"]]]),
    ],
    ids=lambda text: str(text.type),
)
def test_every_layout_of_text(source_of, text):
    source = source_of(text=text)
    assert matching(source, "red") == [0, 3]
    assert matching(source, "-fox") == [2, 3]


def test_nested_leaves(source_of, stored):
    parts = [[{"n": 1, "label": "red"}, {"n": 2, "label": "fox"}], None, [None], [], []]
    order = [{"note": "red", "parts": part} for part in parts[:4]] + [None]
    source = source_of("order_", order_=order)
    assert ids(source, "match(order_.note, '-fox')") == [0, 1, 2, 3]
    assert ids(source, "match(order_.parts.label, 'red fox')") == [0]
    assert ids(source, "NOT match(order_.parts.label, 'red')") == [2, 3]
    assert ids(source, "any_match(order_.parts, p -> p.n = 2 AND match(p.label, 'red'))") == []
    assert source.search("fox", "order_.parts.label")["id"].to_pylist() == [0]
    assert source.search("fox OR red", "order_")["id"].to_pylist() == [0, 1, 2, 3]

    indexed = stored({"o": order}, text="o.parts.label")
    for where in ("match(o.parts.label, 'a')", "any_match(o.parts, p -> match(p.label, 'a'))"):
        assert "text index on o.parts.label" in indexed.explain(f"SELECT o FROM t WHERE {where}")


def test_the_member_of_a_union_is_null_where_another_is_chosen(source_of):
    words = ["a b", "a", None, "c"]
    tags = pa.array([0, 1, 0, 0], pa.int8())
    union = pa.UnionArray.from_sparse(tags, [pa.array(words), pa.array(range(4))], ["s", "n"])
    source = source_of(indexed="u.s", u=union, flat=["a b", None, None, "c"])
    for query in ["a", "-a"]:
        found, wanted = (source.search(query, name) for name in ["u.s", "flat"])
        assert len(found) == 1
        assert found.select(["id", "_score"]) == wanted.select(["id", "_score"])


def test_no_rows_and_no_words(source_of):
    assert source_of(text=pa.array([], pa.string())).search("a").column_names[-1] == "_score"
    assert matching(source_of(text=pa.array([None, None], pa.string())), "-a") == []
    assert matching(source_of(text=["", "?"]), "-a") == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("a", "txet"), "no text column 'txet'.*text"),
        (("a", "id"), "'id' holds no text"),
        (("a", None, -1), "negative"),
        (("(" * 100 + "a" + ")" * 100,), "64 levels"),
        (("NOT " * 100_000 + "a",), "64 levels"),
        (("a " * 5000,), "4096 words"),
        (("a* " * 65,), "64 prefixes"),
        (("a" * 2**21,), "1048576 bytes"),
    ],
    ids=range(8),
)
def test_search_refuses(stored, arguments, message):
    with pytest.raises((ValueError, KeyError, TypeError), match=message):
        stored({"id": [1], "text": ["a"]}).search(*arguments)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT 1 FROM t WHERE match(id, 'a')", "BIGINT"),
        ("SELECT 1 FROM t WHERE match(text, text)", "constant"),
        ("SELECT score() FROM t", "needs a match"),
        ("SELECT score() FROM t WHERE NOT match(text, 'a')", "needs a match"),
        ("SELECT score() FROM t WHERE match(lower(text), 'a')", "of a column"),
    ],
)
def test_sql_refuses(stored, sql, message):
    with pytest.raises((ValueError, TypeError), match=message):
        stored({"id": [1], "text": ["a"]}).query(sql)
