"""A run: one method on one task with one seed, and the settings that decide its result."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from adapt.active.algorithm import Algorithm
from adapt.benchmark.peers import PEER_STRATEGIES, PEERS
from adapt.benchmark.suites import ARROW, SUITES
from adapt.config.base import Settings
from adapt.config.params import (
    MethodChoice,
    OpenSet,
    Options,
    Params,
    QuerySettings,
    SourceTraining,
)
from adapt.methods import METHODS
from adapt.query import STRATEGIES
from adapt.utils.names import suggestion

EVERY_LABEL = 10**9
"""What `budget: all` stands for."""


def spelling(text: str, names: Collection[str], kind: str) -> str:
    """The one of `names` that `text` means. It raises `ValueError`."""
    name = text.strip().lower().replace("_", "-").replace(" ", "-")
    if name not in names:
        raise ValueError(f"{text!r} is not {kind}. {suggestion(text, names)}")
    return name


def one_of(names: Collection[str], kind: str) -> AfterValidator:
    return AfterValidator(lambda text: spelling(text, names, kind))


class Setup(Settings, frozen=True):
    """What a study can set for a run. docs/benchmarks/README.md explains every key.

    A stored run is found by the settings that differ from these defaults, so a default must never change.
    """

    suite: Annotated[str, one_of(SUITES, "a suite")] = "office31"
    backbone: str = "facebook/dinov2-small"
    image_size: int | None = Field(None, ge=8, le=1024)
    precision: Literal["fp32", "int8"] = "fp32"
    finetune: bool = False
    source_training: SourceTraining = SourceTraining()
    classes: int | None = Field(None, ge=2)
    known: int | None = Field(None, ge=2)
    per_class: int | None = Field(None, ge=1)

    method: Annotated[str, one_of([*METHODS, *PEERS], "a method")] = "auto"
    options: Options = Field({})
    strategy: Annotated[str, one_of([*STRATEGIES, "drop-query"], "a query strategy")] | None = None
    open_set: OpenSet = OpenSet()
    budget: Annotated[float, BeforeValidator(lambda value: EVERY_LABEL if value == "all" else value)] = Field(
        0.05, ge=0
    )
    rounds: int = Field(5, ge=1)
    shots: int | None = Field(None, ge=1)
    audit: int = Field(0, ge=0)

    source_free: bool = False
    names: Literal["given", "codes", "alone"] = "given"
    noise_source: bool = False
    unknown_share: float | None = Field(None, ge=0, lt=1)
    late_unknowns: bool = False
    imbalance: float = Field(1, ge=1)
    missing_classes: float = Field(0, ge=0, lt=1)
    wrong_answers: float = Field(0, ge=0, le=1)
    pool_size: int | None = Field(None, ge=2)


class Run(Setup, frozen=True):
    task: str
    seed: int
    protocol: Literal["rest", "held-out"]
    published_shots: bool = False
    feature_files: str = ""
    """Their digest, if a field suite is read from feature files."""

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        """With the suite's own settings, and without those that cannot matter, so that equal runs are equal.

        It raises `ValueError` for settings that contradict each other.
        """
        suite = SUITES[values.get("suite", Setup().suite)]
        values = {"known": suite.known, "shots": suite.shots} | values
        values["open_set"] = {"enabled": suite.open or values["known"] is not None} | values.get(
            "open_set", {}
        )
        if suite.backbone:
            values["backbone"] = suite.backbone
        run = cls.parse(values, f"the run of {values['task']}")
        run._check()
        irrelevant = [] if suite.images else ["backbone", "image_size", "precision"]
        changes = {}
        if run.shots or not run.budget or not run.takes_labels():
            irrelevant += ["strategy", "rounds", "audit"]
            changes["budget"] = 0.0
        return run.model_copy(update=changes | {key: cls.model_fields[key].default for key in irrelevant})

    @property
    def domains(self) -> list[str]:
        """The names of the source, the target and, if the task has one, the test set."""
        return self.task.split(ARROW)

    def query(self) -> QuerySettings:
        return QuerySettings.parse(self.model_dump(include={"budget", "rounds", "shots", "audit"}), self.task)

    def params(self) -> Params:
        """The same settings as a workspace has them, where the core is called as a workspace calls it."""
        backbone = self.model_dump(include={"image_size", "precision", "finetune"})
        backbone |= {"name": self.backbone, "flip": SUITES[self.suite].flip}
        values = self.model_dump(include={"seed", "source_training", "open_set"}) | {
            "data": {"source": self.domains[0], "target": self.domains[1], "truth": self.domains[1]},
            "backbone": backbone,
            "method": {"name": self.method, "options": self.options} if self.method in METHODS else {},
            "query": self.query().model_dump()
            | {"strategy": self.strategy if self.method in METHODS else None},
        }
        return Params.parse(values, self.task)

    def algorithm(self) -> Algorithm:
        if self.method in PEERS:
            return Algorithm(PEERS[self.method](strategy=self.strategy))
        return Algorithm.of(MethodChoice(name=self.method, options=self.options), self.strategy)

    def takes_labels(self) -> bool:
        return self.algorithm().method.takes_labels

    def _check(self) -> None:
        self.query()
        if self.method in PEERS and (self.options or self.finetune or self.audit):
            raise ValueError(f"the peer {self.method} takes no `options`, `finetune` or `audit`")
        if self.method in PEERS and self.open_set != OpenSet(enabled=self.open_set.enabled):
            raise ValueError(
                f"the peer {self.method} has its own rule for unknown; under `open_set`, give only `enabled`"
            )
        if self.takes_labels() and self.strategy:
            strategies = PEER_STRATEGIES if self.method == "logistic" else STRATEGIES
            spelling(self.strategy, strategies, f"a query strategy for {self.method}")
        if self.finetune and (self.noise_source or not SUITES[self.suite].images):
            raise ValueError("`finetune` needs a suite of images, and no `noise_source`")
        if self.finetune and self.precision == "int8" and self.method != "auto":
            raise ValueError("a backbone that every fit trains stays fp32; leave `precision` out")
        if self.known is None and not SUITES[self.suite].open and (self.unknown_share or self.late_unknowns):
            raise ValueError(f"{self.suite} has no unknown classes; use an open suite, or set `known`")
        if self.late_unknowns and self.unknown_share is not None:
            raise ValueError("`late_unknowns` keeps all unknowns out of the pool; leave `unknown_share` out")
