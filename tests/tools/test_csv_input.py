"""CSV files as people have them give the table of a clean file, or a message that says why not."""

import csv
import datetime as dt
import gzip
import io
import lzma
from decimal import Decimal

import pyarrow as pa
import pytest

local = dt.datetime.fromisoformat

CLEAN = """\
id,name,price,born,active,zip
1,Zoë Lee,12.5,1990-03-24,true,01234
2,"Bo, Jr.",1234.75,1985-11-02,false,90210
3,,-0.25,2001-07-15,true,00501
"""
TABLE = pa.table(
    {
        "id": [1, 2, 3],
        "name": ["Zoë Lee", "Bo, Jr.", None],
        "price": [12.5, 1234.75, -0.25],
        "born": [dt.date(1990, 3, 24), dt.date(1985, 11, 2), dt.date(2001, 7, 15)],
        "active": [True, False, True],
        "zip": ["01234", "90210", "00501"],
    }
)
# Files are read in blocks of 2 MiB. This many short rows fill a few.
MANY = 400_000


def respelled(change=lambda text: text, **dialect):
    out = io.StringIO()
    rows = ([change(text) for text in row] for row in csv.reader(io.StringIO(CLEAN)))
    csv.writer(out, **({"lineterminator": "\n"} | dialect)).writerows(rows)
    return out.getvalue()


def with_dates(pattern):
    def change(text):
        return f"{dt.date.fromisoformat(text):{pattern}}" if text.count("-") == 2 else text

    return respelled(change)


def with_commas(text):
    return text.replace(".", ",") if text[-1:].isdigit() else text


