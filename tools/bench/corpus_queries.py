"""The queries that the benchmarks run on the corpus, by table. Each calls its table `t`."""

INDEXED = {"logs": ["trace_id"]}

QUERIES = {
    "flights": {
        "sum": "SELECT sum(delay), sum(distance) FROM t",
        "filter": "SELECT count(*), sum(delay) FROM t WHERE origin = 'SFO' AND distance > 1000",
        "group": "SELECT origin, destination, count(*) AS n, avg(delay) FROM t GROUP BY origin, destination ORDER BY n DESC, origin, destination LIMIT 10",
    },
    "paths": {
        "group": "SELECT package, count(*) AS n FROM t GROUP BY package ORDER BY n DESC, package LIMIT 10",
        "substring": "SELECT count(*) FROM t WHERE path LIKE '%zstd%'",
        "needle": "SELECT * FROM t WHERE path = 'usr/bin/hyperfine'",
    },
    "logs": {
        "group": "SELECT service, count(*) AS n, sum(latency_ms) FROM t GROUP BY service ORDER BY n DESC, service LIMIT 10",
        "top_ip": "SELECT ip, count(*) AS n FROM t GROUP BY ip ORDER BY n DESC, ip LIMIT 10",
        "filter": "SELECT count(*), avg(latency_ms) FROM t WHERE status = 500 AND service = 'svc-7'",
        "needle": "SELECT * FROM t WHERE trace_id = '2fbf0a271798acd5'",
        "substring": "SELECT host, count(*) AS n FROM t WHERE message LIKE '%connection timeout%' GROUP BY host ORDER BY n DESC, host LIMIT 10",
        "slowest": "SELECT * FROM t ORDER BY latency_ms DESC, ts LIMIT 10",
    },
}
