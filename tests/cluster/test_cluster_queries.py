"""MilliQuery under a real mpirun, against the same statements in one process."""

import numpy as np
import pyarrow as pa
import pytest
from tests.query.test_statements import spelt, statements, tables
from tools.bench.mpi import QUERIES

import quire

# Their order is not fixed by ORDER BY alone.
IN_STORED_ORDER = [
    "SELECT id, parts, owner, tier FROM t WHERE n < 300",
    "SELECT id FROM t WHERE n < 100 LIMIT 40 OFFSET 300",
    "SELECT id, city FROM t ORDER BY city DESC LIMIT 700 OFFSET 500",
    "SELECT id, team FROM t WHERE ok ORDER BY team",
    "SELECT id, tag, stars FROM t CROSS JOIN unnest(tags) AS u(tag) JOIN visits USING (city) WHERE n < 99",
    "SELECT a.id, b.id, c.id FROM t a JOIN t b ON a.n = b.id JOIN t c ON b.team = c.n WHERE a.id < 500",
    "SELECT a.id, b.id FROM t a LEFT JOIN t b ON a.path = b.path LIMIT 999",
    "SELECT * FROM (SELECT n, count(*) FROM t GROUP BY n) JOIN (SELECT id, n FROM t) USING (n) LIMIT 90",
    "SELECT * FROM (SELECT id, team FROM t ORDER BY n LIMIT 9) JOIN visits USING (team)",
    "SELECT count(DISTINCT now()), count(*) FROM t WHERE n > 0",
    "SELECT id, parts, path FROM t ORDER BY lower(city) DESC NULLS FIRST, n % 3",
    "SELECT id FROM t ORDER BY city OFFSET 100",
    "SELECT parts[1].kind FROM (SELECT parts FROM t ORDER BY parts[1].grams)",
    "SELECT p.kind, sum(b.parts[1].grams) FROM t a JOIN t b ON a.n = b.id, unnest(a.parts) u(p) GROUP BY 1",
    "SELECT o.name, o.floor FROM (SELECT owner o, n FROM t) JOIN (SELECT id, parts FROM t) ON n = id ORDER BY len(parts)",
    "SELECT a.id, g.c FROM t a JOIN (SELECT n, count(*) c FROM t GROUP BY n) g USING (n) JOIN (SELECT id FROM t WHERE id < 9) f ON g.n = f.id",
    "SELECT id FROM t WHERE n > 5 ORDER BY city LIMIT 100000",
    "SELECT a.id, b.id FROM t a JOIN t b ON a.n = b.n ORDER BY a.ok",
    "SELECT a.id, b.id FROM t a, t b WHERE a.n > 900 LIMIT 7 OFFSET 5000",
    "SELECT repeat(path, 3), n, min(city || path), max(odd), count(ok) FROM t GROUP BY ALL",
]

# Groups that are hashed for the join above them, by some of their keys.
SHUFFLED_ONCE = [
    f"SELECT g.*, id FROM (SELECT n, team, count(*) FROM t GROUP BY ALL) g JOIN t ON {condition}"
    for condition in (
        "g.n = id",
        "g.n = id AND g.n = abs(id)",
        "g.team = t.team AND g.n = t.n",
        "g.n = t.n AND g.team = t.team",
    )
]


def assert_same(results, scripts, source, others=None):
    assert len(results) == len(scripts)
    named = {name: quire.open(path) for name, path in (others or {}).items()}
    for result, sql in zip(results, scripts, strict=True):
        expected = quire.open(source).query(sql, sources=named)
        assert result.schema == expected.schema, sql
        assert spelt(result) == spelt(expected), sql


def shuffles(stages):
    return sum(edge["dependency"] == "shuffle" for stage in stages for edge in stage["inputs"])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    for name, data in tables().items():
        quire.write(data, folder / f"{name}.quire", row_group_rows=1500, blocklet_rows=256)
    return {name: folder / f"{name}.quire" for name in ("t", "teams", "visits")}


@pytest.mark.parametrize(
    ("ranks", "options"),
    [(1, []), (3, ["--threads=2"]), (5, ["--group-size=2", "--shuffle-rows=0", "--memory=40MB"])],
)
def test_every_statement_gives_the_rows_of_one_process(cluster, files, ranks, options):
    scripts = statements() + IN_STORED_ORDER + SHUFFLED_ONCE
    others = {name: path for name, path in files.items() if name != "t"}
    named = [f"--with={name}={path}" for name, path in others.items()]
    done = cluster(
        ranks, "query", files["t"], *named, *options, "--format=arrow", stdin=";\n".join(scripts)
    )
    assert_same(done.tables, scripts, files["t"], others)


