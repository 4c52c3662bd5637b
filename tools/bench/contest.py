"""A table with a figure for Quire and for each peer, and ratios to the best of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from tools.bench.harness import Table, ms, ratio


@dataclass
class Rivals:
    """The peers whose best figure one ratio is taken against."""

    column: str
    peers: Sequence[str]
    headline: str = ""
    """The name of the ratio in the report's summary, if it belongs there."""
    ours: str = "Quire"


@dataclass
class Contest:
    title: str
    method: str
    rivals: Sequence[Rivals]
    show: Callable[[float], str] = ms
    is_size: bool = False
    """A size is given as Quire's over the peer's, and a time as the peer's over Quire's."""
    figures: dict[str, Mapping[str, float | None]] = field(default_factory=dict)
    """By row and contender. None where a peer cannot do the job."""

    def ratio_in(self, row: str, rivals: Rivals) -> float:
        figures = self.figures[row]
        best = min(figure for peer in rivals.peers if (figure := figures[peer]))
        ours = figures[rivals.ours] or 0
        return ours / best if self.is_size else best / ours

    def table(self) -> Table:
        contenders = next(iter(self.figures.values()))
        table = Table(self.title, self.method, ["", *contenders, *(r.column for r in self.rivals)])
        for row, figures in self.figures.items():
            cells = [self.show(figure) if figure else "–" for figure in figures.values()]
            table.rows.append([row, *cells, *(ratio(self.ratio_in(row, r)) for r in self.rivals)])
        for rivals in self.rivals:
            if rivals.headline:
                ratios = {row: self.ratio_in(row, rivals) for row in self.figures}
                table.headlines[rivals.headline] = ratios
        return table
