"""Draws docs/speed.svg from the tables of docs/performance.md, so that the two cannot differ.

usage: python benchmarks/chart.py
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
INK, DOT = "#57606a", "#0969da"


def rows(page: str) -> Iterator[dict[str, str]]:
    for table in re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE):
        head, _, *body = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
        yield from (dict(zip(head, cells, strict=True)) for cells in body)


def peer_of(row: dict[str, str]) -> str | None:
    if "SystemDS" in row:
        return "DML, beside SystemDS"
    if "NumPy" in row:
        return "DML, beside NumPy"
    if "MLlib" in row.get("Fastest peer", ""):
        return f"Estimators on {'Spark' if 'on Spark' in row['Work'] else 'threads'}, beside MLlib"
    if "Fastest peer" in row and "one row" not in row["Work"].lower():
        return "Estimators, beside scikit-learn,\nLightGBM or gensim"
    return None


def draw(ratios: dict[str, list[float]]) -> Figure:
    figure = Figure(figsize=(8, 3), layout="constrained")
    axes = figure.subplots()
    for place, values in enumerate(ratios.values()):
        spread = np.random.default_rng(0).uniform(-0.13, 0.13, len(values))
        axes.scatter(values, place + spread, s=22, color=DOT, alpha=0.55, linewidths=0)
        median = np.median(values)
        axes.vlines(median, place - 0.22, place + 0.22, color="black")
        axes.text(median, place - 0.26, f"{median:.1f}x", ha="center", va="bottom", weight="bold")
    axes.axvline(1, color=INK, linestyle=":", linewidth=1)
    axes.set_xscale("log")
    axes.set_xticks(ticks := [1, 3, 10, 30, 100, 300], [f"{tick}x" for tick in ticks])
    axes.set_yticks(range(len(ratios)), list(ratios))
    axes.set_ylim(len(ratios) - 0.6, -0.7)
    axes.set_xlabel("Times faster than the peer. A dot is a benchmark; a bar is the median.", color=INK)
    axes.tick_params(which="both", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    return figure


if __name__ == "__main__":
    ratios: dict[str, list[float]] = defaultdict(list)
    for row in rows((DOCS / "performance.md").read_text()):
        if peer := peer_of(row):
            ratios[peer].append(float(row.get("Ratio", row.get("Later", "")).rstrip("x")))
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed", "font.size": 9}):
        draw(ratios).savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})
