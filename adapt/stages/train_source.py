"""Trains the source model, or takes over the one that the user gave."""

from typing import cast

from adapt.active.pool import Sampler
from adapt.config.params import Params
from adapt.data.domains import source_classes
from adapt.models.backbones import Backbone, load_backbone
from adapt.models.bundle import Bundle
from adapt.models.source import SourceClassifier
from adapt.stages.checks import check_method
from adapt.training.optimisation import torch_device
from adapt.training.source import train_source_model
from adapt.utils.names import first_few
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.errors import InputError


def run(params: Params) -> None:
    # The source model does not depend on the method, but would be wasted on one that cannot work.
    check_method(params)
    source = Workspace().embedded("source")
    if source is None:
        Bundle.load(str(params.data.source_model)).save(layout.SOURCE_MODEL)
        return
    classes, device = source_classes(source.domain), torch_device(params.device)
    listed = Workspace().manifest("source") or source.domain
    if lost := sorted(set(source_classes(listed)) - set(classes)):
        raise InputError(
            f"no image of the source class {first_few(lost)} could be read; mend or remove its folder"
        )
    backbone = load_backbone(layout.BACKBONE).to(device) if source.domain.kind == "images" else None
    trained = backbone if params.backbone.finetune else None
    sampler = Sampler(device, trained.spec.image_size if trained else None, params.backbone.flip)
    examples = sampler.source(source, classes, params.seed)
    network = train_source_model(examples, len(classes), params.source_training, params.seed, trained)
    if not all(weights.isfinite().all() for weights in network.state_dict().values()):
        raise InputError("training on the source diverged; lower source_training.learning_rate")
    backbone = cast(Backbone, network.backbone) if trained else backbone
    Bundle(classes, cast(SourceClassifier, network.classifier), backbone).save(layout.SOURCE_MODEL)
