"""Deciding which model is live: the first start, deploys and rollbacks. They take turns under one lock."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from adapt.evaluation.results import Results
from adapt.utils.console import say, warn
from adapt.utils.names import suggestion
from adapt.workspace import layout
from adapt.workspace.layout import RELEASE_RECORD, STATE
from serve.errors import InputError
from serve.releases.record import Figures, Record, locked
from serve.releases.store import Release, open_release, promote
from serve.server.files import running
from serve.server.management import Management
from serve.server.swap import swap


@contextmanager
def starting() -> Iterator[Release]:
    """The release for a server to start on. With none live, the candidate is, once the block succeeds."""
    with _in_turn() as record:
        if record.live is None:
            with _candidate(record) as (release, figures):
                yield release
                record.deployed(release.name, figures).save(RELEASE_RECORD)
            return
        release = open_release(layout.RELEASES / record.live)
        if layout.MODEL.exists() and not release.holds(layout.MODEL):
            warn(f"the candidate is not the live release, {release.name}; `acclimate deploy` releases it")
        yield release


def deploy(test: str | None, *, force: bool) -> None:
    with _in_turn() as record, _candidate(record) as (release, figures):
        if record.live == release.name:
            say("The candidate is live already. After new answers, `dvc repro` builds the next one.")
        elif record.live and force:
            say("Nothing was compared, as --force asks.")
        elif record.live:
            from adapt.deploy.check import check_against_live  # Scoring's imports are slow.

            check_against_live(release, layout.RELEASES / record.live, test)
        _go_live(release, record, record.deployed(release.name, figures))


def roll_back(name: str | None) -> None:
    with _in_turn() as record:
        if record.live is None:
            raise InputError("nothing is released yet; `acclimate deploy` releases the candidate")
        if name is None:
            if len(record.trail) < 2:
                raise InputError(f"no release came before {record.live}; `acclimate releases` lists them all")
            name = record.trail[-2]
        if name not in record.releases:
            raise InputError(f"there is no release {name!r}. {suggestion(name, record.releases)}")
        _go_live(open_release(layout.RELEASES / name), record, record.rolled_back(name))


def servers() -> list[Management]:
    return [Management(folder) for folder in running(STATE)]


def require_a_model() -> None:
    if not (RELEASE_RECORD.exists() or layout.MODEL.exists()):
        raise InputError(
            "there is no model here yet; run `dvc repro` in a workspace, and work in that folder"
        )


def _go_live(release: Release, before: Record, after: Record) -> None:
    found = servers()
    ports = ", ".join(str(server.settings.port) for server in found)
    moving = bool(found) and release.name != before.live

    def commit() -> None:
        after.save(RELEASE_RECORD)
        if moving:
            say("Switching, and letting the old workers finish their requests ...")

    if moving:
        say(f"Loading {release.name} on port {ports} ...")
    try:
        swap(found, release, commit)
    except InputError as error:
        raise InputError(f"{error}\nThe live release is {Record.load(RELEASE_RECORD).live}.") from None
    change = {None: "", release.name: ", as it was"}.get(before.live, f" in place of {before.live}")
    where = f"It is serving on port {ports}." if found else "No server runs; `acclimate serve` starts one."
    say(f"{release.name} is live{change}. {where}")


@contextmanager
def _in_turn() -> Iterator[Record]:
    require_a_model()
    with locked(
        RELEASE_RECORD.parent, lambda: say("Waiting for another deploy, rollback or start to finish ...")
    ):
        yield Record.load(RELEASE_RECORD)


@contextmanager
def _candidate(record: Record) -> Iterator[tuple[Release, Figures]]:
    """A copy of the candidate among the releases, which stays only if the block records it."""
    release = promote(layout.CANDIDATE, layout.RELEASES, keep=record.releases)
    try:
        yield release, _figures(release.metadata.model_version)
    finally:
        if release.name not in Record.load(RELEASE_RECORD).releases:
            shutil.rmtree(release.folder)


def _figures(version: str) -> Figures:
    if not (layout.METRICS.exists() or layout.PARAMS.exists()):
        return Figures()  # The candidate was built elsewhere, and copied here.
    try:
        results = Results.model_validate_json(layout.METRICS.read_bytes())
    except (FileNotFoundError, ValidationError):
        results = None
    if results is None or results.model_version != version:
        raise InputError(
            f"{layout.METRICS} is missing, damaged or of another model than the candidate, {version}; "
            "run `dvc repro`, and let it finish"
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
    )
