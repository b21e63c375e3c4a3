"""A page's protocol in words, made from the settings that were run."""

import json
from collections.abc import Sequence

from adapt.benchmark.runs import EVERY_LABEL, Setup
from adapt.benchmark.study import Cell
from adapt.benchmark.suites import ARROW, SUITES

IN_WORDS = {"suite", "backbone", "finetune", "known", "shots", "budget", "rounds", "method"}
"""The other settings are shown as they are typed."""


def arrow(task: str) -> str:
    return task.replace(ARROW, " → ")


def column_protocol(cells: Sequence[Cell]) -> list[str]:
    """The facts that hold for one column's `cells`, unless a cell's row overrides them."""
    column, run = cells[0].column, cells[0].every_run()[0]
    suite = SUITES[column.suite]
    values = {"known": suite.known, "shots": suite.shots} | column.model_dump(mode="json", exclude_unset=True)
    known = (
        f"{values['known']} known classes" if values["known"] else "open set" if suite.open else "closed set"
    )
    facts = [suite.title, known + f" and {suite.unknown} unknown" * bool(suite.unknown)]
    if any(cell.every_run()[0].suite != column.suite for cell in cells):
        facts = []
    if column.tasks != ["all"]:
        facts.append(", ".join(map(arrow, suite.tasks(column.tasks))))
    if run.feature_files:
        facts.append("features from files")
    elif suite.images:
        facts.append(f"{'fine-tuned' if column.finetune else 'frozen'} {suite.backbone or column.backbone}")
    if values["shots"]:
        facts.append(f"{values['shots']} {'published' if run.published_shots else 'random'} labels a class")
    elif not column.budget or not any(cell.every_run()[0].takes_labels() for cell in cells):
        facts.append("no labels")
    elif column.budget == EVERY_LABEL:
        facts.append("the whole pool labelled")
    else:
        amount = f"{100 * column.budget:g}% of the pool" if column.budget < 1 else f"{column.budget:g} images"
        facts.append(f"{amount} labelled in {column.rounds} round{'s' * (column.rounds > 1)}")
    for key in [key for key in Setup.model_fields if key in values and key not in IN_WORDS]:
        facts.append(f"`{key}: " + json.dumps(values[key]).replace('"', "").replace("`", "'") + "`")
    return [*facts, f"seed{'s' * (len(column.seeds) > 1)} {', '.join(map(str, column.seeds))}"]
