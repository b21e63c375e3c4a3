"""Letting the answers choose among the candidate backbones, by cross-validation on a few hundred images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import torch
from torch import Tensor

from adapt.active.algorithm import Algorithm
from adapt.active.backbone import few_of_each_class
from adapt.active.candidates import Candidates
from adapt.active.examples import Examples, PoolIndex, TrainingInputs
from adapt.active.rounds import simulate
from adapt.config.params import OpenSet, Params, SourceTraining
from adapt.data.domains import Domain, source_classes
from adapt.data.embedded import Embedded
from adapt.data.embedding import embed, seconds_an_image
from adapt.data.finder import Finder
from adapt.data.inputs import Inputs
from adapt.data.labels import Label, match_labels
from adapt.methods.auto import Auto
from adapt.models.class_names import encode_classes, in_order
from adapt.query.budget import Budget
from adapt.training.optimisation import torch_device
from adapt.training.source import train_source_model
from adapt.training.task import Task
from adapt.utils.console import say, warn
from adapt.workspace.choice import CHECKPOINTS, Choice, Switch, checkpoint, deciding
from serve.errors import InputError

FOLDS = 4
DEVIATIONS = 3.0
"""The answers were picked for being hard for the backbone in use, so a rival must lead by much."""


def is_clearly_better(new: Tensor, old: Tensor, deviations: float = DEVIATIONS) -> bool:
    """McNemar's test, b − c > z·√(b + c): only `new` is right on b examples, and only `old` on c."""
    gained, lost = int((new & ~old).sum()), int((old & ~new).sum())
    return gained - lost > deviations * math.sqrt(gained + lost)


