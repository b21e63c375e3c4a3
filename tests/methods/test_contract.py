"""What every method, query strategy and open-set rule in the registries must do."""

import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from adapt.active.algorithm import Algorithm
from adapt.config.params import MethodChoice, OpenSet
from adapt.data.rows import UNKNOWN
from adapt.data.samples import Features
from adapt.export.parity import check_parity, pytorch_answers
from adapt.export.tracing import trace_head
from adapt.methods import METHODS
from adapt.methods.base import Need
from adapt.openset import RULES
from adapt.query import STRATEGIES
from adapt.training.task import Answer
from tests.helpers.methods import QUICK
from tests.helpers.synthetic import feature_problem

LEARNERS = [name for name in METHODS if METHODS[name].takes_labels]
PAGES = Path(__file__).parents[2] / "docs/methods"


@pytest.fixture(scope="module")
def problem():
    return feature_problem(unknown=2, per_class=15, shift=0.7)


@pytest.fixture(scope="module")
def task(problem):
    unknown = [Answer(int(row), UNKNOWN, 1) for row in np.flatnonzero(problem.truth == UNKNOWN)[:2]]
    return problem.task.with_answers([*problem.shots(1), *unknown])


@pytest.fixture(scope="module")
def fitted(task):
    return {name: algorithm(name).fit(task) for name in METHODS}


@pytest.fixture(scope="module")
def small():
    return feature_problem(known=2, unknown=1, per_class=6)


def algorithm(name, strategy=None):
    return Algorithm.of(MethodChoice(name=name, options=QUICK[name]), strategy)


def assert_exports(model):
    expected = pytorch_answers(model.head, model.features[:6].numpy())
    check_parity(trace_head(model.head, model.features.shape[1]).SerializeToString(), expected)
    outputs = pytorch_answers(model.head, model.features.numpy())
    np.testing.assert_allclose(outputs["probabilities"].sum(axis=1), 1, atol=1e-5)
    for name in ("known_score", "threshold", "entropy", "consistency", "confidence", "certainty"):
        assert outputs[name].shape == (len(model.features),)
        assert ((outputs[name] >= 0) & (outputs[name] <= 1 + 1e-6)).all(), name
    rejected = outputs["known_score"] < outputs["threshold"]
    assert (outputs["label"] == np.where(rejected, -1, outputs["probabilities"].argmax(axis=1))).all()


@pytest.mark.parametrize("name", [name for name in METHODS if METHODS[name].model_fields])
def test_a_methods_page_names_every_option(name):
    page = (PAGES / f"{name}.md").read_text(encoding="utf-8")
    assert [option for option in METHODS[name].model_fields if f"{option}`" not in page] == []


def test_the_strategies_page_has_a_row_for_each():
    page = (PAGES / "strategies.md").read_text(encoding="utf-8")
    assert [name for name in STRATEGIES if f"| `{name}` |" not in page] == []


@pytest.mark.parametrize("name", METHODS)
def test_a_method_exports_the_same_outputs(fitted, name):
    assert_exports(fitted[name])


@pytest.mark.parametrize("name", METHODS)
def test_a_method_repeats_itself_and_leaves_its_task_alone(task, fitted, name):
    def tensors(task):
        data = [task.pool.vectors, task.source.samples.vectors, task.source.labels, task.answers.labels]
        return [*data, *task.source_model.state_dict().values()]

    before = copy.deepcopy(task)
    torch.rand(3)
    again = algorithm(name).fit(task)
    torch.testing.assert_close(again.evidence, fitted[name].evidence, rtol=0, atol=0)
    torch.testing.assert_close(tensors(task), tensors(before), rtol=0, atol=0)


@pytest.mark.slow
@pytest.mark.parametrize("answered", ["nothing", "unknown", "everything"])
@pytest.mark.parametrize("name", METHODS)
def test_a_method_copes_with_two_classes_and_a_pool_of_five(small, name, answered):
    rows = [
        row
        for label, count in ((UNKNOWN, 1), (0, 2), (1, 2))
        for row in np.flatnonzero(small.truth == label)[:count]
    ]
    answers = [Answer(at, small.oracle(row), 1) for at, row in enumerate(rows)]
    if Need.LABEL_IN_EVERY_CLASS not in algorithm(name).method.needs():
        answers = answers[: {"nothing": 0, "unknown": 1, "everything": 5}[answered]]
    tiny = replace(small.task, pool=Features(small.task.pool.vectors[rows]))
    assert_exports(algorithm(name).fit(tiny.with_answers(answers)))


@pytest.mark.parametrize("strategy", [None, *STRATEGIES])
@pytest.mark.parametrize("name", LEARNERS)
def test_a_strategy_picks_fresh_rows_repeatably_with_any_method(task, fitted, name, strategy):
    def pick(asked, count):
        return algorithm(name, strategy).select(task, fitted[name], asked, count, budget=len(asked) + count)

    asked = set(task.answers.rows.tolist())
    picks = pick(asked, 7)
    assert len(set(picks) - asked) == len(picks) == 7 and set(picks) <= set(range(len(task.pool)))
    assert pick(asked, 7) == picks
    assert pick(set(range(len(task.pool))) - {picks[0]}, 1) == picks[:1]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_strategy_works_with_no_labels_yet(problem, strategy):
    chooser = algorithm("source-only", strategy)
    assert len(set(chooser.select(problem.task, chooser.fit(problem.task), (), 5, budget=5))) == 5


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", ["auto", "source-only", "spl-osda"])
def test_a_rule_scores_unknown_examples_lower_and_exports(problem, task, name, rule):
    model = algorithm(name).fit(replace(task, open_set=OpenSet(rule=rule)))
    assert_exports(model)
    scores = pytorch_answers(model.head, model.features.numpy())["known_score"]
    assert scores[problem.truth == UNKNOWN].mean() < scores[problem.truth != UNKNOWN].mean()
