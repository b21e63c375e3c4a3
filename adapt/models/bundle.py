"""The source model on disk: a folder that can be handed to someone who may not have the source data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from adapt.config.params import Preprocessing
from adapt.data.source_model import DESCRIPTION_FILE, Description, describe_source_model, form_of
from adapt.models.backbones import Backbone, load_backbone
from adapt.models.importing import import_classifier
from adapt.models.network import Network
from adapt.models.source import SourceClassifier
from adapt.utils.storage import local_path
from serve.errors import InputError

WEIGHTS_FILE = "classifier.safetensors"
NAMES_FILE = "names.safetensors"


@dataclass(frozen=True)
class Bundle:
    classes: list[str]
    classifier: SourceClassifier
    backbone: Backbone | None
    """None for a model of feature files, and when it was not asked for."""
    columns: Sequence[str] = ()
    names: Mapping[str, Tensor] = field(default_factory=dict)
    """Each class name's vector, the new classes' too, if the backbone reads text."""

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if self.backbone:
            self.backbone.save(folder)
        save_file(self.classifier.state_dict(), folder / WEIGHTS_FILE)
        if self.names:
            save_file(dict(self.names), folder / NAMES_FILE)
        description = Description(
            classes=self.classes,
            input="images" if self.backbone else "features",
            imported=self.classifier.imported,
            from_names=self.classifier.from_names,
            columns=list(self.columns),
        )
        (folder / DESCRIPTION_FILE).write_text(description.model_dump_json(indent=2), encoding="utf-8")

    @classmethod
    def load(
        cls,
        name: str,
        with_backbone: bool = True,
        listed: Sequence[str] = (),
        architecture: str | None = None,
        preprocessing: Preprocessing | None = None,
    ) -> Self:
        """From a folder that `save` wrote, or from a user's own classifier, which the rest describes."""
        description, folder = describe_source_model(name, listed), local_path(name)
        if form_of(folder) != "bundle":
            parts = import_classifier(
                folder, len(description.classes), architecture, preprocessing or Preprocessing()
            )
            return cls(description.classes, *parts)
        if architecture or preprocessing not in (None, Preprocessing()):
            raise InputError(
                f"the source model {folder} has its own architecture and preprocessing; leave them out"
            )
        try:
            weights = load_file(folder / WEIGHTS_FILE)
            classes, features = weights["class_means"].shape
            classifier = SourceClassifier(features, classes, description.imported, description.from_names)
            # Older models lack these two, which then stay zero.
            classifier.load_state_dict({"probe": classifier.probe, "scatter": classifier.scatter} | weights)
            names = load_file(folder / NAMES_FILE) if (folder / NAMES_FILE).exists() else {}
            backbone = load_backbone(folder) if with_backbone and description.input == "images" else None
        except (OSError, SafetensorError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"the source model {folder} is not whole; copy it again ({error})") from None
        if classes != len(description.classes):
            raise InputError(
                f"the source model {folder} has {classes} outputs but {len(description.classes)} classes in "
                f"{DESCRIPTION_FILE}; name each output there, and add others as data.new_classes"
            )
        return cls(description.classes, classifier, backbone, description.columns, names)

    def network(self, classes: list[str]) -> Network:
        """The model, with its outputs in the order of `classes`, which may hold more than its own."""
        classifier = self.classifier.widened([classes.index(name) for name in self.classes], len(classes))
        return Network(self.backbone or nn.Identity(), classifier).eval()
