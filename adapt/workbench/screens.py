"""What each of the page's screens shows, as plain values."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice, starmap
from typing import Any

import numpy as np

from adapt.data.labels import Kind, classes_key, possible_answers
from adapt.data.rows import UNKNOWN, Rows
from adapt.labeling.page import class_keys
from adapt.query.audit import draw_audit, mixed_in
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME
from adapt.workbench.desk import Desk
from adapt.workbench.view import EXAMPLES, QUESTIONS, View
from adapt.workspace.root import Workspace
from serve.errors import InputError

LIKELIEST = 6
FOUND = 96
"""Pictures that a search gives."""

Json = dict[str, Any]


class Screens:
    """For one request. The answers are those on disk, which may be a moment ahead of the model."""

    def __init__(self, desk: Desk, view: View, workspace: Workspace) -> None:
        self._view, self._outlook, self._index = view, view.outlook, view.basis.core.index
        self._classes, self._today, self._core = desk.classes, workspace.renaming(), view.basis.core
        rows = self._index.rows
        self._answers = {rows[sha256]: one for sha256, one in desk.answers.items() if sha256 in rows}
        wrong = ((sha256, names) for sha256, names in desk.wrong.items() if sha256 in rows)
        self._wrong = {rows[sha256]: set(map(self._today, names)) for sha256, names in wrong}
        kinds = {
            row: one.kind
            for row, one in self._answers.items()
            if not (one.kind == "audit" and one.newer_classes)
        }
        pool = self._index.pool
        self._audit = draw_audit(
            self._core.budget.audit, len(pool), self._core.task.seed, kinds, pool.digests
        )

    def classes(self) -> Json:
        basis, examples = self._view.basis, defaultdict[str, list[str]](list)
        for name, shown in basis.examples.items():
            examples[self._today(name)] += shown
        for one in self._answers.values():
            if one.kind != "audit":
                examples[one.label].append(one.sha256)
        source, predicted = Counter[str](), Counter[str]()
        for name, count in basis.source_counts.items():
            source[self._today(name)] += count
        for label, count in Counter(self._outlook.label[self._unanswered()].tolist()).items():
            predicted[self._name(label)] += count
        answers = Counter(one.label for one in self._answers.values())
        taught = {one.label for one in self._answers.values() if one.kind != "audit"}
        keys = dict(zip(self._classes, class_keys(self._classes), strict=False))
        return {
            "key": classes_key(self._classes),
            "classes": [
                {
                    "name": name,
                    "key": keys.get(name, ""),
                    "examples": examples[name][:EXAMPLES],
                    "source": source[name],
                    "answers": answers[name],
                    "isTaught": name in taught,
                    "predicted": predicted[name],
                }
                for name in possible_answers(self._classes)
            ],
        }

    def questions(self) -> Json:
        """Outdated answers, pictures that were marked wrong, and the model's picks. Audits are mixed in."""
        answers, audit = self._answers, self._audit.owed
        outdated = [one.row for one in self._view.fit.held]
        queries = [row for row in outdated if row in answers and answers[row].newer_classes]
        queries += [
            row for row in (*self._wrong, *self._view.picks) if row not in answers and row not in audit
        ]
        kinds = [one.kind for one in answers.values()]
        mixed = mixed_in(audit, list(dict.fromkeys(queries)), kinds, self._core.budget)
        return {"questions": [self._question(*one) for one in islice(mixed, QUESTIONS)]}

    def confirm(self, name: str | None) -> Json:
        outlook, rows = self._outlook, self._unanswered()
        names = {label: self._name(label) for label in range(UNKNOWN, len(self._index.classes))}
        wrong = {
            row: [label for label in names if names[label] in marks]
            for row, marks in self._wrong.items()
            if row not in self._answers
        }
        found = outlook.pages(np.setdiff1d(rows, self._audit.reserve), wrong) or outlook.pages(rows, wrong)
        pages = {names[label]: page for label, page in found.items()}
        name = name if name in pages else next(iter(pages), None)
        counts = Counter(map(names.get, outlook.label[rows].tolist()))
        return {
            "label": name,
            "pictures": self._tiles(outlook.side_by_side(pages[name])) if name else [],
            "classes": [{"name": one, "count": max(counts[one], len(pages[one]))} for one in pages],
            "setAside": sum(starmap(outlook.is_set_aside, wrong.items())),
        }

    def unsettled(self) -> int:
        """How many pictures are marked wrong, and have no answer yet."""
        return len(self._wrong.keys() - self._answers.keys())

    def groups(self) -> Json:
        groups = []
        for rows in self._outlook.rejected_groups(self._classless()):
            nearest = self._outlook.probabilities[rows].sum(axis=0).argmax()
            groups.append({"nearest": self._name(nearest), "pictures": self._tiles(rows)})
        return {"groups": groups}

    def search(self, digests: Sequence[str], name: str, words: str) -> Json:
        """The pictures with no class that are most like these, like a class's answers, or like the words."""
        rows, basis = self._classless(), self._view.basis
        if words and not basis.spec.reads_text:
            raise InputError(f"the backbone {basis.spec.title} reads no text; search by an example instead")
        if words:
            return {"pictures": self._tiles(basis.matching(words, rows)[:FOUND])}
        examples = [self._index.rows[sha256] for sha256 in digests if sha256 in self._index.rows]
        examples += [row for row, one in self._answers.items() if one.label == name and one.kind != "audit"]
        if not examples:
            raise InputError("there is no picture to search by; select one first")
        return {"pictures": self._tiles(self._outlook.like(np.array(examples), rows)[:FOUND])}

    def review(self) -> Json:
        """Audit answers get no opinion, since to correct only those that it doubts flatters the model."""
        opinions, fitted, tiles = self._view.opinions, self._view.answers, []
        for row, one in self._answers.items():
            tile = self._tile(row, guess=False) | {"kind": one.kind}
            if row in opinions and one.sha256 in fitted and fitted[one.sha256].label == one.label:
                tile |= {
                    "probability": opinions[row].probability,
                    "guess": self._name(opinions[row].likeliest),
                }
            tiles.append(tile)
        return {"pictures": sorted(tiles, key=lambda tile: tile.get("probability", math.inf))}

    def predictions(self, name: str) -> Json:
        """The least certain first."""
        rows = self._unanswered()
        labels = [label for label in np.unique(self._outlook.label) if self._name(label) == name]
        rows = rows[np.isin(self._outlook.label[rows], labels)]
        return {"pictures": self._tiles(rows[np.argsort(self._outlook.certainty[rows], kind="stable")])}

    def _unanswered(self) -> Rows:
        """Only Label shows the audit's pictures, since a guess beside them would sway the answer."""
        return np.setdiff1d(np.arange(len(self._index.pool)), [*self._answers, *self._audit.owed]).astype(
            np.int64
        )

    def _classless(self) -> Rows:
        others = (UNKNOWN_NAME, SKIP_NAME)
        answered = [row for row, one in self._answers.items() if one.label in others and one.kind != "audit"]
        return np.union1d(self._unanswered(), answered).astype(np.int64)

    def _name(self, label: Any) -> str:
        return self._today(self._index.name(int(label)))

    def _question(self, row: int, kind: Kind) -> Json:
        if kind == "audit":
            return self._tile(row, guess=False) | {"kind": kind, "likeliest": []}
        probabilities, likeliest = self._outlook.probabilities[row], dict[str, float]()
        for label in np.argsort(-probabilities, kind="stable")[: 2 * LIKELIEST]:
            if (name := self._name(label)) in self._classes and name not in self._wrong.get(row, ()):
                likeliest.setdefault(name, round(float(probabilities[label]), 3))
        tile = self._tile(row)
        if tile["guess"] in self._wrong.get(row, ()):
            tile["guess"] = None
        return tile | {"kind": kind, "likeliest": list(likeliest.items())[:LIKELIEST]}

    def _tiles(self, rows: Iterable[Any]) -> list[Json]:
        return [self._tile(int(row)) for row in rows]

    def _tile(self, row: int, guess: bool = True) -> Json:
        pool, answer = self._index.pool, self._answers.get(row)
        tile: Json = {
            "sha256": pool.digests[row],
            "id": pool.ids[row],
            "label": answer.label if answer else "",
        }
        if guess:
            tile["guess"] = self._name(self._outlook.label[row])
            tile["certainty"] = round(float(self._outlook.certainty[row]), 3)
        return tile
