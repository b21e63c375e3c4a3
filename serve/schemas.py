"""The requests and answers of the HTTP interface, and the limits on them."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, StrictFloat, StrictInt

MAX_REQUEST_BYTES = 256 * 2**20
MAX_ITEMS = 2000
MAX_ID_LENGTH = 1024
MAX_RESPONSE_BYTES = 6_000_000
"""Below TorchServe's default limit, past which it kills the worker."""

Id = Annotated[str, Field(strict=True, max_length=MAX_ID_LENGTH)] | StrictInt


class Input(BaseModel):
    """One thing to score. Exactly one of the two is given."""

    image: str | None = Field(default=None, strict=True, description="Base64, or a base64 data: URL.")
    features: Annotated[list[StrictFloat], Field(fail_fast=True)] | None = None


class Named(BaseModel):
    id: Id


class Query(BaseModel, extra="forbid"):
    items: list[Any]
    """Each is a `Named` `Input`. They are checked one by one, so that a bad one fails alone."""
    select: int = Field(default=10, ge=0)
    embeddings: bool = False


class Criteria(BaseModel):
    entropy: float
    consistency: float
    confidence: float


class RankedClass(BaseModel):
    label: str
    probability: float


class Classification(BaseModel, protected_namespaces=()):
    label: str | None
    unknown: bool
    known_score: float
    threshold: float
    criteria: Criteria
    top: list[RankedClass]
    model_version: str


class ScoredItem(BaseModel):
    id: Id
    query_score: float
    label: str | None
    unknown: bool
    known_score: float


class EmbeddedItem(ScoredItem):
    """With what a client needs to select over many queries."""

    embedding: str
    """Little-endian float32, in base64."""
    content: str


class FailedItem(BaseModel):
    id: Id | None
    error: str


class Selection(BaseModel, protected_namespaces=()):
    items: list[EmbeddedItem | ScoredItem | FailedItem]
    selected: list[Id]
    model_version: str


class Refusal(BaseModel):
    error: str
