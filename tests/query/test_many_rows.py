"""The ways of grouping, joining and ordering that only many rows reach, compared with DuckDB."""

import duckdb
import pytest

import quire

ROWS = """
    WITH drawn AS (SELECT i, hash(i) % 900 AS route, hash(i, 1) AS a, hash(i, 2) AS b FROM range(400000) r(i))
    SELECT i AS id, i // 3 AS basket,
      'from ' || route % 41 AS origin,
      CASE WHEN route % 7 > 0 THEN 'to ' || route % 37 END AS target,
      (route * 13 % 500)::INTEGER AS distance,
      (route % 90 / 4)::DECIMAL(9, 2) AS fare,
      CASE WHEN a % 50 > 0 THEN 'u' || a % 60000 END AS login,
      'a long text that never fits a cell, ' || b % 150000 AS note,
      (a % 100000)::INTEGER AS item,
      (b >> 1)::BIGINT AS spread,
      CASE WHEN b % 9 > 0 THEN ((b % 2000000)::BIGINT / 100 - 9000)::DECIMAL(15, 2) END AS price,
      (a % 11 / 100)::DECIMAL(15, 2) AS discount,
      a % 4096 / 8 AS weight,
      DATE '2020-01-01' + (b % 900)::INTEGER AS day
    FROM drawn ORDER BY i
"""
LAYOUTS = [{}, {"row_group_rows": 3 << 16}, {"sort": ["origin", "item desc"], "index": ["login"]}]
# Each orders its rows completely.
STATEMENTS = [
    "SELECT origin, target, count(*), sum(price), min(distance) FROM t GROUP BY ALL ORDER BY 1, 2",
    "SELECT target, count(target), sum(weight) FROM t WHERE distance < 300 GROUP BY 1 ORDER BY 1",
    "SELECT fare, id % 3, distance, origin, count(*) FROM t GROUP BY ALL ORDER BY ALL",
    "SELECT origin, count(DISTINCT target), count(DISTINCT item) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT count(*), sum(fare) FROM t WHERE origin = 'from 3' AND (target IS NULL OR distance > 99)",
    "SELECT login, count(*) AS n, max(price) FROM t GROUP BY 1 ORDER BY n DESC, login LIMIT 50",
    "SELECT note, count(*) AS n, min(login) FROM t GROUP BY 1 ORDER BY n DESC, note LIMIT 50",
    "SELECT item, day, sum(price) AS s FROM t GROUP BY 1, 2 ORDER BY s DESC, 1, 2 LIMIT 50",
    "SELECT basket, sum(price) FROM t GROUP BY 1 HAVING sum(price) > 31000 ORDER BY 1",
    "SELECT count(DISTINCT spread), count(DISTINCT price), count(DISTINCT basket) FROM t",
    "SELECT discount, sum(price * (1 - discount) * (1 + fare)), sum(price * 3 + item), max(price) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT date_trunc('month', day), count(*) FROM t WHERE price < fare GROUP BY 1 ORDER BY 1",
    "SELECT item % 10, sum(CASE WHEN origin < 'from 2' THEN price ELSE 0 END) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT * FROM t ORDER BY price DESC NULLS FIRST, id LIMIT 5",
    "SELECT * FROM t ORDER BY weight DESC, spread LIMIT 5",
    "SELECT id, note FROM t WHERE item > 50 ORDER BY note DESC, id LIMIT 5",
    "SELECT id, login FROM t ORDER BY login, id LIMIT 5 OFFSET 2000",
    "SELECT id, price FROM t ORDER BY price, id DESC LIMIT 5 OFFSET 200000",
    "SELECT b.origin, count(*), sum(a.price * b.discount) FROM t a JOIN t b ON a.item = b.id WHERE b.day < '2020-03-01' GROUP BY 1 ORDER BY 1",
    "SELECT count(*), count(b.id), sum(b.price) FROM t a LEFT JOIN t b ON a.id = b.item",
    "SELECT count(*), sum(a.id + b.id) FROM t a JOIN t b ON a.note = b.note AND a.day = b.day",
    "SELECT count(*), min(b.note) FROM t a JOIN t b USING (login) WHERE a.id < 900",
    "SELECT id // 900 * 10000000 AS k, origin, count(*), sum(price) FROM t GROUP BY ALL ORDER BY 1, 2",
    "SELECT distance % 3, origin IS NULL, fare > 3, count(*) FROM t GROUP BY ALL ORDER BY ALL",
    "SELECT id % 4, sum(coalesce(price, fare)), count(*) FILTER (price > 5), min(if(item > 9, day, NULL)), sum(CASE WHEN item < 90 THEN item + 1 WHEN item % 7 IN (1, 3) THEN 0 END) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT sum(id * 1.5), sum(spread * -2.5), sum(price * id), max(price / fare), min(price::DOUBLE) FROM t WHERE fare > 0",
    "SELECT count(*), count(b.id), sum(b.id) FROM t a LEFT JOIN t b ON a.basket = b.item AND a.day < b.day",
    "SELECT id % 5, count(*), sum(e * id) FROM t, unnest([item, distance, 7][1:id % 4]) u(e) WHERE e % 3 > 0 GROUP BY 1 ORDER BY 1",
    "SELECT w, count(*), sum(id), sum(e) FROM (SELECT id, unnest(string_split(target, ' ')) AS w, unnest([item, 1, 2][1:id % 4]) AS e FROM t) GROUP BY 1 ORDER BY 1",
    # A key that rises: throughout, in stretches that overlap, and beside chunks where it does not.
    "SELECT id // 7 AS k, count(*), sum(price), min(note), max(day) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT id // 40 AS k, count(price), sum(spread) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT id % 65536 // 2 AS k, count(*), sum(price) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT if(id = 399990, 777, basket) AS k, count(*), sum(item) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT if(id > 393300, id % 99, basket) AS k, count(*) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT DISTINCT nullif(basket, 133300) FROM t ORDER BY 1",
    "SELECT nullif(item, 5), count(*), sum(spread), min(login) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT year(day), month(day), count(*), count(price), sum(price), min(note) FROM t GROUP BY ALL ORDER BY 1, 2",
    "SELECT distance // 100, avg(weight) FROM t GROUP BY 1 HAVING distance // 100 > 1 ORDER BY 1",
    "SELECT origin, sum(item * 2 + 1), max((item * 2 + 1) * price), count(CASE WHEN item > 0 THEN ln(item * 2) END) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT sum(spread - id), max(spread // 4 * 3), max(sqrt(weight) / (weight - 7.3)) FROM t",
    "SELECT id, note FROM t ORDER BY price DESC NULLS FIRST, id LIMIT 9 OFFSET 70000",
    "SELECT id FROM t ORDER BY price, id LIMIT 9000 OFFSET 350000",
    "SELECT id FROM t ORDER BY login DESC, id LIMIT 70000",
    "SELECT id FROM t ORDER BY note, id OFFSET 399000",
    "SELECT id FROM t ORDER BY id % 49, id DESC LIMIT 3 OFFSET 100000",
    "SELECT item, count(*) AS n FROM t GROUP BY 1 ORDER BY n, item LIMIT 3 OFFSET 80000",
    "SELECT count(*), sum(a.id) FROM t a JOIN t b ON a.basket = b.id JOIN t c ON b.spread = c.spread WHERE c.distance < 9",
    "SELECT count(*), sum(a.id) FROM t a LEFT JOIN t b ON a.basket = b.id JOIN t c ON b.login = c.login AND a.day = c.day WHERE c.id < 5000",
    "SELECT count(*), sum(a.id) FROM t a JOIN t b ON a.basket = b.id JOIN t c ON b.login = c.login AND a.day = c.day WHERE c.id < 5000",
    "SELECT count(*) FILTER (note NOT LIKE '%, 12%'), count(*) FROM t WHERE login NOT LIKE '%12%' AND note NOT LIKE '%99%1' AND target NOT LIKE '%o 1%'",
]


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as duck:
        duck.execute(f"CREATE TABLE t AS {ROWS}")
        data = duck.table("t").to_arrow_table()
        for number, options in enumerate(LAYOUTS):
            quire.write(data, folder / f"{number}.quire", **options)
        yield duck, [quire.open(path) for path in sorted(folder.iterdir())]


@pytest.mark.parametrize("sql", STATEMENTS)
def test_agrees_with_duckdb(engines, sql):
    duck, sources = engines
    expected = duck.sql(sql).to_arrow_table()
    assert expected.num_rows > 0
    for options, source in zip(LAYOUTS, sources, strict=True):
        assert source.query(sql).rename_columns(expected.column_names).equals(expected), options


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id, price FROM t ORDER BY price, id DESC LIMIT 5 OFFSET 200000",
        "SELECT note || id % 2 AS k, count(*) AS n FROM t GROUP BY 1 ORDER BY n DESC, k LIMIT 50",
    ],
)
def test_little_memory_changes_no_answer(engines, sql):
    duck, sources = engines
    assert sources[0].query(sql, memory_limit_bytes=64 << 20).equals(duck.sql(sql).to_arrow_table())
