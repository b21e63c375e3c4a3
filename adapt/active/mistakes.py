"""Which answers are likeliest to be wrong: those that a model fitted on the others finds least probable."""

from dataclasses import replace
from typing import NamedTuple

import torch

from adapt.active.sampling import for_fitting
from adapt.data.rows import UNKNOWN
from adapt.methods.auto import Auto
from adapt.training.optimisation import seeded
from adapt.training.task import Task

FOLDS = 5


class Opinion(NamedTuple):
    """Of one answer, by a model that has not seen it."""

    probability: float
    """That of the label which was given."""
    likeliest: int
    """A class, or UNKNOWN."""


@torch.no_grad()
def second_opinions(task: Task) -> dict[int, Opinion]:
    """By row, for each of the task's answers. `auto` gives them whatever the method, since it is quick."""
    rows, opinions = task.answers.rows.tolist(), dict[int, Opinion]()
    task = for_fitting(task).frozen(task.source_model.backbone)
    answers, features = task.answers, task.pool.features(task.backbone)
    folds = torch.arange(len(answers), device=task.device) % FOLDS
    for fold in range(min(FOLDS, len(answers))):
        held = answers.where(folds == fold)
        with seeded(task.seed):
            classifier = Auto().fit(replace(task, answers=answers.where(folds != fold))).classifier
        evidence = classifier(features[held.rows])
        unknown = evidence.unknown.unsqueeze(1)
        outcomes = torch.cat([evidence.probabilities * (1 - unknown), unknown], dim=1)
        given = outcomes.gather(1, held.labels.unsqueeze(1) % (task.classes + 1))[:, 0]
        best = outcomes.argmax(dim=1)
        best[best == task.classes] = UNKNOWN
        opinions |= dict(zip(rows[fold::FOLDS], map(Opinion, given.tolist(), best.tolist()), strict=True))
    return opinions
