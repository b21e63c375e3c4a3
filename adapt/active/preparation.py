"""The work before the first round: the backbone, the features and the source model.

The stages write its results into their workspace, and a `Learner` into a scratch folder with the same layout.
"""

import filecmp
import shutil
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from torch import Tensor

from adapt.active.backbone import Reader, write_graph
from adapt.active.candidates import Candidates
from adapt.active.checks import check_method, situation_of
from adapt.active.choosing import Choosing
from adapt.active.examples import Examples, PoolIndex, TrainingInputs
from adapt.active.own_model import SHOWN_IMAGES, labelled_by, load_given
from adapt.config.params import Params
from adapt.data.domains import Domain, source_classes
from adapt.data.embedded import Embedded
from adapt.data.inputs import Inputs
from adapt.data.labels import Label
from adapt.models.backbones import Backbone, load_backbone
from adapt.models.bundle import Bundle
from adapt.models.class_names import encode_classes, in_order
from adapt.models.source import SourceClassifier
from adapt.training.optimisation import seeded, torch_device
from adapt.training.source import named_source_model, train_source_model
from adapt.utils.names import first_few
from adapt.utils.once import fingerprint
from adapt.workspace import fingerprints, layout
from adapt.workspace.backbone_lock import BackboneLock
from adapt.workspace.choice import Choice
from adapt.workspace.features import embedded
from adapt.workspace.layout import KEY_FILE
from adapt.workspace.root import Workspace, write_nothing
from serve.errors import InputError, ParameterError
from serve.utils.files import write_whole


