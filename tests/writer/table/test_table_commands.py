"""The table commands, and real processes that race and are killed."""

import json
import os
import resource
import select
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

import quire


@pytest.fixture
def append(run_cli, tmp_path):
    def run(name, text, *options, **keywords):
        (tmp_path / name).write_text(text)
        return run_cli("append", "t", name, *options, **keywords)

    return run


@pytest.fixture
def rows(run_cli):
    def query(sql, *options):
        lines = run_cli("query", "t", sql, "--format", "jsonl", *options).stdout.splitlines()
        return [tuple(json.loads(line).values()) for line in lines]

    return query


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_delete_keeps_rows_where_its_predicate_is_null(append, rows, run_cli):
    append("a.csv", "id,kg\n1,70\n2,\n3,95\n", "--index", "kg")
    append("b.csv", "id,kg\n4,50\n5,\n6,51\n")
    assert (
        run_cli("delete", "t", "--where", "kg > 50", "--dry-run").stdout == "would delete 3 rows\n"
    )
    assert json.loads(run_cli("delete", "t", "--where", "kg > 50", "--json").stdout)["rows"] == 3
    assert rows("SELECT * FROM t") == [(2, None), (4, 50), (5, None)]
    assert rows("SELECT count(*), max(kg) FROM t", "--at", 2) == [(6, 95)]
    run_cli("restore", "t", "--to", 1)
    history = json.loads(run_cli("history", "t", "--json").stdout)
    assert [(each["operation"], each["rows"]) for each in history["versions"]] == [
        ("append", 3),
        ("append", 6),
        ("delete", 3),
        ("restore", 3),
    ]
    assert history["index"] == ["kg"]


def test_indexes_cover_rows_after_a_compaction_and_an_append(append, rows, run_cli):
    def readings(start):
        lines = (
            f"{n},S{n % 5},{'pump' if n % 111 else 'pump stalled'}\n"
            for n in range(start, start + 4000)
        )
        return "n,site,note\n" + "".join(lines)

    append("a.csv", readings(0), "--index", "site", "--text", "note")
    append("b.csv", readings(4000))
    run_cli("delete", "t", "--where", "n BETWEEN 1000 AND 5000")
    run_cli("compact", "t")
    append("c.csv", readings(8000))
    wanted = [(n,) for n in range(0, 12000, 555) if not 1000 <= n <= 5000]
    assert rows("SELECT n FROM t WHERE site = 'S0' AND match(note, 'stalled') ORDER BY n") == wanted
    run_cli("verify", "t")


def test_text_is_matched_by_name_and_parsed_by_the_tables_types(append, rows):
    append("a.csv", "zip,price\n01234,1.5\n")
    append("b.csv", "price,shop,zip\n2,north,98765\n")
    assert rows("SELECT * FROM t") == [("01234", 1.5, None), ("98765", 2.0, "north")]
    assert rows("SELECT zip FROM t WHERE shop IS NULL") == [("01234",)]
    assert "price" in append("c.csv", "zip,price\n1,free\n", code=1).stderr
    assert rows("SELECT count(*) FROM t") == [(2,)]


def test_a_segment_by_itself_brings_no_deleted_row_back(append, run_cli, tmp_path):
    append("a.csv", "n\n1\n2\n")
    run_cli("delete", "t", "--where", "n = 1")
    segment = next((tmp_path / "t").glob("*.quire"))
    for command in [("cat", segment), ("convert", "t/*.quire", "x.csv"), ("append", "u", segment)]:
        assert "give the table's directory" in run_cli(*command, code=1).stderr


def test_usage_and_missing_tables(run_cli, tmp_path):
    for command in [
        ("delete", "t"),
        ("alter", "t", "--rename", "a"),
        ("vacuum", "t", "--keep", "7"),
        ("append", "t", "-", "--sequence", 1),
        ("append", "t", "-", "--follow"),
    ]:
        run_cli(*command, code=2)
    for command in ["compact", "purge", "vacuum", "history"]:
        assert "t: no such file" in run_cli(command, "t", code=1).stderr
    assert not os.listdir(tmp_path)


