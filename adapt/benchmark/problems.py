"""From a run's settings to the task that its method sees, and the truth that it does not."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from adapt.active.algorithm import Fitted
from adapt.active.choosing import Choosing
from adapt.active.rounds import draw_shots
from adapt.active.tuning import features_of, tuned_model
from adapt.benchmark import networks
from adapt.benchmark.generated import write_generated
from adapt.benchmark.local_data import field_domain, published_shots, shfa_domain
from adapt.benchmark.runs import Run
from adapt.benchmark.splits import first_of_each, oracle_answers, split_target
from adapt.benchmark.store import benchmark_cache
from adapt.benchmark.suites import SUITES
from adapt.config.params import SMALL_CNN
from adapt.data.catalogue import fetch_domain
from adapt.data.domains import Domain, read_domain, source_classes
from adapt.data.embedding import embed
from adapt.data.inputs import Inputs
from adapt.data.rows import UNKNOWN, Rows
from adapt.data.samples import Features, Samples
from adapt.export import BACKBONE_GRAPH
from adapt.models.class_names import encode_classes, in_order
from adapt.training.optimisation import torch_device
from adapt.training.source import named_source_model
from adapt.training.task import Answer, Source, Task
from adapt.utils.names import UNKNOWN_NAME
from adapt.utils.once import fingerprint, made_once
from serve.errors import InputError
from serve.inference.runtime import Device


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
    tune: Callable[[Task], tuple[Fitted, "Problem"] | None] | None = None
    """For `auto` with `finetune`: the tuned model, and the problem on its features."""

    def oracle(self, row: int) -> int:
        return int(self.answers[row])


class Problems:
    """Builds each run's problem. It reads and embeds a domain only once."""

    def __init__(self, data: Path | None, device: Device = "auto") -> None:
        self._data = data
        self._device = device
        self._domains: dict[tuple[str, str], Domain] = {}
        self._graphs: dict[str, Path] = {}
        self._features: dict[str, Tensor] = {}

    def of(self, run: Run) -> Problem:
        device = torch_device(self._device)
        source_domain, *targets = self._narrowed(run)
        classes = source_classes(source_domain)
        index = {name: number for number, name in enumerate(classes)}
        ids, digests, names = (
            np.concatenate([getattr(target, column) for target in targets])
            for column in ("ids", "digests", "labels")
        )
        truth = np.array([index.get(name, UNKNOWN) for name in names])
        listed = np.isin(ids, list(published_shots(run, self._data) if run.published_shots else ()))
        pool, unseen = split_target(
            run, digests, names, truth, listed, np.arange(len(ids)) >= len(targets[0])
        )

        answers = oracle_answers(run, truth[pool], len(classes))
        if run.published_shots:
            given = [Answer(int(row), int(answers[row]), 0, "given") for row in np.flatnonzero(listed[pool])]
        else:
            given = draw_shots(answers.tolist().__getitem__, len(pool), len(classes), run.shots or 0)
        pool_domain = targets[0].take(pool.tolist())
        if source_domain.kind == "images" and len(run.params().candidates) > 1 and not run.shots:
            name, given = _chosen(run, source_domain, pool_domain, answers)
            run = run.model_copy(update={"backbone": name})
        elif source_domain.kind == "images":
            run = run.model_copy(update={"backbone": run.params().candidates[0]})

        backbone: nn.Module = nn.Identity()
        samples: list[Samples]
        if run.params().tunes_every_fit:
            backbone = network = networks.backbone_of(run, source_domain).to(device)
            files = networks.files_of(*targets)
            parts = (
                networks.files_of(source_domain),
                *([files[row] for row in rows] for rows in (pool, unseen)),
            )
            samples = [networks.pixels(run, part, network.spec.image_size, device) for part in parts]
        else:
            graph = self._graph(run, source_domain) if source_domain.kind == "images" else None
            ours = self._vectors(source_domain, graph)
            theirs = torch.cat([self._vectors(target, graph) for target in targets])
            if run.noise_source:
                ours = torch.randn(ours.shape, generator=torch.Generator().manual_seed(run.seed))
            samples = [Features(part.to(device)) for part in (ours.clone(), theirs[pool], theirs[unseen])]
        source = Source(samples[0], networks.class_indices(source_domain, device))
        texts = _names(run, source_domain, device)
        if run.names == "alone" and texts is None:
            raise InputError(f"`names: alone` needs a backbone that reads text, and {run.backbone} does not")
        task = Task(
            len(classes),
            None if run.source_free or run.names == "alone" else source,
            named_source_model(texts, run.seed)
            if run.names == "alone" and texts is not None
            else networks.source_model(run, source_domain, source, backbone),
            samples[1],
            backbone=backbone,
            open_set=run.open_set,
            seed=run.seed,
            device=device,
            names=texts,
        )
        problem = Problem(task, classes, given, answers, samples[2], truth[np.concatenate([pool, unseen])])
        if not run.params().tunes_at_the_end:
            return problem
        inputs = Inputs(classes, source_domain, pool_domain, None, {})
        return replace(problem, tune=partial(_tuned, run, problem, inputs, targets, unseen))

    def _narrowed(self, run: Run) -> list[Domain]:
        """The source, the target and any test set, with the classes and examples that the run asks for."""
        suite = SUITES[run.suite]
        domains = run.domains if run.protocol == "held-out" else run.domains[:2]
        source, *targets = (
            self._domain(run, suite.feature_kinds[at > 0] + name) for at, name in enumerate(domains)
        )
        names = source_classes(source)[: run.classes]
        if run.known and run.known >= len(names):
            raise InputError(f"{run.known} known classes of {len(names)} leave none unknown; lower `known`")
        withheld = names[suite.withheld - 1 :: suite.withheld] if suite.withheld else []
        known = [name for name in names[: run.known] if name not in withheld]
        unknown = [name for name in names if name not in known][-(suite.unknown or 0) :]
        if suite.open:
            unknown += sorted(set(targets[0].labels or ()) - set(source.labels or ()))
        kept = [_only(target, known + unknown, run.per_class) for target in targets]
        return [_only(source, known, run.per_class), *kept]

    def _domain(self, run: Run, name: str) -> Domain:
        dataset = SUITES[run.suite].dataset
        key = (dataset, f"{name}-{run.seed}" if dataset == "generated" else name + run.feature_files)
        if key in self._domains:
            return self._domains[key]
        if SUITES[run.suite].field:
            return self._domains.setdefault(key, field_domain(run, name, self._data))
        if dataset == "shfa":
            return self._domains.setdefault(key, shfa_domain(name, self._data))
        if dataset == "generated":
            path = made_once(
                benchmark_cache() / f"generated/{key[1]}.npz",
                lambda path: write_generated(path, name, run.seed),
            )
        elif dataset == "digits" or self._data is None:
            path = fetch_domain(dataset, name)
        else:
            own_folder = self._data / dataset
            path = fetch_domain(dataset, name, own_folder if own_folder.exists() else self._data)
        return self._domains.setdefault(key, read_domain(path, labelled=True))

    def _graph(self, run: Run, source: Domain) -> Path:
        if (key := networks.graph_key(run, source)) not in self._graphs:
            self._graphs[key] = networks.backbone_graph(run, source)
        return self._graphs[key]

    def _vectors(self, domain: Domain, graph: Path | None) -> Tensor:
        key = fingerprint(graph, domain.digests)
        if key not in self._features:
            readable, vectors = embed(domain, graph, self._device) if graph else (domain, domain.features())
            if len(readable) < len(domain):
                raise InputError(f"some images in {domain.path} cannot be read; get a whole copy")
            self._features[key] = torch.from_numpy(vectors)
        return self._features[key]


