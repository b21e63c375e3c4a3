"""The gateway's routes. docs/label-studio.md describes them."""

import asyncio
import json
from contextlib import suppress
from http import HTTPStatus
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from serve.errors import InputError
from serve.gateway.keys import presents
from serve.gateway.ml_backend import Backend, Predict, Setup, Studio
from serve.gateway.upstream import Unavailable, Upstream
from serve.handlers import PROVIDER_HEADER, ROUTES
from serve.handlers.schemas import MAX_REQUEST_BYTES

WEBHOOK = "/webhook"
"""Label Studio posts its events here with no credentials. They are acknowledged and never read."""
KEEP_ALIVE_SECONDS = 20.0
"""Label Studio gives up on predictions after 100 seconds of silence."""
SETUP_SECONDS = 2
"""It waits 3 seconds for the answer to /setup."""

Body = TypeVar("Body", bound=Setup)


def make_app(key: str, upstream: Upstream, studio: Studio | None) -> web.Application:
    backend = Backend(upstream, studio)

    @web.middleware
    async def authorize(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path == WEBHOOK or presents(request.headers.get("Authorization", ""), key):
            return await handler(request)
        message = "send the gateway's key as `Authorization: Bearer KEY`, or as the password of Basic auth"
        return _refusal(HTTPStatus.UNAUTHORIZED, message, {"WWW-Authenticate": 'Basic realm="acclimate"'})

    async def pass_through(request: web.Request) -> web.Response:
        content_type = request.headers.get("Content-Type", "application/octet-stream")
        if not content_type.isascii():
            raise InputError("the Content-Type header must be ASCII")
        answer = await upstream.predict(request.match_info["route"], await _body(request), content_type)
        headers = {
            name: answer.headers[name] for name in ("Content-Type", PROVIDER_HEADER) if name in answer.headers
        }
        return web.Response(status=answer.status_code, body=answer.content, headers=headers)

    async def health(_: web.Request) -> web.Response:
        return web.json_response({"status": "UP", "model_version": await upstream.model_version()})

    async def setup(request: web.Request) -> web.Response:
        """Label Studio skips the tasks that have a prediction of this version."""
        served = await upstream.model_version()
        version = await backend.version(await _parsed(request, Setup), SETUP_SECONDS)
        return web.json_response({"status": "UP", "model_version": version or served})

    async def predict(request: web.Request) -> web.StreamResponse:
        work = asyncio.create_task(backend.predict(await _parsed(request, Predict)))
        try:
            return await _results_when_ready(request, work)
        finally:
            work.cancel()

    async def acknowledge(_: web.Request) -> web.Response:
        return web.json_response({})

    async def close(_: web.Application) -> None:
        await upstream.client.aclose()
        await backend.client.aclose()

    app = web.Application(middlewares=[authorize, _errors_as_json], client_max_size=MAX_REQUEST_BYTES)
    predictions = f"/predictions/{{route:{'|'.join(ROUTES)}}}"
    app.add_routes(
        [
            web.post(predictions, pass_through),
            web.put(predictions, pass_through),  # As `curl -T` sends it.
            web.get("/health", health),
            web.post("/setup", setup),
            web.post("/predict", predict),
            web.post(WEBHOOK, acknowledge),
        ]
    )
    app.on_cleanup.append(close)
    return app


async def _results_when_ready(request: web.Request, work: asyncio.Task[list[Any]]) -> web.StreamResponse:
    """While the work goes on, send the spaces that JSON may start with, so that the client keeps waiting."""
    response = web.StreamResponse(headers={"Content-Type": "application/json"})
    with suppress(ConnectionError):  # The client has left.
        while not (await asyncio.wait([work], timeout=KEEP_ALIVE_SECONDS))[0]:
            await response.prepare(request)
            await response.write(b" ")
        if not response.prepared:
            return web.json_response({"results": work.result()})
        # It is too late for an error status.
        body = {"error": str(work.exception())} if work.exception() else {"results": work.result()}
        await response.write(json.dumps(body).encode())
    return response


async def _parsed(request: web.Request, schema: type[Body]) -> Body:
    try:
        return schema.model_validate_json(await _body(request) or b"{}")
    except ValidationError as error:
        first = error.errors(include_input=False)[0]  # The body of /setup holds a token.
        place = ".".join(map(str, first["loc"])) or "the body"
        raise InputError(f"{place}: {first['msg']}; send the JSON that Label Studio sends") from None


async def _body(request: web.Request) -> bytes:
    if (request.content_length or 0) > MAX_REQUEST_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_REQUEST_BYTES, request.content_length or 0)
    return await request.read()


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except InputError as error:
        return _refusal(HTTPStatus.BAD_REQUEST, str(error))
    except Unavailable as error:
        return _refusal(HTTPStatus.SERVICE_UNAVAILABLE, str(error), {"Retry-After": "2"})
    except web.HTTPRequestEntityTooLarge as error:
        return _refusal(
            error.status, f"the request is over {MAX_REQUEST_BYTES // 2**20} MiB; send less at once"
        )
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as error:
        return _refusal(
            error.status, "there is no such route; POST to /predictions/classify or /predictions/query"
        )


def _refusal(status: int, message: str, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response({"error": message}, status=status, headers=headers)
