"""The command line: reading, reports, help, and how it behaves on terminals and in pipes."""

import contextlib
import json
import os
import pty
import re
import shlex
import subprocess
import termios
import unicodedata

import pytest


@pytest.fixture
def people(put, run_cli):
    run_cli(
        "convert", put("a.csv", "id,name\n1,Ann\n20,\n300,日本語\n"), "a.quire", "--index", "name"
    )
    return "a.quire"


@pytest.fixture
def commands(run_cli):
    return re.findall(r"^  (\w+)  ", run_cli("--help").stdout, re.MULTILINE)


@pytest.fixture
def terminal(start_cli):
    """Starts the command on a terminal, and yields what appears there."""

    def run(*arguments, width=40):
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, width))
        start_cli(*arguments, stdout=theirs, stderr=theirs)
        os.close(theirs)
        # An error is how a terminal says that its other side has closed.
        with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
            yield from iter(lambda: screen.read(1 << 16), b"")

    return run


def test_cat_and_head_choose_rows_and_columns(people, run_cli):
    def printed(*arguments):
        return run_cli(*arguments, people, "--format", "csv").stdout.split()

    assert printed("cat", "--columns", "name", "--where", "id > 1", "--limit", 2) == [
        "name",
        "日本語",
    ]
    assert printed("cat", "--rows", "2,0") == ["id,name", "300,日本語", "1,Ann"]
    assert printed("head", "-n", 1) == ["id,name", "1,Ann"]
    assert "3" in run_cli("cat", people, "--rows", 3, code=1).stderr


def test_tables_are_aligned(people, run_cli):
    assert (
        run_cli("cat", people).stdout
        == " id  name\n───  ──────\n  1  Ann\n 20  NULL\n300  日本語\n"
    )


def test_tables_fit_the_terminal(put, run_cli, terminal):
    run_cli(
        "convert",
        put("a.jsonl", json.dumps({"n": 10**15} | dict.fromkeys("abcd", "語" * 30))),
        "a.quire",
    )
    *table, note = b"".join(terminal("cat", "a.quire")).decode().splitlines()
    assert all(
        len(line) + sum(unicodedata.east_asian_width(c) == "W" for c in line) <= 40
        for line in table
    )
    assert str(10**15) in table[2] and table[2].endswith("…")
    assert "3 more columns" in note


def test_times_are_not_cut(put, run_cli, terminal):
    run_cli("convert", put("a.csv", f"at,text\n2025-04-03 10:30:00.25,{'x' * 50}\n"), "a.quire")
    assert b"2025-04-03T10:30:00.250  xxx" in b"".join(terminal("cat", "a.quire"))


def test_a_misspelt_command_gets_a_hint(run_cli):
    assert "did you mean search?" in run_cli("serch", code=2).stderr
    assert "did you mean" not in run_cli("frobnicate", code=2).stderr


def test_control_characters_reach_no_terminal(put, run_cli):
    text = "\x1b[2J\x07\x9b\u202e\r"
    run_cli("convert", put("a.jsonl", json.dumps({text: text, "b": [text]})), "a.quire")
    printed = [
        run_cli(command, "a.quire", text=False).stdout for command in ("cat", "schema", "inspect")
    ]
    printed.append(run_cli("cat", text, code=1, text=False).stderr)
    printed.append(
        run_cli("convert", "a.jsonl", "b.quire", "--types", "b=int8", code=1, text=False).stderr
    )
    for output in printed:
        assert "\\u001b" in output.decode() and not set(output.decode()) & set(
            "\x1b\x07\x9b\u202e\r"
        )


def test_reports(people, run_cli, tmp_path):
    schema, report, verdict = (
        json.loads(run_cli(name, people, "--json").stdout)
        for name in ("schema", "inspect", "verify")
    )
    assert [(column["name"], column["type"]) for column in schema["columns"]] == [
        ("id", "int64"),
        ("name", "string"),
    ]
    data_bytes = sum(column["data_bytes"] for column in report["columns"])
    assert (
        data_bytes + report["index_bytes"] + report["metadata_bytes"]
        == (tmp_path / people).stat().st_size
    )
    assert verdict == {"ok": True, "rows": 3}
    shown = run_cli("inspect", people).stdout
    assert "█" in shown and "%" in shown and "value index" in shown


