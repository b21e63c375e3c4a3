"""Trains the source model, or takes over the one that the user gave."""

from adapt.active.checks import unlabelled_classes
from adapt.active.examples import Examples, PoolIndex
from adapt.active.preparation import Preparation
from adapt.config.params import Params
from adapt.workspace.answers import AnswerStore
from adapt.workspace.root import Workspace


def run(params: Params) -> None:
    workspace = Workspace()
    examples = Examples.of(workspace)
    preparation = Preparation(params, workspace.pulled(), workspace, workspace)
    labels = PoolIndex(examples, params.seed).match(AnswerStore(workspace).read(examples.classes))
    preparation.check_method(examples, unlabelled_classes(params, examples, labels.values()))
    preparation.source_model(examples)
