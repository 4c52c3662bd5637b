"""Queries on each data set, which they call `t`. TPC-H's tables have theirs in `order_queries`."""

from tools.bench import corpus_queries
from tools.bench.data import set_aside_queries

QUERIES = {
    **corpus_queries.QUERIES,
    "traces": {
        "field": "SELECT s, count(*) AS n FROM (SELECT origin.service AS s FROM t WHERE origin.region = 'region-2') AS u GROUP BY s ORDER BY n DESC, s LIMIT 10",
        "unnest": "SELECT operation, count(*) AS n, sum(us) AS total FROM (SELECT s.name AS operation, s.duration_us AS us FROM (SELECT unnest(spans) AS s FROM t) AS u) AS v GROUP BY operation ORDER BY n DESC, operation LIMIT 10",
        "any": "SELECT count(*) AS n FROM t WHERE len(list_filter(spans, s -> s.duration_us > 50000 AND s.name = 'operation/3')) > 0",
    },
    "orbits": {
        "group": "SELECT body, avg(sqrt(x * x + y * y + z * z)) AS r, max(vx) AS fastest FROM t GROUP BY body ORDER BY body",
        "box": "SELECT count(*) AS n, avg(vz) AS rise FROM t WHERE x BETWEEN 10000000 AND 90000000 AND y > 0",
    },
    "embeddings": {
        "topic": "SELECT id, vector FROM t WHERE topic = 300 ORDER BY id",
        "component": "SELECT topic, avg(vector[1]) AS mean FROM t GROUP BY topic ORDER BY topic LIMIT 10",
    },
    "translations": {
        "substring": "SELECT language, count(*) AS n FROM t WHERE translated LIKE '%пароль%' GROUP BY language ORDER BY language",
        "needle": "SELECT language, translated FROM t WHERE english = 'Log in again' ORDER BY language, translated",
    },
    "sparse": {
        "group": "SELECT c2, count(*) AS n, sum(c1) AS total FROM t WHERE c2 IS NOT NULL GROUP BY c2 ORDER BY n DESC, c2 LIMIT 10",
        "present": "SELECT * FROM t WHERE c42 IS NOT NULL ORDER BY id",
    },
    "wide": {
        "few": "SELECT c5000, count(*) AS n, sum(c1) AS total FROM t WHERE c9000 > 0 GROUP BY c5000 ORDER BY n DESC, c5000 LIMIT 10",
    },
    "tiny": {name: corpus_queries.QUERIES["logs"][name] for name in ("group", "slowest")},
    "places": {
        "box": "SELECT name, population FROM t WHERE latitude BETWEEN 45 AND 48 AND longitude BETWEEN 5 AND 11 ORDER BY population DESC, name LIMIT 10",
        "group": "SELECT countrycode, count(*) AS n, sum(population) AS people FROM t GROUP BY countrycode ORDER BY n DESC, countrycode LIMIT 10",
        "contains": "SELECT geonameid, name FROM t WHERE list_contains(alternatenames, 'Москва') ORDER BY geonameid",
    },
    "reviews": {
        "substring": "SELECT liked, count(*) AS n FROM t WHERE review LIKE '%酒店%' GROUP BY liked ORDER BY liked",
    },
    "departures": {
        "group": "SELECT carrier, month, avg(arr_delay) AS late FROM t GROUP BY carrier, month ORDER BY carrier, month",
        "filter": "SELECT tailnum, dest, dep_delay FROM t WHERE origin = 'JFK' AND dep_delay > 600 ORDER BY dep_delay DESC, tailnum",
    },
    "code": {
        "unnest": "SELECT method, count(*) AS n FROM (SELECT m.name AS method FROM (SELECT unnest(methods) AS m FROM t) AS u) AS v WHERE method IS NOT NULL GROUP BY method ORDER BY n DESC, method LIMIT 10",
    },
    "blobs": {
        "one": "SELECT id, content FROM t WHERE id = 777",
        "group": "SELECT kind, count(*) AS n FROM t GROUP BY kind ORDER BY kind",
    },
    "logs_x10": {
        name: corpus_queries.QUERIES["logs"][name]
        for name in ("group", "top_ip", "filter", "substring", "slowest")
    },
    **set_aside_queries.QUERIES,
}
