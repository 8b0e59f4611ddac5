"""Draws the two plots of docs/performance.md from the results of one run."""

from pathlib import Path

import matplotlib
import rates
from harness import Results
from matplotlib.figure import Figure

SERIES = {
    "floor": ("a function that does nothing", "#b0b0b0"),
    "bare": ("a probe that checks nothing", "#56b4e9"),
    "bloom": ("sqlite-bloom", "#0072b2"),
    "libbloom": ("libbloom", "#e69f00"),
    "peer": ("coleifer/sqlite3-bloomfilter", "#cc79a7"),
}


def plot_speed(results: Results) -> Figure:
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    families = ["integers", "URLs", "words", "UUID BLOBs", "numeric text", "REALs"]
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    for axes, operation in zip(panels, ["build", "hits", "misses"]):
        rows = [results[f"{family}: {operation}"] for family in families]
        for name in rows[0]:
            label, color = SERIES[name]
            positions = [i + 0.17 * list(SERIES).index(name) - 0.34 for i in range(len(rows))]
            axes.barh(positions, [row[name] for row in rows], 0.17, color=color, label=label)
        axes.set(title=operation, xlabel="ns a row", ylim=(len(rows) - 0.5, -0.5))
    panels[0].set_yticks(range(len(families)), families)
    panels[2].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def plot_fpr(results: Results) -> Figure:
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()

    def get_series(family: str, name: str) -> list[float]:
        return [
            results[rates.format_case_name(family, bits)][name] / 1e6 for bits in rates.BITS_PER_KEY
        ]

    axes.plot(rates.BITS_PER_KEY, get_series("URLs", "predicted"), color="gray", label="bloom_fpr")
    for family, marker in zip(rates.PROBED_FAMILIES, "ox+s"):
        axes.plot(rates.BITS_PER_KEY, get_series(family, "bloom"), marker, mfc="none", label=family)
    axes.set(xlabel="bits a key", ylabel="false-positive rate", yscale="log")
    axes.legend(frameon=False)
    return figure


def save_plots(results: Results, directory: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bloom"})
    for name, plot in ("speed", plot_speed), ("rate", plot_fpr):
        plot(results).savefig(directory / f"{name}.svg", metadata={"Date": None})
