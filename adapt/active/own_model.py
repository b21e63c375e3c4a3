"""The source model that the user gave, and how a stronger backbone takes over what it knows."""

import shutil
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from adapt.active.candidates import graph_of
from adapt.active.examples import PoolIndex
from adapt.config.params import Params
from adapt.data.class_file import read_class_file
from adapt.data.embedded import Embedded
from adapt.data.embedding import embed
from adapt.data.samples import Features
from adapt.models.backbones import Backbone
from adapt.models.bundle import Bundle
from adapt.training.optimisation import seeded
from adapt.training.task import Source, Task
from adapt.utils.names import Renaming
from adapt.utils.storage import local_path
from adapt.workspace import layout
from serve.inference.resizing import STRETCH

SHOWN_IMAGES = 1024
"""Of the pool, to the user's model."""
SUREST_SHARE = 0.25
BASELINE_IMAGES = 256


def load_given(params: Params, root: Path) -> Bundle:
    """With today's class names. Relative paths start at `root`."""
    data = params.data
    path = root / local_path(str(data.source_model))
    listed = list(read_class_file(root / local_path(data.classes), True)) if data.classes else []
    size = data.preprocessing.size or (params.backbone.image_size if path.is_file() else None)
    preprocessing = data.preprocessing.model_copy(update={"size": size})
    bundle = Bundle.load(str(path), True, listed, data.architecture, preprocessing)
    if bundle.backbone and params.tunes_every_fit:  # Training shows it stretched images.
        spec = bundle.backbone.spec.model_copy(update={"resize": STRETCH})
        bundle = replace(bundle, backbone=Backbone(spec, bundle.backbone.network))
    return replace(bundle, classes=Renaming(data.renamed).classes(bundle.classes))


def surest_examples(probabilities: Tensor) -> tuple[Tensor, Tensor]:
    """Rows and labels: for each class, the few of N×K that a model is surest of, and at least one."""
    images, classes = probabilities.shape
    count = min(max(2, int(SUREST_SHARE * images / classes)), images)
    rows = probabilities.topk(count, dim=0).indices.T
    labels = torch.arange(classes).unsqueeze(1).expand_as(rows)
    kept = (probabilities.argmax(dim=1)[rows] == labels) | (torch.arange(count) == 0)
    return rows[kept], labels[kept]


@torch.no_grad()
def labelled_by(given: Bundle, shown: Embedded, params: Params, folder: Path) -> Source:
    """A stand-in for the source: pool images with the given model's labels, in the new backbone's features.

    That model is kept in `folder`, as the baseline.
    """
    assert given.backbone
    replace(given, backbone=None).save(folder)
    shutil.copyfile(graph_of(given.backbone, int8=False), graph := folder / layout.BACKBONE_GRAPH)
    features = torch.from_numpy(embed(shown.domain, graph, params.device, params.cluster)[1])
    rows, labels = surest_examples(given.classifier(features).probabilities)
    return Source(Features(torch.from_numpy(shown.features)[rows]), labels)


def baseline_task(task: Task, index: PoolIndex, own: Path, folder: Path) -> Task:
    """The task on a few images in the given model's own features. Its graph goes into `folder`."""
    shutil.copyfile(own / layout.BACKBONE_GRAPH, graph := folder / layout.BACKBONE_GRAPH)
    features = embed(index.pool.take(range(min(len(index.pool), BASELINE_IMAGES))), graph, "cpu")[1]
    with seeded(0):
        network = Bundle.load(str(own)).network(index.classes).to(task.device)
    return replace(task, source_model=network, pool=Features(torch.from_numpy(features).to(task.device)))
