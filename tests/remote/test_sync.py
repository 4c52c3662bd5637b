"""Copies between local disk and a real MinIO."""

import json
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pyarrow as pa
import pytest
from s3_support import flaky, grow, ids, keys, puts, rows, wait_for
from tools.bench.proxy import DENIED

import quire


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def of_files(proxy, method):
    return Counter(
        request.path
        for request in proxy.requests
        if request.method == method and request.path.endswith(".quire")
    )


def together(table, copy, workers, of=3, **options):
    with ThreadPoolExecutor(of) as pool:
        return list(
            pool.map(lambda i: quire.sync(table, copy, worker=i, workers=of, **options), workers)
        )


def assert_same(table, copy):
    history = quire.Table(table).history()
    assert quire.Table(copy).history() == history
    for change in history:
        assert ids(copy, version=change.version) == ids(table, version=change.version)


@pytest.fixture
def start(quire_cli):
    """Starts `quire sync`, and kills what is left of it after the test."""
    started = []

    def start(*arguments):
        command = [quire_cli, "sync", *map(str, arguments)]
        pipe = subprocess.PIPE
        started.append(subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("source", ["disk", "s3"])
@pytest.mark.parametrize("target", ["disk", "s3"])
def test_every_change_carries_over(s3, tmp_path, source, target):
    places = {"disk": tmp_path, "s3": s3}
    path, copy = f"{places[source]}/t", f"{places[target]}/copy"
    table = quire.Table(path)
    for change in (
        lambda: table.append(rows(*range(9000))),
        lambda: table.delete("id % 3 = 0"),
        lambda: table.append(rows(1, 9001), key="id"),
        lambda: table.compact(sort="note"),
        lambda: table.restore(2),
        lambda: table.vacuum(0),
        table.purge,
    ):
        change()
        assert quire.sync(path, copy).version == table.info().version
        assert quire.open(copy).read() == quire.open(path).read()
    assert_same(path, copy)
    assert quire.sync(path, copy) == quire.SyncReport(table.info().version, 0, 0, 0, 0, 0)


def test_the_command_reports_and_shows_the_lag(run_cli, tmp_path):
    grow(tmp_path / "t", 2)
    assert "copied 2 files" in run_cli("sync", "t", "copy").stdout
    assert run_cli("sync", "t", "copy", "--status").stdout == "up to date at version 2\n"
    grow(tmp_path / "t", 3, files=2)
    before = contents(tmp_path)
    status = json.loads(run_cli("sync", "t", "copy", "--status", "--json").stdout)
    assert (status["copy_version"], status["versions_behind"], status["files_behind"]) == (2, 3, 6)
    assert "behind by 3 versions, 6 files" in run_cli("sync", "t", "copy", "--status").stdout
    assert quire.sync_status(tmp_path / "t", tmp_path / "copy").lag > timedelta(0)
    assert contents(tmp_path) == before
    report = json.loads(run_cli("sync", "t", "copy", "--json").stdout)
    assert (report["version"], report["bytes_copied"]) == (5, status["bytes_behind"])


@pytest.mark.parametrize(
    "option", ["--worker=3/3", "--worker=1", "--worker=0/0", "--concurrency=0", "--patience=0"]
)
def test_bad_options_are_usage_errors(run_cli, tmp_path, option):
    assert run_cli("sync", "t", "copy", option, code=2).stderr
    assert not (tmp_path / "copy").exists()


def test_what_is_no_copy_is_refused_and_untouched(run_cli, tmp_path):
    table = grow(tmp_path / "t", 2)
    grow(tmp_path / "other", 1)
    for name in ("ahead", "forked"):
        quire.sync(tmp_path / "t", tmp_path / name)
    grow(tmp_path / "ahead", 9)
    quire.Table(tmp_path / "forked").delete("id = 0")
    grow(tmp_path / "t", 2)
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "cat.jpg").write_text("cat")
    (tmp_path / "file").write_text("text")
    causes = {
        "other": "another table",
        "ahead": "diverged",
        "forked": "diverged",
        "photos": "cat.jpg",
        "file": "is a file",
        "t": "its own copy",
    }
    # After the vacuum, the table no longer knows what its version 3 was.
    for _ in range(2):
        before = contents(tmp_path)
        for name, cause in causes.items():
            assert cause in run_cli("sync", "t", name, code=1).stderr
        assert contents(tmp_path) == before
        table.vacuum(0)
    assert "no such file" in run_cli("sync", "none", "new", "--follow", code=1).stderr
    assert not (tmp_path / "new").exists()


