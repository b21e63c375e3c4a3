"""The check before a release: what the candidate changes, and whether that ruins the model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from adapt.deploy import criteria
from adapt.deploy.criteria import Outcome
from adapt.deploy.evidence import Evidence, Examples, Role
from adapt.evaluation.results import OperatingPoint
from adapt.utils.console import say, warn
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, Lookup, first_few, fold
from serve.errors import InputError
from serve.inference.metadata import Metadata
from serve.inference.model import Model
from serve.releases.record import Figures

NEARLY_ALL = 99.0
NOUNS: dict[Role, str] = {
    "test": "test examples",
    "target": "target examples",
    "audit": "audit answers",
    "training": "training answers",
}

Calls = list[tuple[str, str]]
"""What the live model and the candidate call each example."""


def first_release_faults(candidate: Figures, evidence: Evidence) -> Iterator[str]:
    """With no live model, the answers are all that there is to compare with."""
    yield from _answer_faults(None, candidate.labels, evidence)
    if candidate.called_unknown is not None:
        yield from _share_faults(None, candidate.called_unknown, math.inf, evidence, criteria.FEWEST_ANSWERS)


@dataclass
class Check:
    """Each model comes with the figures of the run that built it."""

    live: Model
    live_figures: Figures
    candidate: Model
    candidate_figures: Figures
    evidence: Evidence
    _rows: list[tuple[str, str, str]] = field(default_factory=lambda: [("", "live", "candidate")])

    def faults(self, test: str | None) -> list[str]:
        """Show what changes, and return the reasons to refuse it. `test` stands in for `data.test`."""
        old, new = self.live.metadata, self.candidate.metadata
        if _takes(old) != _takes(new):
            return [f"it takes {_takes(new)} and the live model {_takes(old)}, so requests would fail"]
        if old.columns and new.columns and old.columns != new.columns:
            return ["its feature columns differ from the live model's, so requests would be misread"]
        labelled = self.evidence.labelled(test, new.columns or old.columns)
        used = self.live_figures.labels, self.candidate_figures.labels
        self._show("classes", len(old.classes), len(new.classes))
        self._show("answers used", *used)
        faults = [*self._class_faults(), *self._promise_faults(), *_answer_faults(*used, self.evidence)]
        pool = self._calls(self.evidence.pool() or labelled.get("test"))
        faults += self._pool_faults(pool)
        has_gained = False
        for role, examples in labelled.items():
            overall, fault = self._compare(role, examples)
            has_gained |= overall.gained > overall.lost
            faults += [fault] if fault else []
        if not has_gained:
            faults += self._flip_faults(pool)
        self._say(pool)
        if self.evidence.has_changed_data:
            warn("the data may have changed since the last `dvc repro`, whose pool this compares on")
        if labelled.keys() <= {"training"}:
            warn("accuracy on new examples was not compared; `data.test`, --test or an audit allows that")
        elif "audit" in labelled and self.evidence.has_stale_audit:
            warn("the audit does not cover today's pool, so its rows hold only for the audited examples")
        return faults

    def _class_faults(self) -> Iterator[str]:
        kept = set(self.candidate.metadata.classes)
        if lost := [name for name in self.live.metadata.classes if name not in kept]:
            yield f"it lacks classes that clients receive from the live model: {first_few(lost)}"

    def _promise_faults(self) -> Iterator[str]:
        old, new = points = [operating_point_of(model.metadata) for model in (self.live, self.candidate)]
        if any(points):
            self._show("% marked review, when built", *(100 - one.coverage if one else 0.0 for one in points))
        if old and old.is_certified and not new:
            yield "it promises no precision, and the live model does"
        elif new and not new.is_certified and (not old or old.is_certified):
            yield f"it would send every answer to review. {str(new).rstrip('.')}"

    def _pool_faults(self, pool: Calls) -> Iterator[str]:
        old, new = self.live_figures.called_unknown, self.candidate_figures.called_unknown
        if pool:
            old, new = (100 * calls.count(UNKNOWN_NAME) / len(pool) for calls in zip(*pool, strict=True))
        self._show(f"% unknown, of {len(pool):,} examples" if pool else "% unknown, when built", old, new)
        before, after = _threshold(self.live), _threshold(self.candidate)
        # Few answers may happen to hold no `unknown`, and must not excuse a model that cannot say it.
        if before and not after:
            yield "it never answers unknown, and the live model can"
        elif new is not None:
            # But a first answer or two may well teach a model that what it rejected belongs to a class.
            has_learnt = after >= before and len(self.evidence.answers) > (self.live_figures.labels or 0)
            fewest = 1 if has_learnt else criteria.FEWEST_ANSWERS
            yield from _share_faults(old, new, len(pool) or math.inf, self.evidence, fewest)

    def _flip_faults(self, pool: Calls) -> Iterator[str]:
        classes = set(self.live.metadata.classes)
        flips = [old != new for old, new in pool if old in classes and new in classes]
        if sum(flips) >= criteria.FEWEST_EXAMPLES and 2 * sum(flips) > len(flips):
            yield (
                f"it moves {sum(flips):,} of the {len(flips):,} examples that both models name to another "
                "class, and no labelled example shows a gain"
            )

    def _compare(self, role: Role, examples: Examples) -> tuple[Outcome, str | None]:
        """Both are held to one truth: an example is unknown only if neither model has its class."""
        models = self.live, self.candidate
        classes = list({fold(name) for model in models for name in model.metadata.classes})
        find = Lookup(classes).find
        marks: dict[bool, list[tuple[bool, bool]]] = {True: [], False: []}
        calls = map(examples.called_by, models)
        for label, old, new in zip(examples.domain.labels or (), *calls, strict=True):
            truth = UNKNOWN_NAME if (index := find(label)) is None else classes[index]
            if old or new:
                marks[index is not None].append((fold(old or "") == truth, fold(new or "") == truth))
        known, unknown, overall = map(Outcome.of, (marks[True], marks[False], marks[True] + marks[False]))
        if role == "test" and not overall.examples:
            raise InputError(
                f"neither model can read any example of {examples.domain.name}; "
                f"give a test set of {_takes(self.live.metadata)}"
            )
        if role == "test" and not known.examples:
            raise InputError(
                f"{examples.domain.name} has none of the models' classes, such as {classes[0]!r}, so the one "
                "that rejects more would win; spell its labels as the source does"
            )
        if not known.examples:
            return Outcome.of([]), None
        noun = NOUNS[role]
        self._show(f"% right, of {overall.examples:,} {noun}", *overall.accuracies)
        if unknown.examples:
            self._show(f"  of the {known.examples:,} known", *known.accuracies)
            self._show(f"  of the {unknown.examples:,} unknown", *unknown.accuracies)
        margin = criteria.SMALLEST_TRAINING_DROP if role == "training" else criteria.SMALLEST_DROP
        if overall.is_worse(margin):
            return overall, f"it is clearly worse on the {noun}: {overall.lost} lost, {overall.gained} gained"
        if criteria.is_lopsided(known, unknown, margin):
            return overall, f"it is clearly worse on the {'known' if known.is_worse() else 'unknown'} {noun}"
        return overall, None

    def _calls(self, examples: Examples | None) -> Calls:
        columns = (examples.called_by(model) if examples else [] for model in (self.live, self.candidate))
        return [(old, new) for old, new in zip(*columns, strict=True) if old and new]

    def _show(self, title: str, *values: float | None) -> None:
        old, new = ("?" if one is None else f"{one:,.{1 if type(one) is float else 0}f}" for one in values)
        self._rows.append((title, old, new))

    def _say(self, pool: Calls) -> None:
        width = max(len(title) for title, _, _ in self._rows)
        say("\n".join(f"{title:{width}} {old:>8} {new:>10}" for title, old, new in self._rows))
        if pool:
            changed = sum(old != new for old, new in pool) / len(pool)
            say(f"The label changes for {changed:.1%} of {len(pool):,} examples.")
        known = set(self.live.metadata.classes)
        if added := [name for name in self.candidate.metadata.classes if name not in known]:
            say(f"New classes: {first_few(added)}.")


def _answer_faults(live: int | None, used: int | None, evidence: Evidence) -> Iterator[str]:
    if used is None:
        return
    if (ignored := evidence.ignored_answers()) and ignored >= used:
        yield f"it uses {used:,} answers, and ignores {ignored:,} whose files have changed since"
    elif live and live >= 2 * (used + len(evidence.outdated)):
        yield f"it uses {used:,} answers, and the live model used {live:,}"


def _share_faults(
    live: float | None, candidate: float, examples: float, evidence: Evidence, fewest: int
) -> Iterator[str]:
    """The shares are the percentages called unknown. `fewest` answers can bear out that it rejects less."""
    said = [answer.label == UNKNOWN_NAME for answer in evidence.answers if answer.label != SKIP_NAME]
    named = None if live is None else 100 - live
    if (
        (candidate >= NEARLY_ALL and (live or 0) < NEARLY_ALL)
        or criteria.has_collapsed(100 - candidate, named, examples, [not unknown for unknown in said])
        or criteria.has_collapsed(candidate, live, examples, said, fewest)
    ):
        others = [f"the live model {live:.0f}%"] if live is not None else []
        others += [f"{sum(said):,} of the {len(said):,} answers are `unknown`"] if said else []
        yield ", and ".join([f"it calls {candidate:.0f}% of the pool unknown", *others])


def operating_point_of(model: Metadata) -> OperatingPoint | None:
    point = model.provenance.get("operating_point")
    return OperatingPoint.model_validate(point) if point else None


def _threshold(model: Model) -> float:
    """With `open_set.enabled: false`, it is 0."""
    size = model.metadata.input_size
    is_image = model.metadata.input == "images"
    blank = np.zeros((1, size, size, 3), np.uint8) if is_image else np.ones((1, size), np.float32)
    return float(model.run(blank)["threshold"][0])


def _takes(metadata: Metadata) -> str:
    return "images" if metadata.input == "images" else f"{metadata.input_size} features"
