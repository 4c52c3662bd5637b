"""The report's first table and its chart: each measure over all data sets."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import geometric_mean

from matplotlib.axes import Axes
from tools.bench.data import DATA_SETS
from tools.bench.harness import Table, mean_ratio, ratio

# Each measure, and what Quire is set against.
RIVALS = {
    "Size": "the smallest Parquet with zstd",
    "Write": "the fastest Parquet writer with zstd",
    "Write and flush": "the same, made to flush as Quire does",
    "Full read": "the fastest Parquet reader",
    "Cold read": "the fastest Parquet reader",
    "Read beside Vortex": "Vortex",
    "Random rows": "the faster of Lance and Vortex",
    "Queries": "the fastest engine on each",
    "First queries": "the fastest engine on Parquet",
    "Top 10 with their text": "the faster of Lucene and Tantivy",
    "Top 10": "the faster of Lucene and Tantivy",
    "Count": "the faster of Lucene and Tantivy",
}
CHARTED = {
    "Size": "Smaller than the best Parquet",
    "Write": "Write, beside Parquet",
    "Full read": "Full read, beside Parquet",
    "Random rows": "Random rows, beside Lance and Vortex",
    "Queries": "SQL, beside DuckDB, ClickHouse and Polars",
    "Top 10 with their text": "Search, beside Lucene and Tantivy",
}

Ratios = dict[str, float]


def gather(tables: Iterable[Table]) -> dict[str, Ratios]:
    """By measure, the ratio in each row."""
    measures: dict[str, Ratios] = defaultdict(dict)
    for table in tables:
        for measure, ratios in table.headlines.items():
            measures[measure] |= ratios
    return {measure: measures[measure] for measure in RIVALS if measure in measures}


def by_data_set(rows: Ratios) -> Ratios:
    grouped = defaultdict(list)
    for row, value in rows.items():
        grouped[row.split()[0]].append(value)
    return {name: geometric_mean(values) for name, values in grouped.items()}


def table(measures: dict[str, Ratios]) -> Table:
    aside = sum(data.set_aside for data in DATA_SETS.values())
    summary = Table(
        "Over all data sets",
        f"Quire was tuned on {len(DATA_SETS) - aside} of the data sets, and not on the {aside} that are"
        " set aside. Those were chosen, with their queries, before Quire had run on them, so they are"
        " the better guide to other data. Each data set counts once, however many queries it has."
        " Search runs on two that Quire was tuned on.",
        ["Measure", "Beside", "All", "Tuned on", "Set aside", "Worst"],
    )
    for measure, rows in measures.items():
        means = by_data_set(rows)
        parts = (
            [mean for name, mean in means.items() if DATA_SETS[name].set_aside == set_aside]
            for set_aside in (False, True)
        )
        worst = (max if measure == "Size" else min)(rows, key=rows.__getitem__)
        cells = [mean_ratio(part) if part else "–" for part in (list(means.values()), *parts)]
        summary.rows.append([measure, RIVALS[measure], *cells, f"{ratio(rows[worst])}, {worst}"])
    return summary


def plot(measures: dict[str, Ratios], axes: Axes) -> None:
    charted = [measure for measure in CHARTED if measure in measures]
    for line, measure in enumerate(charted):
        power = -1 if measure == "Size" else 1
        wins = {name: value**power for name, value in by_data_set(measures[measure]).items()}
        mean = geometric_mean(wins.values())
        for aside, color, label in ((False, "C0", "tuned on"), (True, "C1", "set aside")):
            dots = [win for name, win in wins.items() if DATA_SETS[name].set_aside == aside]
            axes.plot(dots, [line] * len(dots), "o", color=color, alpha=0.4, label=label)
        axes.plot(mean, line, "D", color="black", label="geometric mean")
        axes.annotate(ratio(mean), (mean, line), (0, 6), textcoords="offset points", ha="center")
    axes.axvline(1, color="gray", linewidth=1)
    axes.set(xscale="log", ylim=(len(charted) - 0.5, -0.8), xlabel="Quire wins to the right of 1x")
    axes.set_xticks(ticks := (0.5, 1, 2, 5, 10, 20), [f"{tick}x" for tick in ticks])
    axes.minorticks_off()
    axes.set_yticks(range(len(charted)), [CHARTED[measure] for measure in charted])
    axes.legend(
        handles=axes.lines[:3], loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False
    )
    axes.spines[["top", "right"]].set_visible(False)
