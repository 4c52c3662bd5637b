"""Writes docs/benchmarks.md from the results that the benchmarks kept."""

import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from tools.bench.harness import Table

# Each benchmark's module, and the heading of its results.
SECTIONS = {
    "files": "Files",
    "queries": "Queries",
    "sorting": "Sorting",
    "search": "Search",
    "networks": "Network lookup",
    "tables": "Tables",
    "importing": "Importing text",
    "engines": "Other engines on Quire",
    "remote": "Object storage",
    "cluster": "Cluster",
}
PEERS = ("pyarrow", "duckdb", "polars", "pylance", "chdb", "tantivy", "deltalake")

INTRODUCTION = """\
# Benchmarks

`make bench CORPUS=folder` measures everything here and writes this page. Quire runs with its
defaults, beside its peers in the same run. Times are medians with warm caches, unless a table says
otherwise. A ratio of times above 1 is a win for Quire, and a ratio in bold is a geometric mean.

Machine: {machine}. Peers: {peers}.

The corpus is four Parquet files:

| Table | Rows | Contents |
|---|--:|---|
| flights | 3.0M | On-time data of the US Bureau of Transportation Statistics, from vega-datasets |
| dictionary | 126k | Entries of the GNU Collaborative International Dictionary of English |
| paths | 7.3M | File paths of Debian 12, with section and package |
| logs | 10M | Generated service logs with skewed values, in time order |
"""


def machine() -> str:
    cpu = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpu)
    simd = " with AVX-512" if "avx512_vbmi2" in cpu else " with AVX2" if "avx2" in cpu else ""
    return (
        f"{len(os.sched_getaffinity(0))} cores, {model[1] if model else platform.machine()}{simd}"
    )


def write(work: Path, page: Path) -> None:
    peers = ", ".join(f"{name} {version(name)}" for name in PEERS)
    parts = [INTRODUCTION.format(machine=machine(), peers=peers)]
    for name, heading in SECTIONS.items():
        kept = work / f"{name}.json"
        if kept.exists():
            parts.append(f"## {heading}\n")
            parts += [Table(**table).markdown() for table in json.loads(kept.read_text())]
    page.write_text("\n".join(parts))
