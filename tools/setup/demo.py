"""What `make demo` shows: `demo.py [PARQUET]` converts a file, or generated logs, and uses it."""

import shlex
import subprocess
import sys
from pathlib import Path

import quire

BUILD = Path(__file__).resolve().parents[2] / "build"
FOLDER = BUILD / "demo"
LOG_ROWS = "1000000"


def run(*arguments: str) -> None:
    print(f"\n$ {shlex.join(['quire', *arguments])}", flush=True)
    if subprocess.run([BUILD / "quire", *arguments], cwd=FOLDER, check=False).returncode != 0:
        sys.exit(1)


def convert(parquet: str, output: str) -> None:
    run("convert", parquet, output, "--force")
    theirs, ours = ((FOLDER / name).stat().st_size for name in (parquet, output))
    print(f"Parquet {theirs:,} bytes, Quire {ours:,} bytes: {ours / theirs:.2f}x")
    run("inspect", output)


def show_logs() -> None:
    run("generate", "logs", "logs.parquet", "--rows", LOG_ROWS, "--force")
    convert("logs.parquet", "logs.quire")
    slow = "status = 500 AND latency_ms > 700"
    run("cat", "logs.quire", "--columns", "ts,host,message", "--where", slow, "--limit", "5")
    run("convert", "logs.quire", "indexed.quire", "--text", "message", "--force")
    run("search", "indexed.quire", "connection timeout", "--limit", "5")
    run(
        "query",
        "indexed.quire",
        "SELECT service, count(*) AS n FROM t WHERE match(message, 'connection timeout') "
        "GROUP BY service ORDER BY n DESC LIMIT 5",
    )


def show_file(parquet: Path) -> None:
    """Any columns will do, so the filter, query and search are made from what is there."""
    convert(str(parquet), "data.quire")
    run("query", "data.quire", "SELECT count(*) AS n FROM t")
    first = quire.open(FOLDER / "data.quire").read(limit=1)
    for name in first.column_names[:1]:
        run("cat", "data.quire", "--where", f"{quoted(name)} IS NOT NULL", "--limit", "5")
    for row in first.to_pylist():
        for name, value in row.items():
            if isinstance(value, str) and (words := [w for w in value.split() if w.isalnum()]):
                run("search", "data.quire", words[0].lower(), f"--column={name}", "--limit", "5")
                return


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    show_file(Path(sys.argv[1]).resolve()) if sys.argv[1:] else show_logs()
