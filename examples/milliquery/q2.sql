-- The ten IP addresses with most edits, on `quire generate edits`. It needs one shuffle.
SELECT ip, count(*) AS edits FROM t GROUP BY ip ORDER BY edits DESC, ip LIMIT 10;
