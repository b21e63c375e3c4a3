"""The work before the first round, which does not depend on the answers: features and the source model.

The stages write its results into their workspace, and a `Learner` into a scratch folder with the same layout.
"""

import shutil
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import cast

from adapt.active.backbone import write_backbone
from adapt.active.checks import check_method, situation_of
from adapt.active.examples import Examples, TrainingInputs
from adapt.config.params import Params
from adapt.data.domains import Domain, source_classes
from adapt.data.embedded import Embedded
from adapt.models.backbones import Backbone, load_backbone
from adapt.models.bundle import Bundle
from adapt.models.source import SourceClassifier
from adapt.training.optimisation import seeded, torch_device
from adapt.training.source import train_source_model
from adapt.utils.names import first_few
from adapt.utils.once import fingerprint
from adapt.workspace import fingerprints, layout
from adapt.workspace.layout import KEY_FILE
from adapt.workspace.root import Workspace
from serve.errors import InputError
from serve.utils.files import write_whole


class Preparation:
    def __init__(self, params: Params, home: Workspace, output: Workspace) -> None:
        """`params` belong to `home`. What it holds for the same inputs is copied, and not made again."""
        self._params, self._home, self._output = params, home, output

    def backbone(self, source: Domain | None, target: Domain) -> None:
        params, root = self._params, self._home.data_root
        revision = fingerprints.pinned_revisions(self._home).get(params.backbone.name)
        self._make(
            layout.BACKBONE,
            (
                params.backbone.model_dump(exclude={"flip"}),
                fingerprints.weights(params, root),
                torch_device(params.device).type,
                target.kind,
            ),
            lambda folder: write_backbone(folder, params, root, source, target, revision),
        )

    def check_method(self, examples: Examples, unlabelled: Collection[str] = ()) -> None:
        """The source model does not depend on the method, but would be wasted on one that cannot work."""
        model = fingerprints.weights_path(self._params, self._home.data_root)
        check_method(
            self._params, replace(situation_of(self._params, examples, model), unlabelled_classes=unlabelled)
        )

    def source_model(self, listed: Domain | None, source: Embedded | None) -> None:
        """`listed` also holds the source's images that could not be read."""
        params = self._params
        if listed and source and (lost := set(source_classes(listed)) - set(source_classes(source.domain))):
            raise InputError(
                f"no image of the source class {first_few(sorted(lost))} could be read; "
                "fix or remove its folder"
            )
        self._make(
            layout.SOURCE_MODEL,
            (
                (self._output / layout.BACKBONE / KEY_FILE).read_text(),
                params.model_dump(include={"seed": True, "source_training": True, "backbone": {"flip"}}),
                source and source.domain.model_dump(include={"digests", "labels", "columns"}),
            ),
            lambda folder: self._trained(source).save(folder),
        )

    def _trained(self, source: Embedded | None) -> Bundle:
        params = self._params
        if source is None:
            return Bundle.load(str(fingerprints.weights_path(params, self._home.data_root)))
        classes, device = source_classes(source.domain), torch_device(params.device)
        has_images = source.domain.kind == "images"
        backbone = load_backbone(self._output / layout.BACKBONE).to(device) if has_images else None
        tuned = backbone if params.backbone.finetune else None
        inputs = TrainingInputs(device, tuned.spec.image_size if tuned else None, params.backbone.flip)
        examples = inputs.source(source, classes, params.seed)
        network = train_source_model(examples, len(classes), params.source_training, params.seed, tuned)
        if not all(weights.isfinite().all() for weights in network.state_dict().values()):
            raise InputError("training on the source diverged; lower source_training.learning_rate")
        backbone = cast(Backbone, network.backbone) if tuned else backbone
        return Bundle(classes, cast(SourceClassifier, network.classifier), backbone, source.domain.columns)

    def _make(self, folder: Path, inputs: object, write: Callable[[Path], None]) -> None:
        key = fingerprint(fingerprints.code(), inputs)
        stored, made = self._home / folder, self._output / folder
        shutil.rmtree(made, ignore_errors=True)
        if (stored / KEY_FILE).is_file() and (stored / KEY_FILE).read_text() == key:
            shutil.copytree(stored, made)
        else:
            with seeded(0):  # Building a network draws random numbers, even if its weights are then loaded.
                write(made)
            write_whole(made / KEY_FILE, key)