def test_a_prefix_that_holds_something_else_is_refused(s3, store, bucket, tmp_path):
    grow(tmp_path / "t", 1)
    store.call("PUT", f"{bucket}/copy/photos/cat.jpg")
    with pytest.raises(ValueError, match="photos"):
        quire.sync(tmp_path / "t", f"{s3}/copy")
    assert keys(store, bucket) == ["copy/photos/cat.jpg"]


def test_a_table_can_catch_up_with_its_promoted_copy(tmp_path):
    grow(tmp_path / "t", 2)
    quire.sync(tmp_path / "t", tmp_path / "copy")
    grow(tmp_path / "copy", 2)
    assert quire.sync(tmp_path / "copy", tmp_path / "t").files_copied == 2
    assert_same(tmp_path / "copy", tmp_path / "t")


@pytest.mark.parametrize("vacuumed", [False, True])
def test_after_a_failover_only_copies_from_before_it_are_accepted(tmp_path, vacuumed):
    old, new, behind, level, ahead, rival = (tmp_path / name for name in "abcdef")
    grow(old, 1)
    quire.sync(old, behind)
    grow(old, 1)
    for copy in (new, level, rival):
        quire.sync(old, copy)
    shutil.copytree(old, tmp_path / "old as it was")
    grow(old, 1)
    quire.sync(old, ahead)
    grow(rival, 1)
    quire.sync(rival, tmp_path / "of the rival")
    grow(new, 1)
    quire.sync(new, tmp_path / "of the new")
    table = grow(new, 5)
    if vacuumed:
        table.vacuum(0)
        quire.Table(old).append(rows(7))
        quire.Table(old).vacuum(0)
    before = contents(tmp_path)
    for copy in (old, ahead, rival, tmp_path / "of the rival"):
        with pytest.raises(ValueError, match="diverged"):
            quire.sync(new, copy)
    with pytest.raises(ValueError, match="diverged"):
        quire.sync(old, tmp_path / "of the new")
    assert contents(tmp_path) == before
    for copy in (behind, level, tmp_path / "old as it was", tmp_path / "of the new"):
        quire.sync(new, copy)
        assert_same(new, copy)


def test_a_restore_past_damage_leaves_behind_a_copy_that_has_the_lost_version(tmp_path):
    table = grow(tmp_path / "t", 3)
    quire.sync(tmp_path / "t", tmp_path / "copy")
    max((tmp_path / "t" / "_versions").iterdir()).write_bytes(b"damage")
    table.restore(2)
    table.vacuum(0)
    with pytest.raises(ValueError, match="diverged"):
        quire.sync(tmp_path / "t", tmp_path / "copy")


def test_a_forgotten_history_costs_few_requests(s3, proxy, tmp_path):
    table = grow(tmp_path / "t", 1)
    for number in range(100):
        table.alter(rename={f"note{number or ''}": f"note{number + 1}"})
    table.vacuum(0)
    assert quire.sync(tmp_path / "t", f"{s3}/copy").version == 102
    assert len(proxy.requests) < 40


