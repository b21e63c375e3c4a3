"""APCA's training step: one joint loss (eq. 13), one step of SGD."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from adapt.data.rows import UNKNOWN
from adapt.methods.apca import formulas
from adapt.methods.apca.classifier import CosineClassifier
from adapt.methods.apca.options import Options
from adapt.methods.apca.prototypes import Prototypes
from adapt.models.network import Network
from adapt.training.minibatches import Batches, SourceBatches
from adapt.training.optimisation import Sgd, in_mixed_precision, reverse_gradient
from adapt.training.steps import training_steps
from adapt.training.task import Task

PASSES, MIN_STEPS, MAX_STEPS = 10, 500, 50_000


def has_unknown_examples(task: Task) -> bool:
    given = bool((task.answers.labels == UNKNOWN).any()) or bool(task.source and task.source.rejects)
    return task.open_set.enabled and given


class Training:
    """One run's network, batches and prototypes. Examples of "unknown", if any, make up class K."""

    def __init__(self, options: Options, task: Task) -> None:
        assert task.source is not None
        self.options, self.task, self.source = options, task, task.source
        rejects = has_unknown_examples(task)
        self.backbone = task.fresh_backbone()
        self.classifier = CosineClassifier(
            task.feature_size(task.pool), options.width, task.classes, rejects, options.temperature
        ).to(task.device)

        answers = task.answers if rejects else task.answers.known()
        self.labelled = answers.rows
        self.labels = answers.labels.masked_fill(answers.labels == UNKNOWN, task.classes)
        self.unlabelled = answers.rows[:0] if options.variant == "s+t" else task.unanswered_rows()

        size, ahead = options.batch_size, task.pool.read_ahead
        source = self.source if rejects else replace(self.source, rejects=None)
        self.source_batches = SourceBatches(source, task.classes, size)
        self.labelled_draws = Batches(len(self.labelled), size, lambda at: ahead(self.labelled[at]))
        self.unlabelled_draws = Batches(len(self.unlabelled), 2 * size, lambda at: ahead(self.unlabelled[at]))

        self.backbone.eval()
        with torch.no_grad():
            table = torch.cat([self.embed(task.pool.view(rows)) for rows in self.labelled.split(size)])
        self.prototypes = Prototypes(table, self.labels, task.classes + rejects, options.prototype_rate)

    def run(self) -> Network:
        options = self.options
        one_pass = max(len(self.source.samples), len(self.task.pool) // 2) // options.batch_size
        steps = options.steps or min(max(PASSES * one_pass, MIN_STEPS), MAX_STEPS)
        network = Network(self.backbone, self.classifier).train()
        sgd = Sgd(self.backbone, self.classifier, options.learning_rate, options.weight_decay, decay=1e-4)
        draws = *self.source_batches.draws, self.labelled_draws, self.unlabelled_draws
        state = sgd, self.prototypes, *draws
        for _ in training_steps("Training APCA", steps, network, *state, answers=self.task.answers):
            sgd.step(self.loss())
        return network.eval()

    def embed(self, inputs: Tensor) -> Tensor:
        """F(x)."""
        return self.classifier.embed(in_mixed_precision(self.backbone, inputs))

    def loss(self) -> Tensor:
        """L_CE ± λ_H L_H + λ₁ L_APA + λ₂ L_CON, or as much of it as the variant has."""
        options, pool, logits = self.options, self.task.pool, self.classifier.logits
        full = options.variant == "full"
        inputs, source_labels = next(self.source_batches)
        drawn, rows = next(self.labelled_draws), self.unlabelled[next(self.unlabelled_draws)]
        views = [
            inputs,
            pool.view(self.labelled[drawn], "weak"),
            pool.view(rows, "weak"),
            pool.view(rows if full and options.consistency_weight else rows[:0], "strong"),
        ]
        source, labelled, weak, strong = self.embed(torch.cat(views)).split([len(view) for view in views])

        loss = cross_entropy(
            logits(torch.cat([source, labelled])), torch.cat([source_labels, self.labels[drawn]])
        )
        loss += options.entropy_weight * self.entropy_term(weak)
        if not full:
            return loss
        weak_logits = logits(weak).detach()
        if options.consistency_weight:
            consistency = formulas.consistency_loss(
                weak_logits, logits(strong), options.confidence, options.kld_weight
            )
            loss += options.consistency_weight * consistency
        if not options.prototype_gradient:
            labelled, weak = labelled.detach(), weak.detach()
        prototypes, exists = self.prototypes.update(drawn, labelled, weak, weak_logits.argmax(dim=1))
        distances = formulas.distances(source, prototypes, options.distance, options.temperature)
        return loss + options.prototype_weight * formulas.prototype_loss(distances, source_labels, exists)

    def entropy_term(self, unlabelled: Tensor) -> Tensor:
        """Descending it lowers L_H through F. Through W it raises L_H, except in ENT."""
        if self.options.variant == "ent":
            return formulas.entropy_loss(self.classifier.logits(unlabelled))
        return -formulas.entropy_loss(self.classifier.logits(reverse_gradient(unlabelled)))
