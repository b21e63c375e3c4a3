"""The workbench's routes. All lie under a secret path, and none takes a file's name."""

import asyncio
import hashlib
import os
import secrets
from collections.abc import Callable
from functools import lru_cache
from http import HTTPStatus
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Literal

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import BaseModel, Field, ValidationError

from adapt.data.labels import classes_key, possible_answers
from adapt.data.thumbnails import picture
from adapt.utils.names import first_few
from adapt.utils.storage import needs_no_traceback
from adapt.workbench.build import Build
from adapt.workbench.desk import Digest, Revision
from adapt.workbench.live import Live, NotReady
from adapt.workspace import precision
from adapt.workspace.classes import add_class, merge_classes, rename_class

if TYPE_CHECKING:
    from adapt.workbench.progress import Progress
    from adapt.workbench.screens import Screens

SIDES = {"small": 320, "large": 1280}
MAX_AT_ONCE = 20_000
TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
LOOPBACK_NAMES = ("127.0.0.1", "localhost")


class Answers(BaseModel, extra="forbid"):
    revisions: list[Revision] = Field(max_length=MAX_AT_ONCE)


class Search(BaseModel, extra="forbid"):
    pictures: list[Digest] = Field([], max_length=MAX_AT_ONCE)
    label: str = ""
    words: str = Field("", max_length=500)


class Vanished(BaseModel, extra="forbid"):
    restore: bool


class Precision(BaseModel, extra="forbid"):
    precision: float | None


class AuditSize(BaseModel, extra="forbid"):
    size: int


class ClassChange(BaseModel, extra="forbid"):
    action: Literal["add", "rename", "merge"]
    name: str
    to: str = ""


def make_app(live: Live, build: Build, secret: str) -> web.Application:
    routes, root = _Routes(live, build), "/{secret}"
    app = web.Application(middlewares=[_guard(secret), _errors_as_json], client_max_size=400 * MAX_AT_ONCE)
    app.add_routes(
        [
            web.get(root + "/", _asset),
            web.get(root + r"/{name:\w+\.(css|js)}", _asset),
            web.get(root + "/pictures/{size:small|large}/{sha256:[0-9a-f]{64}}", routes.picture),
            web.get(root + "/state", _json(lambda _: routes.state())),
            web.get(root + "/classes", _json(lambda _: routes.screens().classes())),
            web.get(root + "/questions", _json(lambda _: routes.screens().questions())),
            web.get(root + "/confirm", _json(lambda query: routes.screens().confirm(query.get("label")))),
            web.get(root + "/groups", _json(lambda _: routes.screens().groups())),
            web.get(root + "/review", _json(lambda _: routes.screens().review())),
            web.get(
                root + "/predictions", _json(lambda query: routes.screens().predictions(query.get("label")))
            ),
            web.get(root + "/progress", _json(lambda _: routes.progress())),
            web.post(root + "/answers", _json(routes.answer, Answers)),
            web.post(root + "/search", _json(routes.search, Search)),
            web.post(root + "/classes", _json(routes.change_class, ClassChange)),
            web.post(
                root + "/vanished",
                _json(lambda body: live.current()[0].settle_vanished(body.restore), Vanished),
            ),
            web.post(root + "/precision", _json(routes.set_precision, Precision)),
            web.post(root + "/audit", _json(routes.enlarge_audit, AuditSize)),
            web.post(root + "/build", _json(lambda _: build.start())),
        ]
    )
    return app


