"""The examples of the README and the manual run, each page in a folder of its own.

A `python` block runs as it is. In a `console` block each `$` command must succeed and, on a
terminal, print what follows it, where `...` stands for anything. Blocks with a title need
something that they name, and are not run.
"""

import contextlib
import doctest
import os
import pty
import re
import subprocess
import termios
from pathlib import Path

import pytest

import quire

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def on_terminal(command):
    """What the command prints to standard output, without colours."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 100))
    env = os.environ | {"PATH": f"{ROOT / 'build'}:{os.environ['PATH']}", "NO_COLOR": "1"}
    shell = ["timeout", "120", "bash", "-eo", "pipefail", "-c", command]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": subprocess.PIPE}
    with subprocess.Popen(shell, env=env, **pipes) as process:
        os.close(theirs)
        printed = b""
        with contextlib.suppress(OSError):  # How a terminal says that its other side has closed.
            while piece := os.read(ours, 1 << 16):
                printed += piece
        os.close(ours)
        messages = process.stderr.read().decode()
    assert process.returncode == 0, f"{command}\n{messages}"
    return printed.decode() + messages


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(block, names)  # noqa: S102
            continue
        for command, shown in COMMAND.findall(block):
            printed = on_terminal(command)
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            same = not shown.strip() or doctest.OutputChecker().check_output(shown, printed, flags)
            assert same, f"$ {command}\n{printed}"


def test_the_changelog_starts_with_this_version(run_cli):
    newest = re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
    assert run_cli("--version").stdout == f"quire {newest}\n"
    assert quire.__version__ == newest


@pytest.mark.parametrize(
    "page", [ROOT / "CHANGELOG.md", *PAGES, *ROOT.glob("spec/*.md")], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target
