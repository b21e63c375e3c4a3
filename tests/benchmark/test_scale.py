"""The scale benchmark's generator and its measure of memory. Its timings are no test."""

import sys

import numpy as np
import pytest

from adapt.benchmark.scale.commands import run
from adapt.benchmark.scale.mixture import Labelled, Spread, Variation, domains
from serve.errors import InputError
from tests.helpers.synthetic import clusters


def test_drawn_offsets_have_the_real_ones_lengths_and_main_direction():
    rng = np.random.default_rng(0)
    real = rng.normal(size=(500, 8)) * [5, 1, 1, 1, 1, 1, 1, 1]
    drawn = Spread.of(real, real).draw(2000, rng)
    assert np.square(drawn).sum(axis=1).mean() == pytest.approx(np.square(real).sum(axis=1).mean(), rel=0.1)
    assert drawn.std(axis=0)[0] > 2 * drawn.std(axis=0)[1:].max()


def test_the_target_is_shifted_unequal_and_has_unknown_classes():
    source, labels, target, truth = clusters()
    rng = np.random.default_rng(0)
    real = Variation.of(Labelled(source, labels), Labelled(target, truth))
    old, new = (mixture.draw(6000, rng) for mixture in domains(real, 6, 3, rng))
    before, after = np.bincount(old.labels), np.bincount(new.labels)
    assert len(before) == 6 and before.max() < 1.2 * before.min()
    assert len(after) == 9 and after.max() > 2 * after.min()
    first, second = (part.features[part.labels == 0] for part in (old, new))
    assert np.linalg.norm(first.mean(axis=0) - second.mean(axis=0)) > np.linalg.norm(second.std(axis=0))


@pytest.mark.slow
def test_a_commands_memory_is_seen_and_its_failure_is_reported(tmp_path):
    hold = "import time; block = b'x' * 200_000_000; time.sleep(1)"
    assert run(tmp_path / "work", sys.executable, "-c", hold).memory > 200_000_000
    with pytest.raises(InputError, match="the last words"):
        run(tmp_path / "work", sys.executable, "-c", "raise SystemExit('the last' + ' words')")
