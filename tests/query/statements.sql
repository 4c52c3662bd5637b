-- Each statement must give DuckDB's names, types and rows. A final ORDER BY leaves no ties.

-- Items and filters
SELECT 1 + 1 AS two, 'a';
SELECT * FROM t WHERE id IN (3, 4000);
SELECT * EXCLUDE (parts, tags), id AS again FROM t WHERE id < 3;
SELECT ID, t.City, owner.floor, owner.* FROM t WHERE owner.name = 'Lima' AND n < 50;
SELECT n * 2 AS twice, twice + 1 AS more FROM t WHERE twice < 9;
SELECT id FROM t WHERE false;

-- Aggregates of everything
SELECT count(*), count(n), sum(n), min(n), max(n), avg(n) FROM t;
SELECT sum(huge), sum(serial), min(huge), max(serial), sum(price), sum(wide), avg(price) FROM t;
SELECT sum(huge), sum(serial), min(huge), max(serial), sum(price), sum(wide) FROM t WHERE id > 0;
SELECT min(odd), max(odd), sum(weight), min(weight), min(price), max(wide), min(ok), max(ok) FROM t;
SELECT min(odd), max(odd), min(city), max(city), min(day), max(ts) FROM t WHERE n != 7;
SELECT min(path), max(path), min(city), max(code), max(tier), min(day), max(ts) FROM t;
SELECT count(owner), count(owner.floor), sum(owner.floor), count(tags), count(tier) FROM t;
SELECT count(*), count(n), sum(n), avg(n), min(city), max(weight), count(DISTINCT n) FROM t WHERE n < 0;
SELECT count(blanks), sum(blanks), min(blanks), avg(blanks), count(NULL), count(1) FROM t;
SELECT count(*) FILTER (WHERE ok) AS a, sum(n) FILTER (WHERE team > 5) AS b, sum(ok) AS c FROM t;
SELECT count_if(n > 5) AS a, bool_and(ok), bool_or(ok) FROM t;
SELECT max(ts - TIMESTAMP '2020-01-01') AS longest FROM t;
SELECT count(*) FROM t HAVING count(*) < 0;

-- Groups
SELECT city, count(*), count(n), sum(n), avg(weight), min(code), max(price) FROM t GROUP BY city;
SELECT team, sum(huge), sum(serial), sum(wide), min(odd), max(ok), max(path) FROM t GROUP BY 1;
SELECT day, count(*), count(n), sum(huge), sum(weight), min(n), max(code) FROM t GROUP BY day;
SELECT city, team, ok, tier, count(*) FROM t GROUP BY ALL;
SELECT odd, count(*) FROM t GROUP BY odd;
SELECT huge, serial, price, wide, count(*) FROM t GROUP BY ALL;
SELECT path, code, weight, sum(n) FROM t WHERE id < 700 GROUP BY ALL;
SELECT blanks, NULL::VARCHAR AS blank, count(*) FROM t GROUP BY 1, 2;
SELECT owner.name, owner.floor, count(*) FROM t GROUP BY owner.name, owner.floor;
SELECT n % 7 + 1 AS slot, count(*) FROM t GROUP BY n % 7;
SELECT upper(city) AS big, nullif(city, 'Oslo') AS rest, count(*) FROM t GROUP BY big, rest;
SELECT date_trunc('hour', ts) AS hour, count(*), max(n) FROM t GROUP BY hour ORDER BY hour;
SELECT team, count(*) AS c FROM t GROUP BY team HAVING c > 350 AND team > 2 ORDER BY c DESC, team;
SELECT city, sum(n) AS n FROM t GROUP BY city HAVING n > 400000;
SELECT city FROM t GROUP BY city ORDER BY sum(n) DESC LIMIT 3;
SELECT city, count(*) FROM t WHERE n < 0 GROUP BY city;

-- DISTINCT
SELECT DISTINCT city, team > 3 AS late FROM t;
SELECT DISTINCT n // 100 AS hundreds FROM t ORDER BY hundreds DESC LIMIT 4;
SELECT DISTINCT count(*) > 350 AS many FROM t GROUP BY team;
SELECT count(DISTINCT path) AS a, count(*) AS b, sum(n) AS c FROM t;
SELECT count(DISTINCT odd) AS a, count(DISTINCT city) AS b, sum(DISTINCT n) AS c, count(*) AS d FROM t;
SELECT team, count(DISTINCT city) AS a, avg(DISTINCT n) AS b, count(DISTINCT ok) AS c, avg(weight) AS d,
  min(code) AS e, count(*) AS f FROM t GROUP BY team;