class Preparation:
    def __init__(self, params: Params, inputs: Inputs, home: Workspace, output: Workspace) -> None:
        """`params` belong to `home`. What either folder holds for the same inputs is not made again."""
        self._params, self._inputs, self._home, self._output = params, inputs, home, output
        self._weights = fingerprints.weights(params, home.data_root)
        self._candidates = Candidates(params, inputs.source, home.data_root, BackboneLock.of(home).revisions)

    def choice(self, labels: Sequence[Label], earlier: Choice | None) -> Choice:
        """A person's answers go on from the `earlier` choice. A simulation starts afresh."""
        params, inputs = self._params, self._inputs
        if len(params.candidates) == 1 or inputs.target.kind == "features":
            return Choice(name=params.candidates[0])
        return Choosing(params, inputs, self._candidates).choose(labels, None if inputs.truth else earlier)

    def backbone(self, choice: Choice) -> None:
        params = self._params
        self._make(
            layout.BACKBONE,
            (
                params.backbone.model_dump(exclude={"flip"}),
                self._weights,
                torch_device(params.device).type,
                self._inputs.target.kind,
                choice.outcome,
            ),
            lambda folder: self._write_backbone(folder, choice.outcome),
        )

    def examples(self, target: Domain, test: Domain | None) -> Examples:
        """After the backbone: the features of the source and of these two, and the source model."""
        inputs, params, output = self._inputs, self._params, self._output
        examples = Examples(
            inputs.classes,
            embedded(inputs.source, "source", params, output) if inputs.source else None,
            embedded(target, "target", params, output),
            embedded(test, "test", params, output) if test else None,
            inputs.truth,
        )
        self.check_method(examples)
        self.source_model(examples)
        return examples

    def check_method(self, examples: Examples, unlabelled: Collection[str] = ()) -> None:
        """The source model does not depend on the method, but would be wasted on one that cannot work."""
        situation = situation_of(self._params, examples, self._given_model)
        check_method(self._params, replace(situation, unlabelled_classes=unlabelled))

    def source_model(self, examples: Examples) -> None:
        params, listed, source = self._params, self._inputs.source, examples.source
        shown = None
        if params.replaces_backbone:
            count = min(max(SHOWN_IMAGES, 8 * len(examples.classes)), params.query.sample)
            shown = examples.target.take(PoolIndex(examples, params.seed).target_rows[:count])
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
                self._inputs.described(),
                shown and shown.domain.digests,
                params.data.renamed,
            ),
            lambda folder: self._with_names(self._trained(source, shown)).save(folder),
        )
        for file in (self._output / layout.SOURCE_MODEL).glob("*.safetensors"):
            _link_if_equal(file, self._output / layout.BACKBONE / file.name)

    @property
    def _given_model(self) -> Path | None:
        name = self._params.data.source_model
        return fingerprints.weights_path(name, self._home.data_root) if name else None

    def _write_backbone(self, folder: Path, choice: Choice) -> None:
        if self._inputs.target.kind == "features":
            write_nothing(folder)
            return
        reader: Reader = None
        if self._params.has_own_backbone:
            bundle = load_given(self._params, self._home.data_root)
            backbone, reader = cast(Backbone, bundle.backbone), bundle.classifier
        else:
            backbone = self._candidates.network(choice.name)
            reader = None if self._inputs.source or self._given_model else self._names(backbone)
        write_graph(folder, self._params, backbone, self._inputs, reader)
        backbone.save(folder)
        if len(self._params.candidates) > 1:
            write_whole(folder / layout.CHOICE.name, choice.model_dump_json())

    def _names(self, backbone: Backbone) -> Tensor:
        vectors = encode_classes(backbone.spec, self._inputs.described())
        if (names := in_order(vectors, self._inputs.classes, torch_device("cpu"))) is None:
            raise ParameterError(
                f"the backbone {backbone.spec.name} reads no text, so names alone cannot start a model; "
                "give a source, or set backbone.name to auto and leave backbone.image_size empty"
            )
        return names

    def _with_names(self, bundle: Bundle) -> Bundle:
        """A given source model keeps its own, so that it opens without a download."""
        described = self._inputs.described()
        kept = {name: vector for name, vector in bundle.names.items() if described.get(name) == ""}
        lacking = {name: text for name, text in described.items() if name not in kept}
        encoded = encode_classes(bundle.backbone.spec, lacking) if bundle.backbone else {}
        return replace(bundle, names=kept | encoded)

    def _trained(self, source: Embedded | None, shown: Embedded | None) -> Bundle:
        params, device = self._params, torch_device(self._params.device)
        if params.has_own_backbone:
            return load_given(params, self._home.data_root)
        has_images = self._inputs.target.kind == "images"
        backbone = load_backbone(self._output / layout.BACKBONE).to(device) if has_images else None
        if shown:
            given = load_given(params, self._home.data_root)
            labelled = labelled_by(given, shown, params, self._output / layout.OWN_MODEL)
            network = train_source_model(labelled, len(given.classes), params.source_training, params.seed)
            return Bundle(given.classes, cast(SourceClassifier, network.classifier), backbone)
        if source is None:
            network = named_source_model(self._names(cast(Backbone, backbone)), params.seed)
            return Bundle(self._inputs.classes, cast(SourceClassifier, network.classifier), backbone)
        classes, tuned = source_classes(source.domain), backbone if params.tunes_every_fit else None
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
        if made != stored and _key_in(stored) == key:
            shutil.rmtree(made, ignore_errors=True)
            # The key comes last, so that a copy which was cut short is not taken for a whole one.
            shutil.copytree(
                stored, made, ignore=shutil.ignore_patterns(KEY_FILE), copy_function=_link_or_copy
            )
            write_whole(made / KEY_FILE, key)
        elif made == stored or _key_in(made) != key:
            shutil.rmtree(made, ignore_errors=True)
            with seeded(0):  # Building a network draws random numbers, even if its weights are then loaded.
                write(made)
            write_whole(made / KEY_FILE, key)


def _key_in(folder: Path) -> str | None:
    return (folder / KEY_FILE).read_text() if (folder / KEY_FILE).is_file() else None


def _link_or_copy(original: str, copy: str) -> None:
    """These files are replaced whole, and never edited."""
    try:
        Path(copy).hardlink_to(original)
    except OSError:
        shutil.copyfile(original, copy)


def _link_if_equal(copy: Path, original: Path) -> None:
    """Saves the space of a frozen backbone's weights. DVC does not link a file that its cache has already."""
    with suppress(OSError):  # There is no original, or the file system has no links.
        if not copy.samefile(original) and filecmp.cmp(copy, original, shallow=False):
            (link := copy.with_suffix(".link")).hardlink_to(original)
            link.replace(copy)
