"""What every loop that trains a backbone shares: checkpoints, mixed precision and the loader."""

import contextlib
import copy
import itertools
import threading
from dataclasses import replace

import pytest
import torch
from torch import nn

from adapt.active.algorithm import Algorithm
from adapt.config.params import MethodChoice, SourceTraining
from adapt.data import loader
from adapt.data.samples import Pixels
from adapt.methods import METHODS
from adapt.methods.base import Need
from adapt.training import optimisation as training
from adapt.training import steps as loop
from adapt.training.checkpoints import Checkpoint, keeping_checkpoints
from adapt.training.minibatches import Batches
from adapt.training.optimisation import seeded
from adapt.training.source import train_source_model
from serve.errors import InputError
from tests.helpers.methods import FINE_TUNING
from tests.helpers.synthetic import feature_problem, pixel_problem, write_pictures

CPU = torch.device("cpu")


class Killed(Exception):
    pass


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    """With dropout, so that a step's random numbers matter, and with examples to reject."""
    made = pixel_problem(tmp_path_factory.mktemp("pictures"), unknown=1, per_class=9)
    for backbone in (made.task.backbone, made.task.source_model.backbone):
        backbone.network.append(nn.Dropout(0.2).eval())
    source = replace(made.task.source, rejects=made.task.pool.take(torch.arange(7)))
    return replace(made, task=replace(made.task, source=source))


def train(problem, name):
    """The weights and the answers that the source's training, or a method's simulated rounds, end with."""
    if name == "source":
        settings = SourceTraining(epochs=1, batch_size=8)
        return train_source_model(problem.task.source, 3, settings, 0, problem.task.backbone).state_dict(), []
    answers, model = problem.run(name, labels=8, **FINE_TUNING[name])
    return nn.ModuleList([model.backbone, model.head]).state_dict(), [answer[:3] for answer in answers]


def stopped(problem, name, folder):
    """As `train`, in a stage that is killed after it."""
    with contextlib.suppress(Killed), keeping_checkpoints(folder, lambda: "the same"):
        result = train(problem, name)
        raise Killed
    return result


def assert_same(one, other):
    torch.testing.assert_close(one, other, rtol=0, atol=0)


def test_every_method_that_trains_a_backbone_is_tested_here():
    frozen = {name for name in METHODS if Need.FROZEN_BACKBONE in METHODS[name]().needs()}
    assert set(FINE_TUNING) == set(METHODS) - frozen - {"auto", "source-only"}


@pytest.mark.parametrize("shots", [0, 1])
@pytest.mark.parametrize("name", FINE_TUNING)
def test_a_method_trains_a_copy_of_the_backbone(problem, name, shots):
    given = nn.ModuleList([problem.task.backbone, problem.task.source_model])
    before = copy.deepcopy(given.state_dict())
    trained = next(problem.run(name, shots=shots, **FINE_TUNING[name]).model.backbone.parameters())
    assert_same(given.state_dict(), before)
    assert not any(torch.equal(trained, next(start.parameters())) for start in given)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["source", *FINE_TUNING])
def test_a_run_that_is_killed_after_every_step_gives_the_same_model(problem, tmp_path, monkeypatch, name):
    save, saved = Checkpoint.save, []

    def save_and_die(self, state):
        assert (self.file, state["done"]) not in saved, "a step was done twice"
        saved.append((self.file, state["done"]))
        save(self, state)
        raise Killed

    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(Checkpoint, "save", save_and_die)
    resumed = None
    while resumed is None:
        with contextlib.suppress(Killed), keeping_checkpoints(tmp_path / "kept", lambda: "the same"):
            resumed = train(problem, name)
    assert len(saved) >= 8 and not (tmp_path / "kept").exists()
    assert_same(resumed, train(problem, name))


def test_a_checkpoint_of_other_inputs_or_answers_is_passed_over(problem, tmp_path, capsys):
    def fit(inputs, shots):
        algorithm = Algorithm.of(MethodChoice(name="apca", options=FINE_TUNING["apca"]))
        with contextlib.suppress(Killed), keeping_checkpoints(tmp_path, lambda: inputs):
            algorithm.fit(problem.task.with_answers(problem.shots(shots)))
            raise Killed
        return "restored from a checkpoint" in capsys.readouterr().err

    assert [fit("a", 1), fit("a", 1), fit("b", 1), fit("b", 2)] == [False, True, False, False]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-20_000] + bytes(20_000)]
)
def test_a_damaged_checkpoint_is_passed_over(problem, tmp_path, capsys, damage):
    whole = stopped(problem, "source", tmp_path)
    (file,) = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert_same(stopped(problem, "source", tmp_path), whole)
    assert f"{file} is damaged" in capsys.readouterr().err


def test_a_frozen_run_keeps_no_checkpoint(tmp_path):
    stopped(feature_problem(), "lcal", tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["source", *FINE_TUNING])
def test_only_the_backbones_training_is_in_bfloat16(problem, monkeypatch, name):
    seen = set()

    def note(module, _, output):
        if isinstance(module, nn.Conv2d | nn.Linear):
            seen.add((type(module), module.training and torch.is_grad_enabled(), output.dtype))

    monkeypatch.setattr(training, "has_fast_bfloat16", lambda device: True)
    with nn.modules.module.register_module_forward_hook(note):
        weights, _ = train(problem, name)
    assert {dtype for kind, learns, dtype in seen if kind is nn.Conv2d and learns} == {torch.bfloat16}
    assert {dtype for kind, _, dtype in seen if kind is nn.Linear} == {torch.float32}
    assert (nn.Conv2d, False, torch.float32) in seen
    assert all(values.dtype != torch.bfloat16 and values.isfinite().all() for values in weights.values())


def test_augmentations_follow_from_the_seed_and_not_from_the_threads(tmp_path, monkeypatch):
    files = write_pictures(tmp_path, ["cup", "pen"], 8)

    def views(seed, threads, reads_ahead):
        monkeypatch.setattr(loader, "THREADS", threads)
        pixels = Pixels(files, 16, True, CPU)
        draws = itertools.islice(Batches(len(files), 4, pixels.read_ahead if reads_ahead else None), 6)
        with seeded(seed):
            return torch.cat([pixels.view(rows, view) for rows in draws for view in ("weak", "strong")])

    assert torch.equal(views(0, 1, False), views(0, 8, True))
    assert not torch.equal(views(0, 8, True), views(1, 8, True))


def test_a_batch_and_the_next_are_read_at_the_same_time(tmp_path):
    files, all_reading = write_pictures(tmp_path, ["cup"], 8), threading.Barrier(8, timeout=60)

    class Waiting(type(tmp_path)):
        def read_bytes(self):
            all_reading.wait()
            return super().read_bytes()

    pixels = Pixels([Waiting(file) for file in files], 16, True, CPU)
    assert pixels.view(next(Batches(8, 4, pixels.read_ahead)), "weak").shape == (4, 16, 16, 3)


def test_an_image_that_is_lost_during_training_is_named(tmp_path):
    files = write_pictures(tmp_path, ["cup"], 2)
    files[1].write_bytes(b"")
    with pytest.raises(InputError, match=r"cannot read .*1\.png any more"):
        Pixels(files, 16, True, CPU).view(torch.arange(2))
