"""Which examples the report shows."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from adapt.data.labels import Label
from adapt.data.rows import UNKNOWN, Rows, sample
from adapt.data.thumbnails import Picture, kept_picture
from adapt.query.groups import MAX_GROUPED, group_by_likeness
from adapt.report.findings import Findings

SIDE = 144
MAX_ASKED = 120
MAX_UNCERTAIN = 28
MAX_GROUPS = 12
SHOWN_OF_GROUP = 12


class Tile(NamedTuple):
    id: str
    picture: Picture | None
    caption: str


@dataclass(frozen=True)
class Group:
    """Rejected examples that look alike."""

    letter: str
    rows: Rows
    nearest: str
    """The known class that most of them come closest to."""
    tiles: list[Tile]


def asked(findings: Findings) -> dict[str, list[Tile]]:
    """The answers under the title of their round."""
    answers = sorted(findings.record.answers, key=lambda answer: (answer.kind != "given", answer.round))
    rounds = defaultdict(list)
    for at in sample(np.arange(len(answers)), MAX_ASKED):
        answer = answers[at]
        rounds[_title(answer)].append(_tile(findings, answer.id, answer.sha256, answer.label))
    return dict(rounds)


def least_certain(findings: Findings) -> list[Tile]:
    """The highest query scores among the examples that have no answer."""
    scores = findings.scores["target"]
    rows = _showable(findings, without={answer.sha256 for answer in findings.record.answers})
    rows = rows[np.argsort(-scores.query_score[rows], kind="stable")[:MAX_UNCERTAIN]]
    return [_tile_at(findings, row, findings.name(scores.label[row])) for row in rows]


def rejected(findings: Findings) -> list[Group]:
    scores, rows = findings.scores["target"], _showable(findings, without=set())
    rows = sample(rows[scores.label[rows] == UNKNOWN], MAX_GROUPED)
    if not len(rows):
        return []
    groups = []
    for letter, members in zip(
        ascii_uppercase, group_by_likeness(findings.target.features[rows], MAX_GROUPS), strict=False
    ):
        group = rows[members]
        nearest = Counter(scores.nearest[group].tolist()).most_common(1)[0][0]
        tiles = [_tile_at(findings, row) for row in group[:SHOWN_OF_GROUP]]
        groups.append(Group(letter, group, findings.name(nearest), tiles))
    return groups


def _showable(findings: Findings, without: set[str]) -> Rows:
    """One of each set of copies. An open audit question is left out, as the model's view would sway it."""
    hidden = without | {request.sha256 for request in findings.record.batch if request.kind == "audit"}
    return np.array(findings.target.domain.distinct_rows(hidden), np.int64)


def _tile_at(findings: Findings, row: int, caption: str = "") -> Tile:
    return _tile(findings, findings.target.domain.ids[row], findings.target.domain.digests[row], caption)


def _tile(findings: Findings, name: str, sha256: str, caption: str) -> Tile:
    return Tile(name, kept_picture(findings.target.domain, name, sha256, SIDE, findings.memo), caption)


def _title(answer: Label) -> str:
    if answer.kind == "given":
        return "Given"
    if answer.kind == "audit":
        return "Audit"
    if answer.kind == "bulk":
        return "Confirmed in bulk"
    return f"Round {answer.round}" if answer.round else "No round"
