"""Runs the rounds against the truth or, without one, fits labels.csv and picks the next batch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from adapt.active.algorithm import Algorithm, Fitted
from adapt.active.rounds import Step, draw_shots, is_finished, next_batch, simulate
from adapt.config.params import OpenSet, Params
from adapt.data.inputs import warn_of_unequal_sizes
from adapt.data.labels import read_labels
from adapt.data.tables import write_table
from adapt.methods.base import Need
from adapt.methods.needs import Situation
from adapt.methods.source_only import SourceOnly
from adapt.query.budget import Budget
from adapt.stages.checks import check_method
from adapt.stages.setup import Setup
from adapt.training.task import Answer, Answers
from adapt.utils.console import say, warn
from adapt.utils.names import first_few
from adapt.workspace import layout
from adapt.workspace.batch_file import refuse_to_lose_answers, write_batch
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import Request, RunRecord
from serve.inference.drift import Reference
from serve.utils.files import write_whole


def run(params: Params) -> None:
    situation = check_method(params)
    algorithm = Algorithm.of(params.method, params.query.strategy)
    setup, truth = Setup.load(params), Workspace().truth()
    task, index = setup.task, setup.index
    budget = Budget.of(params.query, len(task.pool))
    answers = index.answers(read_labels(layout.LABELS))
    _warn_of_the_data(situation, is_simulated=bool(truth))
    _warn_of_the_budget(budget, len(answers), params.method.name, algorithm.method.most_answers)
    if len(task.pool) > task.sample_size:
        say(
            f"Of the pool's {len(task.pool):,} examples, each round fits on the answers and a sample of "
            f"{task.sample_size:,} (query.sample), and picks from a new sample. All are scored at the end."
        )
    if params.query.shots:
        answers = _with_shots(answers, setup, params.query.shots, truth)

    if truth:
        steps = simulate(algorithm, task, budget, index.oracle(truth), answers)
    else:
        steps = _replay(algorithm, setup, answers)
    history: dict[str, list[object]] = {"labels": [], **{role: [] for role in setup.scored}}
    for step in steps:
        say(f"Fitted {params.method.name} on {len(Answers.of(step.answers))} labels")
        history["labels"].append(len(step.answers))
        for role, samples in setup.scored.items():
            history[role].append(step.model.predict(samples.features(step.model.backbone)).cpu().numpy())

    record = RunRecord(
        classes=index.classes,
        method=params.method.name,
        simulated=bool(truth),
        budget=budget if algorithm.method.takes_labels else Budget(0, budget.rounds),
        answers=[index.label(answer) for answer in step.answers],
        batch=_requests(algorithm, setup, step, budget),
    )
    _write_models(setup, step.model)
    arrays = {name: np.array(values) for name, values in history.items()}
    np.savez(layout.HISTORY, allow_pickle=False, **arrays)
    _write_record(record)


def _warn_of_the_data(data: Situation, *, is_simulated: bool) -> None:
    warn_of_unequal_sizes(data.source_size, data.target_size)
    empty = [name for name in data.new_classes if name in data.unlabelled_classes]
    if empty and not is_simulated:
        warn(f"{layout.LABELS} has no example of {first_few(empty)}; a new class needs one")


def _warn_of_the_budget(budget: Budget, answers: int, method: str, most: int | None) -> None:
    if 0 < budget.total == budget.audit:
        warn(f"query.audit takes all {budget.total} labels, so none trains the model; raise query.budget")
    if most and max(budget.total, answers) > most:
        warn(f"{method} fits on {most:,} answers at most, so more gain little; see query.budget")


def _with_shots(answers: list[Answer], setup: Setup, shots: int, truth: dict[str, str]) -> list[Answer]:
    classes = setup.index.classes
    drawn = draw_shots(setup.index.oracle(truth), len(setup.task.pool), len(classes), shots)
    counts = np.bincount([answer.label for answer in drawn], minlength=len(classes))
    if short := [name for name, count in zip(classes, counts, strict=True) if count < shots]:
        warn(f"the target has fewer than {shots} examples of {first_few(short)}")
    answered = {answer.row for answer in answers}
    return answers + [answer for answer in drawn if answer.row not in answered]


def _replay(algorithm: Algorithm, setup: Setup, answers: Sequence[Answer]) -> Iterator[Step]:
    """The model for a person's answers; before it, where a test set can score them, those of past rounds."""
    task = setup.task
    needs_every_class = Need.LABEL_IN_EVERY_CLASS in algorithm.method.needs()
    if "test" in setup.scored and not task.finetune and not needs_every_class:
        for number in sorted({answer.round for answer in answers if answer.kind != "given"}):
            earlier = [answer for answer in answers if answer.round < number or answer.kind == "given"]
            yield Step(earlier, algorithm.fit(task.with_answers(earlier)))
    yield Step(list(answers), algorithm.fit(task.with_answers(answers)))


def _requests(algorithm: Algorithm, setup: Setup, last: Step, budget: Budget) -> list[Request]:
    task, index = setup.task, setup.index
    if is_finished(algorithm, task, last.answers, budget):
        return []
    picker = algorithm.query_model(task.with_answers(last.answers)) or last.model
    questions = next_batch(algorithm, task, last.answers, budget, picker)
    batch = task.pool.take(torch.tensor([question.row for question in questions]))
    with torch.no_grad():
        outputs = last.model.head(batch.features(last.model.backbone))
    return [
        Request(
            id=index.pool.ids[row],
            sha256=index.pool.digests[row],
            round=number,
            kind=kind,
            guess=index.name(int(outputs.label[at])),
            confidence=float(outputs.probabilities[at].max()),
            known_score=float(outputs.known_score[at]),
            query_score=float(outputs.query_score[at]),
        )
        for at, (row, number, kind) in enumerate(questions)
    ]


def _write_models(setup: Setup, model: Fitted) -> None:
    """The final model, source-only to compare it with, and what `export` needs beside them."""
    setup.save_graphs(model, layout.FINAL)
    if setup.source_model_fits_target:
        plain = replace(setup.task, open_set=OpenSet(enabled=setup.task.open_set.enabled))
        setup.save_graphs(Algorithm(SourceOnly()).fit(plain), layout.SOURCE_ONLY)
    setup.save_parity_sample(model, layout.PARITY_SAMPLE)
    layout.POOL_REFERENCE.write_text(Reference.of(model.evidence.embedding.cpu().numpy()).model_dump_json())


def _write_record(record: RunRecord) -> None:
    write_whole(layout.RUN, record.model_dump_json())
    asked = ((answer.id, answer.round, answer.label, answer.kind) for answer in record.answers)
    # Only an audit needs the last column to be replayed through labels.csv.
    width = 4 if record.budget.audit else 3
    write_table(layout.QUERIES, ("id", "round", "label", "kind")[:width], (row[:width] for row in asked))
    refuse_to_lose_answers(layout.TO_LABEL, layout.LABELS)
    write_batch(layout.TO_LABEL, record.batch)