@pytest.mark.parametrize("target", ["disk", "s3"])
def test_a_table_vacuumed_past_the_copy_still_catches_up(s3, tmp_path, target):
    copy = f"{s3 if target == 's3' else tmp_path}/copy"
    table = grow(tmp_path / "t", 2)
    quire.sync(tmp_path / "t", copy)
    grow(tmp_path / "t", 20).compact()
    table.vacuum(0)
    grow(tmp_path / "t", 1)
    assert quire.sync(tmp_path / "t", copy).files_copied == 2
    assert_same(tmp_path / "t", copy)
    assert len(quire.Table(copy).vacuum(0).files_removed) == 2
    assert quire.Table(copy).append(rows(99), merge=False).version == table.info().version + 1


def test_a_damaged_file_is_never_published(tmp_path):
    grow(tmp_path / "t", 3)
    last = max((tmp_path / "t").glob("*.quire"))
    last.write_bytes(last.read_bytes().replace(b"note", b"nose"))
    with pytest.raises(ValueError, match=f"{last.name}: damaged"):
        quire.sync(tmp_path / "t", tmp_path / "copy")
    assert not (tmp_path / "copy" / last.name).exists()
    assert quire.sync_status(tmp_path / "t", tmp_path / "copy").copy_version < 3


def test_a_purge_leaves_no_old_bytes_in_a_versioned_copy(s3, store, bucket, tmp_path):
    store.keep_versions(bucket)
    table = quire.Table(tmp_path / "t")
    table.append(pa.table({"id": [1, 2], "note": ["kept", "zzsecretzz"]}))
    quire.sync(tmp_path / "t", f"{s3}/copy")
    (old,) = (key for key in keys(store, bucket) if key.endswith(".quire"))
    table.delete("id = 2")
    table.purge()
    assert quire.sync(tmp_path / "t", f"{s3}/copy").files_removed == 1
    for key, version in store.versions(bucket):
        assert key != old
        assert b"zzsecretzz" not in store.call("GET", f"{bucket}/{key}", {"versionId": version})
    assert ids(f"{s3}/copy") == [1]


def test_a_purge_is_not_forgotten_while_the_copy_crosses_a_gap(s3, proxy, store, bucket, tmp_path):
    path, copy = tmp_path / "t", f"{s3}/copy"
    table = quire.Table(path)
    table.append(rows(0, -1))
    quire.sync(path, copy)
    (old,) = (key for key in keys(store, bucket) if key.endswith(".quire"))
    table.delete("id = -1")
    table.purge()
    grow(path, 3)
    time.sleep(0.01)
    cutoff = time.time()
    grow(path, 3)
    table.vacuum(time.time() - cutoff)
    last = max(path.glob("*.quire")).name
    proxy.fault = lambda request: DENIED if puts(last)(request) else None
    with pytest.raises(PermissionError):
        quire.sync(path, copy)
    assert quire.open(copy).version > 3
    proxy.reset()
    quire.sync(path, copy)
    assert old not in keys(store, bucket)


def test_a_commit_to_the_copy_is_not_buried_under_a_gap(s3, proxy, tmp_path):
    table = grow(tmp_path / "t", 1)
    quire.sync(tmp_path / "t", f"{s3}/copy")
    grow(tmp_path / "t", 1).compact()
    table.vacuum(0)

    def intrude(request):
        if puts(".quire")(request):
            proxy.reset()
            quire.Table(f"{s3}/copy").append(rows(77), merge=False)

    proxy.fault = intrude
    with pytest.raises(ValueError, match="diverged"):
        quire.sync(tmp_path / "t", f"{s3}/copy")
    assert ids(f"{s3}/copy") == [0, 77]


def test_vacuum_on_a_copy_commits_nothing_and_spares_waiting_files(s3, proxy, tmp_path):
    table = grow(tmp_path / "t", 3)
    quire.sync(tmp_path / "t", f"{s3}/copy")
    table.compact()
    table.vacuum(0)
    version = quire.sync(tmp_path / "t", f"{s3}/copy").version
    grow(tmp_path / "t", 2)
    proxy.fault = lambda request: DENIED if puts(".manifest")(request) else None
    with pytest.raises(PermissionError):
        quire.sync(tmp_path / "t", f"{s3}/copy")
    proxy.reset()
    cleanup = quire.Table(f"{s3}/copy").vacuum(0)
    assert (cleanup.version, len(cleanup.files_removed)) == (version, 3)
    assert quire.sync(tmp_path / "t", f"{s3}/copy").files_copied == 0
    assert_same(tmp_path / "t", f"{s3}/copy")


