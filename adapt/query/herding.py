"""A batch that is uncertain and varied, chosen as the server's query route chooses it."""

from adapt.query.base import Query
from serve.inference.selection import select_batch


def herding(query: Query, count: int) -> list[int]:
    embedding, scores = query.embedding(), query.evidence.query_score.cpu().numpy()
    labelled = embedding[query.answers.rows.cpu().numpy()]
    picks = select_batch(embedding[query.candidates], scores[query.candidates], count, labelled)
    return query.candidates[picks].tolist()