-- Order and limits
SELECT * FROM t ORDER BY n DESC, id LIMIT 7;
SELECT id, odd FROM t ORDER BY odd DESC, id LIMIT 900;
SELECT id, odd FROM t ORDER BY odd NULLS FIRST, id DESC LIMIT 1500 OFFSET 500;
SELECT id, path FROM t ORDER BY path DESC, id LIMIT 5;
SELECT id, path FROM t ORDER BY path, id LIMIT 5;
SELECT id FROM t ORDER BY price DESC, wide, ok, code DESC NULLS FIRST, id LIMIT 20;
SELECT id FROM t WHERE team = 4 ORDER BY n % 10 DESC, ts DESC LIMIT 5;
SELECT id, tags, owner FROM t WHERE id % 9 = 0 ORDER BY tier, huge DESC, -id;
SELECT city, day FROM t ORDER BY city, day DESC LIMIT 30 OFFSET 2000;
SELECT team, n FROM t WHERE id < 50 ORDER BY ALL;
SELECT id AS n FROM t ORDER BY n LIMIT 2;
SELECT id FROM t ORDER BY id OFFSET 5998;
SELECT id FROM t ORDER BY id LIMIT 0;
SELECT id FROM t LIMIT 0;
SELECT count(*), max(a.n) FROM (SELECT * FROM t LIMIT 0) a JOIN (SELECT * FROM teams LIMIT 0) USING (team);
SELECT id FROM t WHERE n < 0 ORDER BY id LIMIT 5;

-- Subqueries and WITH
SELECT max(c), count(*) FROM (SELECT team, count(*) AS c FROM t GROUP BY team) WHERE team > 2;
SELECT a, b FROM (SELECT id, n + 1 FROM t) AS s(a, b) WHERE b = 5;
SELECT id FROM (SELECT id, n FROM t ORDER BY id LIMIT 100) WHERE n < 200;
SELECT o.floor, count(*) FROM (SELECT owner AS o FROM t) GROUP BY 1;
SELECT * FROM (SELECT id, n AS id FROM t WHERE t.id = 5);
WITH a AS (SELECT * FROM t WHERE ok), b(k, c) AS (SELECT city, count(*) FROM a GROUP BY 1)
  SELECT k, c FROM b WHERE c > 500;
WITH t AS (SELECT id FROM t WHERE id < 4) SELECT x.id, y.id AS other FROM t x JOIN t y ON x.id < y.id;

-- Joins
SELECT label, count(*), sum(n) FROM t JOIN teams USING (team) GROUP BY label;
SELECT label, count(*), count(teams.team) AS c FROM t LEFT JOIN teams ON t.team = teams.team GROUP BY 1;
SELECT * FROM teams JOIN visits USING (team);
SELECT * FROM teams LEFT JOIN visits USING (team);
SELECT id, stars FROM t JOIN visits v ON t.city = v.city WHERE id < 300;
SELECT id, stars FROM t LEFT JOIN visits v ON t.city = v.city AND t.team = v.team WHERE id < 300;
SELECT id, stars FROM t LEFT JOIN visits v ON t.city = v.city AND n > stars * 200 WHERE id < 300;
SELECT id, stars FROM t LEFT JOIN visits v ON t.city = v.city AND ok AND stars > 3 WHERE id < 300;
SELECT count(*) FROM t LEFT JOIN teams USING (team) WHERE label IS NULL;
SELECT id, one FROM t LEFT JOIN (SELECT team, 1 AS one FROM teams) USING (team) WHERE id < 30;
SELECT count(*), sum(stars) FROM t, visits v, teams WHERE t.city = v.city AND v.team = teams.team;
SELECT count(*) FROM t JOIN teams USING (team) WHERE label = 'three';
SELECT count(*) FROM t JOIN teams USING (team) WHERE label = 'absent';
SELECT count(*), count(label) FROM t LEFT JOIN (SELECT * FROM teams WHERE false) USING (team);
SELECT label, count(id) FROM teams LEFT JOIN t USING (team) GROUP BY label;
SELECT count(*), sum(a.id + b.id) AS s FROM t a JOIN t b ON a.path = b.path;
SELECT count(*), sum(b.id) AS s FROM t a JOIN t b ON a.odd = b.odd AND a.n = b.n + 1;
SELECT count(*), sum(b.id) AS s FROM t a JOIN t b ON a.huge = b.huge WHERE a.id < 400;
SELECT a.id, b.tags, b.owner.floor FROM t a JOIN t b ON a.n = b.id ORDER BY a.ts DESC LIMIT 5;
SELECT id, c FROM t JOIN (SELECT city, ok, count(*) AS c FROM t GROUP BY ALL) USING (city) WHERE id < 9;
SELECT count(*) FROM teams CROSS JOIN visits;

-- UNNEST
SELECT id, unnest(tags) AS tag FROM t WHERE id < 40;
SELECT id, unnest(tags) AS tag, unnest(parts).grams + 1 AS grams FROM t WHERE id < 40;
SELECT tag, count(*) FROM t, unnest(tags) AS u(tag) GROUP BY tag;
SELECT p.kind, sum(p.grams) AS grams FROM t, unnest(t.parts) u(p) WHERE p.grams > 9 AND ok GROUP BY 1;
SELECT id, tag FROM t LEFT JOIN unnest(tags) AS u(tag) ON true WHERE id < 40;
SELECT * FROM unnest([3, NULL, 1]);
SELECT tag, count(*) FROM (SELECT unnest(tags) AS tag FROM t) GROUP BY tag ORDER BY tag;
SELECT team, unnest([min(n), max(n)]) AS bound FROM t GROUP BY team;
