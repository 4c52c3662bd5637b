"""How many round trips and bytes reads take, counted at the proxy."""

import subprocess

import pytest
from s3_support import flaky, grow, ids
from tools.bench.proxy import round_trips

import quire

ROWS = 400_000
QUERIES = [
    "SELECT count(*), max(latency_ms) FROM t WHERE status = 500 AND service LIKE '%7'",
    "SELECT host, count(*) FROM t WHERE message LIKE '%timeout%' GROUP BY 1 ORDER BY 1",
    "SELECT * FROM t WHERE status = 500 OR match(message, 'timeout') LIMIT 1000",
    "SELECT * FROM t ORDER BY latency_ms DESC, ts LIMIT 10",
    "SELECT * FROM t",
]


@pytest.fixture(scope="module")
def local(quire_cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    for command in (
        ["generate", "logs", "plain.quire", f"--rows={ROWS}"],
        ["convert", "plain.quire", "logs.quire", "--index=trace_id", "--text=message"],
        ["append", "table", "plain.quire", "--index=trace_id", "--text=message"],
    ):
        subprocess.run([quire_cli, *command], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def logs(local, store, bucket, s3):
    store.call("PUT", f"{bucket}/logs.quire", body=(local / "logs.quire").read_bytes())
    return f"{s3}/logs.quire"


def cost(proxy, job):
    """The result, the round trips and the bytes. A busy machine can only add to the trips."""
    counts = []
    for delay in (0.05, 0.3):
        proxy.reset(delay)
        result = job()
        counts.append(round_trips(proxy.requests))
        if counts[-1] <= 3:
            break
    return result, min(counts), sum(request.reply_bytes for request in proxy.requests)


def test_opening_is_one_request(logs, proxy):
    assert quire.open(logs).schema.names[0] == "ts"
    assert len(proxy.requests) == 1


def test_a_lookup_takes_few_trips_and_bytes(local, logs, s3, proxy):
    row = quire.open(local / "logs.quire").take([ROWS // 3])
    where = f"trace_id = '{row['trace_id'][0]}'"
    expected = quire.open(local / "logs.quire").read(where=where)
    quire.sync(local / "table", f"{s3}/table")
    for address, most in ((logs, 6), (f"{s3}/table", 7)):
        found, trips, size = cost(proxy, lambda at=address: quire.open(at).read(where=where))
        assert found == expected
        assert trips <= most
        assert size < 2e6


def test_a_search_takes_few_trips(local, logs, proxy):
    found, trips, _ = cost(proxy, lambda: quire.open(logs).search("connection timeout"))
    assert found == quire.open(local / "logs.quire").search("connection timeout")
    assert trips <= 8


def test_a_scan_merges_ranges_and_reads_only_its_columns(local, logs, proxy):
    _, trips, size = cost(proxy, lambda: quire.open(logs).query(QUERIES[0]))
    assert trips <= 4
    assert len(proxy.requests) <= 20
    assert size < (local / "logs.quire").stat().st_size / 5


def test_a_substring_costs_no_trip_for_its_tokens(local, logs, proxy):
    found, trips, _ = cost(proxy, lambda: quire.open(logs).query(QUERIES[1]))
    assert found == quire.open(local / "logs.quire").query(QUERIES[1])
    assert trips <= 3


def test_the_first_rows_of_an_order_take_few_trips(local, logs, proxy):
    found, trips, _ = cost(proxy, lambda: quire.open(logs).query(QUERIES[3]))
    assert found == quire.open(local / "logs.quire").query(QUERIES[3])
    assert trips <= 7


def test_segments_are_opened_together(s3, proxy, tmp_path):
    grow(tmp_path / "t", 1, files=40)
    quire.sync(tmp_path / "t", f"{s3}/t")
    for job in (lambda: ids(f"{s3}/t"), lambda: quire.open(f"{s3}/t").take(range(40))):
        found, trips, _ = cost(proxy, job)
        assert len(found) == 40
        assert trips <= 5


def test_answers_are_those_of_a_local_file_through_faults(local, logs, proxy, rng):
    proxy.fault = flaky(rng, 0.1)
    ours, theirs = quire.open(logs), quire.open(local / "logs.quire")
    for sql in QUERIES * 2:
        assert ours.query(sql) == theirs.query(sql)
    wanted = rng.sample(range(ROWS), 300)
    assert ours.take(wanted) == theirs.take(wanted)


def test_damage_is_reported(local, store, bucket, s3):
    damaged = bytearray((local / "plain.quire").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    store.call("PUT", f"{bucket}/a.quire", body=bytes(damaged))
    with pytest.raises(ValueError, match=r"a\.quire.*damaged"):
        quire.open(f"{s3}/a.quire").read()
