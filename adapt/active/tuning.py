"""`auto`'s one tuning of the backbone after the last round, kept only if held-back answers prefer it."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from adapt.active.algorithm import Algorithm, Fitted
from adapt.active.backbone import write_graph
from adapt.active.choosing import is_clearly_better
from adapt.config.params import Params
from adapt.data.domains import Domain
from adapt.data.embedding import embed
from adapt.data.inputs import Inputs
from adapt.data.rows import UNKNOWN
from adapt.data.samples import Features, Pixels
from adapt.models.backbones import Backbone
from adapt.training.light_tuning import Group, lightly_tuned
from adapt.training.optimisation import seeded
from adapt.training.source import train_source_model
from adapt.training.task import Answers, Source, Task
from adapt.utils.console import say, warn
from adapt.utils.names import first_few
from adapt.workspace import layout
from adapt.workspace.features import device_for

FEWEST_ANSWERS = 32
HELD_BACK = 4
"""One answer in this many."""
DEVIATIONS = 1.0
SOURCE_PER_STEP, ANSWERS_PER_STEP = 14, 10
SMALLEST_SIDE = 56


class Tuned(NamedTuple):
    model: Fitted
    task: Task
    """With the tuned features."""


def tuned_model(params: Params, task: Task, backbone: Backbone, inputs: Inputs, folder: Path) -> Tuned | None:
    """A model on the tuned features, whose graph is written into `folder`.

    `task` has the frozen features and all the answers, and `inputs.target` is its pool, row for row.
    """
    answers, source, pool = task.answers, inputs.source, inputs.target
    if source is None or len(answers) < FEWEST_ANSWERS:
        warn(
            f"the backbone stays frozen, since tuning needs the source's images and {FEWEST_ANSWERS} answers"
        )
        return None
    source = source.take(source.shuffle(range(len(source)), task.seed))
    is_held = torch.arange(len(answers), device=task.device) % HELD_BACK == 0
    taught, held = answers.where(~is_held), answers.where(is_held)
    index = {name: number for number, name in enumerate(inputs.classes)}
    source_labels = torch.tensor(
        [index.get(name, UNKNOWN) for name in source.labels or ()], device=task.device
    )
    missing = set(range(task.classes)) - {*source_labels.tolist(), *answers.labels.tolist()}
    if missing and task.names is not None:
        names = first_few([inputs.classes[label] for label in sorted(missing)])
        warn(
            f"the backbone stays frozen until a label has an example of {names}, since tuning loses the names"
        )
        return None
    backbone = _for_small_images(backbone, pool).to(task.device)

    def group(images: Domain, labels: Tensor, per_step: int) -> Group:
        files = list(map(images.file, range(len(images))))
        pixels = Pixels(files, backbone.spec.image_size, params.backbone.flip, task.device)
        return Group(pixels, labels % (task.classes + 1), per_step)

    with seeded(task.seed):
        examples = group(pool.take(taught.rows.tolist()), taught.labels, ANSWERS_PER_STEP)
        tuned = lightly_tuned(
            backbone, [group(source, source_labels, SOURCE_PER_STEP), examples], task.classes + 1
        )
        write_graph(folder, params, tuned.cpu(), replace(inputs, source=source))
    graph = folder / layout.BACKBONE_GRAPH
    of_source, of_pool = (features_of(part, graph, params).to(task.device) for part in (source, pool))
    # The backbone has learnt these answers by heart, so they join the source, and the others calibrate.
    labelled = _source(
        torch.cat([of_source, of_pool[taught.rows]]), torch.cat([source_labels, taught.labels])
    )
    model = train_source_model(labelled, task.classes, params.source_training, task.seed)
    after = replace(task, source=labelled, source_model=model, pool=Features(of_pool), names=None)

    algorithm = Algorithm.of(params.method)
    old = _right(algorithm.fit(replace(task, answers=taught)), task, held)
    new = _cross_validated(algorithm, after, held)
    is_kept = is_clearly_better(new, old, DEVIATIONS)
    say(
        f"Of {len(held)} held-back answers, the tuned backbone gets {int(new.sum())} right and the "
        f"frozen one {int(old.sum())}, so the {'tuned' if is_kept else 'frozen'} one is kept."
    )
    after = replace(after, answers=held)
    return Tuned(algorithm.fit(after), after) if is_kept else None


def features_of(images: Domain, graph: Path, params: Params) -> Tensor:
    return torch.from_numpy(embed(images, graph, device_for(graph.parent, params), params.cluster)[1])


def _source(features: Tensor, labels: Tensor) -> Source:
    known = labels != UNKNOWN
    return Source(
        Features(features[known]), labels[known], None if known.all() else Features(features[~known])
    )


def _right(model: Fitted, task: Task, answers: Answers) -> Tensor:
    return model.predict(task.pool.take(answers.rows).features(model.backbone)) == answers.labels


def _cross_validated(algorithm: Algorithm, task: Task, held: Answers) -> Tensor:
    """Each half of the answers is judged by a model that has the other half."""
    is_even = torch.arange(len(held), device=task.device) % 2 == 0
    even, odd = (
        _right(algorithm.fit(replace(task, answers=held.where(half))), task, held)
        for half in (~is_even, is_even)
    )
    return torch.where(is_even, even, odd)


def _for_small_images(backbone: Backbone, pool: Domain) -> Backbone:
    """The same network on a smaller input, if it takes one and the pool's images would only be blown up."""
    side = int(np.median([_longer_side(pool.file(row)) for row in range(min(len(pool), 64))]))
    patch = backbone.spec.config.get("model", {}).get("patch_size")
    step = patch if isinstance(patch, int) else 32
    side = step * (max(side, SMALLEST_SIDE) // step)
    if not 0 < side < backbone.spec.image_size:
        return backbone
    smaller = Backbone(backbone.spec.model_copy(update={"image_size": side}), backbone.network)
    try:
        with torch.no_grad():
            smaller(smaller.blank_images(1))
    except (RuntimeError, ValueError, AssertionError):
        return backbone
    return smaller


def _longer_side(file: Path) -> int:
    with file.open("rb") as stream, Image.open(stream) as image:
        return max(image.size)
