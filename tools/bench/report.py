"""Writes docs/benchmarks.md from the results that the benchmarks kept."""

import os
import platform
import re
from collections.abc import Sequence
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from tools.bench import summary
from tools.bench.charts import chart
from tools.bench.data import DATA_SETS
from tools.bench.harness import Table
from tools.bench.results import Results

# Each benchmark's module, and the heading of its results.
SECTIONS = {
    "files": "Files",
    "queries": "Queries",
    "interfaces": "Interfaces",
    "kernels": "Encodings",
    "sorting": "Sorting",
    "search": "Search",
    "networks": "Network lookup",
    "tables": "Tables",
    "importing": "Importing text",
    "engines": "Other engines on Quire",
    "remote": "Object storage",
    "cluster": "Cluster",
}
PEERS = ("pyarrow", "duckdb", "polars", "vortex-data", "pylance", "chdb", "tantivy", "deltalake")

INTRODUCTION = """\
# Benchmarks

`make bench CORPUS=folder` installs the peers, measures everything here and writes this page. It needs
Debian or Ubuntu with a JDK and GNU time, 24 GB of memory and 50 GB of disk. Quire runs with its
defaults, beside its peers in the same run. Times are medians with warm caches, unless a table says
otherwise. A ratio of times above 1 is a win for Quire, and a ratio in bold is a geometric mean.
A part that fails does not stop the others, and `make bench CORPUS=folder RESUME=1` runs only what is
missing.

Machine: {machine}. Peers: {peers}.{unfinished}

![Each measure over all data sets](overview.svg)

{summary}
{data_sets}\
"""


def machine() -> str:
    cpu = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpu)
    simd = " with AVX-512" if "avx512_vbmi2" in cpu else " with AVX2" if "avx2" in cpu else ""
    return (
        f"{len(os.sched_getaffinity(0))} cores, {model[1] if model else platform.machine()}{simd}"
    )


def data_sets() -> Table:
    method = "The first four are the corpus, as Parquet files in `CORPUS`."
    rows: list[Sequence[str]] = [
        [name, "yes" if data.set_aside else "", data.contents] for name, data in DATA_SETS.items()
    ]
    return Table("Data sets", method, ["Name", "Set aside", "Contents"], rows)


def write(work: Path, page: Path) -> None:
    kept = [Results(work, name) for name in SECTIONS]
    sections = {SECTIONS[each.name]: [Table(**table) for table in each.tables()] for each in kept}
    unfinished = ", ".join(SECTIONS[each.name] for each in kept if not each.is_finished())
    measures = summary.gather(chain.from_iterable(sections.values()))
    with chart(page.with_name("overview.svg"), (8, 2.9)) as axes:
        summary.plot(measures, axes)
    introduction = INTRODUCTION.format(
        machine=machine(),
        peers=", ".join(f"{name} {version(name)}" for name in PEERS),
        unfinished=f"\n\n**Parts of these failed or were not run: {unfinished}.**"
        * bool(unfinished),
        summary=summary.table(measures).markdown(),
        data_sets=data_sets().markdown(),
    )
    parts = [introduction]
    for heading, tables in sections.items():
        if tables:
            parts += [f"## {heading}\n", *(table.markdown() for table in tables)]
    page.write_text("\n".join(parts))
