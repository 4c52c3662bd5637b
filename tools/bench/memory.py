"""The peak memory of a command."""

import subprocess
import tempfile
from pathlib import Path


def peak_bytes_and_seconds(*command: str | Path) -> tuple[int, float]:
    """Runs it, discards its output, and gives its peak resident memory and its wall time."""
    with tempfile.NamedTemporaryFile("r") as report:
        # A child starts out with its parent's peak, so a small process stands between.
        subprocess.run(
            ["time", "-f", "%M %e", "-o", report.name, *command],
            stdout=subprocess.DEVNULL,
            check=True,
        )
        peak_kib, elapsed = report.read().split()
    return int(peak_kib) * 1024, float(elapsed)
