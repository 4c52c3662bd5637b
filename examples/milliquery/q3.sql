-- The top 100 authors and languages, by bytes in the repositories that the author committed to.
-- It runs on `quire generate commits`, with a tenth as many `languages`, in up to three shuffles.
SELECT author, language, sum(bytes) AS total
FROM (SELECT DISTINCT author, repo FROM t) AS work JOIN languages USING (repo)
GROUP BY author, language
ORDER BY total DESC, author, language
LIMIT 100;
