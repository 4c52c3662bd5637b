"""Fixtures that the Python tests share."""

import os
import random
import signal
import subprocess
from pathlib import Path

import duckdb
import pytest

import quire

ROOT = Path(__file__).resolve().parent.parent

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# A job in the background ignores Ctrl-C, and so would the commands that the tests stop with it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def quire_cli():
    """The path of the `quire` command."""
    return ROOT / "build" / "quire"


@pytest.fixture
def run_cli(quire_cli, tmp_path):
    """Runs the command in `tmp_path`, checks its exit code and returns the finished process."""

    def run(*arguments, code=0, text=True, **options):
        command = [quire_cli, *map(str, arguments)]
        done = subprocess.run(
            command,
            cwd=tmp_path,
            capture_output=True,
            text=text,
            timeout=120,
            check=False,
            **options,
        )
        assert done.returncode == code, done.stderr
        return done

    return run


@pytest.fixture
def duck():
    """A DuckDB connection, in UTC, that never downloads an extension."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        yield connection


@pytest.fixture
def stored(tmp_path):
    """Writes data to a new file, with the options of `quire.write`, and opens it."""
    paths = (tmp_path / f"stored-{number}.quire" for number in range(10**9))

    def store(data, **options):
        path = next(paths)
        quire.write(data, path, **options)
        return quire.open(path)

    return store


@pytest.fixture
def rng():
    """A random generator. QUIRE_SEED changes its seed, which a failing test prints."""
    seed = int(os.environ.get("QUIRE_SEED", "1"))
    print(f"QUIRE_SEED={seed}")
    return random.Random(seed)