@pytest.mark.parametrize("loss", ["state", "damaged state", "all but state", "half a file"])
def test_wrong_or_lost_state_costs_only_time(tmp_path, loss):
    table, copy = tmp_path / "t", tmp_path / "copy"
    grow(table, 2, files=5)
    together(table, copy, range(3))
    if loss == "state":
        shutil.rmtree(copy / "_sync")
    elif loss == "damaged state":
        for record in (copy / "_sync").iterdir():
            record.write_bytes(record.read_bytes()[:-9] + b"\x7f" * 9)
    else:
        shutil.rmtree(copy / "_versions")
        for file in copy.glob("*.quire"):
            file.unlink() if loss == "all but state" else file.write_bytes(b"QUIRE")
    grow(table, 1, files=5)
    together(table, copy, range(3))
    assert_same(table, copy)


def test_workers_share_files_and_check_none_twice(s3, proxy, tmp_path):
    table, copy = tmp_path / "t", f"{s3}/copy"
    grow(table, 3, files=50)
    names = sorted(path.name for path in table.glob("*.quire"))
    failing = tuple(names[:20])
    proxy.fault = lambda request: DENIED if puts(failing)(request) else None
    for worker in range(3):
        with pytest.raises(PermissionError):
            quire.sync(table, copy, worker=worker, workers=3, patience=60)
    others = {path: n for path, n in of_files(proxy, "PUT").items() if not path.endswith(failing)}
    assert list(others.values()) == [1] * 130
    status = quire.sync_status(table, copy)
    assert (status.attempted_version, status.confirmed_version, status.workers) == (3, 0, 3)

    proxy.reset()
    reports = together(table, copy, range(3), patience=60)
    assert set(of_files(proxy, "HEAD").values()) == {1}
    assert list(of_files(proxy, "PUT").values()) == [1] * 20
    assert all(20 < report.files_checked < 80 for report in reports)
    assert_same(table, copy)


def test_files_go_eight_at_a_time(s3, proxy, tmp_path):
    grow(tmp_path / "t", 1, files=24)
    eight = threading.Barrier(8, timeout=60)
    held = []

    def gather(request):
        if puts(".quire")(request):
            held.append(sum(each.status == 0 for each in proxy.requests if puts(".quire")(each)))
            eight.wait()

    proxy.fault = gather
    assert quire.sync(tmp_path / "t", f"{s3}/copy").files_copied == 24
    assert max(held) == 8


def test_the_rotation_hands_over_the_slot_of_a_worker_that_never_returns(
    s3, proxy, store, bucket, tmp_path
):
    grow(tmp_path / "t", 2, files=20)
    reports = together(tmp_path / "t", f"{s3}/copy", [0, 1], patience=1)
    assert sum(report.files_copied for report in reports) == 40
    assert_same(tmp_path / "t", f"{s3}/copy")
    advances = [each for each in proxy.requests if puts("rotation-1-of-3")(each)]
    assert [each.status for each in advances].count(200) == 1
    assert not any("rotation" in key for key in keys(store, bucket))


def test_one_worker_of_many_finishes_alone(tmp_path):
    grow(tmp_path / "t", 2, files=20)
    report = quire.sync(tmp_path / "t", tmp_path / "copy", worker=2, workers=5, patience=0.05)
    assert (report.version, report.files_copied) == (2, 40)
    assert quire.sync_status(tmp_path / "t", tmp_path / "copy").rotation == 0


