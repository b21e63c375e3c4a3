"""A user's own classifier: `auto` on its features, against `auto` on SigLIP's with its labels."""

from dataclasses import replace
from typing import cast

import torch
from torch import nn

from adapt.active.own_model import SHOWN_IMAGES, surest_examples
from adapt.benchmark.problems import Problem
from adapt.data.samples import Features
from adapt.models.network import Network
from adapt.models.source import SourceClassifier
from adapt.training.source import train_source_model
from adapt.training.task import Source


@torch.no_grad()
def as_own_model(problem: Problem) -> Problem:
    """The source's logistic regression stands in for the user's classifier, and the source is gone."""
    task = problem.task
    assert task.source
    probe, features = (
        cast(SourceClassifier, task.source_model.classifier).probe,
        task.source.samples.features(nn.Identity()),
    )
    own = SourceClassifier(features.shape[1], task.classes, imported=True).to(task.device)
    own.head.direction.copy_(probe[:, :-1])
    own.head.length.copy_(probe[:, :-1].norm(dim=1) / features.norm(dim=1).mean())
    own.head.bias.copy_(probe[:, -1])
    return replace(problem, task=replace(task, source=None, source_model=Network(nn.Identity(), own)))


def taught_by(own: Problem, stronger: Problem) -> Problem:
    """Both have the same pool, row for row."""
    task, shown = stronger.task, own.task.pool.features(nn.Identity())[:SHOWN_IMAGES]
    with torch.no_grad():
        rows, labels = surest_examples(own.task.source_model(shown).probabilities.cpu())
    source = Source(Features(task.pool.features(nn.Identity())[rows]), labels.to(task.device))
    model = train_source_model(source, task.classes, seed=task.seed)
    return replace(stronger, task=replace(task, source=None, source_model=model))
