"""A simulated person at the workbench: what bulk confirmation saves, and what Review finds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from statistics import mean

import numpy as np

from adapt.active.algorithm import Algorithm, Fitted
from adapt.active.mistakes import second_opinions
from adapt.active.outlook import Outlook
from adapt.benchmark import markdown
from adapt.benchmark.problems import Problem, Problems
from adapt.benchmark.runs import Run
from adapt.benchmark.scoring import headline
from adapt.config.params import SIGLIP
from adapt.data.labels import Kind
from adapt.evaluation.metrics import score
from adapt.methods.auto import Auto
from adapt.training.task import Answer
from adapt.utils.console import say

TASKS = {
    "Waste, open": ("waste-open", "trashnet->web"),
    "Grocery": ("grocery", "catalogue->store->later"),
    "Office-31, webcam → amazon": ("office31", "webcam->amazon"),
}
SHARE = 0.2
SINGLES_A_FIT = 12
SINGLES_FIRST = 1 / 3
"""Of the clicks, before the first page. Until then, too many of a page's pictures are wrong."""
WRONG_SHARE, REVIEWED_SHARE = 0.05, 0.1
AUTO = Algorithm(Auto())
PAGE = """# A simulated person

Made by `acclimate benchmark person --data DIR`, with `auto` on SigLIP-B in int8 and {seeds} seeds.
N is {share:.0%} of the pool. The next three columns give the final model's accuracy on held-out images,
or HOS for the open set.

{table}

A single answer costs one click, though a class that is not offered takes several keys. On a page, a wrong
picture costs one click and a run of them two. *Accept* and *Invert* cost one each, and *Give another class*
two. A picture that is set aside gets a single answer. Looking is taken to be free, so *Labels* gives the
pictures that the person in bulk answered. That person spends the first third of the clicks on single
answers, takes the cheapest way through each page, and makes no mistake.
The rules for the pages were chosen on these sets.

For the last column, one in twenty of the N single answers gets another label at random. It gives the share
of those in the first tenth of Review. A mix-up of two similar classes is harder to find.
"""


@dataclass
class Person:
    problem: Problem
    clicks: int = 0
    answers: list[Answer] = field(default_factory=list)

    def model(self) -> Fitted:
        return AUTO.fit(self.problem.task.with_answers(self.answers))

    def label_until(self, clicks: int) -> None:
        while (count := min(SINGLES_A_FIT, clicks - self.clicks)) > 0:
            task, asked = self.problem.task.with_answers(self.answers), {one.row for one in self.answers}
            self._answer(AUTO.select(task, self.model(), asked, count, clicks), "query")
            self.clicks += count

    def confirm_until(self, clicks: int) -> None:
        """Pictures that are set aside are answered singly. A page that costs too much is left."""
        truth, wrong = self.problem.answers, dict[int, set[int]]()
        while len(
            rows := np.setdiff1d(np.arange(len(self.problem.task.pool)), [one.row for one in self.answers])
        ):
            outlook = Outlook.of(self.model())
            aside = [row for row in wrong if row in rows and outlook.is_set_aside(row, wrong[row])]
            self._answer(aside := aside[: clicks - self.clicks], "query")
            self.clicks += len(aside)
            if not (pages := outlook.pages(np.setdiff1d(rows, aside), wrong)):
                break
            shown, page = next(iter(pages.items()))
            page = outlook.side_by_side(page)
            label, cost = cheapest_answer(shown, truth[page].tolist())
            if self.clicks + cost > clicks:
                break
            self._answer(page[truth[page] == label].tolist(), "bulk")
            self.clicks += cost
            for row in page[truth[page] != label].tolist():
                wrong.setdefault(row, set()).add(label)
        self.label_until(min(clicks, self.clicks + len(self.problem.task.pool) - len(self.answers)))

    def result(self) -> float:
        """On the held-out images."""
        model, problem = self.model(), self.problem
        predicted = model.predict(problem.unseen.features(model.backbone)).cpu().numpy()
        return headline(score(predicted, problem.truth[len(problem.task.pool) :]))

    def _answer(self, rows: list[int], kind: Kind) -> None:
        self.answers += [Answer(row, self.problem.oracle(row), 1, kind) for row in rows]


def cheapest_answer(shown: int, truth: list[int]) -> tuple[int, int]:
    """The class that labels most of a page for each click, and the clicks that it takes."""

    def cost(label: int) -> int:
        runs = [
            (is_right, min(len(list(run)), 2)) for is_right, run in groupby(one == label for one in truth)
        ]
        right, wrong = (
            sum(clicks for is_right, clicks in runs if is_right == kind) for kind in (True, False)
        )
        return 1 + (label != shown) + min(wrong, right + 1)

    best = max(sorted({shown, *truth}), key=lambda label: truth.count(label) / cost(label))
    return best, cost(best)


def mistakes_found(problem: Problem, answers: list[Answer], seed: int) -> float:
    """The percentage of planted mistakes in the first tenth of Review. Any other label is as likely."""
    rng, lowest = np.random.default_rng(seed), int(problem.answers.min())
    labels = np.arange(lowest, problem.task.classes)
    planted = set(rng.choice([one.row for one in answers], round(WRONG_SHARE * len(answers)), replace=False))
    given = [
        one._replace(label=int(rng.choice(labels[labels != one.label]))) if one.row in planted else one
        for one in answers
    ]
    opinions = second_opinions(problem.task.with_answers(given))
    first = sorted(opinions, key=lambda row: opinions[row].probability)[: round(REVIEWED_SHARE * len(given))]
    return 100 * len(planted.intersection(first)) / len(planted)


def person_page(data: Path | None, seeds: int) -> str:
    problems, rows = Problems(data), []
    for title, (suite, task) in TASKS.items():
        settings = {
            "suite": suite,
            "task": task,
            "protocol": "held-out",
            "backbone": SIGLIP,
            "precision": "int8",
        }
        runs = [list(_figures(problems.of(Run.of(settings | {"seed": seed})), seed)) for seed in range(seeds)]
        clicks, *accuracies, labels, found = map(mean, zip(*runs, strict=True))
        counts = (f"{labels:.0f}", f"{found:.0f}%")
        rows.append((title, f"{clicks:.0f}", *(f"{value:.1f}" for value in accuracies), *counts))
        say(" | ".join(rows[-1]))
    header = (
        "",
        "Clicks, N",
        "N singles",
        "N/2 singles",
        "N/2 clicks, in bulk",
        "Labels",
        "Mistakes found",
    )
    return PAGE.format(seeds=seeds, share=SHARE, table=markdown.table(header, rows))


def _figures(problem: Problem, seed: int) -> Iterator[float]:
    yield (clicks := math.ceil(SHARE * len(problem.task.pool)))
    single = Person(problem)
    single.label_until(round(SINGLES_FIRST * clicks / 2))
    bulk = Person(problem, single.clicks, list(single.answers))
    bulk.confirm_until(clicks // 2)
    single.label_until(clicks // 2)
    half = single.result()
    single.label_until(clicks)
    yield from (single.result(), half, bulk.result(), len(bulk.answers))
    yield mistakes_found(problem, single.answers, seed)
