"""Files and tables on a real MinIO, with faults."""

import base64
import hashlib
import json
import multiprocessing
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs

import pyarrow as pa
import pytest
from s3_support import flaky, grow, ids, keys, once, puts, rows
from tools.bench import minio
from tools.bench.proxy import DENIED, SLOW_DOWN, Reply

import quire


def is_completion(request):
    return request.method == "POST" and "uploadId" in request.query


@pytest.fixture
def large(rng):
    """Three parts of an upload."""
    return pa.table({"bytes": [rng.randbytes(1 << 16) for _ in range(280)]})


def test_every_command_takes_addresses(run_cli, s3):
    run_cli("generate", "logs", f"{s3}/logs.parquet", "--rows", 2000)
    run_cli("convert", f"{s3}/logs.parquet", f"{s3}/a/logs.quire", "--text", "message")
    run_cli("convert", f"{s3}/logs.parquet", "local.quire", "--text", "message")
    run_cli("convert", f"{s3}/a/logs.quire", f"{s3}/logs.jsonl")
    run_cli("append", f"{s3}/t", f"{s3}/a/*.quire")
    for command, *rest in (
        ["cat", "--where", "status = 500"],
        ["head"],
        ["query", "SELECT status, count(*) FROM t GROUP BY 1 ORDER BY 1"],
        ["search", "timeout", "--column", "message"],
    ):
        expected = run_cli(command, "local.quire", *rest, "--format", "jsonl").stdout
        for source in (f"{s3}/a/logs.quire", f"{s3}/t", f"{s3}/t/"):
            assert run_cli(command, source, *rest, "--format", "jsonl").stdout == expected

    run_cli("append", f"{s3}/t", f"{s3}/logs.jsonl")
    run_cli("delete", f"{s3}/t", "--where", "status = 500")
    run_cli("alter", f"{s3}/t", "--drop", "host")
    run_cli("restore", f"{s3}/t", "--to", 1)
    for command in ("compact", "history", "schema", "inspect", "verify", "vacuum", "purge"):
        run_cli(command, f"{s3}/t")
    assert quire.open(f"{s3}/t").read() == quire.open(f"{s3}/a/logs.quire").read()
    assert "--force" in run_cli("convert", "local.quire", f"{s3}/logs.jsonl", code=1).stderr


def test_partitioned_folders_go_there_and_back(run_cli, s3):
    quire.write(rows(1, 2, 3), f"{s3}/in.quire")
    run_cli("convert", f"{s3}/in.quire", f"{s3}/parts", "--to", "parquet", "--partition-by", "id")
    run_cli("convert", f"{s3}/parts", f"{s3}/out.quire")
    assert ids(f"{s3}/out.quire") == [1, 2, 3]


@pytest.mark.parametrize("name", ["a b+c%20d", "ü/日本", "x=1&y?#", "~!*'(),;:@$"])
def test_any_name_is_a_key(s3, store, bucket, name):
    grow(f"{s3}/{name}", 2).vacuum(0)
    assert ids(f"{s3}/{name}") == [0, 1]
    assert all(key.startswith(f"{name}/") for key in keys(store, bucket))


def test_a_table_may_fill_a_bucket(s3):
    grow(s3, 2)
    assert ids(s3) == [0, 1]
    assert ids(s3, version=1) == [0]


def test_errors_name_the_address_and_the_cause(s3, store, bucket, run_cli):
    store.call("PUT", f"{bucket}/empty.quire")
    for address, cause in (
        (f"{s3}/none.quire", "no such file"),
        (f"{s3}/none", "no such file"),
        ("s3://no-bucket/a.quire", "no such bucket"),
        (f"{s3}/empty.quire", "it is empty"),
        (f"{s3}/a/../b.quire", "cannot hold /../"),
    ):
        message = run_cli("cat", address, code=1).stderr
        assert address in message
        assert cause in message
    with pytest.raises(FileNotFoundError, match="no such bucket"):
        quire.write(rows(1), "s3://no-bucket/a.quire")


