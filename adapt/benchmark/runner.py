"""Carrying out the runs that have no stored result yet, and writing the studies' pages."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from adapt.benchmark.problems import Problems
from adapt.benchmark.runs import Run, Setup
from adapt.benchmark.scoring import carry_out
from adapt.benchmark.store import drop_results, load_result, save_result
from adapt.benchmark.study import Plan, Study, plan
from adapt.benchmark.tables import page
from adapt.utils.console import say
from serve.errors import InputError
from serve.inference.runtime import Device
from serve.utils.files import atomic


class Job(NamedTuple):
    name: str
    """Of the page that it writes."""
    study: Study
    arguments: str
    """What follows `acclimate benchmark` to make it again."""


def run_jobs(
    jobs: Sequence[Job],
    data: Path | None,
    output: Path | None,
    rerun: Sequence[str] = (),
    stored_only: bool = False,
    device: Device = "auto",
) -> None:
    if rerun and stored_only:
        raise InputError("--rerun drops runs that --stored-only would not make again; give only one of them")
    if output and len({job.name for job in jobs}) < len(jobs):
        raise InputError("two of the studies have one name, and would write the same page; rename one")
    stale = [Setup.parse({"method": method}, "--rerun").method for method in rerun]
    planned = [(job, plan(job.study, data)) for job in jobs]
    if output:
        output.mkdir(parents=True, exist_ok=True)
    for method in stale:
        drop_results(method)
    problems = Problems(data, device)
    for job, plans in planned:
        if not stored_only:
            run_missing(plans, problems)
        _write(job, plans, f"acclimate benchmark {job.arguments}{' --data DIR' if data else ''}", output)


def run_missing(plans: Sequence[Plan], problems: Problems) -> None:
    """Each result is stored at once, so an interruption loses only the current run."""
    wanted: dict[str, tuple[Run, bool]] = {}
    # Tables with a plot come last, so that a run which they share records its curve.
    for table, rows in sorted(plans, key=lambda plan: plan.table.plot):
        for run in (run for _, cells in rows for cell in cells for run in cell.every_run()):
            wanted[run.model_dump_json()] = run, table.plot
    missing = [(run, with_curve) for run, with_curve in wanted.values() if not _is_stored(run, with_curve)]
    say(f"{len(wanted) - len(missing)} of {len(wanted)} runs are stored.")
    needed = {"skada" for run, _ in missing if run.method.startswith("skada")}
    needed |= {"skactiveml" for run, _ in missing if run.method == "logistic" and run.budget}
    if absent := sorted(name for name in needed if importlib.util.find_spec(name) is None):
        raise InputError(
            f"the peers need {' and '.join(absent)}; install Acclimate with its extra `benchmark`"
        )
    for number, (run, with_curve) in enumerate(missing, 1):
        if _is_stored(run, with_curve):  # By another process, meanwhile.
            continue
        result = carry_out(run, problems.of(run), with_curve)
        save_result(run, result)
        name = " ".join(filter(None, [run.method, run.strategy, run.suite, run.task, run.protocol]))
        outcome = result.refusal or f"{result.figures['headline']:.1f}"
        say(f"[{number}/{len(missing)}] {name}, seed {run.seed}: {outcome}")


def _is_stored(run: Run, with_curve: bool) -> bool:
    result = load_result(run)
    return result is not None and bool(result.curve or result.refusal or not with_curve)


def _write(job: Job, plans: Sequence[Plan], command: str, output: Path | None) -> None:
    if output is None:
        print(page(job.study, plans, command, {}))
        return
    plots = {}
    for position, table_plan in enumerate(plans):
        if table_plan.table.plot:
            from adapt.benchmark.plots import write_plot

            if write_plot(table_plan, path := output / f"{job.name}-{position + 1}.png"):
                plots[position] = path.name
    with atomic(path := output / f"{job.name}.md") as temporary:
        temporary.write_text(page(job.study, plans, command, plots), encoding="utf-8")
    say(f"Wrote {path}")
