"""The headline figure against the number of labels."""

from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from adapt.benchmark.store import load_result
from adapt.benchmark.study import Cell, Plan
from adapt.benchmark.tables import figure_title, shown_rows, title
from serve.utils.files import atomic

PANELS_PER_LINE = 3


def write_plot(plan: Plan, path: Path) -> bool:
    """One panel for each column, protocol and task. False, and no file, where no curve is stored."""
    rows = shown_rows(plan)
    panels = [(at, task) for at, cell in enumerate(rows[0][1]) for task in cell.runs]
    width = 2 if len(panels) == 4 else min(len(panels), PANELS_PER_LINE)
    height = -(-len(panels) // width)
    figure = Figure(figsize=(4 * width + 2, 3.2 * height), layout="constrained")
    lines = {}
    for number, (at, task) in enumerate(panels, 1):
        axes = figure.add_subplot(height, width, number)
        for index, ((row, cells), marker) in enumerate(zip(rows, cycle("os^vDPX"))):
            if (curve := _mean_curve(cells[at], task)) is None:
                continue
            if len(curve) == 1:
                line = axes.axhline(curve[0, 1], color=f"C{index}", linestyle=":")
            else:
                (line,) = axes.plot(*curve.T, color=f"C{index}", marker=marker, markersize=4, linewidth=1)
            lines[_plain(title(row, cells))] = line
        cell = rows[0][1][at]
        name = figure_title("headline", [cells[at] for _, cells in rows])
        axes.set_title(_plain(", ".join(filter(None, [cell.column.title, task.replace("->", " → ")]))))
        axes.set(xlabel="Labels", ylabel=f"{name}, {cell.protocol.replace('-', ' ')} (%)")
        axes.grid(alpha=0.3)
    if lines:
        figure.legend(lines.values(), lines.keys(), loc="outside right center", frameon=False)
        with atomic(path) as temporary:
            figure.savefig(temporary, dpi=80, metadata={"Software": None})
    return bool(lines)


def _mean_curve(cell: Cell, task: str) -> np.ndarray | None:
    """Rounds × (labels, figure), over the seeds."""
    curves = [result.curve if (result := load_result(run)) else None for run in cell.runs.get(task, ())]
    if len({len(curve or ()) for curve in curves}) != 1 or not curves[0]:
        return None
    return np.array(curves).mean(axis=0)


def _plain(words: str) -> str:
    """Matplotlib reads what stands between dollar signs as a formula."""
    return words.replace("$", r"\$")
