"""The check before a deploy: the candidate against the live model, on examples that trained neither."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from scipy.stats import binomtest

from adapt.config.params import load_params
from adapt.data.domains import Domain, read_domain
from adapt.data.inputs import locate
from adapt.data.labels import Label
from adapt.utils.console import progress, say, warn
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, Lookup, fold
from adapt.utils.storage import as_path
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import RunRecord
from serve.errors import InputError
from serve.handlers import MODEL_FILE
from serve.inference.metadata import Metadata
from serve.inference.model import Model, Prediction
from serve.releases.store import Release

SIGNIFICANCE = 0.05
SMALLEST_DROP = 1.0
"""In points of accuracy. On a large test set, a far smaller drop would be significant."""


@dataclass(frozen=True)
class Outcome:
    examples: int
    both_right: int
    lost: int
    """Examples that only the live model gets right."""
    gained: int

    @property
    def p_value(self) -> float:
        """McNemar's exact test, one-sided: were the models equal, a disagreement would be a coin toss."""
        if not (disagreements := self.lost + self.gained):
            return 1.0
        return float(binomtest(self.lost, disagreements, alternative="greater").pvalue)

    @property
    def clearly_worse(self) -> bool:
        drop = 100 * (self.lost - self.gained) / self.examples
        return drop >= SMALLEST_DROP and self.p_value < SIGNIFICANCE

    def __str__(self) -> str:
        live, candidate = (100 * (self.both_right + own) / self.examples for own in (self.lost, self.gained))
        return (
            f"On {self.examples:,} examples the candidate has {candidate:.1f}% right and the live model "
            f"{live:.1f}%: {self.gained} gained, {self.lost} lost (p = {self.p_value:.2g})."
        )


def check_against_live(candidate: Release, live: Path, test: str | None) -> None:
    """Raise unless `candidate` may replace the release in `live`. `test` stands in for `data.test`."""
    try:
        old, new = Model(live / MODEL_FILE), Model(candidate.folder / MODEL_FILE)
        if _takes(old.metadata) != _takes(new.metadata):
            raise InputError(
                f"the candidate takes {_takes(new.metadata)} and the live model {_takes(old.metadata)}, "
                "so today's requests would fail"
            )
        answers = RunRecord.load(layout.RUN).answers if layout.RUN.exists() else []
        if path := _test_path(test):
            examples = _unanswered(read_domain(path, labelled=True), answers)
        elif audit := _audit(answers):
            say("There is no test set, so the models are compared on the audit.")
            examples = audit
        else:
            warn("nothing was compared: there is no test set or audit. `data.test` or --test gives one.")
            return
        say(str(outcome := compare(old, new, examples)))
        if outcome.clearly_worse:
            raise InputError("the candidate is clearly worse than the live model")
    except InputError as error:
        raise InputError(f"{error}\n{live.name} stays live. --force deploys without this check.") from None


def compare(live: Model, candidate: Model, test: Domain) -> Outcome:
    """Both are held to one truth: an example is unknown only if neither model has its class."""
    classes = list({fold(name) for model in (live, candidate) for name in model.metadata.classes})
    index = Lookup(classes).find
    if test and all(index(label) is None for label in set(test.labels or ())):
        raise InputError(
            f"{test.path} has none of the models' classes, such as {live.metadata.classes[0]!r}, so the one "
            "that rejects more would win; spell its labels as the source does"
        )
    answers = zip(*(model.predict_each(_inputs(model, test)) for model in (live, candidate)), strict=True)
    marks = [
        tuple(_is_right(one, index(label), classes) for one in pair)
        for label, pair in zip(test.labels or (), progress(answers, "Comparing", len(test)), strict=True)
        if any(isinstance(one, Prediction) for one in pair)
    ]
    if not marks:
        raise InputError(
            f"neither model can read any example of {test.path}; give a test set of {_takes(live.metadata)}"
        )
    return Outcome(len(marks), *map(marks.count, [(True, True), (True, False), (False, True)]))


def _unanswered(test: Domain, answers: list[Label]) -> Domain:
    """One copy of each example, less skips and those whose answers the candidate was given."""
    labels, rows = test.labels or [], test.distinct_rows(leaving_out={answer.sha256 for answer in answers})
    return test.take([row for row in rows if fold(labels[row]) != SKIP_NAME])


def _audit(answers: list[Label]) -> Domain | None:
    """The audited part of the target, which no model is trained on. None until it holds a known class."""
    said = {one.sha256: one.label for one in answers if one.kind == "audit" and one.label != SKIP_NAME}
    if set(said.values()) <= {UNKNOWN_NAME} or not (target := Workspace().manifest("target")):
        return None
    audit = target.take([row for row in target.distinct_rows() if target.digests[row] in said])
    return audit.model_copy(update={"labels": [said[digest] for digest in audit.digests]})


def _is_right(answer: Prediction | InputError, truth: int | None, classes: list[str]) -> bool:
    if isinstance(answer, InputError):
        return False
    return (
        truth is None if answer.label is None else truth is not None and fold(answer.label) == classes[truth]
    )


def _inputs(model: Model, test: Domain) -> Iterator[NDArray[Any] | InputError]:
    features = test.features() if test.kind == "features" else None
    for row in range(len(test)):
        try:
            if features is None:
                yield model.image_input(test.file(row).read_bytes())
            else:
                yield model.feature_input(features[row])
        except InputError as error:
            yield error


def _test_path(given: str | None) -> Path | None:
    if given is not None:
        return as_path(given)
    data = load_params(layout.PARAMS).data if layout.PARAMS.exists() else None
    return locate(data, data.test) if data and data.test else None


def _takes(metadata: Metadata) -> str:
    return "images" if metadata.input == "images" else f"{metadata.input_size} features"
