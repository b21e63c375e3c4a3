"""The requests and answers of the HTTP interface, and the limits on them."""

from typing import Annotated

import numpy as np
from pydantic import (
    BaseModel,
    Discriminator,
    Field,
    PlainSerializer,
    SkipValidation,
    StrictFloat,
    StrictInt,
    Tag,
)

MAX_REQUEST_BYTES = 128 * 2**20
MAX_ITEMS = 2000
MAX_ID_LENGTH = 1024
MAX_JSON_DEPTH = 32
MAX_JSON_VALUES = 5_000_000
MAX_JSON_PARTS = 200_000
"""Lists, objects and keys."""
MAX_RESPONSE_BYTES = 6_000_000
"""Below TorchServe's default limit, past which it kills the worker."""

Id = Annotated[str, Field(strict=True, max_length=MAX_ID_LENGTH)] | StrictInt
# With the fewest digits that give the graph's float32 back: 0.45, not 0.44999998807907104.
Score = Annotated[float, PlainSerializer(lambda value: float(str(np.float32(value))), return_type=float)]
Certainty = Annotated[
    Score | None,
    Field(description="The probability that the answer is right. Null if the model predates it."),
]
Review = Annotated[bool, Field(description="Not certain enough for the promised precision: ask a person.")]
Features = Annotated[
    Annotated[list[StrictFloat], Field(fail_fast=True), Tag("list")]
    | Annotated[dict[str, StrictFloat], Tag("object")],
    Discriminator(lambda value: "object" if isinstance(value, dict) else "list"),
    Field(description="In the model's order, or an object with the names of the model's columns."),
]


class Input(BaseModel):
    """One thing to score. Exactly one of `image` and `features` is given."""

    image: str | None = Field(default=None, strict=True, description="Base64, or a base64 data: URL.")
    features: Features | None = None


class Named(BaseModel):
    id: Id


class Item(Input, Named):
    """An `Input` with an id that is unique in its query."""


class Query(BaseModel, extra="forbid"):
    items: list[SkipValidation[Item]] = Field(
        description="Checked one by one, so that a bad one fails alone.",
        json_schema_extra={"maxItems": MAX_ITEMS},
    )
    select: int = Field(default=10, ge=0, description="How many ids to select, at most.")
    embeddings: bool = Field(default=False, description="Answer with an `EmbeddedItem` for each item.")


class Criteria(BaseModel):
    entropy: Score
    consistency: Score
    confidence: Score


class RankedClass(BaseModel):
    label: str
    probability: Score


class Classification(BaseModel, protected_namespaces=()):
    """`unknown` is true, and `label` null, exactly when `known_score < threshold`."""

    label: str | None
    unknown: bool
    certainty: Certainty = None
    review: Review = False
    known_score: Score
    threshold: Score
    criteria: Criteria
    top: list[RankedClass] = Field(description="The likeliest known classes, best first.")
    model_version: str


class ScoredItem(BaseModel):
    id: Id
    query_score: Score = Field(description="High is worth labelling.")
    label: str | None
    unknown: bool
    certainty: Certainty = None
    review: Review = False
    known_score: Score


class EmbeddedItem(ScoredItem):
    """With what a client needs to select over many queries."""

    embedding: str = Field(description="Little-endian float32, in base64.")
    content: str = Field(description="A hash of the decoded input, equal for copies of one picture.")


class FailedItem(BaseModel):
    id: Id | None
    error: str


class Selection(BaseModel, protected_namespaces=()):
    items: list[EmbeddedItem | ScoredItem | FailedItem] = Field(description="In the query's order.")
    selected: list[Id] = Field(description="Informative and varied, best first.")
    model_version: str


class Refusal(BaseModel):
    error: str = Field(description="What is wrong, and how to fix it.")


class ServerRefusal(BaseModel):
    """What TorchServe says when no handler has answered."""

    code: int
    type: str
    message: str