def test_verify_names_the_damage(run_cli, put, tmp_path):
    run_cli("generate", "records", "a.quire", "--rows", 1000)
    content = bytearray((tmp_path / "a.quire").read_bytes())
    content[len(content) // 2] ^= 1
    done = run_cli("verify", put("a.quire", content), "--json", code=1)
    assert json.loads(done.stdout)["ok"] is False
    assert all(word in done.stderr for word in ("a.quire", "value", "page"))


@pytest.mark.parametrize("kind", ["logs", "records", "pageviews", "edits", "commits", "languages"])
def test_samples_depend_on_their_seed_alone(run_cli, kind):
    first, again, other = (
        run_cli("generate", kind, "-", "--to", "csv", "--rows", 50, "--seed", seed).stdout
        for seed in (1, 1, 2)
    )
    assert first == again != other and first.count("\n") == 51


@pytest.mark.parametrize("name", ["a.quire", "a.parquet", "a.csv"])
def test_nothing_is_replaced_without_force(put, run_cli, tmp_path, name):
    put(name, "mine")
    assert "--force" in run_cli("generate", "logs", name, "--rows", 1, code=1).stderr
    run_cli(
        "convert",
        put("bad.jsonl", '{"a":1}\n{"a":0.5}\n'),
        name,
        "--types",
        "a=int8",
        "--force",
        code=1,
    )
    assert (tmp_path / name).read_bytes() == b"mine"
    run_cli("generate", "logs", name, "--rows", 1, "--force")
    assert (tmp_path / name).read_bytes() != b"mine"


@pytest.mark.parametrize(
    "line",
    [
        "",
        "nonsense",
        "cat",
        "cat a --limit -1",
        "cat a --format xml",
        "convert a.csv",
        "convert a.csv b.csv --sort x",
    ],
)
def test_bad_usage_exits_with_two(run_cli, line):
    done = run_cli(*line.split(), code=2)
    assert done.stdout == "" and "--help" in done.stderr


def test_credentials_in_an_address_are_bad_usage(run_cli):
    message = run_cli("cat", "s3://key:hidden@bucket/a.quire", code=2).stderr
    assert message.startswith("error: an S3 address") and "hidden" not in message


def test_every_command_has_help_with_examples_that_parse(commands, run_cli):
    assert {"convert", "cat", "query", "append", "completions"} <= set(commands)
    for command in commands:
        usage, examples = run_cli(command, "--help").stdout.split("Examples:\n")
        assert f"quire {command}" in examples
        options = {word for word in shlex.split(examples) if word.startswith("--")}
        assert all(option in usage for option in options), command


def test_completions(commands, run_cli, put, tmp_path):
    put("script", run_cli("completions", "bash").stdout)

    def complete(*words):
        script = 'source ./script; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _quire; echo ${COMPREPLY[@]}'
        return subprocess.check_output(
            ["bash", "-c", script, "-", "quire", *words], cwd=tmp_path, text=True
        ).split()

    assert complete("") == commands
    assert complete("convert", "a.csv", "--part") == ["--partition-by"]
    assert complete("cat", "--format", "j") == ["jsonl", "json"]
    assert all("partition-by" in run_cli("completions", shell).stdout for shell in ("zsh", "fish"))


@pytest.mark.parametrize("name", ["table", "csv", "jsonl", "arrow"])
def test_a_closed_pipe_ends_quietly(run_cli, start_cli, name):
    run_cli("generate", "logs", "a.quire", "--rows", 20_000)
    process = start_cli(
        "cat", "a.quire", "--format", name, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    assert process.stdout.read(10)
    process.stdout.close()
    assert process.stderr.read() == b"" and process.wait(60) == 0


def test_a_full_disk_is_an_error(people, start_cli):
    with open("/dev/full", "wb") as full:
        process = start_cli("cat", people, "--format", "csv", stdout=full, stderr=subprocess.PIPE)
    assert b"No space" in process.stderr.read() and process.wait(60) == 1


def test_long_work_shows_progress_on_a_terminal(terminal):
    assert b"generating [" in next(
        terminal("generate", "logs", "a.quire", "--rows", 10**8, width=80)
    )


def test_lists_take_names_in_quotes(put, run_cli):
    name = put("a.csv", '"last, first",size (cm,"""x",n\nAnn,1,2,3\nBo,4,5,6\n')
    run_cli("convert", name, "a.quire", "--sort", '"last, first" desc')
    columns = '"size (cm", """x","last, first",n'
    printed = run_cli("head", "a.quire", "-n", 1, "--columns", columns, "--format", "jsonl").stdout
    assert json.loads(printed) == {"size (cm": 4, '"x': 5, "last, first": "Bo", "n": 6}
    assert "not closed" in run_cli("cat", "a.quire", "--columns", '"n', code=2).stderr
