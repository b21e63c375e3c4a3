"""Ordinary supervised training on the source."""

import copy
import math
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, normalize, pad

from adapt.config.params import SourceTraining
from adapt.data.samples import Features
from adapt.models.backbones import Backbone, small_cnn
from adapt.models.network import Network
from adapt.models.source import NEVER, SourceClassifier
from adapt.training.minibatches import SourceBatches, class_targets
from adapt.training.optimisation import Sgd, in_mixed_precision, seeded
from adapt.training.steps import training_steps
from adapt.training.task import Source, feature_size

LABEL_SMOOTHING = 0.1
WEIGHT_DECAY = 1e-3
MIN_STEPS_PER_EPOCH = 15
"""A small source still needs enough steps to converge."""
FROM_SCRATCH = SourceTraining(epochs=5, learning_rate=0.05)
PROBE_C = 30
PROBE_STEPS = 60
PROBE_EXAMPLES = 20_000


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
        _summarise(classifier, source, backbone)
    return network.eval()


def named_source_model(names: Tensor, seed: int) -> Network:
    """For a run with no source. Each class name is one example, and the probe is the zero-shot classifier."""
    source = Source(Features(names), torch.arange(len(names), device=names.device))
    network = train_source_model(source, len(names), seed=seed)
    classifier = cast(SourceClassifier, network.classifier)
    classifier.from_names = True
    classifier.probe.copy_(pad(names, (0, 1), value=-NEVER))
    return network


def _summarise(classifier: SourceClassifier, source: Source, backbone: nn.Module) -> None:
    """Store what source-only and `auto` read in place of the source data."""
    unit, labels = normalize(source.samples.features(backbone), dim=1), source.labels
    means, scatter = classifier.class_means, classifier.scatter
    counts = torch.bincount(labels, minlength=len(means)).clamp_min(1)
    means.index_add_(0, labels, unit).div_(counts.unsqueeze(1))
    rows = torch.randperm(len(unit), device=unit.device)[:PROBE_EXAMPLES]
    unit, labels = unit[rows], labels[rows]
    _, sizes, axes = torch.svd_lowrank(unit - means[labels], min(len(scatter), *unit.shape), niter=4)
    scatter[: len(sizes)] = (axes * sizes).T / math.sqrt(len(unit))
    # The examples to reject are one more class, and the logits are stored relative to its own.
    if source.rejects:
        rejects = normalize(source.rejects.features(backbone)[:PROBE_EXAMPLES], dim=1)
        unit, labels = torch.cat([unit, rejects]), pad(labels, (0, len(rejects)), value=len(means))
    weights = logistic_regression(unit, labels, len(means) + bool(source.rejects))
    rejected = weights[-1] if source.rejects else pad(torch.zeros_like(means[0]), (0, 1), value=NEVER / 2)
    classifier.probe.copy_(weights[: len(means)] - rejected)


def logistic_regression(features: Tensor, labels: Tensor, classes: int) -> Tensor:
    """K×(D + 1): the W and b that minimise PROBE_C · Σ cross-entropy(Wx + b, y) + ‖W‖² / 2."""
    centre = features.mean(dim=0)
    centred = features - centre
    weight, bias = (features.new_zeros(classes, *size, requires_grad=True) for size in (centre.shape, ()))
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=PROBE_STEPS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = cross_entropy(linear(centred, weight, bias), labels, reduction="sum")
        value = value + weight.square().sum() / (2 * PROBE_C)
        value.backward()
        return value.detach()

    optimiser.step(loss)
    return torch.column_stack([weight, bias - weight @ centre]).detach()


def trained_small_cnn(source: Source, classes: int, image_size: int | None, seed: int) -> Backbone:
    """The one backbone that is not pretrained: it learns from the source's `Pixels`."""
    with seeded(seed):
        untrained = small_cnn(image_size).to(source.labels.device)
    return cast(Backbone, train_source_model(source, classes, FROM_SCRATCH, seed, untrained).backbone)