class _Routes:
    def __init__(self, live: Live, build: Build) -> None:
        self._live, self._build = live, build
        self._progress: Progress | None = None
        self._jpeg = lru_cache(512)(self._read_picture)

    def screens(self) -> "Screens":
        desk, view = self._live.current()
        from adapt.workbench.screens import Screens

        return Screens(desk, view, self._live.workspace)

    def state(self) -> dict[str, Any]:
        live, root = self._live, self._live.workspace.root
        state = {
            "name": root.name,
            # The browser keeps unsent answers under this name, so that no other workspace gets them.
            "workspace": hashlib.sha256(os.fsencode(root)).hexdigest()[:16],
            "activity": live.activity._asdict(),
            "error": live.error,
            "notes": live.notes,
            "build": self._build.describe(),
        }
        try:
            desk, view = live.current()
        except NotReady:
            return state
        if typos := sorted(
            {one.label for one in desk.answers.values()} - set(possible_answers(desk.classes))
        ):
            state["error"] = (
                live.error
                or f"labels.csv has labels that are no class: {first_few(typos)}. Correct them under Review."
            )
        prepared = view.basis.prepared
        return state | {
            "model": view.serial,
            "isFitted": view.answers == desk.answers and prepared.classes == desk.classes,
            "answers": len(desk.answers),
            "vanished": desk.vanished,
            "classesKey": classes_key(desk.classes),
            "readsText": view.basis.spec.reads_text,
            "pool": {
                "shown": len(view.outlook.label),
                "whole": prepared.whole_pool,
                "isComplete": prepared.is_complete,
            },
        }

    def progress(self) -> dict[str, Any]:
        _, view = self._live.current()
        from adapt.workbench.progress import Progress

        self._progress = self._progress or Progress()
        return self._progress.describe(view) | {"unsettled": self.screens().unsettled()}

    def answer(self, body: Answers) -> list[dict[str, Any]]:
        outcomes = self._live.current()[0].take(body.revisions)
        self._live.wake()
        return [outcome.model_dump() for outcome in outcomes]

    def search(self, body: Search) -> dict[str, Any]:
        return self.screens().search(body.pictures, body.label, body.words.strip())

    def change_class(self, body: ClassChange) -> dict[str, Any]:
        desk, workspace, name = self._live.current()[0], self._live.workspace, body.name
        if body.action == "add":
            name = add_class(workspace, name)
        else:
            (rename_class if body.action == "rename" else merge_classes)(workspace, name, body.to)
        desk.refresh()
        return {"name": workspace.renaming()(name)}

    def set_precision(self, body: Precision) -> None:
        precision.set_precision(self._live.workspace, body.precision)

    def enlarge_audit(self, body: AuditSize) -> None:
        pool_size = self._live.current()[1].basis.prepared.whole_pool
        precision.enlarge_audit(self._live.workspace, body.size, pool_size)

    async def picture(self, request: web.Request) -> web.Response:
        jpeg = await asyncio.to_thread(
            self._jpeg, request.match_info["sha256"], SIDES[request.match_info["size"]]
        )
        return web.Response(
            body=jpeg, content_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"}
        )

    def _read_picture(self, sha256: str, side: int) -> bytes:
        basis = self._live.current()[1].basis
        index, shown = basis.core.index, None
        if sha256 in index.rows:
            shown = picture(index.pool, index.pool.ids[index.rows[sha256]], sha256, side)
        elif basis.source and sha256 in basis.source_ids:
            shown = picture(basis.source, basis.source_ids[sha256], sha256, side)
        if shown is None:
            raise web.HTTPNotFound
        return shown.jpeg


def _json(work: Callable[[Any], Any], schema: type[BaseModel] | None = None) -> Handler:
    """`work` takes the body if there is a `schema`, and else the query. It runs on a thread."""

    async def handle(request: web.Request) -> web.Response:
        given = schema.model_validate_json(await request.read()) if schema else request.query
        return web.json_response(await asyncio.to_thread(work, given))

    return handle


async def _asset(request: web.Request) -> web.Response:
    name, package = request.match_info.get("name", "index.html"), files("adapt")
    shared = {"base.css": "utils/templates", "search.js": "labeling/templates"}
    if not (file := package / shared.get(name, "workbench/static") / name).is_file():
        raise web.HTTPNotFound
    return web.Response(text=file.read_text("utf-8"), content_type=TYPES[name.rpartition(".")[2]])


def _guard(secret: str) -> Middleware:
    """The Host check stops a site whose name points at this machine. Any port passes, for a tunnel."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        host, given = request.headers.get("Host", ""), request.raw_path.partition("/")[2].partition("/")[0]
        # A browser leaves the Origin out only of requests that change nothing.
        is_own = request.headers.get("Origin", f"http://{host}") == f"http://{host}"
        knows_secret = secrets.compare_digest(given.encode(errors="replace"), secret.encode())
        if host.partition(":")[0] in LOOPBACK_NAMES and is_own and knows_secret:
            response = await handler(request)
        else:
            response = web.Response(
                status=HTTPStatus.FORBIDDEN, text="Open the address that `acclimate label` printed."
            )
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return guard


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPException as error:
        status, text = error.status, error.reason
    except NotReady:
        status, text = HTTPStatus.SERVICE_UNAVAILABLE, "the first model is still being built"
    except ValidationError as error:
        status, text = HTTPStatus.BAD_REQUEST, error.errors()[0]["msg"]
    except Exception as error:
        if not needs_no_traceback(error):
            raise
        status, text = HTTPStatus.CONFLICT, str(error)
    return web.json_response({"error": text}, status=status)
