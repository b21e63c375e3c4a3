"""reports/metrics.json, and its summary for the terminal."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel

from adapt.utils.names import first_few

if TYPE_CHECKING:
    from rich.table import Table

Figures = dict[str, float]
FEWEST_LABELS = 24
LEAST_GAIN = 1.5

TITLES = {"accuracy": "accuracy", "os_star": "OS*", "unk": "Unk", "hos": "HOS"}


class Comparison(BaseModel, frozen=True):
    """Two models on the same examples, none of which was labelled for training."""

    examples: int
    adapted: Figures
    source_only: Figures | None = None
    """None where the source model cannot read the target's features."""
    leaked: int = 0
    """How many more examples were left out because they are copies of source examples."""


class AuditState(BaseModel, frozen=True):
    answered: int
    owed: int
    """How many questions the audit of today's pool still lacks."""
    covers_pool: bool
    """Whether the answers are a random sample of today's pool. If not, there is no estimate."""


class OperatingPoint(BaseModel, frozen=True):
    precision: float
    """The promise: this share of the answers that are not sent to review is right."""
    cut: float
    """On `certainty`."""
    coverage: float
    """The share of the pool that is not sent to review, in percent."""
    is_certified: bool
    audited: int
    owed: int = 0
    """The audit's questions that are still to be answered."""
    audit_size: int = 0
    more_audit: int | None = None
    """By how much the audit should grow. None if it is certified, may yet be, or if no audit would do."""
    lacks_examples: bool = False
    """Whether the pool has too few examples without an answer for the audit that it needs."""

    def __str__(self) -> str:
        goal = f"{100 * self.precision:g}% precision"
        if self.is_certified:
            return f"At {goal}, it answers {self.coverage:.0f}% of the pool, and marks the rest `review`."
        remedy = "The model is not sure enough yet: label more, or lower `open_set.precision`."
        if self.more_audit:
            remedy = (
                f"It needs about {self.owed + self.more_audit} more audit answers: set `query.audit` to "
                f"{self.audit_size + self.more_audit}, and add {self.more_audit} to `query.budget`."
            )
        elif self.lacks_examples:
            remedy = "Too few examples are left to audit: add more, or lower `open_set.precision`."
        elif self.owed:
            remedy = f"Audit questions to answer first: {self.owed}."
        return f"The audit cannot promise {goal}, so every answer is marked `review`. {remedy}"


class Advice(BaseModel, frozen=True):
    """Whether more labels are worth their cost."""

    labels: int
    """That the model has learnt from."""
    expected_gain: float
    """In points of accuracy, from as many again."""
    unlabelled_classes: list[str]
    go_on: bool

    @classmethod
    def of(cls, labels: int, expected_gain: float, unlabelled_classes: list[str]) -> Self:
        go_on = labels < FEWEST_LABELS or expected_gain >= LEAST_GAIN
        return cls(
            labels=labels, expected_gain=expected_gain, unlabelled_classes=unlabelled_classes, go_on=go_on
        )

    def __str__(self) -> str:
        gain = f"another {self.labels:,} labels should add about {self.expected_gain:.1f} points of accuracy."
        text = f"Go on: {gain}" if self.go_on else f"You can stop: {gain.replace('about', 'only about')}"
        if self.labels < FEWEST_LABELS:
            text = (
                f"Go on: it takes {FEWEST_LABELS} labels, besides the audit's, to tell what more would add."
            )
        if self.unlabelled_classes:
            text += f" Classes that no label has taught yet: {first_few(self.unlabelled_classes)}."
        return text


class Assessment(BaseModel, frozen=True):
    """What the audit says of a model."""

    audit: AuditState | None = None
    estimate: Figures | None = None
    operating_point: OperatingPoint | None = None
    precision_curve: list[tuple[float, float]] = []


class Results(BaseModel, frozen=True, protected_namespaces=()):
    format_version: int = 1
    model_version: str
    labels: int
    threshold: float
    called_unknown: float
    """The share of the target, in percent."""
    target: Comparison | None = None
    """Against the truth, if there is one."""
    test: Comparison | None = None
    estimate: Figures | None = None
    """Accuracy on the audit, with `low` and `high` ends of its 90% interval, and how many were `audited`."""
    audit: AuditState | None = None
    """None until an audit question is answered."""
    operating_point: OperatingPoint | None = None
    leaked: dict[str, int] = {}
    """How many examples of the `target` and the `test` set are copies of source examples, and not scored."""

    @classmethod
    def load(cls, path: Path) -> Self:
        results = cls.model_validate_json(path.read_bytes())
        # Earlier versions wrote an estimate without checking that its audit still covered the pool.
        return results if results.audit else results.model_copy(update={"estimate": None})

    def sentences(self) -> Iterator[str]:
        """What the table does not show."""
        yield f"Model {self.model_version} calls {self.called_unknown:.1f}% of the target unknown."
        for role, count in self.leaked.items():
            part = "test set" if role == "test" else role
            yield f"Copies of source examples in the {part}, which are not scored: {count:,}."
        if self.audit and self.estimate:
            yield (
                "Accuracy on an audit of {audited:.0f}: {accuracy:.0f}% "
                "(90% interval: {low:.0f} to {high:.0f})."
            ).format(**self.estimate)
        elif self.audit and not self.audit.covers_pool:
            remedy = f"Audit questions to answer first: {self.audit.owed}."
            yield "The audit does not cover today's pool, so it gives no accuracy. " + (
                remedy if self.audit.owed else "Set `query.audit` to draw a sample that does."
            )
        if self.operating_point:
            yield str(self.operating_point)

    def test_sentences(self) -> Iterator[str]:
        """For a place that has no room for the table."""
        if self.test:
            yield f"Accuracy on the test set of {self.test.examples:,}: {self.test.adapted['accuracy']:.1f}%."

    def table(self, method: str) -> "Table | None":
        from rich.box import SIMPLE_HEAD
        from rich.table import Table

        parts = {name: part for name, part in (("target", self.target), ("test", self.test)) if part}
        if not parts:
            return None
        shown = [key for key in TITLES if any(key in part.adapted for part in parts.values())]
        table = Table("scored on", "model", box=SIMPLE_HEAD)
        for key in shown:
            table.add_column(TITLES[key], justify="right")
        for name, part in parts.items():
            adapted = method if method == "source-only" else f"{method}, {self.labels} labels"
            for model, figures in {"source-only": part.source_only, adapted: part.adapted}.items():
                if figures:
                    cells = (f"{figures[key]:.1f}" if key in figures else "" for key in shown)
                    table.add_row(f"{name}, {part.examples:,} examples", model, *cells)
        return table
