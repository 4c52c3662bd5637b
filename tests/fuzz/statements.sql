SELECT machine, count(*) AS n, sum(id), avg(added), count(DISTINCT message) FROM t GROUP BY ALL HAVING n > 1 ORDER BY n DESC NULLS FIRST LIMIT 3 OFFSET 1
WITH a(x, y) AS (SELECT id, network FROM t WHERE id % 2 = 0) SELECT DISTINCT x, u.machine FROM a LEFT JOIN t AS u ON x = u.id + 1
SELECT id, tag FROM t, unnest(tags) AS u(tag) WHERE any_match(tags, e -> e ILIKE '%D_sk%') AND NOT id IN (1, 2, NULL)
SELECT id, score() FROM t WHERE match(message, 'disk OR "of the"') ORDER BY 2 DESC LIMIT 5
SELECT min(int8) FILTER (WHERE bool), max("double"), sum(uint64 * 2.50), sum(-int64 // 3) FROM t WHERE float BETWEEN 0 AND 1e3
SELECT time_bucket(INTERVAL 5 MINUTE, "timestamp"), date_trunc('week', now()), "timestamp" + INTERVAL '1 month 2 days', "interval" * 2 FROM t
SELECT strftime(DATE '2031-05-06' + int32, '%Y-%j %a'), strptime('01/02/03', '%d/%m/%y'), extract(isoyear FROM "timestamp"), date_diff('day', now(), "timestamp") FROM t
SELECT CASE WHEN string > 'a' THEN upper(string) ELSE lpad(string_view, 9, 'é') END, substring(large_string, -2, 5), split_part(string, 'é', 2), string || int16 FROM t
SELECT regexp_replace(string, '(a+)', '\1b', 'g'), regexp_extract_all(string, '.'), string SIMILAR TO 'a.*', string LIKE 'a!%' ESCAPE '!' FROM t
SELECT parts[1].sizes[2:3], map['a'], map_keys(map), list_transform(list_, x -> x << 2), list_sort(pair), array_to_string([1, 2], ','), uuid::VARCHAR FROM t
SELECT TRY_CAST(string AS DECIMAL(9, 2)), round("double", -1)::HUGEINT, '1 day'::INTERVAL, coalesce(nullif(uint8, 0), 7) ^ 2, greatest(int8, 1.5), '\xFF'::BLOB FROM t
SELECT * EXCLUDE (sparse) FROM (SELECT * FROM t ORDER BY ordered, run_ends DESC) AS s JOIN (SELECT int8 FROM t) USING (int8) WHERE s.empty IS NOT NULL
