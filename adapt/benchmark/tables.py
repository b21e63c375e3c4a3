"""A study's stored results as a Markdown page."""

import re
from collections.abc import Sequence

import numpy as np

from adapt.benchmark import markdown
from adapt.benchmark.figures import FIGURES
from adapt.benchmark.peers import PEERS
from adapt.benchmark.runs import Run
from adapt.benchmark.store import load_result
from adapt.benchmark.study import Cell, Plan, Row, Study
from adapt.benchmark.wording import PROTOCOLS, arrow, column_protocol, default_title, own_settings

NOT_RUN = "not run"
REFUSED = "refused"

Rows = list[tuple[Row, list[Cell]]]


def page(study: Study, plans: Sequence[Plan], command: str, plots: dict[int, str]) -> str:
    """`plots` maps a table's position to its picture's file name."""
    blocks = [
        f"# {text(study.title or 'Benchmark')}",
        study.notes,
        f"Made by `{command}`. Figures are those of the final model, in percent: the mean over tasks and "
        "seeds ± the standard deviation over seeds.",
    ]
    for position, plan in enumerate(plans):
        table, rows = plan.table, shown_rows(plan)
        blocks += [table.title and f"## {text(table.title)}", _summary(rows)]
        if table.per_task:
            blocks += [_per_task(rows, at) for at in range(len(rows[0][1]))]
        if position in plots:
            blocks.append(f"![The headline figure against the number of labels](<{plots[position]}>)")
        blocks += [table.notes, _protocol(plan, rows)]
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"


def text(words: str) -> str:
    """`words` on one line, and unable to end a cell or start HTML."""
    return re.sub(r"([|<\[])", r"\\\1", " ".join(words.split()))


def title(row: Row, cells: Sequence[Cell]) -> str:
    return row.title or default_title(cells[0].every_run()[0])


def shown_rows(plan: Plan) -> Rows:
    """Without the added source-only row where it cannot run, as on features of unequal sizes."""
    row, cells = plan.rows[0]
    unusable = row not in plan.table.rows and all(_value(cell.runs, "headline") == REFUSED for cell in cells)
    return plan.rows[unusable:]


def figure_title(figure: str, cells: Sequence[Cell]) -> str:
    if figure == "headline":
        results = [load_result(run) for cell in cells for run in cell.every_run()]
        kinds = {
            "HOS" if "hos" in result.figures else "Accuracy"
            for result in results
            if result and result.figures
        }
        if len(kinds) == 1:
            return kinds.pop()
    return FIGURES[figure].title


def _value(runs: dict[str, list[Run]], figure: str) -> str:
    grid = [[load_result(run) for run in seeds] for seeds in runs.values()]
    results = [result for seeds in grid for result in seeds]
    if any(result and result.refusal for result in results):
        return REFUSED
    if not results or None in results:
        return NOT_RUN
    values = np.array([[result.figures.get(figure, np.nan) for result in seeds if result] for seeds in grid])
    return "–" if np.isnan(values).any() else FIGURES[figure].summary(values)


def _heading(rows: Rows, at: int, figure: str) -> str:
    cell = rows[0][1][at]
    name = figure_title(figure, [cells[at] for _, cells in rows])
    return ", ".join(filter(None, [text(cell.column.title), name, cell.protocol.replace("-", " ")]))


def _summary(rows: Rows) -> str:
    shown = [(at, figure) for at, cell in enumerate(rows[0][1]) for figure in cell.column.figures]
    lines = [["", *(_heading(rows, at, figure) for at, figure in shown)]]
    for row, cells in rows:
        lines.append([text(title(row, cells)), *(_value(cells[at].runs, figure) for at, figure in shown)])
    if any(row.reference for row, _ in rows):
        lines[0].append("For comparison")
        for line, (row, _) in zip(lines[1:], rows, strict=True):
            line.append(text(f"{row.reference.figure} ({row.reference.protocol})") if row.reference else "")
    return markdown.table(lines[0], lines[1:])


def _per_task(rows: Rows, at: int) -> str:
    figure = rows[0][1][at].column.figures[0]
    tasks = list(dict.fromkeys(task for _, cells in rows for task in cells[at].runs))
    lines = [[_heading(rows, at, figure), *map(arrow, tasks)]]
    for row, cells in rows:
        runs = cells[at].runs
        values = [_value({task: runs[task]} if task in runs else {}, figure) for task in tasks]
        lines.append([text(title(row, cells)), *values])
    return markdown.table(lines[0], lines[1:])


def _protocol(plan: Plan, rows: Rows) -> str:
    cells = rows[0][1]
    runs = [run for _, own in rows for cell in own for run in cell.every_run()]
    lines = [
        (f"**{text(cell.column.title)}:** " if cell.column.title else "")
        + column_protocol([own[at] for _, own in rows])
        for at, cell in enumerate(cells)
    ]
    lines += [PROTOCOLS[cell.protocol] for cell in cells]
    lines += [FIGURES[figure].meaning for cell in cells for figure in cell.column.figures]
    if any(run.method in PEERS for run in runs):
        lines.append("The peers (`logistic`, `skada-…`) are scored in scikit-learn, not through ONNX.")
    if any(run.finetune for run in runs):
        lines.append("A fine-tuned backbone is run in PyTorch, and its head through ONNX.")
    lines += [
        f"{text(title(row, own))}: {own_settings(row)}"
        for row, own in rows
        if row in plan.table.rows and own_settings(row)
    ]
    results = map(load_result, runs)
    lines += [f"Refused: {text(result.refusal)}." for result in results if result and result.refusal]
    items = "\n".join(f"- {line}" for line in dict.fromkeys(lines) if line)
    return f"<details><summary>Protocol</summary>\n\n{items}\n\n</details>"