def test_follow_commits_as_it_goes_and_on_sigterm(quire_cli, tmp_path, rows):
    table = quire.Table(tmp_path / "t")

    def follow(interval):
        command = [quire_cli, "append", "t", "-", "--from", "jsonl", "--follow", "--key", "n"]
        command += ["--commit-interval", interval, "--commit-size", "100"]
        return subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, bufsize=0)

    with follow("10ms") as process:
        process.stdin.write(b'{"n": 1}\nnot json\n')
        wait_for(table.info)
        process.stdin.write(b'{"n": "two"}\n{"m": 0}\n{"n": 3, "m": 4}')
    assert process.returncode == 0
    with follow("1h") as process:
        process.stdin.write(b'{"n": 5}\n' * 20)
        wait_for(lambda: table.open().num_rows == 3)
        process.stdin.write(b'{"n": 6}\n{"n": 7')
        process.terminate()
        assert process.wait(60) == 0
    assert rows("SELECT * FROM t") == [(1, None), (3, 4), (5, None), (6, None)]
    rejects = (tmp_path / "t.rejects").read_text().splitlines()
    assert rejects == ["not json", '{"n": "two"}', '{"m": 0}', '{"n": 7']


def test_follow_reads_csv(run_cli, rows, tmp_path):
    lines = 'n,note\n1,"two\nlines"\n2,a,b\n3,\n'
    run_cli("append", "t", "-", "--from", "csv", "--follow", input=lines)
    assert rows("SELECT * FROM t") == [(1, "two\nlines"), (3, None)]
    assert (tmp_path / "t.rejects").read_text() == "2,a,b\n"


def test_follow_sets_aside_what_the_table_refuses(run_cli, rows, tmp_path):
    lines = "n,net\n1,192.0.2.0/24\n2,junk\n3,198.51.100.0/24\n"
    done = run_cli("append", "t", "-", "--from", "csv", "--follow", "--network", "net", input=lines)
    assert "junk" in done.stderr and "appended 2 rows" in done.stderr
    assert rows("SELECT n FROM t") == [(1,), (3,)]
    assert (tmp_path / "t.rejects").read_text() == "2,junk\n"


def test_more_segments_than_the_soft_limit_of_open_files(run_cli, append):
    def limit():
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (200, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        )

    append("a.csv", "n\n" + "".join(f"{n}\n" for n in range(300)))
    run_cli("compact", "t", "--segment-rows", 1)
    assert (
        len(run_cli("cat", "t", "--format", "jsonl", preexec_fn=limit).stdout.splitlines()) == 300
    )


WORKER = """
import itertools, sys
import quire

table, job = quire.Table(sys.argv[1]), sys.argv[2]
for step in itertools.count(table.info().producers.get(job, -1) + 1):
    if job.startswith("append"):
        ids = [f"{job}-{step}-{n}" for n in range(3)]
        table.append({"id": [*ids, "shared"], "n": [0, 1, 2, 3]}, producer=job, sequence=step)
    elif job == "delete":
        step = table.info().producers.get("append1", -1)
        table.delete("n = 1")
    elif job == "compact":
        table.compact()
    else:
        table.vacuum(0) if step % 2 else table.purge()
    sys.stdout.write(f"{step}\\n")
    sys.stdout.flush()
"""


def test_processes_race_and_are_killed(tmp_path, rng, run_cli):
    table = quire.Table(tmp_path / "t")
    table.append({"id": ["shared"], "n": [3]}, key="id", sort="n")
    acknowledged = dict.fromkeys(["append1", "append2", "delete", "compact", "vacuum"], -1)

    def start(job):
        command = [sys.executable, "-c", WORKER, table.path, job]
        return subprocess.Popen(command, stdout=subprocess.PIPE)

    def kill(job):
        with workers.pop(job) as process:
            watch = select.poll()
            watch.register(process.stdout, select.POLLIN)
            is_at_work = watch.poll(100_000)
            time.sleep(rng.random() * 0.1)
            process.kill()
            steps = process.stdout.read().split()
        assert is_at_work and process.returncode == -signal.SIGKILL, job
        acknowledged[job] = max(acknowledged[job], int(steps[-1]))

    workers = {job: start(job) for job in acknowledged}
    try:
        for job in [*acknowledged] * 2:
            kill(job)
            workers[job] = start(job)
            assert table.open().read(where="id = 'shared'").num_rows == 1
        for job in acknowledged:
            kill(job)
    finally:
        for process in workers.values():
            process.kill()
            process.communicate()

    ids = Counter(table.open().read()["id"].to_pylist())
    producers = table.info().producers
    assert all(producers[job] >= acknowledged[job] for job in ["append1", "append2"])
    sent = [f"{job}-{step}" for job, last in producers.items() for step in range(last + 1)]
    assert set(ids.values()) == {1}
    assert {id for id in ids if not id.endswith("-1")} == {
        "shared",
        *(f"{batch}-{n}" for batch in sent for n in (0, 2)),
    }
    assert not any(f"append1-{step}-1" in ids for step in range(acknowledged["delete"] + 1))
    run_cli("verify", "t")
    table.compact()
    table.vacuum(0)
    assert len(os.listdir(table.path)) == 2
