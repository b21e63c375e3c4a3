"""POST /predictions/query: score a set of items, and pick the ones most worth labelling."""

import base64
import hashlib
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serve.errors import InputError
from serve.handlers.base import Handler, Route
from serve.handlers.parsing import parse_id, parse_input, parse_query
from serve.handlers.refusals import attempt, status_of, too_large
from serve.handlers.schemas import MAX_RESPONSE_BYTES, EmbeddedItem, FailedItem, Id, ScoredItem, Selection
from serve.inference.predictions import Prediction
from serve.inference.selection import select_batch


@dataclass
class _Item:
    sent: Any
    id: Id | None = None
    refusal: InputError | None = None
    content: bytes = b""
    """A hash of the decoded input: equal for one picture under two ids, or in two lossless formats."""


class Select(Route):
    name = "query"

    def answer(self, bodies: list[bytes]) -> list[Selection | InputError]:
        return [attempt(self._score, body) for body in bodies]

    def _score(self, body: bytes) -> Selection:
        query = parse_query(body)
        items = _named(query.items)
        answers: list[ScoredItem | FailedItem] = []
        distinct: dict[bytes, tuple[Id, Prediction]] = {}
        for item, outcome in zip(items, self.engine.predict_each(items, self._read), strict=True):
            if isinstance(outcome, InputError) and status_of(outcome) >= HTTPStatus.INTERNAL_SERVER_ERROR:
                raise outcome  # A fault of ours must not hide in a 200.
            if isinstance(outcome, InputError) or item.id is None:
                answers.append(FailedItem(id=item.id, error=str(outcome)))
                continue
            distinct.setdefault(item.content, (item.id, outcome))
            scored = ScoredItem(
                id=item.id,
                query_score=outcome.query_score,
                label=outcome.label,
                unknown=outcome.unknown,
                certainty=outcome.certainty,
                review=outcome.review,
                known_score=outcome.known_score,
            )
            if query.embeddings:
                embedding = _encoded(outcome.embedding, len(items))
                scored = EmbeddedItem(**dict(scored), embedding=embedding, content=item.content.hex())
            answers.append(scored)
        selected = _select(list(distinct.values()), query.select)
        return Selection(items=answers, selected=selected, model_version=self.model.metadata.model_version)

    def _read(self, item: _Item) -> NDArray[Any] | InputError:
        if item.refusal:
            return item.refusal
        decoded = parse_input(item.sent, self.model)
        item.content = hashlib.sha256(decoded.tobytes()).digest()
        return decoded


def _named(sent: list[Any]) -> list[_Item]:
    items = [_Item(one) for one in sent]
    positions: dict[Id, int] = {}
    for position, item in enumerate(items):
        if isinstance(name := attempt(parse_id, item.sent), InputError):
            item.refusal = name
            continue
        item.id = name
        if (first := positions.setdefault(name, position)) != position:
            item.refusal = InputError(f"items[{first}] has this id already; give each item its own")
    return items


def _encoded(embedding: NDArray[np.float32], count: int) -> str:
    """One of `count`. The first shows whether all will fit, so the rest are not computed in vain."""
    text = base64.b64encode(embedding.astype("<f4").tobytes()).decode()
    if count * len(text) > MAX_RESPONSE_BYTES:
        raise too_large(
            f"{count:,} embeddings of {len(text):,} bytes are over the answer's limit of "
            f"{MAX_RESPONSE_BYTES:,} bytes; split the query"
        )
    return text


def _select(candidates: list[tuple[Id, Prediction]], count: int) -> list[Id]:
    if not candidates or not count:
        return []
    embedding = np.stack([prediction.embedding for _, prediction in candidates])
    query_score = np.array([prediction.query_score for _, prediction in candidates], np.float32)
    return [candidates[row][0] for row in select_batch(embedding, query_score, count)]


handle = Handler(Select)
