"""Runs benchmarks, or writes their kept results into docs/benchmarks.md."""

import argparse
import importlib
import os
import subprocess
import sys
from pathlib import Path

from tools.bench import report
from tools.bench.harness import CORPUS_TABLES, ROOT, Bench
from tools.bench.results import Results


def arguments() -> argparse.Namespace:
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
    parser.add_argument("--resume", action="store_true", help="run only what the last run left out")
    args = parser.parse_args()
    if args.only and args.name not in report.SECTIONS:
        parser.error(f"{args.name} has no parts")
    for table in CORPUS_TABLES if args.name != "report" else ():
        if not (args.corpus / f"{table}.parquet").exists():
            parser.error(f"the corpus in {args.corpus.resolve()} has no {table}.parquet")
    return args


def run_one(args: argparse.Namespace) -> list[str]:
    """Gives the parts that failed."""
    results = None if args.only else Results(args.work, args.name)
    if results and not args.resume:
        results.forget()
    bench = Bench(args.name, args.corpus, args.work, args.build, args.only, results)
    importlib.import_module(f"tools.bench.{args.name}").run(bench)
    if results and not bench.failed:
        results.finish()
    return bench.failed


def run_all(args: argparse.Namespace) -> list[str]:
    """Gives the benchmarks that failed.

    Each has its own process: it may crash, it leaves threads and settings behind, and chDB opens
    one folder in a process.
    """
    every = [Results(args.work, name) for name in report.SECTIONS]
    for results in () if args.resume else every:
        results.forget()
    options = [f"--{name}={getattr(args, name)}" for name in ("corpus", "build", "work")]
    for results in every:
        if not results.is_finished():
            command = [sys.executable, "-m", "tools.bench", results.name, "--resume", *options]
            subprocess.run(command, check=False)
    return [results.name for results in every if not results.is_finished()]


def main() -> None:
    args = arguments()
    args.work.mkdir(parents=True, exist_ok=True)
    failed = []
    if args.name != "report":
        failed = run_all(args) if args.name == "all" else run_one(args)
    if args.name in ("all", "report"):
        report.write(args.work, ROOT / "docs/benchmarks.md")
    if failed:
        sys.exit(f"Failed in {args.name}: {', '.join(failed)}. --resume runs what is missing.")


if __name__ == "__main__":
    main()
