"""Whether the chosen method can work on the data, decided before anything is trained."""

from collections.abc import Collection, Iterable
from pathlib import Path

from adapt.active.algorithm import Algorithm
from adapt.active.examples import Examples
from adapt.config.params import Params
from adapt.data.domains import source_classes
from adapt.data.labels import Label
from adapt.data.source_model import describe_source_model
from adapt.methods.needs import Situation, check_needs
from adapt.models.bundle import Bundle
from adapt.training.optimisation import seeded
from adapt.utils.names import Renaming, fold
from serve.errors import ParameterError


def situation_of(params: Params, examples: Examples, source_model: Path | None) -> Situation:
    """`source_model` is read only where there is no source data. Class names alone have neither."""
    source, on_features = examples.source, examples.target.domain.kind == "features"
    if params.backbone.finetune and on_features:
        raise ParameterError("feature files have no backbone to fine-tune; set backbone.finetune to false")
    source_size = target_size = examples.target.features.shape[1]
    if on_features and source:
        source_size = source.features.shape[1]
    elif on_features:
        with seeded(0):
            source_size = Bundle.load(str(source_model)).classifier.feature_size
    known = source_classes(source.domain) if source else examples.classes
    if source_model and not source:
        listed = [name for name in examples.classes if fold(name) not in map(fold, params.data.new_classes)]
        known = Renaming(params.data.renamed).classes(
            describe_source_model(str(source_model), listed).classes
        )
    return Situation(
        has_source_data=source is not None,
        source_size=source_size,
        target_size=target_size,
        new_classes=[name for name in examples.classes if name not in known],
        finetune=params.tunes_every_fit,
        known_loss=params.open_set.known_loss is not None,
    )


def check_method(params: Params, situation: Situation) -> None:
    check_needs(params.method.name, Algorithm.of(params.method).method, situation)


def unlabelled_classes(params: Params, examples: Examples, labels: Iterable[Label]) -> Collection[str]:
    """Those that no training label has. `labels` are the pool's."""
    labelled = {label.label for label in labels if label.kind != "audit"}
    labelled.update(examples.truth.values() if params.query.shots else ())
    return [name for name in examples.classes if name not in labelled]
