"""Ordinary supervised training on the source."""

import copy
from typing import cast

import torch
from torch import nn
from torch.nn.functional import cross_entropy, normalize

from adapt.config.params import SourceTraining
from adapt.models.backbones import Backbone, small_cnn
from adapt.models.network import Network
from adapt.models.source import SourceClassifier
from adapt.training.minibatches import SourceBatches, class_targets
from adapt.training.optimisation import Sgd, in_mixed_precision, seeded
from adapt.training.steps import training_steps
from adapt.training.task import Source, feature_size

LABEL_SMOOTHING = 0.1
WEIGHT_DECAY = 1e-3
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
    steps = settings.epochs * max(len(source.samples) // settings.batch_size, MIN_STEPS_PER_EPOCH)
    with seeded(seed):
        size = feature_size(backbone, source.samples)
        classifier = SourceClassifier(size, classes).to(source.labels.device)
        network = Network(backbone, classifier).train()
        sgd = Sgd(backbone, classifier, settings.learning_rate, WEIGHT_DECAY, decay=10 / steps)
        batches = SourceBatches(source, classes, settings.batch_size)
        for _ in training_steps("Training on the source", steps, network, sgd, *batches.draws):
            inputs, labels = next(batches)
            logits = classifier.head(classifier.embed(in_mixed_precision(backbone, inputs)))
            targets = class_targets(labels, classes, rejected=1 / classes)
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
