"""A workspace's files as a task for the `adapt` stage, and the stage's models as files again."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self, cast

import numpy as np
import onnx
from torch import nn

from adapt.active.algorithm import Fitted
from adapt.active.pool import PoolIndex, Sampler
from adapt.config.params import Params
from adapt.data.domains import Domain
from adapt.data.embedded import Embedded
from adapt.data.samples import Samples
from adapt.evaluation.scores import curve_rows
from adapt.export.parity import pytorch_answers
from adapt.export.tracing import trace_backbone, trace_head
from adapt.models.backbones import Backbone, load_backbone
from adapt.models.bundle import Bundle
from adapt.training.optimisation import torch_device
from adapt.training.task import Answers, Task
from adapt.utils.console import warn
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.errors import InputError
from serve.inference.images import decode

PARITY_EXAMPLES = 8


@dataclass(frozen=True)
class Setup:
    task: Task
    index: PoolIndex
    parity_examples: Embedded
    bundle: Bundle
    scored: dict[str, Samples]
    """Samples of the target and any test set, for the evaluator's curve. No method sees these."""

    @classmethod
    def load(cls, params: Params) -> Self:
        classes, device, finetune = (
            Workspace().classes(),
            torch_device(params.device),
            params.backbone.finetune,
        )
        source, target, test = (
            Workspace().embedded("source"),
            Workspace().target(),
            Workspace().embedded("test"),
        )
        bundle = Bundle.load(str(layout.SOURCE_MODEL), with_backbone=finetune)
        size = bundle.backbone.spec.image_size if bundle.backbone else None
        sampler = Sampler(device, size, params.backbone.flip)
        pool = _pool(target.domain, test.domain if test else None, params.seed)
        task = Task(
            classes=len(classes),
            source=sampler.source(source, classes, params.seed) if source else None,
            source_model=bundle.network(classes).to(device),
            pool=sampler.samples(target, pool),
            answers=Answers.of([], device),
            backbone=load_backbone(layout.BACKBONE).to(device) if finetune else nn.Identity(),
            open_set=params.open_set,
            seed=params.seed,
            sample_size=params.query.sample,
            device=device,
        )
        parts = {role: part for role, part in (("target", target), ("test", test)) if part}
        scored = {role: sampler.samples(part, curve_rows(len(part)).tolist()) for role, part in parts.items()}
        index = PoolIndex(target.domain, target.domain.take(pool), classes)
        return cls(task, index, target.take(pool[:PARITY_EXAMPLES]), bundle, scored)

    @property
    def source_model_fits_target(self) -> bool:
        return self.bundle.classifier.feature_size == self.parity_examples.features.shape[1]

    def save_graphs(self, model: Fitted, folder: Path) -> None:
        """The head and, if it was fine-tuned, the backbone."""
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(trace_head(model.head, model.features.shape[1]), folder / layout.HEAD_GRAPH)
        if self.task.finetune:
            onnx.save(trace_backbone(cast(Backbone, model.backbone)), folder / layout.BACKBONE_GRAPH)

    def save_parity_sample(self, model: Fitted, path: Path) -> None:
        """PyTorch's answers on a few target examples, from their pixels where there are any."""
        sample = self.parity_examples
        if sample.domain.kind == "features":
            answers = pytorch_answers(model.head, sample.features)
        else:
            backbone = (
                cast(Backbone, model.backbone) if self.task.finetune else load_backbone(layout.BACKBONE)
            )
            files = map(sample.domain.file, range(len(sample)))
            pixels = np.stack([decode(file.read_bytes(), backbone.spec.image_size) for file in files])
            answers = pytorch_answers(nn.Sequential(backbone, model.head), pixels)
        np.savez(path, allow_pickle=False, **answers)


def _pool(target: Domain, test: Domain | None, seed: int) -> list[int]:
    """The target's distinct rows, shuffled."""
    held_out = set(test.digests if test else ())
    if shared := len(held_out.intersection(target.digests)):
        warn(f"{shared} examples are in both the target and the test set; they count as test examples only")
    pool = target.shuffle(target.distinct_rows(leaving_out=held_out), seed)
    if not pool:
        raise InputError(
            "every target example is also in the test set; give a separate test set, or use --truth"
        )
    return pool
