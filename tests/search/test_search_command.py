"""`quire search`, in a pipe and on a terminal."""

import json
import os
import pty
import re
import subprocess
import termios

import pytest

import quire

LONG = "filler " * 60 + "the Disk\n  is full \x1b[2J today " + "padding " * 60


@pytest.fixture(autouse=True)
def notes(tmp_path):
    texts = [LONG, "disk is fine", "the full moon", "東京の天気", *["disk"] * 20]
    rows = {"status": [500, *[200] * 23], "text": texts}
    quire.write(rows, tmp_path / "notes.quire", text="text")


@pytest.fixture
def on_terminal(quire_cli, tmp_path):
    """What a search prints on a terminal, with highlights in brackets, and its messages."""

    def search(*arguments):
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 60))
        done = subprocess.run(
            [quire_cli, "search", "notes.quire", *arguments],
            cwd=tmp_path,
            env={**os.environ, "NO_COLOR": ""},
            stdout=theirs,
            stderr=subprocess.PIPE,
            text=True,
            check=True,
        )
        os.write(theirs, b"\0")
        shown = b""
        while not shown.endswith(b"\0"):
            shown += os.read(ours, 1 << 16)
        os.close(ours)
        os.close(theirs)
        marked = re.sub("\x1b\\[1;31m(.*?)\x1b\\[0m", r"[\1]", shown[:-1].decode())
        return re.sub("\x1b\\[[0-9]+m", "", marked), done.stderr

    return search


def test_a_pipe_gets_rows_best_first(run_cli):
    done = run_cli("search", "notes.quire", "full", "--format", "jsonl")
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [row["text"] for row in rows] == ["the full moon", LONG]
    assert rows[0]["_score"] > rows[1]["_score"] > 0
    assert done.stderr == ""
    options = "--where", "status = 500", "--column", "text", "--columns", "status"
    done = run_cli("search", "notes.quire", "disk", *options, "--format", "csv")
    assert re.fullmatch(r"status,_score\n500,0\.\d+\n", done.stdout)


def test_a_terminal_gets_snippets_and_a_count(on_terminal):
    shown, messages = on_terminal("disk")
    assert shown.count("[disk]") == 10
    assert "10 of 22" in messages

    shown, messages = on_terminal('"disk is" ful* -moon')
    assert "status=500" in shown
    assert re.search(r"…filler .*the \[Disk is\] \[full\] .* today padding.*…", shown)
    assert "\x1b" not in shown
    assert len(shown) < 200
    assert "1 of 1" in messages

    assert "東京の[天気]" in on_terminal("天気")[0]


@pytest.mark.parametrize(("words", "rows"), [("status:500", 1), ("moo", 1), ("it's$HOME!", 0)])
def test_a_hint_is_an_option_that_works(on_terminal, run_cli, words, rows):
    option = re.search("--where .*", on_terminal(words)[1])[0]
    command = f"printf '%s\\n' {option}"
    echoed = subprocess.run(command, shell=True, capture_output=True, text=True, check=True)
    done = run_cli("cat", "notes.quire", *echoed.stdout.splitlines(), "--format", "jsonl")
    assert len(done.stdout.splitlines()) == rows


def test_no_hint_blames_the_word_for_the_filter(on_terminal):
    assert "LIKE" not in on_terminal("moon", "--where", "status = 500")[1]


def test_indexes_cover_appended_and_compacted_rows(run_cli, tmp_path):
    def append(rows, *options):
        lines = (f"{i},{'pump stalled' if i % 400 == 9 else 'pump runs'}\n" for i in rows)
        (tmp_path / "rows.csv").write_text("id,text\n" + "".join(lines))
        run_cli("append", "table", "rows.csv", *options)

    append(range(1000), "--text", "text")
    append(range(1000, 2000))
    run_cli("delete", "table", "--where", "id BETWEEN 300 AND 1300")
    run_cli("compact", "table")
    append(range(2000, 2500))
    run_cli("verify", "table")
    found = run_cli("search", "table", "stalled", "--format", "jsonl").stdout.splitlines()
    assert [json.loads(line)["id"] for line in found] == [9, 1609, 2009, 2409]
