"""What the encodings do on one core, beside memcpy."""

from collections import defaultdict
from typing import Any

from tools.bench.harness import Bench, Table, number


def results(bench: Bench, program: str, jobs: str) -> dict[str, dict[str, Any]]:
    """By kind of values, and then by job."""
    by_kind: dict[str, dict[str, Any]] = defaultdict(dict)
    for result in bench.kernels(program, f"--benchmark_filter=/({jobs})"):
        kind, job, *_ = result["name"].split("/")
        by_kind[kind.replace("_", " ")][job] = result
    return by_kind


def run(bench: Bench) -> None:
    table = Table(
        "Encodings beside memcpy",
        "GB of decoded values a second, on one core, in generated pages. memcpy copies the same values"
        " page by page to the same place. The filter is a range for numbers and a substring for text.",
        ["Values", "Encoding", "Encode", "Filter", "Decode", "memcpy", "Decode / memcpy"],
    )
    for program, test in (("bench_kernels", "select"), ("bench_strings", "substring")):
        jobs = ("encode", test, "decode", "memcpy")
        for kind, by_job in results(bench, program, "|".join(jobs)).items():
            rates = [by_job[job]["bytes_per_second"] / 1e9 for job in jobs]
            share = f"{rates[2] / rates[3]:.0%}"
            table.rows.append([kind, by_job["decode"]["label"], *map(number, rates), share])
    bench.record(table)