SAME = {
    "clean.csv": CLEAN,
    "UPPER.CSV": CLEAN,
    "semicolons.csv": respelled(delimiter=";"),
    "tabs.csv": respelled(delimiter="\t"),
    "tabs.tsv": respelled(delimiter="\t"),
    "bars.csv": respelled(delimiter="|"),
    "declared.csv": "sep=;\n" + respelled(delimiter=";"),
    "bom.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "unfinished.csv": CLEAN[:-1],
    "blank_rows.csv": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "padded_rows.csv": CLEAN + ",,,,,\n" * 3,
    "padded_unfinished.csv": (CLEAN + ",,,,,\n,,,,,").replace("\n", "\r\n"),
    "padded_raggedly.csv": CLEAN + ",,\n\n,,,,,,,,\n\n",
    "minus_sign.csv": CLEAN.replace("-0.25", "\u22120.25"),
    "padded_columns.csv": CLEAN.replace("\n", ",,\n"),
    "title.csv": "Staff list\n\n" + CLEAN,
    "sheet_title.csv": "Staff list,,,,,\n,,,,,\n" + CLEAN,
    "comments.csv": "# Exported: 2025-06-22\n# By: payroll, north\n" + CLEAN,
    "spaced_names.csv": CLEAN.replace("id,name,", " id , name ,"),
    "decimal_commas.csv": respelled(with_commas, delimiter=";"),
    "thousands.csv": respelled(with_commas, delimiter=";").replace("1234,75", "1.234,75"),
    "english_thousands.csv": CLEAN.replace("1234.75", '"1,234.75"'),
    "booleans.csv": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "day_first.csv": with_dates("%d/%m/%Y"),
    "month_first.csv": with_dates("%-m/%-d/%Y"),
    "points.csv": with_dates("%d.%m.%Y"),
    "year_first.csv": with_dates("%Y/%m/%d"),
    "month_names.csv": with_dates("%d-%b-%Y"),
    "long_dates.csv": with_dates("%A, %B %-d, %Y"),
    "packed.csv.gz": gzip.compress(CLEAN[:40].encode()) + gzip.compress(CLEAN[40:].encode()),
    "packed.csv.zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("name", SAME)
def test_spellings_give_the_clean_table(put, load, name):
    assert load(put(name, SAME[name]))[0] == TABLE


def test_a_file_that_quotes_everything_is_typed(put, load):
    table, _ = load(put("a.csv", respelled(quoting=csv.QUOTE_ALL)))
    assert table.drop_columns("name") == TABLE.drop_columns("name")
    assert table["name"][2].as_py() == ""


def instant(nanos, unit="ns"):
    return pa.array([nanos], pa.timestamp(unit, "UTC"))


COLUMNS = [
    (["007", "8"], ["007", "8"]),
    (["0x10", "8"], ["0x10", "8"]),
    (["+15550100", "+15550101"], ["+15550100", "+15550101"]),
    (["12e345", "1"], ["12e345", "1"]),
    (["10.200.100.254"], ["10.200.100.254"]),
    (["NULL", "NA"], ["NULL", "NA"]),
    (["2025-02-30", "2025-02-28"], ["2025-02-30", "2025-02-28"]),
    (["1e999", "1.5"], ["1e999", "1.5"]),
    (["9" * 39], ["9" * 39]),
    (['"1"', '"2"'], ["1", "2"]),
    (['"1,234"'], ["1,234"]),
    (["1\u00a0200", "1'300"], [1200, 1300]),
    (['""', "", " "], ["", None, " "]),
    ([" 1", "2 ", ""], [1, 2, None]),
    (["9007199254740993", "-9223372036854775808"], [2**53 + 1, -(2**63)]),
    (["18446744073709551615", "1"], pa.array([2**64 - 1, 1], pa.uint64())),
    (["18446744073709551615", "-1"], pa.array([2**64 - 1, -1], pa.decimal128(38, 0))),
    (["9007199254740993", "0.5"], pa.array([2**53 + 1, Decimal("0.5")], pa.decimal128(38, 1))),
    (
        ["0.12345678901234567891"],
        pa.array([Decimal("0.12345678901234567891")], pa.decimal128(38, 20)),
    ),
    (["0.30000000000000004", "1e-7", "-inf"], [0.1 + 0.2, 1e-7, float("-inf")]),
    (["1970-01-01T05:30:00.000000900+05:30"], instant(900)),
    (["01/Jan/1970:00:00:01 -0100"], instant(3601 * 10**6, "us")),
    (
        ["9999-12-31 23:59:59", "2024-02-29"],
        [local("9999-12-31 23:59:59"), local("2024-02-29")],
    ),
    (["1/13/2025 12:05 AM"], [local("2025-01-13 00:05:00")]),
    (["3rd Sept 2025", "May 22nd 2025"], [dt.date(2025, 9, 3), dt.date(2025, 5, 22)]),
    (["1970-01-01 00:00:01 +0000 UTC"], instant(10**6, "us")),
    (["10:30:00.25"], [dt.time(10, 30, 0, 250_000)]),
    (['5" disk', '"Big" Al', '"a ""b""\r\nc"'], ['5" disk', '"Big" Al', 'a "b"\r\nc']),
]


def test_no_value_changes(put, load):
    # One file with a column for each, filled up with NULLs.
    rows = [[f"c{i}" for i in range(len(COLUMNS))]]
    rows += [[(texts + [""] * 3)[row] for texts, _ in COLUMNS] for row in range(3)]
    table, _ = load(put("a.csv", "".join(",".join(row) + "\n" for row in rows)))
    for (texts, expected), column in zip(COLUMNS, table.columns, strict=True):
        assert column.combine_chunks()[: len(texts)] == pa.array(expected), texts


def test_numbers_read_as_python_reads_them(put, load, rng):
    rows = [
        (
            str(rng.randrange(-(2**63), 2**63) >> rng.randrange(64)),
            repr(rng.uniform(-1, 1) * 10 ** rng.randrange(-25, 25)),
            f"{rng.uniform(-1, 1) * 10 ** rng.randrange(8):.{rng.randrange(8)}f}",
            f"{rng.randrange(10**9)}.{rng.randrange(10**9):09}",
            str(local("0001-01-01") + dt.timedelta(microseconds=rng.randrange(3 * 10**17))),
        )
        for _ in range(20_000)
    ]
    table, _ = load(put("a.csv", "a,b,c,d,e\n" + "".join(",".join(row) + "\n" for row in rows)))
    readers = (int, float, float, Decimal, local)
    for read, texts, column in zip(readers, zip(*rows, strict=True), table.columns, strict=True):
        assert column.to_pylist() == list(map(read, texts))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_quoted_fields_span_blocks(put, load, rng, ending):
    pieces = ['"', ",", "\n", "\r\n", '""', '",', "é", " ", "word", "long text " * 20]
    texts = ["x" + "".join(rng.choices(pieces, k=rng.randrange(9))) for _ in range(60_000)]
    out = io.StringIO()
    csv.writer(out, lineterminator=ending).writerows([("id", "text"), *enumerate(texts)])
    table, _ = load(put("a.csv", out.getvalue()))
    assert table == pa.table({"id": range(len(texts)), "text": texts})


def test_the_last_row_decides_as_much_as_the_first(put, load):
    table, notes = load(
        put("a.csv", "a,b,c,d\n" + "1,2,03/04/2025,5\n" * MANY + "0.5,007,03/14/2025,n/a\n")
    )
    assert table.slice(MANY - 1).to_pylist() == [
        {"a": 1.0, "b": "2", "c": dt.date(2025, 3, 4), "d": "5"},
        {"a": 0.5, "b": "007", "c": dt.date(2025, 3, 14), "d": "n/a"},
    ]
    assert '"d" stays text' in notes and "n/a" in notes


def test_one_column_keeps_its_nulls(put, load):
    assert load(put("a.csv", "n\n1\n\n3\n"))[0]["n"].to_pylist() == [1, None, 3]


def test_padding_of_any_length_is_left_out_only_at_the_end(put, load):
    padding = ",,,,,,,,,\n" * MANY
    table, notes = load(put("a.csv", "a,b,c,d,e,f,g,h,i,j\n" + padding + "1" + padding))
    assert table.num_rows == MANY + 1 and table["a"][-1].as_py() == 1
    assert f"left out {MANY - 1:,} rows" in notes and f"NULLs of {MANY:,} rows" in notes


def test_empty_rows_are_counted_and_can_be_chosen(put, load):
    name = put("a.csv", "a,b\n1,2\n,\n3,4\n,\n,\n")
    table, notes = load(name)
    assert table["a"].to_pylist() == [1, None, 3]
    assert "left out 2 rows" in notes and "NULLs of 1 row" in notes and "--empty-rows" in notes
    for choice, expected in (("keep", [1, None, 3, None, None]), ("skip", [1, 3])):
        table, notes = load(name, "--empty-rows", choice)
        assert (table["a"].to_pylist(), notes) == (expected, "")


@pytest.mark.parametrize("last", ["2,b", "0.5,b", ",", "x"])
def test_a_file_gets_the_table_that_a_pipe_gets(put, load, run_cli, refusal, last):
    # Large enough for its types to be guessed from its start.
    text = "Title\n\nn,text\n" + f"1,{'a' * 997}\n" * 18_000 + last + "\n"
    if last == "x":
        assert "line 18004: it has 1 field, but line 3 has 2" in refusal(put("a.csv", text))
        return
    notes = run_cli("convert", "-", "--from", "csv", "a.quire", input=text).stderr
    assert (load("a.quire")[0], notes) == load("-", "--from", "csv", input=text.encode())


def test_an_archive_is_named_as_one(put, refusal):
    assert "workbook" in refusal(put("a.csv", b"PK\3\4\x14\0\xff"))
    assert "xz" in refusal(put("b.csv", lzma.compress(CLEAN.encode())))


def test_repeated_and_empty_names_become_distinct(put, load):
    table, _ = load(put("a.csv", "a,,a,a_2,b\n1,2,3,4,5\n"))
    assert table.to_pylist() == [{"a": 1, "column_2": 2, "a_3": 3, "a_2": 4, "b": 5}]


@pytest.mark.parametrize(
    ("value", "option", "choices"),
    [
        ("03/04/2025", "--date-order", {"dmy": dt.date(2025, 4, 3), "mdy": dt.date(2025, 3, 4)}),
        ("1.234", "--decimal", {"point": 1.234, "comma": 1234}),
    ],
)
def test_what_is_ambiguous_names_its_option(put, load, refusal, value, option, choices):
    name = put("a.csv", f"id;due\n1;{value}\n")
    message = refusal(name)
    assert '"due"' in message and value in message and option in message
    for choice, expected in choices.items():
        assert load(name, option, choice)[0]["due"].to_pylist() == [expected]
    assert load(name, "--types", "due=string")[0]["due"].to_pylist() == [value]


@pytest.mark.parametrize(
    ("delimiter", "many", "slip", "mark"),
    [
        (";", "1.234", "1,5", "comma"),
        ("\t", "1,234", "1.5", "point"),
        (",", "1.234", '"1,5"', "comma"),
    ],
)
def test_one_stray_mark_makes_no_thousands(put, load, refusal, delimiter, many, slip, mark):
    def table(*rows):
        return put("a.csv", "".join(delimiter.join(row) + "\n" for row in [("x", "y"), *rows]))

    for values in ([many, slip], [slip, many]):
        message = refusal(table(*((value, "a") for value in values)))
        assert f'"{many}"' in message and "--decimal" in message
    assert load("a.csv", "--decimal", mark)[0]["x"].to_pylist() == [1.5, 1234]
    # Another column settles it, and so does a value with both marks.
    assert load(table((many, slip), (slip, "2")))[0]["x"].to_pylist() == [1234, 1.5]
    both = slip.replace("1", many)
    assert load(table((many, "a"), (both, "a")))[0]["x"].to_pylist() == [1234, 1234.5]


def test_a_late_separator_is_as_ambiguous_as_an_early_one(put, refusal):
    text = "x;text\n" + f"1,5;{'a' * 997}\n" * 18_000 + "1.234;b\n"
    assert "ambiguous" in refusal(put("a.csv", text))


def test_a_stream_sets_ambiguous_numbers_aside(put, run_cli, tmp_path):
    run_cli("append", "t", put("a.csv", "x;y\n0,5;a\n"))
    done = run_cli("append", "t", "-", "--from", "csv", "--follow", input="x;y\n1.234;b\n7;c\n")
    assert "--decimal" in done.stderr and (tmp_path / "t.rejects").read_text() == "1.234;b\n"
    assert run_cli("cat", "t", "--format", "csv").stdout == "x,y\n0.5,a\n7.0,c\n"


def test_rejects_never_replace_an_input(put, run_cli, tmp_path):
    text = "a,b\n1,2\n3\n"
    for command in (["append", "t", put("a.csv", text)], ["convert", "a.csv", "a.quire"]):
        assert "--rejects" in run_cli(*command, "--rejects", "./a.csv", "--force", code=2).stderr
    assert (tmp_path / "a.csv").read_text() == text


def test_options_override(put, load):
    name = put("a.csv", "skipped\n007:1.5:NA\n8:2:3\n")
    types = "column_1=int16,column_2=decimal(4,2)"
    table, _ = load(
        name, "--no-header", "--skip", 1, "--delimiter", ":", "--null", "NA", "--types", types
    )
    assert table.columns == [
        pa.chunked_array([[7, 8]], pa.int16()),
        pa.chunked_array([[Decimal("1.5"), 2]], pa.decimal128(4, 2)),
        pa.chunked_array([[None, 3]]),
    ]


def test_a_given_type_changes_no_value(put, refusal):
    name = put("a.csv", "a,b\n1,1\n2,300\n2.5,1\n")
    assert 'line 3: column "b" is int8' in refusal(name, "--types", "a=int64,b=int8")
    assert 'no column "c"' in refusal(name, "--types", "c=int64")
    assert "is not one of" in refusal(name, "--types", "a=number", code=2)


@pytest.mark.parametrize(
    ("encoding", "line"), [("windows-1252", 2), ("utf-16", 1), ("utf-16le", 1)]
)
def test_other_encodings_need_their_name(put, load, refusal, encoding, line):
    name = put("a.csv", CLEAN.encode(encoding))
    message = refusal(name)
    assert f"line {line}:" in message and "--encoding" in message
    assert load(name, "--encoding", encoding)[0] == TABLE


@pytest.mark.parametrize(
    ("bad", "cause"),
    [(b"1,2,3", "3 fields"), (b"1", "1 field"), (b'1,"open', "quote"), (b"1,\xff", "UTF-8")],
)
def test_a_bad_row_is_named_by_its_line_or_set_aside(put, load, refusal, tmp_path, bad, cause):
    name = put(
        "a.csv",
        b'a,b\r\n0,"two\r\nlines"\r\n\r\n' + b"123456,text\r\n" * MANY + bad + b"\r\n5,last\r\n",
    )
    message = refusal(name)
    assert f"a.csv, line {MANY + 5}:" in message and cause in message
    table, notes = load(name, "--rejects", "bad.txt")
    assert table.num_rows == MANY + 2 and table["b"][-1].as_py() == "last"
    assert (tmp_path / "bad.txt").read_bytes() == bad + b"\n" and "1 bad line" in notes


def test_a_row_with_several_faults_is_set_aside_once(put, load, tmp_path):
    name = put("a.csv", "a,b\n1,y\nx,y\n2,3\n4\nx,5\n")
    table, _ = load(name, "--types", "a=int8,b=int8", "--rejects", "bad.txt")
    assert table.to_pylist() == [{"a": 2, "b": 3}]
    assert (tmp_path / "bad.txt").read_text() == "1,y\nx,y\n4\nx,5\n"


def test_a_truncated_archive_is_refused(put, refusal):
    assert "a.csv.gz" in refusal(put("a.csv.gz", gzip.compress(CLEAN.encode() * 50)[:-12]))


def test_too_many_columns_are_refused(put, refusal):
    assert "limit is 1,000,000" in refusal(put("a.csv", "a," * 1_000_000 + "a\n"))


def test_a_tables_number_types_take_no_codes(put, run_cli):
    run_cli("append", "t", put("a.csv", "n,x\n12345,0.5\n"))
    for name, text in (
        ("b.csv", "n\n00501\n"),
        ("c.csv", "x\n+15550100\n"),
        ("d.jsonl", '{"n":"007"}'),
    ):
        assert "cannot hold" in run_cli("append", "t", put(name, text), code=1).stderr
    run_cli("append", "t", "b.csv", "--types", "n=int64")
    assert run_cli("cat", "t", "--format", "csv").stdout == "n,x\n12345,0.5\n501,\n"
