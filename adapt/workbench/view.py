"""One fitted model, and the slower questions that can be put to it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
from torch import Tensor

from adapt.active.adaptation import Adaptation
from adapt.active.examples import Examples
from adapt.active.growing import Prepared
from adapt.active.mistakes import Opinion, second_opinions
from adapt.active.outlook import Outlook, on_whole_pool
from adapt.data.labels import Label
from adapt.data.rows import Rows
from adapt.models.class_names import load_text_encoder, prompt
from adapt.models.spec import read_spec
from adapt.training.memo import Memo
from adapt.training.optimisation import seeded
from adapt.workspace import layout
from adapt.workspace.root import Workspace

QUESTIONS = 24
EXAMPLES = 3


class Basis:
    """All that does not depend on the answers."""

    def __init__(self, prepared: Prepared, folder: Workspace, home: Workspace) -> None:
        self.prepared, self.spec = prepared, read_spec(folder / layout.BACKBONE)
        source = folder.embedded("source") if prepared.params.data.source else None
        examples, memo = (
            Examples(prepared.classes, source, folder.target()),
            Memo(home / layout.MEMO / "methods"),
        )
        self.core = Adaptation(prepared.params, examples, folder, memo, prepared.whole_pool)
        self.source = source.domain if source else None
        self.source_counts = Counter(self.source.labels if self.source else ())
        self.examples: dict[str, list[str]] = defaultdict(list)
        """The hashes of a few source pictures of each class."""
        self.source_ids: dict[str, str] = {}
        for row in self.source.shuffle(range(len(self.source)), 0) if self.source else ():
            assert self.source and self.source.labels
            if len(shown := self.examples[self.source.labels[row]]) < EXAMPLES:
                shown.append(self.source.digests[row])
                self.source_ids[shown[-1]] = self.source.ids[row]

    def usable(self, answers: Mapping[str, Label]) -> list[Label]:
        """An answer may name a class, or a picture, that is still being prepared."""
        index = self.core.index
        return [one for one in answers.values() if one.label in index.indices and one.sha256 in index.rows]

    def matching(self, words: str, rows: Rows) -> Rows:
        """`rows`, those that the words describe best first."""
        features = self.core.examples.target.features[self.core.index.target_rows]
        match = features @ self._encode(prompt(words)).numpy() / np.linalg.norm(features, axis=1)
        return rows[np.argsort(-match[rows], kind="stable")]

    @cached_property
    def _encode(self) -> Callable[[str], Tensor]:
        with seeded(0):  # Building a network may draw random numbers, which a fit relies on.
            return load_text_encoder(self.spec)


class View:
    def __init__(self, basis: Basis, answers: Mapping[str, Label], serial: int) -> None:
        self.basis, self.answers, self.serial = basis, answers, serial
        core = basis.core
        self.fit = fit = core.fit(basis.usable(answers))
        model = on_whole_pool(fit.model, core.task)
        self.outlook = Outlook.of(model)
        self.picks = core.picks(fit, model, QUESTIONS)
        """The rows that are most worth a label, best first."""

    @cached_property
    def opinions(self) -> dict[int, Opinion]:
        return second_opinions(self.basis.core.task.with_answers(self.fit.answers))
