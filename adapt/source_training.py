"""Ordinary supervised training on the source."""

import copy
from typing import cast

import torch
from torch import nn
from torch.nn.functional import cross_entropy, normalize, one_hot

from adapt.config import SourceTraining
from adapt.loop import training_steps
from adapt.models.backbones import Backbone, small_cnn
from adapt.models.network import Network
from adapt.models.source import SourceClassifier
from adapt.task import Source
from adapt.training import Batches, Sgd, in_mixed_precision, seeded

LABEL_SMOOTHING = 0.1
MIN_STEPS_PER_EPOCH = 15
"""A small source still needs enough steps to converge."""
FROM_SCRATCH = SourceTraining(epochs=5, learning_rate=0.05)


def train_source_model(
    source: Source,
    classes: int,
    settings: SourceTraining | None = None,
    seed: int = 0,
    backbone: nn.Module | None = None,
) -> Network:
    """Cross-entropy with label smoothing, on SHOT's schedule. A copy of any `backbone` is trained too."""
    settings = settings or SourceTraining()
    backbone = copy.deepcopy(backbone or nn.Identity()).eval()
    count = len(source.samples)
    steps = settings.epochs * max(count // settings.batch_size, MIN_STEPS_PER_EPOCH)
    with seeded(seed):
        size = backbone(source.samples.view(torch.arange(1))).shape[1]
        classifier = SourceClassifier(size, classes).to(source.labels.device)
        network = Network(backbone, classifier).train()
        sgd = Sgd(
            backbone, classifier, settings.learning_rate, 1e-3, lambda at: (1 + 10 * at / steps) ** -0.75
        )
        known = Batches(count, settings.batch_size, source.samples.read_ahead)
        rejected = Batches(len(source.rejects or ()), max(settings.batch_size // 4, 1))
        for _ in training_steps("Training on the source", steps, network, sgd, known, rejected):
            rows = next(known)
            inputs, targets = source.samples.view(rows, "weak"), one_hot(source.labels[rows], classes).float()
            if source.rejects:
                # No class fits an example to reject, so all are made equally likely.
                extra = source.rejects.view(next(rejected), "weak")
                inputs = torch.cat([inputs, extra])
                targets = torch.cat([targets, targets.new_full((len(extra), classes), 1 / classes)])
            logits = classifier.head(classifier.embed(in_mixed_precision(backbone, inputs)))
            sgd.step(cross_entropy(logits, targets, label_smoothing=LABEL_SMOOTHING))
    unit = normalize(source.samples.features(backbone), dim=1)
    counts = torch.bincount(source.labels, minlength=classes).clamp_min(1)
    classifier.class_means.index_add_(0, source.labels, unit).div_(counts.unsqueeze(1))
    return network.eval()


def trained_small_cnn(source: Source, classes: int, image_size: int | None, seed: int) -> Backbone:
    """The one backbone that is not pretrained: it learns from the source's `Pixels`."""
    with seeded(seed):
        untrained = small_cnn(image_size).to(source.labels.device)
    return cast(Backbone, train_source_model(source, classes, FROM_SCRATCH, seed, untrained).backbone)
