"""The workspace's TorchServe, as the gateway reaches it."""

from pathlib import Path
from typing import Any

import httpx

from serve.server.files import STORE, Settings, key_headers, read_settings, server_folder
from serve.server.management import ready_workers
from serve.server.slots import Slot

# A little over the longest time that TorchServe itself gives a request.
TIMEOUT = httpx.Timeout(1900, connect=5)


class Unavailable(Exception):
    """TorchServe is stopped or starting. It is worth asking again."""


class Upstream:
    def __init__(self, state: Path, port: int) -> None:
        self._folder, self._port = server_folder(state, port), port
        # With a cap on connections, waiting queries would hold up everything else.
        limits = httpx.Limits(max_connections=None)
        self.client = httpx.AsyncClient(trust_env=False, timeout=TIMEOUT, limits=limits)

    async def predict(self, route: str, body: bytes, content_type: str) -> httpx.Response:
        headers = key_headers(self._folder) | {"Content-Type": content_type}
        url = f"{self._settings().url}/predictions/{route}"
        return await self._send("POST", url, content=body, headers=headers)

    async def model_version(self) -> str:
        """From the management port, which never queues behind a prediction."""
        url = f"{self._settings().management_url}/models/classify"
        answer = await self._send("GET", url, headers=key_headers(self._folder, "management"), timeout=5)
        if answer.is_success and ready_workers(serving := answer.json()[0]):
            try:
                return Slot(self._folder / STORE, "classify", serving["modelVersion"]).contents.model_version
            except FileNotFoundError:  # What answered is another workspace's server.
                raise self._down() from None
        raise Unavailable("TorchServe is still loading the model; try again in a moment")

    def _settings(self) -> Settings:
        try:
            return read_settings(self._folder)
        except (FileNotFoundError, ValueError):
            # If this workspace has never served on that port, what listens there is another program.
            raise self._down() from None

    async def _send(self, method: str, url: str, **request: Any) -> httpx.Response:
        try:
            answer = await self.client.request(method, url, **request)
        except httpx.TransportError:
            raise self._down() from None
        if answer.status_code == httpx.codes.BAD_REQUEST and b'"InvalidKeyException"' in answer.content:
            raise self._down()
        return answer

    def _down(self) -> Unavailable:
        return Unavailable(
            f"TorchServe is not answering; run `acclimate serve --port {self._port}` in this workspace"
        )
