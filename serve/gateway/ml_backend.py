"""Label Studio's ML backend: its tasks in, the served model's predictions out."""

import asyncio
import json
import logging
from typing import Any, NamedTuple

import httpx
from pydantic import BaseModel, Field

from serve.errors import InputError
from serve.gateway.clients import StudioAuth
from serve.gateway.label_config import LIVE_MODELS, MODEL_VERSION, LabelConfig, first_image_key, shown_version
from serve.gateway.upstream import Unavailable, Upstream
from serve.handlers.schemas import MAX_ITEMS, Classification
from serve.utils.http import client_options

MAX_IMAGE_BYTES = 64 * 2**20
IMAGES_AT_ONCE = 8
IMAGE_FOLDERS = ("data/", "storage-data/")
"""Where Label Studio keeps uploads and local files. A task may name no other path, as the token opens all."""

logger = logging.getLogger(__name__)


class Task(BaseModel):
    id: int | None = None
    data: dict[str, Any]


class Setup(BaseModel, coerce_numbers_to_str=True):
    project: str = Field("", pattern=r"^([0-9]+(\.[0-9]+)?)?$")
    """Label Studio sends the project's number, a dot, and the time of its creation."""


class Predict(Setup):
    tasks: list[Task] = Field(max_length=MAX_ITEMS)
    label_config: str


class Studio(NamedTuple):
    """The one Label Studio that images are fetched from."""

    url: httpx.URL
    auth: StudioAuth


class Backend:
    def __init__(self, upstream: Upstream, studio: Studio | None) -> None:
        self._upstream, self._studio = upstream, studio
        self.client = httpx.AsyncClient(timeout=30, **(client_options(studio.url) if studio else {}))
        self._turns = asyncio.Semaphore(IMAGES_AT_ONCE)

    async def version(self, request: Setup, seconds: float = 30) -> str | None:
        """The version under which the project shows predictions. None if the request names no project."""
        if not request.project or self._studio is None:
            return MODEL_VERSION if request.project else None
        url, auth = f"api/projects/{request.project.partition('.')[0]}/", self._studio.auth
        try:
            async with asyncio.timeout(seconds):
                answers = [await self.client.get(url + path, auth=auth) for path in ("", LIVE_MODELS)]
            return shown_version(*(answer.raise_for_status().json() for answer in answers))
        except (httpx.HTTPError, TimeoutError, ValueError, KeyError) as error:
            logger.warning("Label Studio did not give its project's version (%s)", type(error).__name__)
            return MODEL_VERSION

    async def predict(self, request: Predict) -> list[Any]:
        """Label Studio matches results to tasks by position, so a task that fails keeps an empty slot."""
        image_key, version = first_image_key(request.label_config), await self.version(request)
        results = await asyncio.gather(
            *(self._predict(task, request.label_config, image_key, version) for task in request.tasks),
            return_exceptions=True,
        )
        has_any = any(isinstance(result, dict) for result in results)
        for task, result in zip(request.tasks, results, strict=True):
            if isinstance(result, InputError) or (has_any and isinstance(result, Unavailable)):
                logger.warning("Task %s gets no prediction: %s", task.id, result)
            elif isinstance(result, BaseException):
                raise result
        return [result if isinstance(result, dict) else [] for result in results]

    async def _predict(self, task: Task, xml: str, image_key: str, version: str | None) -> dict[str, Any]:
        if task.data.get("kind") == "audit" and "acclimate_id" in task.data:
            raise InputError("it is an audit question, and a guess would sway its answer")
        said = await self._classify(task, image_key)
        config = LabelConfig(xml, [ranked.label for ranked in said.top])
        if config.image_key != image_key:
            said = await self._classify(task, config.image_key)
        name = "unknown" if said.label is None else said.label
        score = said.top[0].probability if said.certainty is None else said.certainty
        if prediction := config.prediction(name, score, version or said.model_version):
            return prediction
        raise InputError(f"the Choices tag {config.tag!r} has no choice named {name!r}")

    async def _classify(self, task: Task, image_key: str) -> Classification:
        address = task.data.get(image_key)
        if not isinstance(address, str):
            raise InputError(f"its data has no image under {image_key!r}")
        async with self._turns:
            is_inline = address.startswith("data:")
            body = json.dumps({"image": address}).encode() if is_inline else await self._fetch(address)
            answer = await self._upstream.predict("classify", body, "application/octet-stream")
        if answer.is_server_error:
            raise Unavailable(f"TorchServe answered {answer.status_code}; try again in a moment")
        if answer.is_error:
            raise InputError(answer.text.strip())
        return Classification.model_validate_json(answer.content)

    async def _fetch(self, address: str) -> bytes:
        if self._studio is None:
            raise InputError("to fetch its image, start the gateway with --label-studio-url and a token")
        url, image = _own_image(address, self._studio.url), bytearray()
        try:
            async with self.client.stream("GET", url, auth=self._studio.auth) as answer:
                if not answer.is_success:
                    raise InputError(f"Label Studio answered {answer.status_code} when asked for its image")
                async for part in answer.aiter_bytes():
                    image += part
                    if len(image) > MAX_IMAGE_BYTES:
                        raise InputError(f"its image is over {MAX_IMAGE_BYTES // 2**20} MiB")
        except httpx.HTTPError as error:
            raise InputError(f"Label Studio did not send its image ({type(error).__name__})") from None
        return bytes(image)


def _own_image(address: str, studio: httpx.URL) -> httpx.URL:
    try:
        # Behind a proxy with a path of its own, a task's address may come with that path or without.
        relative = address.startswith("/") and not address.startswith(("//", studio.path + "data"))
        url = studio.join(address[1:] if relative else address)
    except (httpx.InvalidURL, ValueError):
        raise InputError("its image's address is not a URL") from None
    allowed = tuple(str(studio.join(folder)) for folder in IMAGE_FOLDERS)
    if not str(url).startswith(allowed) or ".." in url.path.split("/"):
        raise InputError(f"its image is not one of the files of {studio}, and no other is fetched")
    return url
