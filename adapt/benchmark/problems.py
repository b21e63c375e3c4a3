"""From a run's settings to the task that its method sees, and the truth that it does not."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from adapt.active.rounds import draw_shots
from adapt.benchmark import networks
from adapt.benchmark.generated import write_generated
from adapt.benchmark.published import published_shots, shfa_domain
from adapt.benchmark.runs import Run
from adapt.benchmark.splits import first_of_each, oracle_answers, split_target
from adapt.benchmark.store import fingerprint, made_once
from adapt.benchmark.suites import SUITES
from adapt.data.catalogue import fetch_domain
from adapt.data.domains import Domain, read_domain, source_classes
from adapt.data.embedding import embed
from adapt.data.rows import UNKNOWN, Rows
from adapt.data.samples import Features, Samples
from adapt.training.optimisation import torch_device
from adapt.training.task import Answer, Source, Task
from serve.errors import InputError
from serve.inference.runtime import Device


class Predictions(NamedTuple):
    """As in `Scores`, for the pool's rows and then the unseen ones."""

    label: Rows
    nearest: Rows
    probability: NDArray[np.floating]


Stage = tuple[list[Answer], Callable[[], Predictions]]
"""The answers so far, and a way to the predictions of the model that was fitted on them."""


@dataclass(frozen=True)
class Problem:
    task: Task
    classes: list[str]
    given: list[Answer]
    answers: Rows
    """What the oracle says of each row of the pool."""
    unseen: Samples
    truth: Rows
    """Of the pool's rows, and then of the unseen ones."""

    def oracle(self, row: int) -> int:
        return int(self.answers[row])


class Problems:
    """Builds each run's problem. It reads and embeds a domain only once."""

    def __init__(self, data: Path | None, device: Device = "auto") -> None:
        self._data = data
        self._device = device
        self._domains: dict[tuple[str, str], Domain] = {}
        self._features: dict[str, Tensor] = {}

    def of(self, run: Run) -> Problem:
        device = torch_device(self._device)
        source_domain, target = self._narrowed(run)
        classes = source_classes(source_domain)
        index = {name: number for number, name in enumerate(classes)}
        truth = np.array([index.get(name, UNKNOWN) for name in target.labels or ()])
        listed = np.isin(target.ids, list(published_shots(run, self._data) if run.published_shots else ()))
        pool, unseen = split_target(run, np.array(target.digests), np.array(target.labels), truth, listed)

        backbone: nn.Module = nn.Identity()
        samples: list[Samples]
        if run.finetune:
            backbone = network = networks.backbone_of(run, source_domain).to(device)
            domains = (source_domain, target.take(pool.tolist()), target.take(unseen.tolist()))
            samples = [networks.pixels(run, domain, network.spec.image_size, device) for domain in domains]
        else:
            graph = networks.backbone_graph(run, source_domain) if target.kind == "images" else None
            ours, theirs = self._vectors(source_domain, graph), self._vectors(target, graph)
            if run.noise_source:
                ours = torch.randn(ours.shape, generator=torch.Generator().manual_seed(run.seed))
            samples = [Features(part.to(device)) for part in (ours.clone(), theirs[pool], theirs[unseen])]
        source = Source(samples[0], networks.class_indices(source_domain, device))
        task = Task(
            len(classes),
            None if run.source_free else source,
            networks.source_model(run, source_domain, source, backbone),
            samples[1],
            backbone=backbone,
            open_set=run.open_set,
            seed=run.seed,
            device=device,
        )

        answers = oracle_answers(run, truth[pool], len(classes))
        if run.published_shots:
            given = [Answer(int(row), int(answers[row]), 0, "given") for row in np.flatnonzero(listed[pool])]
        else:
            given = draw_shots(answers.tolist().__getitem__, len(pool), len(classes), run.shots or 0)
        return Problem(task, classes, given, answers, samples[2], truth[np.concatenate([pool, unseen])])

    def _narrowed(self, run: Run) -> tuple[Domain, Domain]:
        """The source and the target, with only the classes and as many examples as the run asks for."""
        suite = SUITES[run.suite]
        source, target = (
            self._domain(run, kind + name)
            for kind, name in zip(suite.feature_kinds, run.domains, strict=True)
        )
        names = source_classes(source)[: run.classes]
        if run.known and run.known >= len(names):
            raise InputError(f"{run.known} known classes of {len(names)} leave none unknown; lower `known`")
        known = names[: run.known]
        unknown = names[len(known) :][-(suite.unknown or 0) :]
        return _only(source, known, run.per_class), _only(target, known + unknown, run.per_class)

    def _domain(self, run: Run, name: str) -> Domain:
        dataset = SUITES[run.suite].dataset
        key = (dataset, f"{name}-{run.seed}" if dataset == "generated" else name)
        if key in self._domains:
            return self._domains[key]
        if dataset == "shfa":
            return self._domains.setdefault(key, shfa_domain(name, self._data))
        if dataset == "generated":
            path = made_once(f"generated/{key[1]}.npz", lambda path: write_generated(path, name, run.seed))
        elif dataset == "digits" or self._data is None:
            path = fetch_domain(dataset, name)
        else:
            own_folder = self._data / dataset
            path = fetch_domain(dataset, name, own_folder if own_folder.exists() else self._data)
        return self._domains.setdefault(key, read_domain(path, labelled=True))

    def _vectors(self, domain: Domain, graph: Path | None) -> Tensor:
        key = fingerprint(graph, domain.digests)
        if key not in self._features:
            readable, vectors = embed(domain, graph, self._device) if graph else (domain, domain.features())
            if len(readable) < len(domain):
                raise InputError(f"some images in {domain.path} cannot be read; get a whole copy")
            self._features[key] = torch.from_numpy(vectors)
        return self._features[key]


def _only(domain: Domain, classes: list[str], per_class: int | None) -> Domain:
    labels = np.array(domain.labels)
    # By content, because neighbouring files often show one object.
    rows = np.argsort(domain.digests, kind="stable")
    rows = rows[np.isin(labels[rows], classes)]
    return domain.take(np.sort(rows[first_of_each(labels[rows], per_class or len(rows))]).tolist())
