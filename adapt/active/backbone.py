"""Exporting a backbone, and choosing between int8 and fp32."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import torch

from adapt.active.candidates import graph_of, wants_int8
from adapt.config.params import CANDIDATES, SIGLIP, Params
from adapt.data.domains import Domain, source_classes
from adapt.data.embedding import embed, seconds_to_embed
from adapt.data.inputs import Inputs
from adapt.export.agreement import AGREEMENT_FILE, Agreement, Classifier, Features, nearest_class_mean
from adapt.models.backbones import Backbone
from adapt.models.source import SourceClassifier
from adapt.utils.console import say, warn
from adapt.workspace import layout
from serve.errors import InputError

FIRST_CHECKED, CHECKED_IMAGES = 48, 256
"""The rest are checked only if the first leave a doubt."""
SOURCE_SAMPLE = 256
STAND_INS = 8
SECONDS_WORTH_SAYING = 20

Reader = SourceClassifier | torch.Tensor | None
"""What labels the int8 check's images where there is no source: a source model, or the names' vectors."""


def write_graph(
    folder: Path, params: Params, backbone: Backbone, inputs: Inputs, reader: Reader = None
) -> None:
    """The graph that embeds and serves. It is settled first, so that a model is fitted on its features."""
    exact = graph_of(backbone, int8=False)
    is_imported = isinstance(reader, SourceClassifier) and reader.imported
    graph = graph_of(backbone, int8=True) if wants_int8(params, backbone, is_imported) else exact
    sample = inputs.target.take(_shuffled(inputs.target)[:CHECKED_IMAGES])
    first = sample.take(range(min(len(sample), FIRST_CHECKED)))
    domains = [domain for domain in (inputs.source, inputs.target, inputs.test) if domain]
    if not params.cluster:
        device = params.device if graph == exact else "cpu"
        checking = 0 if graph == exact else seconds_to_embed([first], exact, device)
        has_quicker = backbone.spec.name == SIGLIP and params.candidates == CANDIDATES["auto"]
        _announce(
            checking + seconds_to_embed(domains, graph, device), has_quicker and not params.data.classes
        )
    if graph != exact:
        for part in (first, sample):
            readable, fp32 = embed(part, exact, "cpu")
            _, int8 = embed(readable, graph, "cpu")
            agreement = Agreement.of(_classifier(inputs.source, graph, reader, fp32), fp32, int8)
            if agreement.is_clear:
                break
        if _is_accepted(agreement, params):
            folder.mkdir(parents=True, exist_ok=True)
            np.savez(folder / AGREEMENT_FILE, allow_pickle=False, fp32=fp32, int8=int8)
        else:
            graph = exact
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(graph, folder / layout.BACKBONE_GRAPH)


def few_of_each_class(source: Domain) -> Domain:
    """About SOURCE_SAMPLE in all, and at least one of each."""
    assert source.labels is not None
    each, taken, rows = max(1, SOURCE_SAMPLE // len(source_classes(source))), Counter[str](), []
    for row in source.shuffle(range(len(source)), seed=0):
        taken[source.labels[row]] += 1
        if taken[source.labels[row]] <= each:
            rows.append(row)
    return source.take(rows)


def _announce(seconds: float, has_quicker: bool) -> None:
    if seconds < SECONDS_WORTH_SAYING:
        return
    minutes = max(1, round(seconds / 60))
    span = f"{minutes / 60:.1f} hours" if minutes > 100 else f"{minutes} minute{'s' * (minutes > 1)}"
    quicker = " `backbone.name: fast` is over twice as quick." if has_quicker else ""
    say(f"Embedding the images will take about {span}. It is done once, and resumes if you stop it.{quicker}")


def _is_accepted(agreement: Agreement, params: Params) -> bool:
    if agreement.is_enough:
        say(f"The backbone runs in int8: {agreement}.")
    elif params.backbone.precision == "int8":
        raise InputError(f"int8 is too rough for this backbone: {agreement}. Set backbone.precision to auto")
    else:
        warn(f"the backbone stays in fp32, which is slower: {agreement}")
    return agreement.is_enough


def _classifier(source: Domain | None, graph: Path, reader: Reader, checked: Features) -> Classifier:
    if source:
        sample, features = embed(few_of_each_class(source), graph, "cpu")
        return nearest_class_mean(features, np.array(sample.labels))
    if isinstance(reader, SourceClassifier):
        return lambda features: reader(torch.from_numpy(features)).probabilities.argmax(dim=1).numpy()
    # With no class to go by, a few of the images stand in for classes.
    means = checked[:STAND_INS] if reader is None else reader.numpy()
    return nearest_class_mean(means, np.arange(len(means)))


def _shuffled(domain: Domain) -> list[int]:
    """In an order that follows from the images' content alone."""
    return domain.shuffle(domain.distinct_rows(), seed=0)
