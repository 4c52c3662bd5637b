-- Page views by language, on `quire generate pageviews`. It needs no shuffle.
SELECT language, sum(views) AS views FROM t GROUP BY language ORDER BY language;
