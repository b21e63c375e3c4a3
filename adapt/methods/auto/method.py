"""The parts of `auto`, put together."""

from typing import ClassVar, Literal, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from adapt.data.rows import UNKNOWN
from adapt.methods.auto.classifier import Classifier
from adapt.methods.auto.graph import BLOCK
from adapt.methods.auto.novelty import FEWEST, Novelty
from adapt.methods.auto.prior import Prior, fit_prior
from adapt.methods.auto.space import Alignment
from adapt.methods.base import Method, Need
from adapt.models.network import Cut, Evidence, Network
from adapt.models.source import SourceClassifier
from adapt.openset.self_tuned import known_against_unknown
from adapt.query.base import Query
from adapt.query.herding import herding
from adapt.training.task import Answers, Task

MAX_ANCHORS = 4096
MAX_ANSWERS = 4096
MAX_REJECTS = 256
THRESHOLD = 0.7
"""Less half the pool's share of unknowns, so that the rarer side is not given up."""
NOVEL_SHARE = (0.02, 0.01)
"""Of new known images, until an answer says "unknown", and once the ridges can learn from it."""

Part = Literal["whitening", "graph", "self-training", "likeness", "novelty"]


class Auto(Method, frozen=True):
    without: tuple[Part, ...] = ()
    """Parts to leave out, for ablations."""

    honours_known_loss: ClassVar[bool] = True
    most_answers: ClassVar[int | None] = MAX_ANSWERS

    def needs(self) -> set[Need]:
        return set()

    @torch.no_grad()
    def fit(self, task: Task) -> Network:
        backbone, source = task.source_model.backbone, cast(SourceClassifier, task.source_model.classifier)
        task = task.frozen(backbone)
        pool, answers = task.pool.features(task.backbone), thinned(task.answers)
        without = self.without if task.open_set.enabled else (*self.without, "likeness", "novelty")
        if source.from_names:  # A name says too little of how its class looks to call an image unlike it.
            without = (*without, "likeness")
        # The pool is shuffled, so its first rows are a random sample.
        sample = pool[: max(MAX_ANCHORS, 8 * task.classes)]
        alignment = Alignment(source, sample, task.names)
        centred, opinion = alignment(sample)
        scatter = alignment.offsets[:0] if alignment.source is None else source.scatter
        prior = Prior(
            **task.memo(fit_prior, centred, opinion, alignment.offsets, scatter, alignment.caution, without)
        )
        classifier = Classifier(alignment, prior, pool[answers.rows], answers.labels)
        if task.source and task.source.rejects and task.feature_size(task.source.rejects) == pool.shape[1]:
            classifier.reject(task.source.rejects.features(task.backbone)[:MAX_REJECTS])

        points, directions = prior.anchors[: len(sample)], normalize(alignment.offsets, dim=1)
        own = classifier.evidence(centred, points, opinion, classifier.votes[: len(sample)])
        if len(answers) and "self-training" not in without:
            classifier.retrain(points, own, normalize(directions @ prior.projection, dim=1))
        rows, accepted = (own.unknown < 0.5).nonzero()[:, 0], answers.known().rows
        if len(rows) >= FEWEST and "novelty" not in without:
            others = alignment(pool[accepted[~torch.isin(accepted, rows)]])[0]
            share = NOVEL_SHARE[len(accepted) < len(answers)]
            classifier.novelty = Novelty(centred[rows], own.probabilities[rows], others, directions, share)
        return Network(backbone, classifier)

    def select(self, query: Query, count: int) -> list[int]:
        return herding(query, count)

    @torch.no_grad()
    def cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        """Once an answer has said "unknown", that competes with the best class, and not with all of them."""
        score, threshold = (known_probability, 0.5)
        if (task.answers.labels == UNKNOWN).any():
            score, threshold = known_against_unknown, THRESHOLD - float(pool.unknown.mean()) / 2
        if (loss := task.open_set.known_loss) is not None and (score(pool) >= threshold).any():
            known = known_weights(task, pool)
            blocks = task.pool.features(task.source_model.backbone).split(BLOCK)
            as_new = torch.cat([score(classifier(block, as_new=True)) for block in blocks])
            if len(left_out := cast(Classifier, classifier).left_out) == len(rows := task.answers.rows):
                unseen = Evidence.of_logits((left_out[:, :-1] + 1e-12).log(), left_out)
                as_new[rows] = as_new[rows].minimum(score(unseen._replace(unknown=left_out[:, -1])))
            # The limit holds for new images and for the pool's own, which find themselves among the anchors.
            threshold = min(weighted_quantile(scores, known, loss) for scores in (as_new, score(pool)))
        return Cut(score, threshold, calibrated=True)


def known_weights(task: Task, pool: Evidence) -> Tensor:
    """How far each example counts as known. Those that the model wrongly rejects must count too.

    So the root softens its probability, of which under 1% counts as none. Until an answer has said "unknown",
    every example counts.
    """
    said = task.answers.labels != UNKNOWN
    weights = torch.ones_like(pool.unknown) if said.all() else ((1 - pool.unknown).sqrt() - 0.1).clamp_min(0)
    return weights.index_copy(0, task.answers.rows, said.to(weights.dtype))


def weighted_quantile(values: Tensor, weights: Tensor, share: float) -> float:
    """The highest of `values` that has at most this share of the weight below it."""
    values, order = values.sort(stable=True)
    below = weights[order].cumsum(dim=0) - weights[order]
    return float(values[below <= share * weights.sum()][-1])


def known_probability(evidence: Evidence) -> Tensor:
    return 1 - evidence.unknown


def thinned(answers: Answers) -> Answers:
    """At most MAX_ANSWERS. A class's share grows as the root of its size, so a rare one keeps its few."""
    if len(answers) <= MAX_ANSWERS:
        return answers
    places = torch.zeros(len(answers), device=answers.rows.device)
    for label in answers.labels.unique():
        size = int((own := answers.labels == label).sum())
        places[own] = torch.arange(size, device=places.device) / size**0.5
    kept = places.argsort(stable=True)[:MAX_ANSWERS]
    return answers.where(torch.zeros_like(places, dtype=torch.bool).index_fill(0, kept, True))
