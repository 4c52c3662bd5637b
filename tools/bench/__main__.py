"""Runs benchmarks, or writes their kept results into docs/benchmarks.md."""

import argparse
import importlib
import os
from pathlib import Path

from tools.bench import report
from tools.bench.harness import ROOT, Bench


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.bench", description=__doc__)
    parser.add_argument("name", choices=["all", "report", *report.SECTIONS])
    parser.add_argument("only", nargs="*", help="data sets or parts; a partial run is not kept")
    parser.add_argument("--corpus", type=Path, default=os.environ.get("QUIRE_CORPUS", "corpus"))
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument(
        "--work",
        type=Path,
        default=os.environ.get("QUIRE_BENCH_WORK", ROOT / "build/bench"),
    )
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for name in report.SECTIONS:
        if args.name in (name, "all"):
            bench = Bench(name, args.corpus, args.work, args.build, args.only)
            importlib.import_module(f"tools.bench.{name}").run(bench)
    if args.name in ("all", "report"):
        report.write(args.work, ROOT / "docs/benchmarks.md")


if __name__ == "__main__":
    main()
