"""Deciding which model is live: the first start, deploys and rollbacks. They take turns under one lock."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from adapt.deploy.check import Check, first_release_faults, operating_point_of
from adapt.deploy.evidence import Evidence
from adapt.evaluation.results import Results
from adapt.utils.console import say, warn
from adapt.utils.names import suggestion
from adapt.workspace import layout
from adapt.workspace.freshness import has_changed_answers
from adapt.workspace.layout import RELEASE_RECORD, STATE
from adapt.workspace.root import Workspace
from serve.errors import InputError
from serve.handlers import MODEL_FILE
from serve.inference.metadata import Metadata
from serve.inference.model import Model
from serve.releases.record import Figures, Record, locked
from serve.releases.store import Release, open_release, promote
from serve.server.files import running
from serve.server.management import Management
from serve.server.swap import swap


@contextmanager
def starting(workspace: Workspace) -> Iterator[Release]:
    """The release for a server to start on. With none live, the candidate is, once the block succeeds."""
    with _in_turn(workspace) as record:
        if record.live is None:
            with _candidate(workspace, record) as (release, figures):
                _check(workspace, record, release, figures, None)
                yield release
                record.deployed(release.name, figures).save(workspace / RELEASE_RECORD)
            return
        release = open_release(workspace / layout.RELEASES / record.live)
        if (workspace / layout.MODEL).exists() and not release.holds(workspace / layout.MODEL):
            warn(f"the candidate is not the live release, {release.name}; `acclimate deploy` releases it")
        yield release


def deploy(workspace: Workspace, test: str | None, *, force: bool) -> None:
    with _in_turn(workspace) as record, _candidate(workspace, record) as (release, figures):
        if record.live == release.name:
            say("The candidate is live already. After new answers, `dvc repro` builds the next one.")
        elif force:
            say("Nothing was compared, as --force asks.")
        else:
            _check(workspace, record, release, figures, test)
        _go_live(workspace, release, record, record.deployed(release.name, figures))


def roll_back(workspace: Workspace, name: str | None) -> None:
    with _in_turn(workspace) as record:
        if record.live is None:
            raise InputError("nothing is released yet; `acclimate deploy` releases the candidate")
        if name is None:
            if len(record.trail) < 2:
                raise InputError(f"no release came before {record.live}; `acclimate releases` lists them all")
            name = record.trail[-2]
        if name not in record.releases:
            raise InputError(f"there is no release {name!r}. {suggestion(name, record.releases)}")
        _go_live(
            workspace, open_release(workspace / layout.RELEASES / name), record, record.rolled_back(name)
        )


def servers(workspace: Workspace) -> list[Management]:
    return [Management(folder) for folder in running(workspace / STATE)]


def require_a_model(workspace: Workspace) -> None:
    if not ((workspace / RELEASE_RECORD).exists() or (workspace / layout.MODEL).exists()):
        raise InputError(
            "there is no model here yet; run `dvc repro` in a workspace, and work in that folder"
        )


def _check(
    workspace: Workspace, record: Record, release: Release, figures: Figures, test: str | None
) -> None:
    try:
        if record.live is None:
            faults = list(first_release_faults(figures, Evidence(workspace)))
            if (point := operating_point_of(release.metadata)) and not point.is_certified:
                warn(str(point))
        else:
            live = Model(workspace / layout.RELEASES / record.live / MODEL_FILE)
            recorded = record.releases[record.live].figures
            before = _own_figures(live.metadata) if recorded.labels is None else recorded
            candidate = Model(release.folder / MODEL_FILE)
            faults = Check(live, before, candidate, figures, Evidence(workspace)).faults(test)
        if faults:
            raise InputError("the candidate is not released:" + "".join(f"\n- {one}" for one in faults))
    except InputError as error:
        stays = f"{record.live} stays live. " if record.live else ""
        raise InputError(f"{error}\n{stays}`acclimate deploy --force` skips this check.") from None


def _go_live(workspace: Workspace, release: Release, before: Record, after: Record) -> None:
    found, file = servers(workspace), workspace / RELEASE_RECORD
    ports = ", ".join(str(server.settings.port) for server in found)
    moving = bool(found) and release.name != before.live

    def commit() -> None:
        after.save(file)
        if moving:
            say("Switching, and letting the old workers finish their requests ...")

    if moving:
        say(f"Loading {release.name} on port {ports} ...")
    try:
        swap(found, release, commit)
    except InputError as error:
        raise InputError(f"{error}\nThe live release is {Record.load(file).live}.") from None
    change = {None: "", release.name: ", as it was"}.get(before.live, f" in place of {before.live}")
    where = f"It is serving on port {ports}." if found else "No server runs; `acclimate serve` starts one."
    say(f"{release.name} is live{change}. {where}")


@contextmanager
def _in_turn(workspace: Workspace) -> Iterator[Record]:
    require_a_model(workspace)
    with locked(
        workspace / STATE, lambda: say("Waiting for another deploy, rollback or start to finish ...")
    ):
        yield Record.load(workspace / RELEASE_RECORD)


@contextmanager
def _candidate(workspace: Workspace, record: Record) -> Iterator[tuple[Release, Figures]]:
    """A copy of the candidate among the releases, which stays only if the block records it."""
    if has_changed_answers(workspace):
        warn("the latest answers are not in the candidate; press Build or run `dvc repro`, and then deploy")
    release = promote(workspace / layout.CANDIDATE, workspace / layout.RELEASES, keep=record.releases)
    try:
        yield release, _figures(workspace, release.metadata)
    finally:
        if release.name not in Record.load(workspace / RELEASE_RECORD).releases:
            shutil.rmtree(release.folder)


def _figures(workspace: Workspace, model: Metadata) -> Figures:
    if not ((workspace / layout.METRICS).exists() or (workspace / layout.PARAMS).exists()):
        return _own_figures(model)  # The candidate was built elsewhere, and copied here.
    try:
        results = Results.load(workspace / layout.METRICS)
    except (FileNotFoundError, ValidationError):
        results = None
    if results is None or results.model_version != model.model_version:
        raise InputError(
            f"{layout.METRICS} is missing, damaged or of another model than the candidate, "
            f"{model.model_version}; run `dvc repro`, and let it finish"
        )
    scores = {
        "test": results.test and results.test.adapted,
        "target": results.target and results.target.adapted,
        "audit": results.estimate,
    }
    scored_on, best = next(((name, found) for name, found in scores.items() if found), (None, {}))
    return Figures(
        labels=results.labels,
        called_unknown=results.called_unknown,
        scored_on=scored_on,
        accuracy=best.get("accuracy"),
        hos=best.get("hos"),
        audited=int(best["audited"]) if "audited" in best else None,
    )


def _own_figures(model: Metadata) -> Figures:
    return Figures(
        labels=model.provenance.get("labels"), called_unknown=model.provenance.get("called_unknown")
    )