@pytest.mark.parametrize(("ranks", "tcp", "for_q3"), [(11, False, 3), (2, True, 1)])
def test_the_papers_queries(cluster, generated, ranks, tcp, for_q3):
    others = {name: generated(name, 24_000) for name in ("pageviews", "edits")}
    others["languages"] = generated("languages", 2400)
    scripts = [
        QUERIES["Q1"].replace("FROM t", "FROM pageviews"),
        QUERIES["Q2"].replace("FROM t", "FROM edits"),
        QUERIES["Q3"],
    ]
    source = generated("commits", 24_000)
    options = [*(f"--with={name}={path}" for name, path in others.items()), "--shuffle-rows=500"]
    done = cluster(
        ranks,
        "query",
        source,
        *options,
        "--format=arrow",
        "--trace",
        stdin="".join(scripts),
        tcp=tcp,
    )
    assert_same(done.tables, scripts, source, others)
    assert [shuffles(stages) for stages in done.traces] == [0, 1, for_q3]


def test_search_scores_over_a_whole_table_with_deletes(cluster, generated, tmp_path):
    logs, table = quire.open(generated("logs", 12_000)).read(), quire.Table(tmp_path / "logs")
    table.append(logs[:9000], text=["message"])
    table.append(logs[9000:])
    table.delete("status = 404")
    found = "SELECT trace_id, score() AS s FROM t WHERE match(message, 'connection OR timeout')"
    scripts = [
        f"{found} ORDER BY s DESC LIMIT 30",
        found,
        "SELECT host, count(*) FROM t WHERE false GROUP BY 1",
    ]
    done = cluster(3, "query", tmp_path / "logs", "-", "--format=arrow", stdin=";".join(scripts))
    assert_same(done.tables, scripts, tmp_path / "logs")


def test_an_error_is_printed_once_and_the_next_statement_runs(cluster, tmp_path):
    quire.write(pa.table({"v": ["1"] * 900 + ["x;y"]}), tmp_path / "v.quire", blocklet_rows=10)
    quire.write(pa.table({"n": pa.array([], pa.int64())}), tmp_path / "empty.quire")
    script = """SELECT nothing FROM t; SELECT sum(v::INT) FROM t;; -- one; more
        SELECT count(*) AS n FROM t WHERE v IN ('x;y', ';
        '); SELECT sum(n + 1) AS s, count(*) AS c FROM empty"""
    empty = f"--with=empty={tmp_path}/empty.quire"
    done = cluster(
        3,
        "query",
        tmp_path / "v.quire",
        empty,
        "--format=jsonl",
        stdin=script,
        code=1,
        fault_tolerant=False,
    )
    assert done.reports == [{"n": 1}, {"s": None, "c": 0}]
    assert done.stderr.count("error: ") == 2
    assert "x;y" in done.stderr


def test_limit_0_runs_nothing(cluster, files):
    scripts = [
        "SELECT city::INT FROM t WHERE ok LIMIT 0",
        "SELECT city::INT, count(*) FROM t GROUP BY 1 ORDER BY 2 LIMIT 0",
    ]
    done = cluster(2, "query", files["t"], "--format=arrow", "--trace", stdin=";".join(scripts))
    assert_same(done.tables, scripts, files["t"])
    assert [len(stages) for stages in done.traces] == [1, 1]


def test_idle_ranks_take_work_from_a_straggler(cluster, generated):
    source = generated("edits", 24_000)
    scripts = [
        QUERIES["Q2"].rstrip("; \n"),
        "SELECT * FROM t ORDER BY bytes % 5 DESC LIMIT 300",
        "SELECT * FROM t ORDER BY ts DESC LIMIT 10",
        "SELECT * FROM t WHERE bytes % 50 = 0 LIMIT 250",
        "SELECT * FROM t ORDER BY bytes % 5",
    ]
    options = ["--delay=1:morsel:100", "--format=arrow", "--trace"]
    done = cluster(3, "query", source, *options, stdin=";".join(scripts))
    assert_same(done.tables, scripts, source)
    for stages in done.traces:
        morsels = {task["rank"]: task["morsels"] for task in stages[0]["tasks"]}
        assert sum(morsels.values()) == 48
        assert morsels[1] < 16


