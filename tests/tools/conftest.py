"""Fixtures for the tests of the command line."""

import subprocess

import pyarrow as pa
import pytest


@pytest.fixture
def put(tmp_path):
    """Writes text or bytes to a file in the folder where commands run, and returns its name."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def load(run_cli):
    """Converts inputs, and returns the table and the messages."""

    def convert(*arguments, **options):
        done = run_cli("convert", *arguments, "-", "--to", "arrow", text=False, **options)
        table = pa.ipc.open_stream(done.stdout).read_all()
        table.validate(full=True)
        return table, done.stderr.decode()

    return convert


@pytest.fixture
def refusal(run_cli, tmp_path):
    """Converts inputs that must be refused and leave no file behind, and returns the message."""

    def convert(*arguments, output="out.quire", code=1):
        before = set(tmp_path.rglob("*"))
        message = run_cli("convert", *arguments, output, code=code).stderr
        assert set(tmp_path.rglob("*")) == before
        return message

    return convert


@pytest.fixture
def start_cli(quire_cli, tmp_path):
    """Starts the command, and ends it with the test."""
    started = []

    def start(*arguments, **options):
        started.append(subprocess.Popen([quire_cli, *map(str, arguments)], cwd=tmp_path, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
