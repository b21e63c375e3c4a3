"""The backbones and source models of the runs. Each is made once, and kept in the cache folder."""

import copy
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import torch
from safetensors.torch import load_model, save_model
from torch import nn

from adapt.active.candidates import Candidates
from adapt.benchmark.runs import Run
from adapt.benchmark.store import benchmark_cache
from adapt.benchmark.suites import SUITES
from adapt.config.params import SMALL_CNN, Params
from adapt.data.domains import Domain, source_classes
from adapt.data.samples import Pixels
from adapt.export.backbone import fp32_graph, int8_graph
from adapt.models.backbones import Backbone, small_cnn
from adapt.models.network import Network
from adapt.models.source import SourceClassifier
from adapt.training.source import FROM_SCRATCH, train_source_model, trained_small_cnn
from adapt.training.task import Source, feature_size
from adapt.utils.once import fingerprint, made_once


def pixels(run: Run, files: Sequence[Path], size: int, device: torch.device) -> Pixels:
    return Pixels(files, size, SUITES[run.suite].flip and run.backbone != SMALL_CNN, device)


def files_of(*domains: Domain) -> list[Path]:
    return [domain.file(row) for domain in domains for row in range(len(domain))]


def class_indices(domain: Domain, device: torch.device) -> torch.Tensor:
    index = {name: number for number, name in enumerate(source_classes(domain))}
    return torch.tensor([index[name] for name in domain.labels or ()], device=device)


@lru_cache(4)
def candidates(name: str, image_size: int | None, precision: str) -> Candidates:
    backbone = {"name": name, "image_size": image_size, "precision": precision}
    return Candidates(
        Params.parse({"data": {"source": "-", "target": "-"}, "backbone": backbone}, name), None, Path(), {}
    )


def backbone_of(run: Run, source: Domain) -> Backbone:
    """The pretrained network or, for the small CNN, one that is trained on the source."""
    if run.backbone != SMALL_CNN:
        return candidates(run.backbone, run.image_size, run.precision).network(run.backbone)
    backbone, cpu = small_cnn(run.image_size), torch.device("cpu")

    def train() -> nn.Module:
        examples = Source(
            pixels(run, files_of(source), backbone.spec.image_size, cpu), class_indices(source, cpu)
        )
        return trained_small_cnn(examples, len(source_classes(source)), backbone.spec.image_size, run.seed)

    _load_or_train(backbone, f"backbones/{_backbone_key(run, source)}", train)
    return backbone


def backbone_graph(run: Run, source: Domain) -> Path:
    return (int8_graph if run.precision == "int8" else fp32_graph)(backbone_of(run, source))


def source_model(run: Run, domain: Domain, source: Source, backbone: nn.Module) -> Network:
    classes = len(source_classes(domain))
    size = feature_size(backbone, source.samples)
    network = Network(copy.deepcopy(backbone), SourceClassifier(size, classes))
    settings = run.model_dump(include={"source_training", "noise_source", "seed"})
    settings["finetune"] = not isinstance(backbone, nn.Identity)
    _load_or_train(
        network,
        f"source-models-v2/{fingerprint(graph_key(run, domain), settings, domain.digests, domain.labels)}",
        lambda: train_source_model(source, classes, run.source_training, run.seed, backbone),
    )
    return network.to(source.labels.device).eval()


def _backbone_key(run: Run, source: Domain) -> str:
    trained_on = (
        (source.digests, source.labels, run.seed, FROM_SCRATCH.model_dump())
        if run.backbone == SMALL_CNN
        else ()
    )
    return fingerprint(run.backbone, run.image_size, *trained_on)


def graph_key(run: Run, source: Domain) -> str:
    return _backbone_key(run, source) + ("-int8" if run.precision == "int8" else "")


def _load_or_train(module: nn.Module, name: str, train: Callable[[], nn.Module]) -> None:
    load_model(
        module,
        made_once(benchmark_cache() / f"{name}.safetensors", lambda path: save_model(train(), str(path))),
    )
