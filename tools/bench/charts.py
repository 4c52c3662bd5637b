"""Charts as SVG files whose bytes depend on their figures alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure


@contextmanager
def chart(path: Path, inches: tuple[float, float]) -> Iterator[Axes]:
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "quire"})
    figure = Figure(figsize=inches, layout="constrained")
    yield figure.subplots()
    figure.savefig(path, metadata={"Date": None, "Creator": None, "Type": None})