def test_credentials_appear_in_no_message(s3, proxy, quire_cli, monkeypatch, tmp_path):
    quire.write(rows(1), tmp_path / "a.quire")
    grow(tmp_path / "t", 1)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "test-session-token")
    secrets = [minio.ACCESS_KEY, minio.SECRET_KEY, "test-session-token"]
    proxy.fault = lambda _: Reply(403, "InvalidToken", " ".join(secrets))
    inline = f"s3://{minio.ACCESS_KEY}:{minio.SECRET_KEY}@bucket/a.quire"
    for address in (f"{s3}/a.quire", inline):
        for command in (
            ["cat", address],
            ["convert", "a.quire", address],
            ["convert", address, "b.csv"],
            ["convert", "a.quire", inline.removesuffix(".quire")],
            ["cat", inline.replace("s3:", "s3a:")],
            ["append", address, "a.quire"],
            ["append", "t", address],
            ["sync", "t", address],
            ["sync", address, address],
        ):
            done = subprocess.run(
                [quire_cli, *command], cwd=tmp_path, capture_output=True, check=False
            )
            message = done.stderr.decode()
            assert "HTTP 403" in message or "s3://BUCKET/KEY" in message
            assert not any(secret in message for secret in secrets), command


def test_settings_come_from_a_profile(s3, proxy, run_cli, monkeypatch, tmp_path):
    quire.write(rows(7), f"{s3}/a.quire")
    (tmp_path / "config").write_text(
        f"[profile lab]\nregion = eu-west-3\nendpoint_url = {proxy.url}\nmax_attempts = 2\n"
    )
    (tmp_path / "credentials").write_text(
        f"[lab]\naws_access_key_id = {minio.ACCESS_KEY}\n"
        f"aws_secret_access_key = {minio.SECRET_KEY}\n"
    )
    # The endpoint stays in the environment too, so that no fault can send a request elsewhere.
    for name in ("AWS_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_PROFILE", "lab")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    assert "note-7" in run_cli("cat", f"{s3}/a.quire").stdout
    assert "/eu-west-3/s3/" in proxy.requests[-1].headers["authorization"]
    proxy.fault = lambda _: SLOW_DOWN
    assert "SlowDown); tried 2 times" in run_cli("cat", f"{s3}/a.quire", code=1).stderr


def test_a_bucket_in_another_region_is_followed(s3, proxy):
    quire.write(rows(1), f"{s3}/a.quire")
    moved = Reply(301, "PermanentRedirect", headers={"x-amz-bucket-region": "eu-west-3"})
    proxy.fault = lambda request: None if "eu-west-3" in request.headers["authorization"] else moved
    assert ids(f"{s3}/a.quire") == ids(f"{s3}/a.quire") == [1]
    assert [request.status for request in proxy.requests].count(301) == 1


def test_a_refusal_is_not_tried_again(s3, proxy):
    proxy.fault = lambda _: DENIED
    with pytest.raises(PermissionError, match="AccessDenied"):
        quire.open(f"{s3}/a.quire")
    assert len(proxy.requests) == 1


@pytest.mark.parametrize("answer", [Reply(200), Reply(501, "NotImplemented")])
def test_a_store_without_conditional_puts_is_only_read(s3, proxy, store, bucket, run_cli, answer):
    grow(f"{s3}/t", 1)
    quire.write(rows(1), f"{s3}/a.quire")
    before = keys(store, bucket)
    proxy.fault = lambda request: answer if "if-none-match" in request.headers else None
    for command in (["append", f"{s3}/t", f"{s3}/a.quire"], ["sync", f"{s3}/t", f"{s3}/c"]):
        assert "does not honour If-None-Match" in run_cli(*command, code=1).stderr
    assert "note-0" in run_cli("cat", f"{s3}/t").stdout
    assert keys(store, bucket) == before


