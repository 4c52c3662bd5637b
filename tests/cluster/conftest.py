import json
import subprocess
from dataclasses import dataclass

import pyarrow as pa
import pytest
from tools.bench.mpi import mpirun

import quire


@dataclass
class Outcome:
    stdout: bytes
    stderr: str

    @property
    def tables(self):
        """What `--format arrow` printed."""
        stream, tables = pa.BufferReader(self.stdout), []
        while stream.tell() < len(self.stdout):
            tables.append(pa.ipc.open_stream(stream).read_all())
        return tables

    @property
    def reports(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def traces(self):
        """The stages of each statement, from `--trace`."""
        lines = self.stderr.splitlines()
        return [json.loads(line)["stages"] for line in lines if line.startswith('{"stages"')]

    def assert_only_lost_work_redone(self, dead):
        """Each survivor ran its own partitions once, and took over only those of the dead."""
        for stages in self.traces:
            for stage in stages:
                partitions = [task["partition"] for task in stage["tasks"]]
                assert len(partitions) == len(set(partitions)), stage
        first = self.traces[0][0]
        moved = {task["partition"] for task in first["tasks"] if task["partition"] != task["rank"]}
        assert moved <= set(dead)
        assert len(first["tasks"]) == first["partitions"] - len(dead) + len(moved)


@pytest.fixture(scope="session")
def cluster(quire_cli):
    """Runs `quire-cluster` under mpirun, and checks its exit code."""
    program = quire_cli.with_name("quire-cluster")
    if not program.exists():
        pytest.skip("built without MPI")

    def run(ranks, *arguments, code=0, prefix=(), **options):
        done = mpirun(ranks, *prefix, program, *arguments, **options)
        assert done.returncode == code, done.stderr.decode()
        return Outcome(done.stdout, done.stderr.decode())

    return run


@pytest.fixture(scope="session")
def generated(quire_cli, tmp_path_factory):
    """A sample of `quire generate`, in blocklets small enough for every rank to have some."""
    folder = tmp_path_factory.mktemp("samples")

    def generate(name, rows, **options):
        path = folder / f"{name}-{rows}.quire"
        if not path.exists():
            subprocess.run([quire_cli, "generate", name, path, "--rows", str(rows)], check=True)
            quire.write(quire.open(path).read(), path, blocklet_rows=500, overwrite=True, **options)
        return path

    return generate
