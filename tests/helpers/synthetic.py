"""Small seeded domain shifts, as feature vectors or as pictures."""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from adapt.active.algorithm import Algorithm
from adapt.active.rounds import draw_shots, simulate
from adapt.config.params import MethodChoice, OpenSet, SourceTraining
from adapt.data.rows import UNKNOWN
from adapt.data.samples import Features, Pixels
from adapt.evaluation.metrics import score
from adapt.models.backbones import small_cnn
from adapt.query.budget import Budget
from adapt.training.optimisation import seeded
from adapt.training.source import train_source_model
from adapt.training.task import Source, Task


def clusters(*, known=4, unknown=0, size=24, per_class=40, shift=1.0, noise=0.5, seed=0):
    """Source features and labels, then target ones. The classes move together, and each its own way."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(known + unknown, size))
    moved = centres + shift * (rng.normal(size=centres.shape) + rng.normal(size=size))

    def draw(means):
        labels = rng.permutation(np.repeat(np.arange(len(means)), per_class))
        return (means[labels] + noise * rng.normal(size=(len(labels), size))).astype(np.float32), labels

    return *draw(centres[:known]), *draw(moved)


@dataclass
class Problem:
    task: Task
    truth: np.ndarray

    def oracle(self, row):
        return int(self.truth[row])

    def shots(self, count):
        return draw_shots(self.oracle, len(self.truth), self.task.classes, count)

    def run(self, method, *, labels=0, rounds=2, shots=0, strategy=None, **options):
        """The last step of a simulated run."""
        algorithm = Algorithm.of(MethodChoice(name=method, options=options), strategy)
        *_, last = simulate(algorithm, self.task, Budget(labels, rounds), self.oracle, self.shots(shots))
        return last

    def figures(self, step):
        """On the rows that were never labelled."""
        rest = np.setdiff1d(np.arange(len(self.truth)), [answer.row for answer in step.answers])
        return score(step.model.predict(step.model.features).numpy()[rest], self.truth[rest])


def feature_problem(*, known=4, unknown=0, seed=0, target_size=None, **shape):
    """Open set if there are `unknown` classes. `target_size` maps the target into a space of its own."""
    source_features, labels, features, truth = clusters(known=known, unknown=unknown, seed=seed, **shape)
    if target_size:
        projection = np.random.default_rng(seed).normal(size=(features.shape[1], target_size))
        features = (features @ projection).astype(np.float32)
    source = Source(Features(torch.from_numpy(source_features)), torch.from_numpy(labels))
    model = train_source_model(source, known, SourceTraining(epochs=6), seed)
    pool = Features(torch.from_numpy(features))
    task = Task(known, source, model, pool, open_set=OpenSet(enabled=unknown > 0), seed=seed)
    return Problem(task, np.where(truth < known, truth, UNKNOWN))


def write_pictures(folder, classes, per_class, *, shifted=False, seed=0, side=16):
    """`folder/<class>/<n>.png`. A class is a pattern of blocks; the shift tints and fades it."""
    rng = np.random.default_rng([seed, shifted])
    files = []
    for number, name in enumerate(classes):
        (folder / name).mkdir(parents=True)
        pattern = np.kron(np.random.default_rng(number).random((4, 4, 3)), np.ones((side // 4, side // 4, 1)))
        if shifted:
            pattern = 0.5 * pattern + (0.4, 0.1, 0.0)
        for index in range(per_class):
            pixels = (pattern + 0.08 * rng.normal(size=pattern.shape)).clip(0, 1)
            files.append(folder / name / f"{index}.png")
            Image.fromarray((255 * pixels).astype(np.uint8)).save(files[-1])
    return files


def pixel_problem(folder, *, known=3, unknown=0, per_class=12):
    """A task that fine-tunes a small CNN."""
    names, cpu = [f"class{number}" for number in range(known + unknown)], torch.device("cpu")
    source_files = write_pictures(folder / "source", names[:known], per_class)
    target_files = write_pictures(folder / "target", names, per_class, shifted=True)
    order = np.random.default_rng(0).permutation(len(target_files))
    source = Source(Pixels(source_files, 16, False, cpu), torch.arange(known).repeat_interleave(per_class))
    with seeded(0):
        backbone = small_cnn(16)
    model = train_source_model(source, known, SourceTraining(epochs=2, batch_size=16), 0, backbone)
    pool = Pixels([target_files[row] for row in order], 16, False, cpu)
    task = Task(known, source, model, pool, backbone=backbone, open_set=OpenSet(enabled=unknown > 0))
    return Problem(task, np.where(order // per_class < known, order // per_class, UNKNOWN))