def _chosen(run: Run, source: Domain, pool: Domain, answers: Rows) -> tuple[str, list[Answer]]:
    """The backbone that a simulated workspace ends with, and the answers that it had by then."""
    classes = source_classes(source)
    spellings = [*classes, UNKNOWN_NAME]
    truth = {name: spellings[answer] for name, answer in zip(pool.ids, answers, strict=True)}
    inputs = Inputs(classes, source, pool.model_copy(update={"labels": None}), None, truth)
    candidates = networks.candidates(run.backbone, run.image_size, run.precision)
    choice = Choosing(run.params(), inputs, candidates).choose([])
    rows = {name: at for at, name in enumerate(pool.ids)}
    asked = ((rows[label.id], label) for label in choice.simulated)
    return choice.name, [Answer(row, int(answers[row]), label.round, label.kind) for row, label in asked]


def _tuned(
    run: Run, problem: Problem, inputs: Inputs, targets: list[Domain], unseen: Rows, task: Task
) -> tuple[Fitted, Problem] | None:
    params, backbone = run.params(), networks.backbone_of(run, cast(Domain, inputs.source))
    with TemporaryDirectory() as folder:
        if (tuned := tuned_model(params, task, backbone, inputs, Path(folder))) is None:
            return None
        features = partial(features_of, graph=Path(folder) / BACKBONE_GRAPH, params=params)
        others = torch.cat(list(map(features, targets)))[unseen]
    return tuned.model, replace(problem, task=tuned.task, unseen=Features(others.to(task.device)))


def _names(run: Run, source: Domain, device: torch.device) -> Tensor | None:
    if source.kind != "images" or run.backbone == SMALL_CNN:
        return None
    classes = source_classes(source)
    if run.names == "codes":
        classes = [f"c{number:03}" for number in range(len(classes))]
    spec = networks.backbone_of(run, source).spec
    return in_order(encode_classes(spec, dict.fromkeys(classes, "")), classes, device)


def _only(domain: Domain, classes: list[str], per_class: int | None) -> Domain:
    labels = np.array(domain.labels)
    # By content, because neighbouring files often show one object.
    rows = np.argsort(domain.digests, kind="stable")
    rows = rows[np.isin(labels[rows], classes)]
    return domain.take(np.sort(rows[first_of_each(labels[rows], per_class or len(rows))]).tolist())
