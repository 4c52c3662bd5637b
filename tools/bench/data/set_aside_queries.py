"""Queries on the data sets that are set aside, written before Quire had run on any."""

QUERIES = {
    "purchases": {
        "group": "SELECT week, count(DISTINCT basket_id) AS baskets, sum(sales_value) AS sales FROM t GROUP BY week ORDER BY week",
        "top": "SELECT product_id, count(*) AS n, sum(sales_value) AS sales FROM t GROUP BY product_id ORDER BY n DESC, product_id LIMIT 10",
        "filter": "SELECT count(*) AS n, sum(sales_value) AS sales FROM t WHERE household_id = 900 AND retail_disc > 0",
    },
    "order_book": {
        "group": "SELECT action, direction, count(*) AS n, sum(volume) AS total FROM t GROUP BY action, direction ORDER BY action, direction",
        "largest": "SELECT id, price, volume FROM t WHERE action = 'created' AND price BETWEEN 78000 AND 79000 ORDER BY volume DESC, id, price LIMIT 10",
    },
    "households": {
        "group": "SELECT fips, count(*) AS n, avg(e00200) AS wages, sum(snap_ben) AS aid FROM t GROUP BY fips ORDER BY fips",
        "filter": "SELECT count(*) AS n, avg(e02400) AS pension FROM t WHERE age_head >= 65 AND e00200 = 0",
    },
    "aircraft": {
        "box": "SELECT count(DISTINCT icao24) AS n FROM t WHERE latitude BETWEEN 48.8 AND 49.1 AND longitude BETWEEN 2.2 AND 2.7 AND altitude < 5000",
        "group": "SELECT callsign, count(*) AS n, max(altitude) AS highest, avg(groundspeed) AS speed FROM t GROUP BY callsign ORDER BY n DESC, callsign LIMIT 10",
    },
    "sunlight": {
        "by month": "SELECT extract(month FROM measured_on) AS m, avg(poa_irradiance__484) AS mean, max(poa_irradiance__484) AS peak FROM t GROUP BY m ORDER BY m",
    },
    "requests": {
        "top": "SELECT path, count(*) AS n FROM t WHERE status = 200 GROUP BY path ORDER BY n DESC, path LIMIT 10",
        "substring": "SELECT count(DISTINCT client) AS n FROM t WHERE agent LIKE '%Firefox%'",
    },
    "amplicons": {
        "substring": "SELECT count(*) AS n, sum(abundance) AS total FROM t WHERE bases LIKE '%ggtgaaattcttggatt%'",
        "needle": "SELECT * FROM t WHERE id = '7e02ae2e1e404d4e7c6035a6e374d29d'",
    },
    "synsets": {
        "contains": "SELECT id, kind, gloss FROM t WHERE list_contains(words, 'bank') ORDER BY kind, id",
        "unnest": "SELECT relation, count(*) AS n FROM (SELECT p.symbol AS relation FROM (SELECT unnest(pointers) AS p FROM t) AS u) AS v WHERE relation IS NOT NULL GROUP BY relation ORDER BY n DESC, relation LIMIT 10",
    },
    "manuals": {
        "substring": "SELECT page, count(*) AS n FROM t WHERE paragraph ILIKE '%regular expression%' GROUP BY page ORDER BY n DESC, page LIMIT 10",
        "page": "SELECT position, paragraph FROM t WHERE page = 'perlintro' ORDER BY position",
    },
    "images": {
        "group": "SELECT label, count(*) AS n FROM t GROUP BY label ORDER BY label",
        "component": "SELECT label, avg(pixels[407]) AS centre FROM t GROUP BY label ORDER BY label",
    },
}
