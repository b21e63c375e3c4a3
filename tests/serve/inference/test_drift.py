import dataclasses

import numpy as np
import pytest
import torch

from adapt.models.served import Familiarity
from serve.inference.drift import ALARM, MEMORY, Drift, Reference
from serve.inference.model import Model
from tests.helpers.synthetic import clusters, feature_problem
from tests.helpers.tiny_model import write_tiny_model


def drift_of(pool, embedding):
    drift = Drift(Reference.of(np.float32(pool)))
    for row in np.float32(embedding):
        drift.add(row, None)
    return drift.value


def test_a_value_worked_out_by_hand():
    """The pool has mean (½, ½, 0) and variance ½. The new inputs lie at (0, 0, 1), 3/2 away when squared."""
    pool = [[1, 0, 0], [0, 7, 0]] * 50
    assert drift_of(pool, [[0, 0, 1e38]] * 20 * MEMORY) == pytest.approx(3 - 1 / 100, abs=0.01)
    assert drift_of(pool, [[0, 0, 1]]) == 0


@pytest.mark.parametrize("method", ["auto", "source-only"])
def test_near_zero_on_new_inputs_of_the_pools_domain_and_high_on_another(method):
    # The same seed and sizes give the same domains; the first 160 rows of the target are the pool.
    problem = feature_problem(per_class=240)
    source, _, target, _ = clusters(per_class=240)
    task = problem.task
    problem.task = dataclasses.replace(task, pool=task.pool.take(torch.arange(160)))
    head = problem.run(method).model.head
    with torch.no_grad():
        pool, fresh, other = (
            head(torch.from_numpy(rows)).embedding.numpy() for rows in (target[:160], target[160:], source)
        )
    assert drift_of(pool, fresh) < 0.02
    assert drift_of(pool, other) > 0.1
    assert drift_of(pool, [*other, *fresh]) < 0.02


def test_a_pool_of_one_point_or_of_zeros_gives_a_finite_value():
    for pool in ([[1, 2, 3]], [[0, 0, 0]] * 2):
        assert np.isfinite(drift_of(pool, [[0, 0, 0], [1, 0, 0], [1, 0, 0]]))


def test_the_reference_travels_in_the_model_file_and_does_not_grow_with_the_pool(tmp_path):
    sizes = []
    for count in (10, 10_000):
        pool = Reference.of(np.random.default_rng(0).random((count, 3), np.float32))
        path = write_tiny_model(tmp_path / "model.onnx", pool=pool)
        assert Model(path, "cpu").metadata.pool == pool
        sizes.append(path.stat().st_size)
    assert sizes[1] - sizes[0] < 20


def test_inputs_with_no_close_match_ring_though_their_mean_is_the_pools():
    """The pool holds several shots of each of 30 scenes, and the later visit has other scenes."""
    rng = np.random.default_rng(0)
    scenes = rng.normal(size=(2, 30, 24))
    first, later = (
        own[rng.integers(30, size=900)] - own.mean(0) + 0.4 * rng.normal(size=(900, 24)) for own in scenes
    )
    familiarity = Familiarity(pool := torch.tensor(first[:600], dtype=torch.float32))
    reference = Reference.of(pool.numpy(), familiarity(pool[len(familiarity.landmarks) :]).numpy())
    for inputs, rings in ((first[600:], False), (later[:300], True)):
        drift, values = Drift(reference), []
        for row, usual in zip(torch.tensor(inputs, dtype=torch.float32), first, strict=False):
            drift.add(usual, float(familiarity(row[None])))
            values.append(drift.value)
        assert (max(values) > ALARM) == rings
