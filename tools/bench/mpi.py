"""Starts MPI programs on this host alone, for the cluster's benchmark and tests."""

import os
import subprocess
from pathlib import Path

QUERIES = {
    path.stem.upper(): path.read_text()
    for path in sorted(Path(__file__).parents[2].glob("examples/milliquery/*.sql"))
}


def mpirun(
    ranks: int,
    *command: object,
    stdin: str = "",
    tcp: bool = False,
    fault_tolerant: bool = True,
    timeout_seconds: int = 60,
) -> subprocess.CompletedProcess[bytes]:
    flags = ["--oversubscribe", "--output", ":raw", "--mca", "pml", "ob1"]
    flags += ["--mca", "btl", "self,tcp" if tcp else "self,sm", "--mca", "btl_tcp_if_include", "lo"]
    flags += ["--with-ft", "ulfm"] if fault_tolerant else []
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    # Unlike the kill that Python's own timeout sends, this lets mpirun end its ranks.
    limit = ["timeout", "--kill-after=5", str(timeout_seconds)]
    return subprocess.run(
        [*limit, "mpirun", "-n", str(ranks), *flags, *map(str, command)],
        input=stdin.encode(),
        env=os.environ | as_root,
        capture_output=True,
        check=False,
    )
