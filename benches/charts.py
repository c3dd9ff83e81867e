"""Draws a chart in docs/ from a benchmark's table.

python benches/suites NPBENCH PYHPC | python benches/charts.py
python -m ndfuse.bench --sizes | python benches/charts.py
"""

import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
Rows = list[list[str]]


def draw_programs(header: list[str], rows: Rows) -> Any:
    def speed_up(row: list[str], engine: str) -> float:
        numpy, other = (row[header.index(name)].partition(" ")[0] for name in ("NumPy", engine))
        return float(numpy) / float(other or "nan")

    rows = sorted(rows, key=lambda row: speed_up(row, "ndfuse"))
    figure, axes = plt.subplots(figsize=(10, 4.2))
    names = [row[0] for row in rows]
    axes.bar(names, [speed_up(row, "ndfuse") - 1 for row in rows], bottom=1, label="ndfuse, on the unchanged text")
    speeds = [speed_up(row, "Numba") for row in rows]
    axes.plot(names, speeds, "D", color="black", ms=3.5, label="Numba, on the suite's best rewrite")
    axes.tick_params(axis="x", labelsize=7)
    plt.setp(axes.get_xticklabels(), rotation=60, ha="right", rotation_mode="anchor")
    axes.margins(x=0.01)
    return figure


def draw_sizes(header: list[str], rows: Rows) -> Any:
    figure, axes = plt.subplots(figsize=(8, 3.6))
    for column, statement in enumerate(header[1:], 1):
        axes.plot([int(row[0]) for row in rows], [float(row[column]) for row in rows], label=statement.strip("`"))
    axes.set(xscale="log", xlabel="float64 elements")
    return figure


def main() -> None:
    text = sys.stdin.read()
    print(text, end="")
    header, _, *rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if "|" in line]
    name, draw = ("programs", draw_programs) if "NumPy" in header else ("sizes", draw_sizes)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": name, "font.family": "sans-serif"})
    figure = draw(header, rows)
    [axes] = figure.axes
    axes.set(yscale="log", ylabel="times NumPy's speed")
    axes.yaxis.set_major_locator(plt.LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")
    axes.axhline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize=8, ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
    figure.tight_layout()
    figure.savefig(DOCS / f"{name}.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