def test_many_groups_and_coded_text_cross_ranks(cluster, tmp_path):
    """Enough rows for every way that a grouping takes, with keys that repeat and that do not."""
    ids = np.arange(600_000)
    kinds = np.array(["a rather long kind of thing", "short", None], object)
    data = {"id": ids, "often": ids * 7919 % 50_000 * 10**9, "kind": kinds[ids % 3]}
    quire.write(pa.table(data), tmp_path / "t.quire", row_group_rows=200_000, blocklet_rows=40_000)
    scripts = [
        "SELECT often, count(kind) c, sum(id) s, max(kind) FROM t GROUP BY 1 ORDER BY s LIMIT 99",
        "SELECT id // 2 AS k, kind, min(id) m FROM t GROUP BY ALL ORDER BY m % 9973, k LIMIT 99",
        "SELECT a.kind, b.kind, sum(a.id) FROM t a JOIN t b ON a.id = b.id + 1 GROUP BY ALL",
        "SELECT kind FROM t WHERE id % 2 = 0",
    ]
    options = ["--threads=2", "--shuffle-rows=0", "--format=arrow", "--trace"]
    done = cluster(2, "query", tmp_path / "t.quire", *options, stdin=";".join(scripts))
    for result, sql in zip(done.tables, scripts, strict=True):
        assert result.equals(quire.open(tmp_path / "t.quire").query(sql)), sql
    assert sum(task["bytes"] for task in done.traces[-1][0]["tasks"]) < 5 * len(done.tables[-1])


def test_shuffled_groups_spill_and_survive_a_death(cluster, run_cli, tmp_path):
    run_cli("generate", "edits", "edits.quire", "--rows", 1 << 20)
    source = tmp_path / "edits.quire"
    words = ["query", source, "--memory=20MB", "--threads=1", "--format=arrow"]
    done = cluster(3, *words, "--kill=1:merge", stdin=QUERIES["Q2"])
    assert_same(done.tables, [QUERIES["Q2"]], source)
    nowhere = ["env", f"TMPDIR={tmp_path}/missing"]
    done = cluster(3, *words, stdin=QUERIES["Q2"], prefix=nowhere, code=1)
    assert f"{tmp_path}/missing" in done.stderr


@pytest.fixture
def q3(cluster, generated):
    """Runs Q3 with three shuffles on 4 ranks, and checks the rows of all that it prints."""
    source, others = generated("commits", 24_000), {"languages": generated("languages", 2400)}

    def run(*options, answers=1, **how):
        common = [
            f"--with=languages={others['languages']}",
            "--shuffle-rows=500",
            "--format=arrow",
            "--trace",
        ]
        done = cluster(4, "query", source, *options, *common, **how)
        assert_same(done.tables, [QUERIES["Q3"]] * answers, source, others)
        return done

    return run


SQL = QUERIES["Q3"][QUERIES["Q3"].index("SELECT") :]


@pytest.mark.parametrize(
    "kills",
    [
        ["1:group"],
        ["2:scan"],
        ["3:join"],
        ["1:merge"],
        ["0:result"],
        # Others may take all but one morsel of each of its scans.
        ["1:morsel:2", "2:join"],
        ["0:join", "1:join:2"],
    ],
)
def test_survivors_recompute_only_what_was_lost(q3, kills):
    done = q3(SQL, *(f"--kill={kill}" for kill in kills))
    done.assert_only_lost_work_redone([int(kill[0]) for kill in kills])
    assert f"{len(kills)} of 4 ranks died" in done.stderr


def test_stolen_work_is_replayed(q3):
    [stages] = q3(SQL, "--delay=2:morsel:300", "--kill=1:merge").traces
    [replayed] = [task for task in stages[0]["tasks"] if task["partition"] == 1]
    assert replayed["attempt"] > 0
    assert replayed["stolen"] > 0
    assert sum(task["morsels"] for task in stages[0]["tasks"]) == 48


def test_later_statements_run_on_the_survivors(q3):
    done = q3("--kill=2:join", stdin=SQL * 2, answers=2)
    assert [stages[0]["partitions"] for stages in done.traces] == [4, 3]


def test_without_rank_0_the_statement_is_finished_and_the_rest_are_not(q3):
    done = q3("--kill=0:join", stdin=SQL * 2, code=1)
    assert "rank 0 died, and with it the rest of standard input" in done.stderr


def test_a_death_while_printing_fails(q3):
    assert "may be incomplete" in q3(SQL, "--kill=0:print", answers=0, code=1).stderr


def test_a_death_without_recovery_fails(q3):
    assert "recovery is off" in q3(SQL, "--kill=1:join", "--no-recovery", answers=0, code=1).stderr
