"""A study's stored results as a Markdown page."""

import re
from collections.abc import Sequence

import numpy as np

from adapt.benchmark import markdown
from adapt.benchmark.figures import FIGURES
from adapt.benchmark.runs import Run
from adapt.benchmark.store import Result, load_result
from adapt.benchmark.study import Cell, Plan, Row, Study
from adapt.benchmark.wording import arrow, column_protocol

NOT_RUN = "not run"
REFUSED = "refused"
SCORED = {"rest": "the rest of the pool", "held-out": "held-out images"}

Rows = list[tuple[Row, list[Cell]]]


def page(study: Study, plans: Sequence[Plan], command: str, plots: dict[int, str]) -> str:
    """`plots` maps a table's position to its picture's file name."""
    facts = [[column_protocol(cells) for cells in _columns(plan.rows)] for plan in plans]
    shared = _common([column for table in facts for column in table])
    blocks = [
        f"# {text(study.title or 'Benchmark')}",
        study.notes,
        f"Made by `{command}`. Each cell is the final model's mean over tasks and seeds ± the standard "
        f"deviation over seeds. {_sentence('Every table', shared)}",
    ]
    for position, plan in enumerate(plans):
        table, rows = plan.table, shown_rows(plan)
        blocks += [table.title and f"## {text(table.title)}", _protocol(rows, facts[position], shared)]
        blocks.append(_summary(rows))
        if table.per_task:
            blocks += [_per_task(rows, at) for at in range(len(rows[0][1]))]
        if position in plots:
            blocks.append(f"![The headline figure against the number of labels](<{plots[position]}>)")
        results = _results([cell for _, cells in rows for cell in cells])
        blocks += dict.fromkeys(f"Refused: {text(result.refusal)}." for result in results if result.refusal)
        blocks.append(table.notes)
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"


def text(words: str) -> str:
    """`words` on one line, and unable to end a cell or start HTML."""
    return re.sub(r"([|<\[])", r"\\\1", " ".join(words.split()))


def title(row: Row, cells: Sequence[Cell]) -> str:
    run = cells[0].every_run()[0]
    return row.title or " + ".join(filter(None, [run.method, run.strategy]))


def shown_rows(plan: Plan) -> Rows:
    """Without the added source-only row where it cannot run, as on features of unequal sizes."""
    row, cells = plan.rows[0]
    unusable = row not in plan.table.rows and all(_value(cell.runs, "headline") == REFUSED for cell in cells)
    return plan.rows[unusable:]


def figure_title(figure: str, cells: Sequence[Cell]) -> str:
    kinds = {"hos" if "hos" in result.figures else "accuracy" for result in _results(cells) if result.figures}
    return FIGURES[kinds.pop() if figure == "headline" and len(kinds) == 1 else figure].title


def _results(cells: Sequence[Cell]) -> list[Result]:
    return [result for cell in cells for run in cell.every_run() if (result := load_result(run))]


def _columns(rows: Rows) -> list[Sequence[Cell]]:
    return list(zip(*(cells for _, cells in rows), strict=True))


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
    cell, name = rows[0][1][at], figure_title(figure, _columns(rows)[at])
    protocol = cell.protocol.replace("-", " ") if len({cell.protocol for cell in rows[0][1]}) > 1 else ""
    return ", ".join(filter(None, [text(cell.column.title), name, protocol]))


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


def _protocol(rows: Rows, facts: list[list[str]], stated: list[str]) -> str:
    """What is not yet `stated`: first for the whole table, then for each column."""
    cells, shared = rows[0][1], _common(facts)
    sentences = [_sentence("Setting", shared, stated)]
    if len({cell.protocol for cell in cells}) == 1:
        sentences.append(f"Scored on {SCORED[cells[0].protocol]}.")
    sentences += [
        _sentence(text(cell.column.title), own, shared) for cell, own in zip(cells, facts, strict=True)
    ]
    return " ".join(dict.fromkeys(filter(None, sentences)))


def _common(lists: Sequence[list[str]]) -> list[str]:
    return [fact for fact in lists[0] if all(fact in other for other in lists)]


def _sentence(subject: str, facts: Sequence[str], stated: Sequence[str] = ()) -> str:
    new = "; ".join(fact for fact in facts if fact not in stated)
    return new and f"{subject}: {new}."