@pytest.mark.parametrize("history", ["whole", "purged"])
def test_a_worker_killed_at_any_write_leaves_a_whole_snapshot(
    s3, proxy, store, bucket, tmp_path, start, history
):
    """Each copy starts at version 1, and its worker dies one write later than the last did."""
    table = grow(tmp_path / "t", 1, files=2)
    shutil.copytree(tmp_path / "t", tmp_path / "early")
    (erased, _) = sorted(
        (tmp_path / "t").glob("*.quire"), key=lambda f: b"note-0" not in f.read_bytes()
    )
    snapshots = {1: [0, 1], 2: [0, 1, 2], 3: [1, 2], 4: [1, 2]}
    grow(tmp_path / "t", 1).delete("id = 0")
    if history == "purged":
        table.purge()
    for fatal in range(100):
        copy = f"{s3}/copy-{fatal}"
        quire.sync(tmp_path / "early", copy)
        writes, worker = [], []

        def kill(request, fatal=fatal, writes=writes, worker=worker):
            if request.method in ("PUT", "DELETE") and not request.path.endswith("-tmp"):
                writes.append(request)
                if len(writes) > fatal:
                    wait_for(lambda: worker)
                    worker[0].kill()

        proxy.fault = kill
        worker.append(start(tmp_path / "t", copy))
        if worker[0].wait() == 0:
            break
        wait_for(lambda writes=writes: all(write.status for write in writes))
        proxy.reset()
        seen = quire.open(copy)
        assert sorted(seen.read()["id"].to_pylist()) == snapshots[seen.version]
        quire.sync(tmp_path / "t", copy)
        assert_same(tmp_path / "t", copy)
        assert bool(keys(store, bucket, f"copy-{fatal}/{erased.name}")) == (history == "whole")
    assert 3 < fatal < 99


def test_followers_keep_up_through_faults_deaths_and_changes(s3, proxy, tmp_path, start, rng):
    path, copy = tmp_path / "t", f"{s3}/copy"
    table = grow(path, 1, files=6)
    proxy.fault = flaky(rng, 0.03)

    def follow(worker):
        return start(
            path, copy, "--follow", f"--worker={worker}/3", "--interval=50ms", "--patience=300ms"
        )

    def note():
        source = quire.open(path)
        snapshots[source.version] = ids(path)

    snapshots = {}
    note()
    workers = [follow(worker) for worker in range(3)]
    for step in range(24):
        table.append(rows(*range(100 + 3 * step, 103 + 3 * step)), merge=False)
        note()
        rng.choice(
            [lambda: table.delete(f"id % 7 = {rng.randrange(7)}")] * 3
            + [table.compact, table.purge, lambda: table.vacuum(0)]
        )()
        note()
        if step % 6 == 2:
            workers[step % 4 // 2].kill()
            workers[step % 4 // 2] = follow(step % 4 // 2)
        if step == 12:
            workers.pop().kill()
        if step % 4 == 3:
            least = table.info().version - 3
            wait_for(lambda least=least: quire.sync_status(path, copy).copy_version >= least)
            try:
                seen = quire.open(copy)
                assert sorted(seen.read()["id"].to_pylist()) == snapshots[seen.version]
            except FileNotFoundError:
                assert quire.open(copy).version >= least  # A purge has just arrived.
    wait_for(lambda: quire.sync_status(path, copy).copy_version == table.info().version)
    assert_same(path, copy)
    for worker in workers:
        assert "the copy is at version" in worker.stdout.readline()
        worker.send_signal(signal.SIGTERM)
        assert worker.wait() == 0


def test_a_follower_waits_out_a_failing_store(s3, proxy, tmp_path, start):
    grow(tmp_path / "t", 1)
    proxy.fault = lambda _: DENIED
    worker = start(tmp_path / "t", f"{s3}/copy", "--follow", "--interval=20ms")
    assert "AccessDenied); trying again" in worker.stderr.readline()
    proxy.reset()
    assert worker.stdout.readline().endswith("the copy is at version 1\n")
