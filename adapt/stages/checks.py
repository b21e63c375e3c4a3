"""Whether the chosen method can work on the workspace's data, decided before anything is trained."""

from adapt.active.algorithm import Algorithm
from adapt.config.params import Params
from adapt.data.domains import source_classes
from adapt.data.labels import match_labels, read_labels
from adapt.data.source_model import describe_source_model
from adapt.methods.needs import Situation, check_needs
from adapt.models.bundle import Bundle
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.errors import InputError


def check_method(params: Params) -> Situation:
    classes, source, target = Workspace().classes(), Workspace().embedded("source"), Workspace().target()
    on_features, model = target.domain.kind == "features", str(params.data.source_model)
    if params.backbone.finetune and on_features:
        raise InputError("feature files have no backbone to fine-tune; set backbone.finetune to false")
    source_size = target_size = target.features.shape[1]
    if on_features:
        source_size = source.features.shape[1] if source else Bundle.load(model).classifier.feature_size
    known = source_classes(source.domain) if source else describe_source_model(model).classes
    answers = match_labels(read_labels(layout.LABELS), target.domain, classes)
    test = Workspace().manifest("test")
    held_out = set(test.digests if test else ())
    usable = (answer for row, answer in answers.items() if target.domain.digests[row] not in held_out)
    labelled = {answer.label for answer in usable if answer.kind != "audit"}
    if params.query.shots:
        labelled.update(Workspace().truth().values())
    situation = Situation(
        has_source_data=source is not None,
        source_size=source_size,
        target_size=target_size,
        unlabelled_classes=[name for name in classes if name not in labelled],
        new_classes=[name for name in classes if name not in known],
        finetune=params.backbone.finetune,
        known_loss=params.open_set.known_loss is not None,
    )
    check_needs(params.method.name, Algorithm.of(params.method).method, situation)
    return situation
