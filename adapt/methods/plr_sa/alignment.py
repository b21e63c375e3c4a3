"""PLR-SA's objective and its training loop."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from adapt.methods.plr_sa import formulas
from adapt.methods.plr_sa.layers import Encoder, TargetClassifier, shared_classifier, small_linear
from adapt.methods.plr_sa.optimisation import minimise, stratified_batches, within_span
from adapt.methods.plr_sa.options import Options
from adapt.training.minibatches import Batches
from adapt.training.optimisation import reversal_ramp, reverse_gradient
from adapt.training.task import Task


class Batch(NamedTuple):
    """Encoder outputs for rows of the source S, all the labelled target L, and the unlabelled target U."""

    source: Tensor
    source_labels: Tensor
    labelled: Tensor
    labels: Tensor
    unlabelled: Tensor
    sample_weight: float = 1
    """The size of U divided by the size of its batch."""


class Objective(nn.Module):
    """L_sup + L_isa + β L_cd + γ L_D, with the classifier and the discriminator that it trains."""

    def __init__(self, classes: int, options: Options) -> None:
        super().__init__()
        self.classes = classes
        self.options = options
        self.classifier = shared_classifier(classes)
        self.discriminator = small_linear(classes, 1)

    def forward(self, batch: Batch, elapsed: float) -> Tensor:
        """`elapsed` is q/Q."""
        source, labelled, unlabelled = map(self.classifier, (batch.source, batch.labelled, batch.unlabelled))
        return (
            cross_entropy(source, batch.source_labels)
            + self._implicit(batch, source, labelled)
            + self.options.conditional_weight * self._conditional(batch, unlabelled.argmax(dim=1), elapsed)
            + self.options.adversarial_weight
            * self._adversarial(source, torch.cat([labelled, unlabelled]), elapsed)
        )

    def _implicit(self, batch: Batch, source_logits: Tensor, logits: Tensor) -> Tensor:
        options = self.options
        if options.accuracy_switch and formulas.source_lags(
            source_logits, batch.source_labels, logits, batch.labels
        ):
            return cross_entropy(logits, batch.labels)
        teacher = formulas.soft_labels(source_logits, batch.source_labels, options.temperature)
        teacher = teacher.detach() if options.detach_teacher else teacher
        return formulas.implicit_semantic_loss(logits, batch.labels, teacher, options.soft_weight)

    def _conditional(self, batch: Batch, predicted: Tensor, elapsed: float) -> Tensor:
        source = formulas.class_means(batch.source, batch.source_labels, self.classes)
        accepted = batch.unlabelled
        if self.options.vote:
            agreed = formulas.votes_agree(accepted, predicted, source)
            accepted, predicted = accepted[agreed], predicted[agreed]
        weight = batch.sample_weight * (elapsed if self.options.iteration_weight == "pseudo-labels" else 1)
        target = formulas.target_centroids(
            batch.labelled, batch.labels, accepted, predicted, weight, self.classes
        )
        loss = formulas.conditional_loss(source, target)
        return elapsed * loss if self.options.iteration_weight == "loss" else loss

    def _adversarial(self, source_logits: Tensor, target_logits: Tensor, elapsed: float) -> Tensor:
        def scores(logits: Tensor) -> Tensor:
            return self.discriminator(reverse_gradient(logits.softmax(dim=1), reversal_ramp(elapsed)))

        return formulas.domain_loss(scores(source_logits), scores(target_logits))


def align(task: Task, unlabelled: Tensor, options: Options) -> TargetClassifier:
    """Train both encoders, the classifier and the discriminator. `unlabelled` are the rows of U."""
    assert task.source is not None
    source, source_labels = normalize(task.source.samples.features(task.backbone), dim=1), task.source.labels
    pool = normalize(task.pool.features(task.backbone), dim=1)
    known = task.answers.known()

    source_encoder = Encoder(source.shape[1], options.hidden_size)
    target_encoder = Encoder(pool.shape[1], options.hidden_size)
    objective = Objective(task.classes, options)
    layers = nn.ModuleList([source_encoder, target_encoder, objective]).to(task.device)
    source_batches = stratified_batches(source_labels, options.batch_size)
    unlabelled_batches = Batches(len(unlabelled), options.batch_size or len(unlabelled))

    with (
        within_span(source_encoder, source, options) as source,
        within_span(target_encoder, pool, options) as pool,
    ):

        def loss(elapsed: float) -> Tensor:
            source_rows, rows = next(source_batches), unlabelled[next(unlabelled_batches)]
            target = target_encoder(pool[torch.cat([known.rows, rows])])
            batch = Batch(
                source=source_encoder(source[source_rows]),
                source_labels=source_labels[source_rows],
                labelled=target[: len(known)],
                labels=known.labels,
                unlabelled=target[len(known) :],
                sample_weight=len(unlabelled) / max(len(rows), 1),
            )
            return objective(batch, elapsed)

        minimise(loss, layers, options)
    return TargetClassifier(target_encoder, objective.classifier)