@dataclass(frozen=True)
class Choosing:
    params: Params
    inputs: Inputs
    candidates: Candidates

    def choose(self, labels: Sequence[Label], choice: Choice | None = None) -> Choice:
        """It goes on from `choice`, and never back to an old backbone. A truth simulates the rounds."""
        choice = choice or Choice(name=self.params.candidates[0])
        while len(choice.switches) < len(self.params.candidates) - 1:
            given = choice.simulated or labels
            answers = self._simulated(choice.name, given) if self.inputs.truth else list(labels)
            if not (switch := self._first_switch(choice, answers)):
                return choice.model_copy(update={"compared": max(choice.compared, checkpoint(answers))})
            # The round in which the switch falls was asked for as a whole.
            last = max(label.round for label in deciding(answers)[: switch.answers])
            paid = [one for at, one in enumerate(answers) if at < len(given) or one.round <= last]
            choice = Choice(
                name=switch.new,
                switches=[*choice.switches, switch],
                compared=switch.answers,
                simulated=paid if self.inputs.truth else [],
            )
            old, new = (seconds_an_image(self.candidates.graph(name)) for name in (switch.old, switch.new))
            warn(f"{switch} An image takes {new / old:.1f} times as long. All answers are kept.")
        return choice

    def _first_switch(self, choice: Choice, labels: list[Label]) -> Switch | None:
        if not (sizes := [size for size in CHECKPOINTS if choice.compared < size <= checkpoint(labels)]):
            return None
        out = {choice.name, *(switch.old for switch in choice.switches)}
        rivals = [name for name in self.params.candidates if name not in out and self._loads(name)]
        matched = self._matched(deciding(labels))
        for size in sizes if rivals and matched else ():
            answers = dict(islice(matched.items(), size))
            say(f"Comparing the backbones on {len(answers)} answers")
            right = {name: self._cross_validated(name, answers) for name in (choice.name, *rivals)}
            best = max(rivals, key=lambda name: int(right[name].sum()))
            if is_clearly_better(right[best], right[choice.name]):
                counts = int(right[choice.name].sum()), int(right[best].sum())
                return Switch(old=choice.name, new=best, answers=size, right=counts)
        return None

    def _loads(self, name: str) -> bool:
        """A rival may need a download, and the backbone in use works without it."""
        try:
            self.candidates.graph(name)
        except InputError as error:
            warn(f"{name} is left out of this comparison of backbones: {error}")
            return False
        return True

    def _matched(self, labels: Sequence[Label]) -> dict[int, Label]:
        """By row of the target, in their order. An `unknown` that predates a class may no longer be true."""
        target, test = self.inputs.target, set(self.inputs.test.digests if self.inputs.test else ())
        matched = match_labels(labels, Finder(target), self.inputs.classes).items()
        return {row: one for row, one in matched if target.digests[row] not in test and not one.newer_classes}

    def _cross_validated(self, name: str, labels: dict[int, Label]) -> Tensor:
        """Whether `auto` gets each answer right, from the other answers and a sample of the source."""
        assert self.inputs.source
        sample, answered = few_of_each_class(self.inputs.source), self.inputs.target.take(list(labels))
        task, index = self._task(name, sample, answered, SourceTraining(epochs=1))
        task = replace(task, open_set=OpenSet(enabled=self.params.open_set.enabled))
        by_row = {index.rows.get(self.inputs.target.digests[row]): label for row, label in labels.items()}
        answers = [index.answer(row, by_row[row]) for row in range(len(task.pool))]
        truth = torch.tensor([answer.label for answer in answers], device=task.device)
        right = torch.zeros_like(truth, dtype=torch.bool)
        for fold in range(FOLDS):
            model = Algorithm(Auto()).fit(
                task.with_answers(one for one in answers if one.row % FOLDS != fold)
            )
            right[fold::FOLDS] = (model.predict(model.features) == truth)[fold::FOLDS]
        return right

    def _simulated(self, name: str, labels: Sequence[Label]) -> list[Label]:
        """`labels`, and then the oracle's answers to the rounds with this backbone."""
        params, inputs = self.params, self.inputs
        rows = inputs.target.distinct_rows(set(inputs.test.digests if inputs.test else ()))
        if not rows or len(labels) + Budget.of(params.query, len(rows)).total < CHECKPOINTS[0]:
            return list(labels)
        assert inputs.source
        task, index = self._task(name, inputs.source, inputs.target, params.source_training, inputs.test)
        given = [index.answer(row, label) for row, label in index.match(labels).items()]
        algorithm = Algorithm.of(params.method, params.query.strategy)
        budget = Budget.of(params.query, len(task.pool))
        for step in simulate(algorithm, task, budget, index.oracle(inputs.truth), given, index.pool.digests):
            answers = [*labels, *map(index.label, step.answers[len(given) :])]
            if checkpoint(answers) == CHECKPOINTS[-1]:
                break
        return answers

    def _task(
        self, name: str, source: Domain, target: Domain, training: SourceTraining, test: Domain | None = None
    ) -> tuple[Task, PoolIndex]:
        params, classes, device = self.params, self.inputs.classes, torch_device(self.params.device)
        graph, inputs = self.candidates.graph(name), TrainingInputs(device)
        ours, theirs = (
            Embedded(*embed(part, graph, params.device, params.cluster)) for part in (source, target)
        )
        held_out = Embedded(test, theirs.features[:0]) if test else None
        index = PoolIndex(Examples(classes, ours, theirs, held_out), params.seed)
        known = source_classes(ours.domain)
        model = train_source_model(inputs.source(ours, known, params.seed), len(known), training, params.seed)
        model.classifier = model.classifier.widened(list(map(classes.index, known)), len(classes))  # type: ignore[operator]
        names = encode_classes(self.candidates.network(name).spec, self.inputs.described())
        task = Task(
            len(classes),
            inputs.source(ours, classes, params.seed),
            model,
            inputs.samples(theirs, index.target_rows),
            open_set=params.open_set,
            seed=params.seed,
            sample_size=params.query.sample,
            device=device,
            names=in_order(names, classes, device),
        )
        return task, index
