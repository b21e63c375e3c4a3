"""The core of `Learner` and the `adapt` stage: from labels to a model, its graphs and the next batch."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import nn

from adapt.active import exporting
from adapt.active.algorithm import Algorithm, Fitted
from adapt.active.assessment import expected_gain, operating_point, verdicts_of
from adapt.active.checks import check_method, situation_of, unlabelled_classes
from adapt.active.examples import Examples, PoolIndex, TrainingInputs
from adapt.active.own_model import baseline_task
from adapt.active.rounds import Question, Step, audit_of, draw_shots, is_finished, next_batch, simulate
from adapt.config.params import OpenSet, Params
from adapt.data.inputs import Inputs, warn_of_unequal_sizes
from adapt.data.labels import Label
from adapt.evaluation.audit import AuditSample
from adapt.evaluation.metrics import called_unknown
from adapt.evaluation.precision import precision_curve
from adapt.evaluation.results import Advice, Assessment
from adapt.methods.base import Need
from adapt.methods.source_only import SourceOnly
from adapt.models.backbones import load_backbone
from adapt.models.bundle import Bundle
from adapt.models.class_names import in_order
from adapt.models.spec import read_spec
from adapt.query.budget import Budget, spent
from adapt.training.memo import Memo
from adapt.training.optimisation import seeded, torch_device
from adapt.training.task import SKIPPED, Answer, Answers, Task
from adapt.utils.console import say, warn
from adapt.utils.names import first_few
from adapt.workspace import layout
from adapt.workspace.choice import Choice
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import Request

if TYPE_CHECKING:
    from adapt.active.tuning import Tuned


@dataclass(frozen=True)
class Fit:
    answers: list[Answer]
    model: Fitted
    outdated: Sequence[Answer] = ()
    """Answers of `unknown` that predate the class that the model finds likeliest. They are asked again."""

    @property
    def held(self) -> list[Answer]:
        """The outdated answers that keep their place in the budget. The audit asks for its own anew."""
        return [answer for answer in self.outdated if answer.kind != "audit"]


class Adaptation:
    """It holds no answers, so the same labels give the same model whoever calls it."""

    def __init__(
        self,
        params: Params,
        examples: Examples,
        prepared: Workspace,
        memo: Memo,
        whole_pool: int | None = None,
    ) -> None:
        """`prepared` holds the backbone and the source model. `whole_pool` is its size, if this is a part."""
        self.params, self.examples, self._prepared = params, examples, prepared
        self.algorithm = Algorithm.of(params.method, params.query.strategy)
        self._situation = situation_of(params, examples, prepared / layout.SOURCE_MODEL)
        device, finetune, classes = torch_device(params.device), params.tunes_every_fit, examples.classes
        with seeded(0):  # Building a network draws random numbers, even if its weights are then loaded.
            bundle = Bundle.load(str(prepared / layout.SOURCE_MODEL), with_backbone=finetune)
            backbone = load_backbone(prepared / layout.BACKBONE) if finetune else nn.Identity()
        size = bundle.backbone.spec.image_size if bundle.backbone else None
        self.inputs = TrainingInputs(device, size, params.backbone.flip)
        self.index = PoolIndex(examples, params.seed)
        self.budget = Budget.of(params.query, whole_pool or len(self.index.pool))
        self.task = Task(
            classes=len(classes),
            source=self.inputs.source(examples.source, classes, params.seed) if examples.source else None,
            source_model=bundle.network(classes).to(device),
            pool=self.inputs.samples(examples.target, self.index.target_rows),
            answers=Answers.of([], device),
            backbone=backbone.to(device),
            open_set=params.open_set,
            seed=params.seed,
            sample_size=params.query.sample,
            device=device,
            names=in_order(bundle.names, classes, device),
            memo=memo,
        )
        self._choice = Choice.of(prepared)
        self._describe()

    def fit(self, labels: Sequence[Label]) -> Fit:
        *_, final = self.fits(labels)
        return final

    def fits(self, labels: Sequence[Label]) -> Iterator[Fit]:
        """The last is the final model. A truth simulates the rounds, and gives a fit before each."""
        matched = self.index.match((self._choice and self._choice.simulated) or labels)
        self._check(list(matched.values()))
        answers, outdated = self._sort(matched)
        if self.examples.truth:
            for step in self._simulate(answers, outdated):
                yield Fit(*step)
        else:
            yield Fit(answers, self.fitted(answers), outdated)

    def fitted(self, answers: Sequence[Answer]) -> Fitted:
        return self.algorithm.fit(self.task.with_answers(answers))

    @property
    def can_refit(self) -> bool:
        """Whether a model of only the first answers is possible, and quick enough to fit for a curve."""
        return not (self.task.finetune or Need.LABEL_IN_EVERY_CLASS in self.algorithm.method.needs())

    def earlier_rounds(self, fit: Fit) -> list[list[Answer]]:
        """A person's answers before each round."""
        if self.examples.truth or not self.can_refit:
            return []
        rounds = sorted({answer.round for answer in fit.answers if answer.kind != "given"})
        return [
            [one for one in fit.answers if one.round < number or one.kind == "given"] for number in rounds
        ]

    def audit(self, fit: Fit) -> AuditSample:
        labels, pool = list(map(self.index.label, fit.answers + fit.held)), self.index.pool.digests
        return AuditSample.of(pool, labels, self.index.classes, self.budget.audit, self.task.seed)

    def assess(self, fit: Fit, tuned: "Tuned | None" = None) -> Assessment:
        audit, precision = self.audit(fit), self.params.open_set.precision
        model, task = tuned or (fit.model, self.task.with_answers(fit.answers))
        verdicts = verdicts_of(model, task, audit.rows)
        if tuned:  # It has learnt most of the answers by heart, and cannot say what it would be without them.
            verdicts = verdicts._replace(strata=verdicts.strata[:0])
        return Assessment(
            audit=audit.state if any(one.kind == "audit" for one in (*fit.answers, *fit.outdated)) else None,
            estimate=audit.estimate(verdicts),
            operating_point=operating_point(model, verdicts, audit, precision) if precision else None,
            precision_curve=precision_curve(*audit.marks(verdicts)),
        )

    def advise(self, fit: Fit) -> Advice | None:
        if (gain := expected_gain(self.algorithm, fit.model, self.task, fit.answers)) is None:
            return None
        taught = Answers.of(fit.answers).labels.tolist()
        unlabelled = sorted(set(self.index.classes) - set(map(self.index.name, taught)))
        return Advice.of(len(taught), gain, unlabelled)

    def next_batch(self, fit: Fit, count: int | None = None) -> list[Request]:
        """The rest of the budget's current round, or else `count` questions. Best first."""
        held = [answer._replace(label=SKIPPED) for answer in fit.held]
        new = self._new(fit, held, count and max(count - len(held), 0))
        number = new[0].round if new else 1 + max((answer.round for answer in fit.answers + held), default=0)
        return self._requests(fit.model, [Question(one.row, number, one.kind) for one in held[:count]] + new)

    def picks(self, fit: Fit, model: Fitted, count: int) -> list[int]:
        """The rows that are most worth a label, whatever the budget. `model` has seen the whole pool."""
        audit = audit_of(self.task, fit.answers, self.budget, self.index.pool.digests)
        asked = {*audit.owed, *(answer.row for answer in (*fit.answers, *fit.outdated))}
        task = replace(self.task, sample_size=len(self.task.pool)).with_answers(fit.answers)
        if not (count := min(count, len(task.pool) - len(asked))):
            return []
        barred = audit.with_reserve(asked, len(task.pool) - count)
        return self.algorithm.select(task, model, barred, count, max(self.budget.total, count))

    def write_graphs(self, fit: Fit, folder: Path) -> Assessment:
        """What `export_model` joins. Returns what the audit says of that model."""
        tuned = self._tuned(fit, folder) if self.params.tunes_at_the_end else None
        model, assessment = tuned.model if tuned else fit.model, self.assess(fit, tuned)
        point, target = assessment.operating_point, self.examples.target.domain
        head, pool = exporting.served_head(model, self.task, point.cut if point else 0.0)
        exporting.write_graphs(head, model, self.task, folder)
        exporting.write_about(
            folder,
            self.examples.classes,
            target.columns,
            pool,
            method=self.params.method.model_dump(),
            seed=self.params.seed,
            labels=len(fit.answers),
            called_unknown=called_unknown(model.predict(model.features).cpu().numpy()),
            simulated=bool(self.examples.truth),
            backbone=read_spec(self._prepared / layout.BACKBONE).title if target.kind == "images" else None,
            finetune=self.task.finetune or bool(tuned),
            operating_point=point and point.model_dump(),
        )
        return assessment

    def write_source_only(self, folder: Path) -> None:
        """The baseline's graphs. There are none if the source model cannot read the target's features."""
        plain = replace(self.task, open_set=OpenSet(enabled=self.task.open_set.enabled))
        if self.params.replaces_backbone:
            plain = baseline_task(plain, self.index, self._prepared / layout.OWN_MODEL, folder)
        if self._situation.source_size == self._situation.target_size:
            model = Algorithm(SourceOnly()).fit(plain)
            exporting.write_graphs(model.head, model, plain, folder)

    def _tuned(self, fit: Fit, folder: Path) -> "Tuned | None":
        """Tuning takes minutes, so it waits for the last answer. A graph that is kept goes into `folder`."""
        from adapt.active.tuning import FEWEST_ANSWERS, tuned_model  # It is slow to import.

        if spent(answer.kind for answer in (*fit.answers, *fit.outdated)) < self.budget.total:
            more = f", if there are {FEWEST_ANSWERS} answers by then" * (self.budget.total < FEWEST_ANSWERS)
            say(f"The backbone is tuned once the {self.budget.total} labels of query.budget are spent{more}.")
            return None
        with seeded(0):
            backbone = load_backbone(self._prepared / layout.BACKBONE)
        source = self.examples.source.domain if self.examples.source else None
        inputs = Inputs(self.examples.classes, source, self.index.pool, None, {})
        with TemporaryDirectory() as scratch:
            task = self.task.with_answers(fit.answers)
            if model := tuned_model(self.params, task, backbone, inputs, Path(scratch)):
                shutil.copytree(scratch, folder, dirs_exist_ok=True)
        return model

    def _sort(self, labels: dict[int, Label]) -> tuple[list[Answer], list[Answer]]:
        """The answers that hold, and the outdated ones. A model fitted on no older `unknown` decides."""
        answers = [self.index.answer(row, label) for row, label in labels.items()]
        if not (older := [row for row, label in labels.items() if label.newer_classes]):
            return answers, []
        model = self.fitted([answer for answer in answers if not labels[answer.row].newer_classes])
        likeliest = model.on(self.task.pool.take(torch.tensor(older))).evidence.probabilities.argmax(dim=1)
        names = map(self.index.name, likeliest.tolist())
        stale = {row for row, name in zip(older, names, strict=True) if name in labels[row].newer_classes}
        # To keep only the audit's answers that the model agrees with would flatter it.
        stale |= {row for row in older if labels[row].kind == "audit"}
        return [one for one in answers if one.row not in stale], [one for one in answers if one.row in stale]

    def _simulate(self, answers: list[Answer], outdated: list[Answer]) -> Iterator[Step]:
        oracle, classes = self.index.oracle(self.examples.truth), self.examples.classes
        answers = answers + [answer._replace(label=oracle(answer.row)) for answer in outdated]
        if shots := self.params.query.shots:
            drawn = draw_shots(oracle, len(self.task.pool), len(classes), shots)
            counts = np.bincount([answer.label for answer in drawn], minlength=len(classes))
            if short := [name for name, count in zip(classes, counts, strict=True) if count < shots]:
                warn(f"the target has fewer than {shots} examples of {first_few(short)}")
            answered = {answer.row for answer in answers}
            answers += [answer for answer in drawn if answer.row not in answered]
        return simulate(self.algorithm, self.task, self.budget, oracle, answers, self.index.pool.digests)

    def _new(self, fit: Fit, held: list[Answer], count: int | None) -> list[Question]:
        algorithm, digests = self.algorithm, self.index.pool.digests
        progress = (algorithm, self.task, fit.answers + held, self.budget)
        if count == 0 or (count is None and is_finished(*progress, digests)):
            return []
        model = algorithm.query_model(self.task.with_answers(fit.answers)) or fit.model
        return next_batch(*progress, model, count, digests)

    @torch.no_grad()
    def _requests(self, model: Fitted, questions: list[Question]) -> list[Request]:
        if not questions:
            return []
        batch = self.task.pool.take(torch.tensor([question.row for question in questions]))
        outputs = model.head(batch.features(model.backbone))
        return [
            Request(
                id=self.index.pool.ids[row],
                sha256=self.index.pool.digests[row],
                round=number,
                kind=kind,
                guess=self.index.name(int(outputs.label[at])),
                confidence=float(outputs.probabilities[at].max()),
                certainty=float(outputs.certainty[at]),
                known_score=float(outputs.known_score[at]),
                query_score=float(outputs.query_score[at]),
            )
            for at, (row, number, kind) in enumerate(questions)
        ]

    def _describe(self) -> None:
        budget, pool, sample = self.budget, len(self.task.pool), self.task.sample_size
        warn_of_unequal_sizes(self._situation.source_size, self._situation.target_size)
        if shared := len(self.examples.held_out.intersection(self.examples.target.domain.digests)):
            warn(
                f"{shared} examples are in both the target and the test set; they count as test examples only"
            )
        if 0 < budget.total == budget.audit:
            warn(f"query.audit takes all {budget.total} labels of the budget; raise query.budget")
        if pool > sample:
            say(
                f"Of the pool's {pool:,} examples, each round fits on the answers and a sample of "
                f"{sample:,} (query.sample), and picks from a new sample. All are scored at the end."
            )

    def _check(self, labels: list[Label]) -> None:
        unlabelled = unlabelled_classes(self.params, self.examples, labels)
        check_method(self.params, replace(self._situation, unlabelled_classes=unlabelled))
        if not self.examples.truth and (
            empty := [one for one in self._situation.new_classes if one in unlabelled]
        ):
            is_named = self.task.names is not None and self.params.method.name == "auto"
            start = "may not be found by its name alone" if is_named else "is learnt only from labels"
            warn(f"no label has an example of {first_few(empty)}; a new class {start}")
        if (most := self.algorithm.method.most_answers) and max(self.budget.total, len(labels)) > most:
            warn(f"{self.params.method.name} fits on {most:,} answers at most, so more gain little")
