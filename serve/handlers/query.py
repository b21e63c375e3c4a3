"""POST /predictions/query: score a set of items, and pick the ones most worth labelling."""

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serve.errors import InputError
from serve.handlers.base import Handler
from serve.handlers.parsing import parse_id, parse_input, parse_query
from serve.model import Model, Prediction
from serve.schemas import EmbeddedItem, FailedItem, Id, Query, ScoredItem, Selection
from serve.selection import select_batch


@dataclass
class _Item:
    sent: Any
    id: Id | None = None
    content: bytes = b""
    """A hash of the decoded input: equal for one picture under two ids, or in two lossless formats."""


def score(query: Query, model: Model) -> Selection:
    items = [_Item(sent) for sent in query.items]
    answers: list[ScoredItem | FailedItem] = []
    distinct: dict[bytes, tuple[Id, Prediction]] = {}
    for item, outcome in zip(items, model.predict_each(_decode(items, model)), strict=True):
        if isinstance(outcome, InputError) or item.id is None:
            answers.append(FailedItem(id=item.id, error=str(outcome)))
            continue
        distinct.setdefault(item.content, (item.id, outcome))
        scored = ScoredItem(
            id=item.id,
            query_score=outcome.query_score,
            label=outcome.label,
            unknown=outcome.unknown,
            known_score=outcome.known_score,
        )
        if query.embeddings:
            embedding = base64.b64encode(outcome.embedding.astype("<f4").tobytes()).decode()
            scored = EmbeddedItem(**scored.model_dump(), embedding=embedding, content=item.content.hex())
        answers.append(scored)
    selected = _select(list(distinct.values()), query.select)
    return Selection(items=answers, selected=selected, model_version=model.metadata.model_version)


def _decode(items: list[_Item], model: Model) -> Iterator[NDArray[Any] | InputError]:
    """Each item's input or error, with its id and hash filled in. Lazy, so that few images are in memory."""
    positions: dict[Id, int] = {}
    for position, item in enumerate(items):
        try:
            item.id = parse_id(item.sent)
            if (first := positions.setdefault(item.id, position)) != position:
                raise InputError(f"items[{first}] has this id already; give each item its own")
            decoded = parse_input(item.sent, model)
        except InputError as error:
            # Its traceback would keep the item's bytes alive until the query ends.
            yield InputError(str(error))
        else:
            item.content = hashlib.sha256(decoded.tobytes()).digest()
            yield decoded


def _select(candidates: list[tuple[Id, Prediction]], count: int) -> list[Id]:
    if not candidates or not count:
        return []
    embedding = np.stack([prediction.embedding for _, prediction in candidates])
    query_score = np.array([prediction.query_score for _, prediction in candidates], np.float32)
    return [candidates[row][0] for row in select_batch(embedding, query_score, count)]


handle: Handler[Query] = Handler(
    lambda body, _: parse_query(body), lambda queries, model: [score(query, model) for query in queries]
)
