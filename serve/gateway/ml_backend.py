"""Label Studio's ML backend: its tasks in, the served model's predictions out."""

import asyncio
import json
import logging
from typing import Any, NamedTuple

import httpx
from pydantic import BaseModel, Field

from serve.errors import InputError
from serve.gateway.clients import StudioAuth, options
from serve.gateway.label_config import LabelConfig
from serve.gateway.upstream import Unavailable, Upstream
from serve.handlers.schemas import MAX_ITEMS, Classification

MAX_IMAGE_BYTES = 64 * 2**20
IMAGES_AT_ONCE = 8
IMAGE_FOLDERS = ("data/", "storage-data/")
"""Where Label Studio keeps uploads and local files. The token opens its whole API, which no task may name."""

logger = logging.getLogger(__name__)


class Task(BaseModel):
    id: int | None = None
    data: dict[str, Any]


class Predict(BaseModel):
    tasks: list[Task] = Field(max_length=MAX_ITEMS)
    label_config: str


class Studio(NamedTuple):
    """The one Label Studio that images are fetched from."""

    url: httpx.URL
    auth: StudioAuth


class Backend:
    def __init__(self, upstream: Upstream, studio: Studio | None) -> None:
        self._upstream, self._studio = upstream, studio
        self.client = httpx.AsyncClient(timeout=30, **(options(studio.url) if studio else {}))
        self._turns = asyncio.Semaphore(IMAGES_AT_ONCE)

    async def predict(self, request: Predict) -> list[Any]:
        """Label Studio matches results to tasks by position, so a task that fails keeps an empty slot."""
        config = LabelConfig(request.label_config)
        results = await asyncio.gather(
            *(self._predict(task, config) for task in request.tasks), return_exceptions=True
        )
        for task, result in zip(request.tasks, results, strict=True):
            if isinstance(result, InputError):
                logger.warning("Task %s gets no prediction: %s", task.id, result)
            elif isinstance(result, BaseException):
                raise result
        return [[] if isinstance(result, InputError) else result for result in results]

    async def _predict(self, task: Task, config: LabelConfig) -> dict[str, Any]:
        address = task.data.get(config.image_key)
        if not isinstance(address, str):
            raise InputError(f"its data has no image under {config.image_key!r}")
        async with self._turns:
            is_inline = address.startswith("data:")
            body = json.dumps({"image": address}).encode() if is_inline else await self._fetch(address)
            answer = await self._upstream.predict("classify", body, "application/octet-stream")
        if answer.is_server_error:
            raise Unavailable(f"TorchServe answered {answer.status_code}; try again in a moment")
        if answer.is_error:
            raise InputError(answer.text.strip())
        said = Classification.model_validate_json(answer.content)
        name = "unknown" if said.label is None else said.label
        if prediction := config.prediction(name, said.top[0].probability, said.model_version):
            return prediction
        raise InputError(f"the project has no choice named {name!r}")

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
