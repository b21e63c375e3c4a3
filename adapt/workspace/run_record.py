"""What the `adapt` stage did and what it asks next. The later stages and the labeling commands read it."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from adapt.data.labels import Kind, Label
from adapt.evaluation.results import Advice, Assessment
from adapt.query.budget import Budget, spent
from serve.errors import InputError


class Request(BaseModel, frozen=True):
    """One image of the next batch, with the model's view of it."""

    id: str
    sha256: str
    round: int
    kind: Kind
    guess: str
    """A class, or `unknown`."""
    confidence: float
    """The probability of the likeliest known class."""
    certainty: float | None = None
    """The probability that the guess is right. None in a record that predates that output."""
    known_score: float
    query_score: float


class RunRecord(BaseModel, frozen=True):
    classes: list[str]
    method: str
    simulated: bool
    budget: Budget
    answers: list[Label]
    """All that the model was given, from labels.csv and from the simulated oracle."""
    outdated: list[Label] = []
    """Answers of `unknown` that were left out, since they predate the model's likeliest class."""
    batch: list[Request]
    """Best first. Empty when there is nothing more to ask."""
    assessment: Assessment = Assessment()
    advice: Advice | None = None

    @property
    def spent(self) -> int:
        return spent(answer.kind for answer in self.answers)

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError("no model has been adapted here yet; run `dvc repro` in a workspace")
        return cls.model_validate_json(path.read_bytes())
