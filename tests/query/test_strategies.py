import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn, tensor

from adapt.methods.lcal.selection import isolated_first, local_diversity
from adapt.methods.sdm.classifier import SdmClassifier
from adapt.methods.sdm.formulas import MarginLoss, query_score
from adapt.methods.sdm.selection import distinctive_margin, linear_view
from adapt.models.network import Evidence
from adapt.query import STRATEGIES
from adapt.query.base import Query
from adapt.query.diversity import badge, clue, core_set, k_means
from adapt.query.uncertainty import margin
from adapt.training.optimisation import seeded
from adapt.training.task import Answer, Answers

NAMES = ["k-means", "core-set", "badge", "clue", "sdm", "lcal"]
# Three groups of five, three and three; rows 0, 5 and 8 are their centres.
GROUPS = tensor(
    [[10.0, y] for y in (0, -2, -1, 1, 2)] + [[x, 10] for x in (0, -1, 1)] + [[-10, y] for y in (0, -1, 1)]
)


def query_of(embedding, logits=None, answered=(), budget=3, seed=0):
    logits = torch.zeros(len(embedding), 2) if logits is None else logits
    candidates = np.setdiff1d(np.arange(len(embedding)), list(answered))
    answers = Answers.of(Answer(row, 0) for row in answered)
    evidence = Evidence.of_logits(logits, embedding)
    return Query(nn.Identity(), embedding, evidence, answers, candidates, budget, seed)


@pytest.mark.parametrize("name", [*NAMES, "lcal with many clusters"])
@settings(max_examples=20)
@given(
    size=st.integers(1, 20),
    distinct=st.sampled_from([1, 3, 20]),
    scale=st.sampled_from([0, 1, 1000]),
    has_unknown=st.booleans(),
    data=st.data(),
)
def test_exactly_count_distinct_candidates(name, size, distinct, scale, has_unknown, data):
    with seeded(size):
        embedding = scale * torch.randn(distinct, 4)[torch.arange(size) % distinct]
    answered = data.draw(st.sets(st.integers(0, size - 1), max_size=size - 1))
    count = data.draw(st.integers(1, size - len(answered)))
    query = query_of(embedding, embedding[:, :3], answered, budget=count)
    if has_unknown:
        query = replace(query, evidence=query.evidence._replace(unknown=embedding[:, 3].sigmoid()))
    strategy = STRATEGIES[name] if name in NAMES else lambda *both: local_diversity(*both, cluster_share=0.3)
    picks = strategy(query, count)
    assert len(picks) == len(set(picks) & set(query.candidates.tolist())) == count
    assert all(type(row) is int for row in picks)
    assert strategy(query, count) == picks


@pytest.mark.parametrize("name", NAMES)
def test_memory_stays_in_proportion_to_the_embeddings(name):
    with seeded(0):
        query = query_of(torch.randn(3000, 64), torch.randn(3000, 64), answered=range(20))
    strategy = STRATEGIES[name]
    tracemalloc.start()
    strategy(query, 3)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # An n×n array would be 47 times their size, and an n×K×E one 64 times.
    assert peak < 20 * query.embedding().nbytes


@pytest.mark.parametrize("strategy", [k_means, clue, local_diversity])
def test_cluster_centres_are_picked_and_the_largest_comes_first(strategy):
    first, *others = strategy(query_of(GROUPS), 3)
    assert (first, set(others)) == (0, {5, 8})


def test_clue_is_drawn_to_uncertain_images():
    logits = tensor([[20.0, 0]]).repeat(len(GROUPS), 1)
    logits[[4, 6]] = 0
    assert set(clue(query_of(GROUPS, logits), 2)) == {4, 6}


def test_core_set_takes_the_farthest_from_labels_and_earlier_picks():
    line = tensor([[0.0], [1], [4], [9], [10]])
    assert core_set(query_of(line, answered=[0]), 2) == [4, 2]


def test_badge_samples_as_it_would_on_the_full_gradients():
    with seeded(0):
        query = query_of(torch.randn(40, 5), 2 * torch.randn(40, 3))
    p = query.probabilities().astype(float)
    gradients = np.einsum("nk,ne->nke", p - np.eye(3)[p.argmax(axis=1)], query.embedding()).reshape(40, -1)
    generator, picks = query.generator(), [np.linalg.norm(gradients, axis=1).argmax()]
    for _ in range(7):
        squares = np.square(gradients[:, None] - gradients[picks]).sum(axis=2).min(axis=1)
        picks.append(generator.choice(40, p=squares / squares.sum()))
    assert badge(query, 8) == picks


def test_sdm_recovers_the_linear_head_of_another_classifier():
    with seeded(0):
        embedding, weight = torch.randn(300, 6), torch.randn(4, 6)
    weight -= weight.mean(dim=0)
    query = query_of(embedding, embedding @ weight.T + 5)
    torch.testing.assert_close(linear_view(query)[1].float(), weight, atol=1e-3, rtol=0)
    scores = query_score(embedding @ weight.T, weight, MarginLoss(), 0.01)
    assert distinctive_margin(query, 30) == scores.topk(30).indices.tolist() != margin(query, 30)


def test_sdm_reads_its_own_classifiers_score():
    with seeded(0), torch.no_grad():
        classifier = SdmClassifier(2, 3, MarginLoss(), gradient_weight=1).eval()
        query = replace(query_of(GROUPS), classifier=classifier, evidence=classifier(GROUPS))
    assert distinctive_margin(query, 5) == query.evidence.query_score.topk(5).indices.tolist()


def test_lcal_passes_over_a_cluster_that_holds_an_answer():
    assert set(local_diversity(query_of(GROUPS, answered=[1]), 2)) == {5, 8}


def test_lcal_can_pick_the_member_nearest_the_threshold():
    logits = tensor([[20.0, 0]]).repeat(len(GROUPS), 1)
    logits[[2, 7, 9], 0] = 2
    assert set(local_diversity(query_of(GROUPS, logits), 3, pick="ambiguous", threshold=0.5)) == {2, 7, 9}


def test_lcal_defers_an_anchor_whose_neighbour_is_chosen():
    unit = nn.functional.normalize(GROUPS, dim=1)
    assert isolated_first(unit, np.array([5, 6, 0, 8, 9]), neighbours=2) == [5, 0, 8, 6, 9]
