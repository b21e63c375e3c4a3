"""LCAL's training: it lowers the source model's entropy on the pool's known part, and raises it elsewhere."""

import copy

from pydantic import Field
from torch import Tensor, nn

from adapt.data.rows import UNKNOWN
from adapt.methods.base import Method, Need
from adapt.methods.lcal import losses
from adapt.methods.lcal.labelling import UNLABELLED, propagate_answers, reliable_labels
from adapt.methods.lcal.selection import NEIGHBOURS, Pick, local_diversity
from adapt.models.network import Cut, Evidence, Network, evidence_of
from adapt.models.source import SourceClassifier
from adapt.openset.entropy import entropy_score, entropy_split
from adapt.query.base import Query
from adapt.training.minibatches import Batches
from adapt.training.optimisation import Sgd, in_mixed_precision
from adapt.training.steps import training_steps
from adapt.training.task import Task


class Lcal(Method, frozen=True):
    """docs/methods/lcal.md has the formulas, and says which of them are reconstructions."""

    pick: Pick = "central"
    cluster_share: float | None = Field(None, gt=0, le=1)
    neighbours: int = Field(NEIGHBOURS, ge=0, le=1000)
    spread: bool = True
    trust_spread: bool = False
    entropy_threshold: float | None = Field(None, gt=0, lt=1)
    pseudo_label_weight: float = Field(0.3, ge=0)
    unknown_loss: bool = True
    label_loss: bool = True
    information_loss: bool = True
    train_head: bool = False
    epochs: int = Field(15, ge=1)
    min_steps: int = Field(10, ge=1)
    batch_size: int = Field(64, ge=2)
    learning_rate: float = Field(0.01, gt=0)
    weight_decay: float = Field(1e-3, ge=0)

    def needs(self) -> set[Need]:
        return {Need.EQUAL_FEATURE_SIZES, Need.SOURCE_OF_EVERY_CLASS}

    def query_model(self, task: Task) -> Network:
        return task.source_model

    def select(self, query: Query, count: int) -> list[int]:
        return local_diversity(
            query, count, self.pick, self.cluster_share, self.neighbours, self.entropy_threshold
        )

    def cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        fixed = self.entropy_threshold
        return entropy_split(pool) if fixed is None else Cut(entropy_score, 1 - fixed)

    def fit(self, task: Task) -> Network:
        network = copy.deepcopy(task.source_model).to(task.device).requires_grad_()
        backbone, classifier = network.backbone, network.classifier
        assert isinstance(classifier, SourceClassifier)
        classifier.head.requires_grad_(self.train_head)
        pool = _pool_evidence(network, task)
        spread = propagate_answers(pool.embedding, task.answers, self.neighbours if self.spread else 0)
        answered = spread if self.trust_spread else propagate_answers(pool.embedding, task.answers, 0)
        trusted = answered != UNLABELLED
        # No entropy is above 1, so in a closed set only an answer makes a row unknown.
        threshold = self.entropy_threshold if task.open_set.enabled else 1.0
        steps = max(len(task.pool) // self.batch_size, self.min_steps)
        total = steps * self.epochs
        sgd = Sgd(backbone, classifier, self.learning_rate, self.weight_decay, decay=10 / total)
        labels = reliable_labels(pool, spread, threshold)
        draws = Batches(len(labels), self.batch_size, task.pool.read_ahead)
        for step in training_steps("Training LCAL", total, network, sgd, draws, labels, answers=task.answers):
            if step and step % steps == 0:
                labels.copy_(reliable_labels(_pool_evidence(network, task), spread, threshold))
                draws.restart(len(labels))
            network.train(len(task.pool) > 1)  # One row has no batch statistics.
            rows = next(draws)
            features = in_mixed_precision(backbone, task.pool.view(rows, "weak"))
            log_p = classifier.head(classifier.embed(features)).log_softmax(dim=1)
            sgd.step(self.loss(log_p, labels[rows], trusted[rows], step / total))
        return network.eval()

    def loss(self, log_p: Tensor, labels: Tensor, trusted: Tensor, done: float) -> Tensor:
        """L = L_kn + L_im + η L_unk (reconstructed). `trusted` marks the labels that are answers."""
        known = labels != UNKNOWN
        answered, pseudo_labelled = known & trusted, known & ~trusted
        return (
            self.label_loss
            * losses.label_loss(log_p, labels, answered, pseudo_labelled, self.pseudo_label_weight)
            + self.information_loss * losses.information_loss(log_p, known)
            + self.unknown_loss * losses.unknown_weight(done) * losses.unknown_loss(log_p, ~known)
        )


def _pool_evidence(network: Network, task: Task) -> Evidence:
    return evidence_of(network.eval().classifier, task.pool.features(network.backbone))
