"""Sending a batch to Label Studio, and fetching its answers."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import Any

import httpx

from adapt.data.labels import classes_key
from adapt.labeling.entries import Entry
from adapt.labeling.pictures import Picture, attributes, open_batch, pictures
from adapt.labeling.pool import Pool
from adapt.labeling.studio_exports import TASKS, Task, from_tasks
from adapt.utils.console import say
from adapt.utils.names import suggestion
from serve.errors import InputError
from serve.gateway.clients import StudioAuth
from serve.gateway.label_config import LIVE_MODELS, NEW_CONFIG, LabelConfig, shown_version
from serve.utils.http import base_url, client_options

TASKS_AT_ONCE = 20
PAGE_SIZE = 100
LONGEST_TITLE = 50
IMPORT_SECONDS = 600
POLL_SECONDS = 0.5

Project = dict[str, Any]


class Studio:
    def __init__(self, client: httpx.Client) -> None:
        self._client, self.url = client, client.base_url

    def call(self, method: str, path: str, **request: Any) -> Any:
        try:
            answer = self._client.request(method, f"api/{path}", **request)
        except httpx.HTTPError as error:
            raise InputError(f"Label Studio at {self.url} did not answer ({error}); check --url") from None
        if answer.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise InputError(
                f"Label Studio at {self.url} refused the token. Copy a personal access token from its "
                "Account & Settings page; a legacy token works only where the organization allows those."
            )
        if "json" not in answer.headers.get("Content-Type", ""):
            raise InputError(
                f"{self.url} answered {answer.status_code}, and not as Label Studio does; "
                "give --url its own address, with no page's path. Redirects are not followed."
            )
        if not answer.is_success:
            raise InputError(
                f"{self.url} answered {answer.status_code} to {method} {path}: {answer.text[:500]}"
            )
        return answer.json()

    def projects(self) -> list[Project]:
        return list(self._pages("projects/", "results", "count"))

    def tasks(self, project: Project) -> Iterator[Task]:
        query = {"project": project["id"], "fields": "all", "resolve_uri": "false"}
        for task in self._pages("tasks/", "tasks", "total", **query):
            yield from TASKS.validate_python([task])

    def add_tasks(self, project: Project, tasks: list[dict[str, Any]]) -> None:
        """Paid editions import in the background. Waiting keeps the tasks' order, and reports a failure."""
        path, deadline = f"projects/{project['id']}", time.monotonic() + IMPORT_SECONDS
        if (job := self.call("POST", f"{path}/import", json=tasks).get("import")) is None:
            return
        while (state := self.call("GET", f"{path}/imports/{job}/"))["status"] != "completed":
            if state["status"] == "failed":
                raise InputError(f"Label Studio could not import the tasks: {str(state.get('error'))[:500]}")
            if time.monotonic() > deadline:
                raise InputError(f"Label Studio has not finished import {job}; push again when it has")
            time.sleep(POLL_SECONDS)

    def _pages(self, path: str, items: str, total: str, **query: Any) -> Iterator[dict[str, Any]]:
        for number in count(1):
            page = self.call("GET", path, params=query | {"page": number, "page_size": PAGE_SIZE})
            if not isinstance(page, dict) or not {items, total} <= page.keys():
                raise InputError(f"{self.url} does not answer as Label Studio does; check --url")
            yield from page[items]
            if number * PAGE_SIZE >= page[total]:
                return


@contextmanager
def connect(address: str, token: str) -> Iterator[Studio]:
    url = base_url(address, "Label Studio's address")
    with httpx.Client(
        auth=StudioAuth(url, token), timeout=httpx.Timeout(300, connect=10), **client_options(url)
    ) as client:
        yield Studio(client)


def push(studio: Studio, name: str | None, pool: Pool) -> None:
    """Tasks are made in the batch's order, in which Label Studio hands them out unless told otherwise."""
    batch, name = open_batch(pool), name or default_title()
    project = _find(studio.projects(), name)
    if project is None and name.isdecimal():
        raise InputError(f"{studio.url} has no project number {name}; give a title to make a new one")
    xml = project["label_config"].replace("<View></View>", "").strip() if project else ""
    config = LabelConfig(xml or NEW_CONFIG, pool.answers)
    has_changed = config.add(pool.answers)
    if project is None:
        project = studio.call("POST", "projects/", json={"title": name, "label_config": config.xml()})
    elif has_changed:
        studio.call("PATCH", f"projects/{project['id']}/", json={"label_config": config.xml()})

    offered = classes_key(pool.classes)
    # An `unknown` from before a class was added is asked again, so its old task does not count.
    outdated = {digest for digest, label in pool.labels().items() if label.newer_classes}
    is_open = {
        task.data.get("sha256"): not task.annotations
        for task in studio.tasks(project)
        if task.data.get("sha256") not in outdated or task.data.get("offered") == offered
    }
    version = shown_version(project, studio.call("GET", f"projects/{project['id']}/{LIVE_MODELS}"))
    new, sent, guessed = pictures([one for one in batch if one.sha256 not in is_open], pool), 0, False
    while tasks := [_task(picture, config, version, offered) for picture in islice(new, TASKS_AT_ONCE)]:
        studio.add_tasks(project, tasks)
        sent += len(tasks)
        guessed |= any(task["predictions"] for task in tasks)
    if guessed and project["model_version"] != version:
        studio.call("PATCH", f"projects/{project['id']}/", json={"model_version": version})

    current = {request.sha256 for request in batch}
    say(f"Round {batch[0].round}: sent {sent}, and {len(current & is_open.keys())} were there already.")
    if stale := sum(waiting for digest, waiting in is_open.items() if digest and digest not in current):
        say(f"Open tasks of earlier batches come first: {stale}. Their answers count; or delete them there.")
    say(f"Label at {studio.url}projects/{project['id']}/data, then run `acclimate labels pull`.")


def pull(studio: Studio, name: str | None, classes: Sequence[str]) -> tuple[list[Entry], str]:
    """The project's answers, and what to call it."""
    projects, name = studio.projects(), name or default_title()
    if (project := _find(projects, name)) is None:
        hint = f" {suggestion(name, [one['title'] for one in projects])}" if projects else ""
        raise InputError(f"{studio.url} has no project {name!r}; push first, or give --project.{hint}")
    origin = f"Label Studio's project {project['id']}"
    return from_tasks(studio.tasks(project), origin, classes=classes), origin


def default_title() -> str:
    return f"Acclimate: {Path.cwd().name}"[:LONGEST_TITLE].strip()


def _find(projects: list[Project], name: str) -> Project | None:
    """By number, or else by title."""
    found = [one for one in projects if str(one["id"]) == name] or [
        one for one in projects if one["title"] == name.strip()
    ]
    if len(found) > 1:
        numbers = " or ".join(str(one["id"]) for one in found)
        raise InputError(f"several projects are called {name!r}; give --project {numbers}")
    return found[0] if found else None


def _task(picture: Picture, config: LabelConfig, version: str, offered: str) -> dict[str, Any]:
    """The task holds its own pixels, so it needs no storage, and works on another machine."""
    request, values = picture.request, attributes(picture.request)
    score = request.confidence if request.certainty is None else request.certainty
    prediction = config.prediction(request.guess, score, version)
    return {
        "data": {config.image_key: picture.uri, "offered": offered, **values},
        "predictions": [prediction] if prediction and "guess" in values else [],
    }
