"""A table's protocol in words, made from the very settings that were run."""

import json
from collections.abc import Sequence

from adapt.benchmark.runs import Run, Setup
from adapt.benchmark.study import Cell, Layer
from adapt.benchmark.suites import ARROW, SUITES

PROTOCOLS = {
    "rest": "*Rest* scores the images that were not labelled.",
    "held-out": "*Held out* scores a stratified 30% of the target that no method saw.",
}
MODIFIERS = {
    "classes": "the first {} classes",
    "per_class": "at most {} images a class",
    "image_size": "{} pixels",
    "precision": "the backbone in {}",
    "source_free": "no source data",
    "noise_source": "noise as the source",
    "unknown_share": "{:.0%} of the target unknown",
    "late_unknowns": "no unknowns in the pool, all of them scored",
    "imbalance": "{:g}:1 class imbalance",
    "missing_classes": "{:.0%} of the known classes missing from the target",
    "wrong_answers": "{:.0%} of the answers wrong",
    "pool_size": "a pool of {}",
    "audit": "{} of the labels spent on an audit",
}


def arrow(task: str) -> str:
    return task.replace(ARROW, " → ")


def column_protocol(cells: Sequence[Cell]) -> str:
    """What holds for all `cells` of one column, unless a cell's row says otherwise."""
    column, run = cells[0].column, cells[0].every_run()[0]
    suite = SUITES[column.suite]
    known = column.known if "known" in column.model_fields_set else suite.known
    shots = column.shots if "shots" in column.model_fields_set else suite.shots
    others = f"the last {suite.unknown}" if suite.unknown else "the others"
    parts = [suite.title, f"the first {known} classes known and {others} unknown" if known else "closed set"]
    if suite.images:
        parts.append(f"{'fine-tuned' if column.finetune else 'frozen'} {suite.backbone or column.backbone}")
    if shots:
        parts.append(f"{shots} labels a class, {'as published' if run.published_shots else 'drawn by seed'}")
    elif column.budget and any(cell.every_run()[0].takes_labels() for cell in cells):
        amount = f"{100 * column.budget:g}% of the pool" if column.budget < 1 else f"{column.budget:g} images"
        parts.append(f"{amount} labelled in {column.rounds} round{'s' * (column.rounds > 1)}")
    else:
        parts.append("no labels")
    changed = column.model_dump(exclude_defaults=True)
    parts += [words.format(changed[key]) for key, words in MODIFIERS.items() if key in changed]
    if shared := own_settings(column, ["options", "strategy", "open_set", "source_training"]):
        parts.append(shared)
    tasks = ", ".join(map(arrow, suite.tasks(column.tasks)))
    return f"{'; '.join(parts)}. Tasks: {tasks}. Seeds: {', '.join(map(str, column.seeds))}."


def own_settings(layer: Layer, keys: Sequence[str] = (*Setup.model_fields, "tasks", "seeds")) -> str:
    """The settings that a layer names itself, as they would be typed."""
    values = layer.model_dump(mode="json", exclude_unset=True, include=set(keys))
    text = ", ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in values.items())
    return text and "`" + text.replace('"', "").replace("`", "'") + "`"


def default_title(run: Run) -> str:
    return f"{run.method} + {run.strategy}" if run.strategy else run.method
