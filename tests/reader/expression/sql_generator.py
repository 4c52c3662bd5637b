"""Random expressions and queries over the table of `sql_oracle`."""

import re

from sql_oracle import PREFIX, TIMES

# What each kind of expression can be: first without recursion, then with. `<kind>` is a hole.
LEAVES = {
    "small": "k; n; i8; i16; u8; st.a; l[1]; id % 7; 0; 1; 2; 3; -1; 100",
    "exact": "i8; i32; i64; u8; u32; u64; d9; d18; k; n; id",
    "bound": "0; 1; -1; 2; 7; 127; 128; -129; 2.5; -0.01; 123.45; 1.5; 1e2; 2.5e0; 2147483647; "
    "-9223372036854775808; 9223372036854775807; 18446744073709551615; 18446744073709551616; NULL",
    "real": "d; f; 0e0; -0e0; 2.5; 0.1; 1; 1e20; 'nan'::DOUBLE; 'inf'::DOUBLE; '-inf'::DOUBLE",
    "text": "s; w; path; st.b; ls[1]; s; path",
    "word": f"''; 'a'; 'ab'; 'b'; 'é'; '{PREFIX}'; '{PREFIX}1'; '{PREFIX}bin-2'; '{PREFIX}bin-4999'",
    "pattern": "'a%'; '%b%'; '%bc'; 'a_c'; '%'; ''; 'ab'; '%n-1%'; '%depot/%-2_'; 'é%'; '_%b'; "
    f"'{PREFIX}bin-1%'; '{PREFIX}_'",
    "time": "ts; ms; dt; tz",
    "instant": "; ".join(
        f"{kind} '{time}'" for time in TIMES for kind in ["", "TIMESTAMP", "TIMESTAMPTZ"]
    ),
    "op": "=; !=; <; <=; >; >=",
    "not": "; NOT",
    "unit": "'year'; 'month'; 'week'; 'day'; 'hour'; 'second'",
    "any": "i8; i64; u64; d30; f; d; b; s; path; bytes; dt; ns; tm; st; st.a; l; m",
    "key": "k; i8; u64; d9; d30; f; d; b; s; w; path; bytes; dt; ts; ns; st.b",
    "bool": "<exact> <op> <bound>; <bound> <op> <exact>; <exact> <not> IN (<bound>, <bound>, 3); "
    "<exact> <not> BETWEEN <bound> AND <bound>; d <op> <real>; f <op> <real>; d30 <op> <bound>; "
    "d <not> IN (<real>, <real>); <text> <op> <word>; <text> <not> IN (<word>, <word>); b; "
    "<text> <not> LIKE <pattern>; <time> <op> <instant>; <any> IS <not> NULL; b <op> true; "
    "<exact> IS <not> DISTINCT FROM <bound>; <exact> <op> <exact>; id < 300; bytes <op> 'a'; "
    "date_trunc(<unit>, <time>) <op> <instant>; year(<time>) <op> 2020; ts::DATE <op> dt; "
    "ts::DATE <op> '2020-02-29'; ns <op> '2020-09-13 12:26:40.123456789'; tm <op> '12:00:00'; "
    "ts + INTERVAL 36 HOUR <op> <instant>; list_contains(l, <small>); <text> ILIKE <pattern>; "
    "<not> any_match(l, x -> x <op> <bound>); any_match(ls, x -> x LIKE <pattern>); "
    "<not> any_match(lst, x -> x.a <op> 1 AND x.b <op> <word>); any_match(l, x -> x IS NULL)",
}
BRANCHES = {
    "small": "(<small>::BIGINT + <small>); (<small>::BIGINT - <small>); (<small> % 5); "
    "(<small>::BIGINT * k); length(<text>); coalesce(<small>, <small>); month(<time>); "
    "CASE WHEN <bool> THEN <small> ELSE <small> END; (<small>::BIGINT // k); nullif(<small>, 1)",
    "real": "(<real> + d); (<small> / k); abs(<real>); floor(<real>::DOUBLE); coalesce(d, <real>)",
    "text": "upper(<text>); (<text> || <text>); substring(<text>, 2, 3); right(<text>, 2); "
    "coalesce(<text>, <word>); CASE WHEN <bool> THEN <text> ELSE <word> END; <small>::VARCHAR",
    "time": "date_trunc(<unit>, <time>); (<time> - INTERVAL 1 MONTH); "
    "time_bucket(INTERVAL 6 HOUR, <time>)",
    "key": "<small>; <text>; <time>; (<bool>)",
    "bool": "(<bool> AND <bool>); (<bool> OR <bool>); NOT (<bool>); (<bool> AND <bool> AND <bool>); "
    "(<bool> OR <bool>); (<bool>) IS NOT TRUE; <small> <op> <small>; <text> <op> <text>",
}
SIMPLE = {
    "aggregate": "count(*); count(<any>); count(DISTINCT <key>); sum(<small>); sum(i64); sum(u64); "
    "sum(d9); min(<key>); max(<key>); avg(<small>); sum(k / 4); max(<real>); "
    "count(*) FILTER (WHERE <bool>); sum(DISTINCT k)",
    "order": "; DESC; NULLS FIRST; DESC NULLS FIRST",
    "limit": "; LIMIT 1; LIMIT 10; LIMIT 7 OFFSET 5; LIMIT 0; LIMIT 500",
    "where": "; WHERE <bool>; WHERE <bool>",
    "join": "JOIN; LEFT JOIN",
}
# Those with ORDER BY at their end order their rows completely.
QUERIES = [
    "SELECT id, <key>, <real>, <any> FROM t <where>",
    "SELECT id, <key> AS x, <key> AS y FROM t <where> ORDER BY x <order>, y <order>, id <limit>",
    "SELECT * FROM t <where> ORDER BY <column> <order>, id DESC <limit>",
    "SELECT <aggregate>, <aggregate>, <aggregate> FROM t <where>",
    "SELECT <key> AS x, <aggregate>, <aggregate> FROM t <where> GROUP BY x",
    "SELECT <key> AS x, <key> AS y, <aggregate> FROM t <where> GROUP BY 1, 2 HAVING count(*) > 1",
    "SELECT <key> AS x, count(*) AS c FROM t <where> GROUP BY ALL ORDER BY c DESC, x <order> <limit>",
    "SELECT DISTINCT <key> AS x, <key> AS y FROM t <where> ORDER BY x <order>, y <order> <limit>",
    (
        "SELECT x, sum(c) FROM (SELECT <key> AS x, k, count(*) AS c FROM t <where> GROUP BY ALL) "
        "WHERE c > 1 OR k > 0 GROUP BY x"
    ),
    "WITH q AS (SELECT * FROM t <where> ORDER BY id <limit>) SELECT id, <key> FROM q <where>",
    (
        "SELECT p.id, q.id, q.x FROM (SELECT id, <column> AS j FROM t WHERE id < 60 AND <bool>) p "
        "<join> (SELECT id, <same> AS j, <key> AS x FROM t <where>) q ON p.j = q.j"
    ),
    (
        "SELECT q.w, count(*), sum(p.n) FROM t p <join> t q ON p.n = q.id AND q.k <op> 2 "
        "WHERE p.k <op> 1 OR q.b GROUP BY q.w"
    ),
    "SELECT id, unnest(l), <key> FROM t <where>",
    "SELECT e.b, <aggregate> FROM t, unnest(lst) AS u(e) <where> GROUP BY e.b",
]


class Generator:
    def __init__(self, rng):
        self.rng = rng
        self.column = "k"

    def fill(self, template, depth=2):
        return re.sub(r"<(\w+)>", lambda hole: self.make(hole[1], depth), template)

    def pick(self, options):
        return self.rng.choice(options.split(";")).strip()

    def make(self, kind, depth):
        if kind == "column":
            self.column = self.pick(LEAVES["key"])
        if kind in ("column", "same"):
            return self.column
        if kind in SIMPLE:
            return self.fill(self.pick(SIMPLE[kind]), depth)
        if depth > 0 and kind in BRANCHES and self.rng.random() < 0.5:
            return self.fill(self.pick(BRANCHES[kind]), depth - 1)
        return self.fill(self.pick(LEAVES[kind]), 0)


def for_duckdb(sql):
    """DuckDB has no `any_match`. No lambda here holds a bracket."""
    return re.sub(r"any_match(\([^()]*\))", r"(len(list_filter\1) > 0)", sql)
