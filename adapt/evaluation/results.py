"""reports/metrics.json, and its summary for the terminal."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel

if TYPE_CHECKING:
    from rich.table import Table

Figures = dict[str, float]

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