CONFLICT = Reply(409, "ConditionalRequestConflict")


@pytest.mark.parametrize("fault", ["drop reply", "drop request", SLOW_DOWN, CONFLICT])
@pytest.mark.parametrize("suffix", [".quire", ".manifest", ".quire-tmp"])
def test_a_commit_counts_once_whatever_befalls_a_put(s3, proxy, fault, suffix):
    proxy.fault = once(fault, puts(suffix))
    assert quire.Table(f"{s3}/t").append(rows(1)).version == 1
    assert ids(f"{s3}/t") == [1]


def test_the_last_try_is_read_back_too(s3, proxy, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    proxy.fault = once("drop reply", puts(".quire"))
    quire.write(rows(1), f"{s3}/a.quire")
    assert ids(f"{s3}/a.quire") == [1]


def test_an_outcome_that_cannot_be_read_back_is_called_unknown(s3, proxy, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    table = grow(f"{s3}/t", 1)

    def outage(request):
        if puts(".manifest")(request):
            proxy.fault = lambda _: "drop request"
            return "drop reply"
        return None

    proxy.fault = outage
    with pytest.raises(OSError, match="unknown"):
        table.append(rows(1))
    proxy.reset()
    assert ids(f"{s3}/t") == [0, 1]


def test_a_lost_put_does_not_claim_a_rival_s_file(s3, proxy, store, bucket):
    def rival(request):
        if not puts("a.quire")(request) or keys(store, bucket, "a.quire"):
            return None
        store.call("PUT", f"{bucket}/a.quire", body=b"theirs")
        return "drop request"

    proxy.fault = rival
    with pytest.raises(FileExistsError):
        quire.write(rows(1), f"{s3}/a.quire")
    assert store.call("GET", f"{bucket}/a.quire") == b"theirs"


def test_a_commit_retired_before_its_reply_is_not_repeated(s3, proxy):
    table = grow(f"{s3}/t", 1)
    tries = []

    def stall(request):
        if not puts("02.manifest")(request) or "if-none-match" not in request.headers:
            return None
        tries.append(request)
        if len(tries) == 2:
            quire.Table(f"{s3}/t").vacuum(0)
        return "drop reply" if len(tries) == 1 else None

    proxy.fault = stall
    with pytest.raises(OSError, match="unknown"):
        table.append(rows(1), merge=False)
    assert ids(f"{s3}/t") == [0, 1]


def test_racing_writers_lose_and_repeat_nothing(s3, proxy, rng):
    proxy.fault = flaky(rng, 0.05)

    def write(writer):
        table = quire.Table(f"{s3}/t")
        return [table.append(rows(-1, writer * 4 + i), key="id").version for i in range(4)]

    with ThreadPoolExecutor(4) as pool:
        versions = [version for some in pool.map(write, range(4)) for version in some]
    assert len(set(versions)) == 16
    assert ids(f"{s3}/t") == list(range(-1, 16))


def test_a_large_file_goes_in_parts_through_faults(s3, proxy, large):
    faults = [
        once("drop reply", is_completion),
        once(SLOW_DOWN, lambda request: "partNumber=2" in request.query),
        once(
            "cut reply", lambda request: request.method == "GET" and "if-match" in request.headers
        ),
    ]
    proxy.fault = lambda request: next(filter(None, (fault(request) for fault in faults)), None)
    quire.write(large, f"{s3}/a.quire")
    parts = {
        parse_qs(request.query)["partNumber"][0]: int(request.headers["content-length"])
        for request in proxy.requests
        if "partNumber" in request.query
    }
    assert sorted(parts) == ["1", "2", "3"]
    assert min(parts["1"], parts["2"]) >= 5 << 20
    assert quire.open(f"{s3}/a.quire").read() == large


def test_an_upload_that_fails_or_loses_is_aborted(s3, proxy, store, bucket, large):
    proxy.fault = lambda request: DENIED if "partNumber=2" in request.query else None
    with pytest.raises(PermissionError):
        quire.write(large, f"{s3}/a.quire")
    assert keys(store, bucket) == []

    def rival(request):
        if is_completion(request):
            store.call("PUT", f"{bucket}/a.quire", body=b"theirs")

    proxy.fault = rival
    with pytest.raises(FileExistsError):
        quire.write(large, f"{s3}/a.quire")
    assert store.call("GET", f"{bucket}/a.quire") == b"theirs"
    assert b"<Upload>" not in store.call("GET", bucket, {"uploads": "", "prefix": "a.quire"})


def has_uploads(store, bucket):
    return b"<Upload>" in store.call("GET", bucket, {"uploads": ""})


@pytest.mark.parametrize("command", [["purge"], ["vacuum", "--keep=0s"]])
def test_a_killed_writer_s_parts_are_dropped(
    s3, proxy, store, bucket, large, quire_cli, run_cli, tmp_path, command
):
    grow(f"{s3}/t", 1)
    quire.write(large, tmp_path / "a.quire")

    def kill(request):
        if is_completion(request):
            writer.kill()
            return "drop request"
        return None

    proxy.fault = kill
    writer = subprocess.Popen([quire_cli, "append", f"{s3}/t", tmp_path / "a.quire"])
    assert writer.wait() < 0
    quire.Table(f"{s3}/t").vacuum()
    assert has_uploads(store, bucket)
    run_cli(*command, f"{s3}/t")
    assert not has_uploads(store, bucket)
    assert not any(key.endswith("-tmp") for key in keys(store, bucket))


@pytest.mark.parametrize("moment", ["partNumber=1", "completion", "commit"])
def test_an_append_outlives_a_purge(s3, proxy, store, bucket, large, moment):
    table = grow(f"{s3}/t", 1)
    is_moment = {"completion": is_completion, "commit": puts(".manifest")}.get(
        moment, lambda request: moment in request.query
    )

    def purge(request):
        if is_moment(request):
            proxy.reset()
            quire.Table(f"{s3}/t").purge()

    proxy.fault = purge
    assert table.append(large, merge=False).version == 3
    assert quire.open(f"{s3}/t").read()["bytes"][1:] == large["bytes"]
    assert not has_uploads(store, bucket)
    assert len([key for key in keys(store, bucket) if "_versions" not in key]) == 2


def test_a_draft_whose_upload_a_purge_aborts_can_be_committed(s3, proxy, large):
    table = grow(f"{s3}/t", 1)

    def purge(request):
        if is_completion(request):
            proxy.reset()
            quire.Table(f"{s3}/t").purge()

    proxy.fault = purge
    assert table.commit([table.write_segments(large)], merge=False).version == 3
    assert quire.open(f"{s3}/t").read()["bytes"][1:] == large["bytes"]


def test_an_upload_that_the_store_aborts_is_sent_again_with_its_base(
    s3, proxy, store, bucket, large
):
    table = grow(f"{s3}/t", 1)

    def expire(request):
        if is_completion(request):
            proxy.reset()
            (upload,) = parse_qs(request.query)["uploadId"]
            store.call("DELETE", request.path.lstrip("/"), {"uploadId": upload})
            quire.Table(f"{s3}/t").alter(rename={"note": "remark"})

    proxy.fault = expire
    assert table.append(large, merge=False).version == 3
    assert quire.open(f"{s3}/t").read()["bytes"][1:] == large["bytes"]
    bases = [key.split("-")[0] for key in keys(store, bucket) if key.endswith(".quire")]
    assert bases == ["t/0000000000", "t/0000000001"]


def test_a_purge_spares_an_upload_that_began_after_it(s3, proxy, large):
    table = grow(f"{s3}/t", 1)
    uploading, purged = threading.Event(), threading.Event()
    appends = []

    def interleave(request):
        # The hint follows the purge's commit, and comes before its sweep.
        if puts("newest")(request) and not appends:
            appends.append(pool.submit(table.append, large, merge=False))
            uploading.wait(60)
        if is_completion(request):
            uploading.set()
            purged.wait(60)

    proxy.fault = interleave
    with ThreadPoolExecutor(1) as pool:
        quire.Table(f"{s3}/t").purge()
        purged.set()
        assert appends[0].result().version == 3
    assert [request.status for request in proxy.requests if is_completion(request)] == [200]


def test_a_compaction_that_a_purge_overtakes_leaves_no_old_bytes(s3, proxy, store, bucket):
    store.keep_versions(bucket)
    table = grow(f"{s3}/t", 2)

    def overtake(request):
        if puts(".quire")(request):
            proxy.reset()
            quire.Table(f"{s3}/t").delete("id = 1")
            quire.Table(f"{s3}/t").purge()

    proxy.fault = overtake
    table.compact()
    for key, version in store.versions(bucket):
        assert b"note-1" not in store.call("GET", f"{bucket}/{key}", {"versionId": version})


def test_a_file_replaced_while_open_is_not_mixed_up(s3, large):
    quire.write(large.slice(0, 20), f"{s3}/a.quire")
    source = quire.open(f"{s3}/a.quire")
    quire.write(large.slice(20, 20), f"{s3}/a.quire", overwrite=True)
    with pytest.raises(OSError, match="replaced while it was open"):
        source.read()


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_an_open_file_outlives_a_fork(s3, large):
    data = large.slice(0, 20)
    quire.write(data, f"{s3}/a.quire")
    source = quire.open(f"{s3}/a.quire")
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=lambda: os._exit(source.read() != data), daemon=True)
    child.start()
    assert source.read() == data
    child.join(60)
    assert child.exitcode == 0


def test_listings_are_read_to_their_last_page(s3, store, bucket):
    table = grow(f"{s3}/t", 2)
    for i in range(1005):
        store.call("PUT", f"{bucket}/t/0000000000-{i:016x}.quire")
    assert len(table.vacuum(0, dry_run=True).files_removed) == 1005


def test_purge_erases_old_object_versions(s3, store, bucket):
    store.keep_versions(bucket)
    table = quire.Table(f"{s3}/t")
    table.append(pa.table({"id": [1, 2], "note": ["kept", "zzsecretzz"]}))
    for body in (b"first", b"second"):
        store.call("PUT", f"{bucket}/t/README", body=body)

    def holders():
        return [
            key
            for key, version in store.versions(bucket)
            if b"zzsecretzz" in store.call("GET", f"{bucket}/{key}", {"versionId": version})
        ]

    table.delete("id = 2")
    table.compact()
    table.vacuum(0)
    assert holders()
    table.purge()
    assert holders() == []
    assert keys(store, bucket).count("t/README") == 2
    assert ids(f"{s3}/t") == [1]


def test_purge_says_why_it_cannot_erase_a_locked_version(proxy, store, run_cli):
    store.call("PUT", "locked", headers={"x-amz-bucket-object-lock-enabled": "true"})
    table = quire.Table("s3://locked/t")
    table.append(rows(1, 2))
    (segment,) = (key for key in keys(store, "locked") if key.endswith(".quire"))

    def hold(status):
        body = f"<LegalHold><Status>{status}</Status></LegalHold>".encode()
        digest = {"content-md5": base64.b64encode(hashlib.md5(body).digest()).decode()}
        ((_, version),) = store.versions("locked", segment)
        store.call(
            "PUT", f"locked/{segment}", {"legal-hold": "", "versionId": version}, body, digest
        )

    hold("ON")
    table.delete("id = 2")
    message = run_cli("purge", "s3://locked/t", code=1).stderr
    assert f"{segment}: cannot erase an old version" in message
    assert "may still hold the purged bytes" in message
    hold("OFF")
    assert json.loads(run_cli("purge", "s3://locked/t", "--json").stdout)["version"] > 0
    assert segment not in keys(store, "locked")
