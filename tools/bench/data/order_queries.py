"""Twenty queries on TPC-H's tables, where `t` is lineitem. The first ten follow TPC-H's own."""

TABLES = {"t": "lineitem"} | {
    name: name for name in ("orders", "customer", "part", "supplier", "nation")
}

QUERIES = {
    "pricing summary": """
        SELECT l_returnflag, l_linestatus, sum(l_quantity) AS a, sum(l_extendedprice) AS b,
          sum(l_extendedprice * (1 - l_discount)) AS c,
          sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS d,
          avg(l_quantity) AS e, avg(l_extendedprice) AS f, avg(l_discount) AS g, count(*) AS n
        FROM t WHERE l_shipdate <= DATE '1998-09-02'
        GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus""",
    "shipping priority": """
        SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS revenue, o_orderdate
        FROM t JOIN orders ON l_orderkey = o_orderkey JOIN customer ON o_custkey = c_custkey
        WHERE c_mktsegment = 'BUILDING' AND o_orderdate < DATE '1995-03-15'
          AND l_shipdate > DATE '1995-03-15'
        GROUP BY l_orderkey, o_orderdate ORDER BY revenue DESC, l_orderkey LIMIT 10""",
    "local volume": """
        SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS revenue
        FROM t JOIN orders ON l_orderkey = o_orderkey JOIN customer ON o_custkey = c_custkey
          JOIN supplier ON l_suppkey = s_suppkey JOIN nation ON s_nationkey = n_nationkey
        WHERE c_nationkey = s_nationkey AND n_regionkey = 2
          AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01'
        GROUP BY n_name ORDER BY revenue DESC""",
    "revenue change": """
        SELECT sum(l_extendedprice * l_discount) AS revenue FROM t
        WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
          AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
    "returned items": """
        SELECT c_custkey, c_name, sum(l_extendedprice * (1 - l_discount)) AS revenue, c_phone
        FROM t JOIN orders ON l_orderkey = o_orderkey JOIN customer ON o_custkey = c_custkey
        WHERE o_orderdate >= DATE '1993-10-01' AND o_orderdate < DATE '1994-01-01'
          AND l_returnflag = 'R'
        GROUP BY c_custkey, c_name, c_phone ORDER BY revenue DESC, c_custkey LIMIT 20""",
    "shipping modes": """
        SELECT l_shipmode,
          sum(CASE WHEN o_orderpriority IN ('1-URGENT', '2-HIGH') THEN 1 ELSE 0 END) AS high,
          count(*) AS n
        FROM t JOIN orders ON l_orderkey = o_orderkey
        WHERE l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate
          AND l_shipdate < l_commitdate
          AND l_receiptdate >= DATE '1994-01-01' AND l_receiptdate < DATE '1995-01-01'
        GROUP BY l_shipmode ORDER BY l_shipmode""",
    "orders per customer": """
        SELECT placed, count(*) AS n FROM (
          SELECT c_custkey, count(o_orderkey) AS placed FROM customer LEFT JOIN (
            SELECT o_orderkey, o_custkey FROM orders WHERE o_comment NOT LIKE '%special%requests%'
          ) AS o ON c_custkey = o_custkey GROUP BY c_custkey) AS c
        GROUP BY placed ORDER BY n DESC, placed DESC""",
    "promotion": """
        SELECT sum(CASE WHEN p_type LIKE 'PROMO%' THEN l_extendedprice ELSE 0 END) AS promoted,
          sum(l_extendedprice * (1 - l_discount)) AS revenue
        FROM t JOIN part ON l_partkey = p_partkey
        WHERE l_shipdate >= DATE '1995-09-01' AND l_shipdate < DATE '1995-10-01'""",
    "large orders": """
        SELECT o_orderkey, o_orderdate, o_totalprice, quantity FROM orders JOIN (
          SELECT l_orderkey, sum(l_quantity) AS quantity FROM t GROUP BY l_orderkey
          HAVING sum(l_quantity) > 300) AS large ON o_orderkey = l_orderkey
        ORDER BY o_totalprice DESC, o_orderkey LIMIT 100""",
    "discounted revenue": """
        SELECT sum(l_extendedprice * (1 - l_discount)) AS revenue
        FROM t JOIN part ON l_partkey = p_partkey
        WHERE l_shipinstruct = 'DELIVER IN PERSON' AND l_shipmode IN ('AIR', 'REG AIR') AND (
          p_brand = 'Brand#12' AND l_quantity BETWEEN 1 AND 11 AND p_size <= 5 OR
          p_brand = 'Brand#23' AND l_quantity BETWEEN 10 AND 20 AND p_size <= 10 OR
          p_brand = 'Brand#34' AND l_quantity BETWEEN 20 AND 30 AND p_size <= 15)""",
    "count distinct": "SELECT count(DISTINCT l_partkey) AS n FROM t",
    "distinct by group": """
        SELECT l_shipmode, count(DISTINCT l_suppkey) AS n FROM t
        GROUP BY l_shipmode ORDER BY l_shipmode""",
    "by month": """
        SELECT extract(year FROM l_shipdate) AS y, extract(month FROM l_shipdate) AS m,
          count(*) AS n, max(l_extendedprice) AS highest
        FROM t GROUP BY y, m ORDER BY y, m""",
    "histogram": """
        SELECT l_partkey % 100 AS bucket, count(*) AS n, min(l_shipdate) AS earliest FROM t
        WHERE l_commitdate < l_receiptdate GROUP BY bucket ORDER BY bucket""",
    "many number groups": """
        SELECT l_partkey, l_suppkey, sum(l_quantity) AS quantity FROM t GROUP BY l_partkey, l_suppkey
        ORDER BY quantity DESC, l_partkey, l_suppkey LIMIT 10""",
    "many text groups": """
        SELECT o_comment, count(*) AS n FROM orders GROUP BY o_comment
        ORDER BY n DESC, o_comment LIMIT 10""",
    "any case": "SELECT count(*) AS n FROM t WHERE l_comment ILIKE '%Final Dep%'",
    "first by text": """
        SELECT l_comment, l_orderkey, l_linenumber FROM t
        ORDER BY l_comment, l_orderkey, l_linenumber LIMIT 10""",
    "deep page": """
        SELECT o_orderkey, o_totalprice FROM orders ORDER BY o_totalprice, o_orderkey
        LIMIT 10 OFFSET 1000000""",
    "scattered rows": """
        SELECT l_orderkey, l_linenumber, l_comment, l_extendedprice FROM t
        WHERE l_partkey IN (7, 4242, 199999) ORDER BY l_orderkey, l_linenumber""",
}
