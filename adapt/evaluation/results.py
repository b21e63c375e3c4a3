"""reports/metrics.json, and its summary for the terminal."""

from pydantic import BaseModel
from rich.box import SIMPLE_HEAD
from rich.table import Table

Figures = dict[str, float]

TITLES = {"accuracy": "accuracy", "os_star": "OS*", "unk": "Unk", "hos": "HOS"}


class Comparison(BaseModel, frozen=True):
    """Two models on the same examples, none of which was labelled for training."""

    examples: int
    adapted: Figures
    source_only: Figures | None = None
    """None where the source model cannot read the target's features."""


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

    def table(self, method: str) -> Table | None:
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
