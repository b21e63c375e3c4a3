"""The parts of `auto`, put together."""

from typing import ClassVar, Literal, cast

import torch
from torch import Tensor, nn

from adapt.data.rows import UNKNOWN
from adapt.methods.auto.beliefs import REFINEMENTS, infer
from adapt.methods.auto.classifier import Classifier
from adapt.methods.auto.formulas import temperature_scale
from adapt.methods.auto.graph import BLOCK, Graph, reach_for
from adapt.methods.auto.novelty import Novelty
from adapt.methods.auto.opinion import space_and_opinion
from adapt.methods.auto.space import WHITENING
from adapt.methods.base import Method, Need
from adapt.models.criteria import multi_criteria_score
from adapt.models.network import Cut, Evidence, Network
from adapt.models.source import SourceClassifier
from adapt.query.base import Query
from adapt.query.herding import herding
from adapt.training.task import Answers, Task

MAX_UNANSWERED = 4096
MAX_ANSWERS = 4096
MAX_REJECTS = 256
THRESHOLD = 0.45
FEWEST_A_CLASS = 6
"""With fewer images a class, prototypes from the pool are worse than the source's."""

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
        features, answers = members(task.frozen(backbone))
        space, opinion = space_and_opinion(source, features, 0 if "whitening" in self.without else WHITENING)
        centred = space.centred(features)
        points, directions = space(centred), space(opinion.directions)
        graph = Graph(points, 0 if "graph" in self.without else reach_for(len(points)))
        self_training = "self-training" not in self.without and len(points) >= FEWEST_A_CLASS * task.classes
        beliefs = infer(
            points,
            graph,
            opinion.probabilities,
            directions,
            answers,
            refinements=REFINEMENTS if self_training else 0,
            use_likeness=task.open_set.enabled and "likeness" not in self.without,
        )
        known, novelty = beliefs.unknown[:, 0] < 0.5, None
        if task.open_set.enabled and "novelty" not in self.without and Novelty.can_fit(int(known.sum())):
            novelty = Novelty(centred[known], beliefs.shares()[known], opinion.directions)
        return Network(backbone, Classifier(space, points, beliefs, directions, novelty))

    def select(self, query: Query, count: int) -> list[int]:
        return herding(query, count)

    @torch.no_grad()
    def cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        loss, known = task.open_set.known_loss, pool.unknown < 0.5
        if loss is None or not known.any():
            return Cut(known_score, THRESHOLD)
        blocks = task.pool.features(task.source_model.backbone).split(BLOCK)
        as_new = torch.cat([known_score(classifier(block, as_new=True)) for block in blocks])
        # The limit holds for new images and for the pool's own, which find themselves among the anchors.
        cuts = [scores[known].quantile(loss, interpolation="lower") for scores in (as_new, known_score(pool))]
        return Cut(known_score, float(min(cuts)))


def known_score(evidence: Evidence) -> Tensor:
    """(1 − p(unknown))·ω, with SPL-OSDA's multi-criteria score ω."""
    return (1 - evidence.unknown) * multi_criteria_score(evidence.heads)


def members(task: Task) -> tuple[Tensor, Answers]:
    """The features to learn from, and the answers for their first rows.

    The pool is shuffled, so its first rows are a random sample. Source examples to reject count as answers.
    """
    pool, answers = task.pool.features(task.backbone), _thinned(task.answers)
    rejects = pool[:0]
    if task.source and task.source.rejects and task.feature_size(task.source.rejects) == pool.shape[1]:
        rejects = task.source.rejects.features(task.backbone)[:MAX_REJECTS]
    rows = answers.rows
    free = torch.ones(len(pool), dtype=torch.bool, device=pool.device).index_fill(0, rows, False)
    labels = torch.cat([answers.labels, rows.new_full((len(rejects),), UNKNOWN)])
    others = free.nonzero()[: round(MAX_UNANSWERED * temperature_scale(task.classes)), 0]
    features = torch.cat([pool[rows], rejects, pool[others]])
    return features, Answers(torch.arange(len(labels), device=pool.device), labels, torch.zeros_like(labels))


def _thinned(answers: Answers) -> Answers:
    """At most MAX_ANSWERS. A class's share grows as the root of its size, so a rare one keeps its few."""
    if len(answers) <= MAX_ANSWERS:
        return answers
    places = torch.zeros(len(answers), device=answers.rows.device)
    for label in answers.labels.unique():
        size = int((own := answers.labels == label).sum())
        places[own] = torch.arange(size, device=places.device) / size**0.5
    kept = places.argsort(stable=True)[:MAX_ANSWERS]
    return answers.where(torch.zeros_like(places, dtype=torch.bool).index_fill(0, kept, True))
