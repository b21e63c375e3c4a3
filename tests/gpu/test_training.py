"""Training on a device gives what the CPU gives. Without a GPU, a stand-in checks where the tensors are."""

import copy
from dataclasses import replace

import pytest
import torch

from adapt.active.algorithm import Algorithm
from adapt.config.params import MethodChoice, SourceTraining
from adapt.data.rows import UNKNOWN
from adapt.data.samples import Features, Pixels
from adapt.methods import METHODS
from adapt.query import STRATEGIES
from adapt.training import optimisation as training
from adapt.training.checkpoints import Checkpoint, keeping_checkpoints
from adapt.training.optimisation import in_mixed_precision, seeded, torch_device
from adapt.training.source import train_source_model
from adapt.training.task import Answer, Source
from tests.helpers.methods import FINE_TUNING, QUICK
from tests.helpers.second_device import CPU, DEVICE, SecondDevice
from tests.helpers.synthetic import feature_problem, pixel_problem

pytestmark = pytest.mark.slow

# Short, since rounding errors grow with every step.
OPTIONS = QUICK | FINE_TUNING
FROZEN = [(name, {}) for name in METHODS] + [
    ("plr-sa", {"variant": "target-network", "optimiser": "sgd"}),
    ("plr-sa", {"variant": "target-svm"}),
]


@pytest.fixture(params=["stand-in", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda":
        yield torch_device("cuda")
    else:
        with SecondDevice():
            yield DEVICE


@pytest.fixture(scope="module")
def features():
    return answered(feature_problem(unknown=2, per_class=12, shift=0.7))


@pytest.fixture(scope="module")
def pixels(tmp_path_factory):
    return answered(pixel_problem(tmp_path_factory.mktemp("pictures"), unknown=1, per_class=9))


def answered(problem):
    """With examples to reject, and answers of both kinds in two rounds."""
    task, unknown = problem.task, torch.from_numpy(problem.truth == UNKNOWN).nonzero()[:, 0]
    task = replace(task, source=replace(task.source, rejects=task.pool.take(unknown[1:5])))
    return task.with_answers([*problem.shots(1), Answer(int(unknown[0]), UNKNOWN, 1)])


def moved(task, device):
    def samples(part):
        if isinstance(part, Features):
            return Features(part.vectors.to(device))
        return Pixels(part._files, part._size, part._flip, device)

    source, answers = task.source, task.answers
    return replace(
        task,
        source=Source(samples(source.samples), source.labels.to(device), samples(source.rejects)),
        source_model=copy.deepcopy(task.source_model).to(device),
        pool=samples(task.pool),
        answers=type(answers)(*(part.to(device) for part in (answers.rows, answers.labels, answers.rounds))),
        backbone=copy.deepcopy(task.backbone).to(device),
        device=device,
    )


def algorithm(name, options=(), strategy=None):
    return Algorithm.of(MethodChoice(name=name, options=OPTIONS[name] | dict(options)), strategy)


def assert_alike(actual, expected, device):
    """On average: one pseudo-label that falls the other way moves a few rows far."""
    assert actual.device.type == device.type
    assert (actual.cpu() - expected).abs().mean() < 0.02


def test_the_stand_in_refuses_what_cuda_refuses():
    with SecondDevice():
        here, there = torch.arange(3), torch.arange(3, device=DEVICE)
        assert (there[here] + here[0]).device == DEVICE and (there.cpu() + here).device == CPU
        for fault in (lambda: here + there, lambda: here[there], there.numpy):
            with pytest.raises(AssertionError):
                fault()


def test_the_seed_gives_the_same_augmentations(pixels, device):
    rows = torch.arange(len(pixels.pool)).repeat(2)
    with seeded(0):
        expected = pixels.pool.view(rows, "strong")
    with seeded(0):
        actual = moved(pixels, device).pool.view(rows, "strong")
    assert_alike(actual / 255, expected / 255, device)


@pytest.mark.parametrize(("name", "options"), FROZEN)
def test_a_method_on_features(features, device, monkeypatch, name, options):
    monkeypatch.setattr("adapt.data.samples.FEATURE_DROPOUT", 0)  # A GPU has random numbers of its own.
    expected, actual = (algorithm(name, options).fit(task) for task in (features, moved(features, device)))
    assert_alike(actual.evidence.probabilities, expected.evidence.probabilities, device)
    assert actual.head.threshold == pytest.approx(expected.head.threshold, abs=0.05)


@pytest.mark.parametrize("name", ["auto", *FINE_TUNING])
def test_a_method_that_fine_tunes(pixels, device, monkeypatch, name):
    monkeypatch.setattr(training, "has_fast_bfloat16", lambda device: False)
    expected, actual = (algorithm(name).fit(task) for task in (pixels, moved(pixels, device)))
    assert_alike(actual.evidence.probabilities, expected.evidence.probabilities, device)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_strategy(features, device, strategy):
    chooser, asked = algorithm("source-only", strategy=strategy), features.answers.rows.tolist()
    expected, actual = (
        chooser.select(task, chooser.fit(task), asked, 6, 12) for task in (features, moved(features, device))
    )
    assert len(set(expected) & set(actual)) >= 4


def test_the_source_model_resumes_and_learns_in_mixed_precision(pixels, device, tmp_path, monkeypatch):
    def probabilities(task):
        settings = SourceTraining(epochs=1, batch_size=16)
        network = train_source_model(task.source, task.classes, settings, 0, task.backbone)
        return network.classifier(task.source.samples.features(network.backbone)).probabilities

    def save_and_die(self, state, save=Checkpoint.save):
        save(self, state)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("adapt.training.steps.SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(Checkpoint, "save", save_and_die)
        with pytest.raises(KeyboardInterrupt), keeping_checkpoints(tmp_path, str):
            probabilities(moved(pixels, device))
    with keeping_checkpoints(tmp_path, str):
        actual = probabilities(moved(pixels, device))
    assert_alike(actual, probabilities(pixels), device)


@pytest.mark.gpu
def test_mixed_precision_is_used_where_the_gpu_has_it_and_is_close_to_fp32(pixels):
    task = moved(pixels, torch_device("cuda"))
    images = task.pool.view(torch.arange(8))
    mixed, exact = in_mixed_precision(task.backbone, images), task.backbone(images)
    assert mixed.dtype == torch.float32 and (mixed - exact).norm() < 0.03 * exact.norm()
    assert torch.equal(mixed, exact) == (torch.cuda.get_device_capability() < (8, 0))
