"""The workspace's TorchServe, as the gateway reaches it."""

from pathlib import Path
from typing import Any

import httpx

from serve.gateway.keys import server_folder, server_headers
from serve.preflight import HOST

# A little over the longest time that TorchServe itself gives a request.
TIMEOUT = httpx.Timeout(1900, connect=5)


class Unavailable(Exception):
    """TorchServe is stopped or starting. It is worth asking again."""


class Upstream:
    def __init__(self, state: Path, port: int) -> None:
        self._state, self._port = state, port
        # With a cap on connections, waiting queries would hold up everything else.
        limits = httpx.Limits(max_connections=None)
        self.client = httpx.AsyncClient(trust_env=False, timeout=TIMEOUT, limits=limits)

    async def predict(self, route: str, body: bytes, content_type: str) -> httpx.Response:
        headers = server_headers(self._state, self._port) | {"Content-Type": content_type}
        return await self._send("POST", self._port, f"predictions/{route}", content=body, headers=headers)

    async def model_version(self) -> str:
        """From the management port, which never queues behind a prediction."""
        headers = server_headers(self._state, self._port, "management")
        answer = await self._send("GET", self._port + 1, "models/classify", headers=headers, timeout=5)
        if answer.is_success and any(worker["status"] == "READY" for worker in answer.json()[0]["workers"]):
            return str(answer.json()[0]["modelVersion"])
        raise Unavailable("TorchServe is still loading the model; try again in a moment")

    async def _send(self, method: str, port: int, path: str, **request: Any) -> httpx.Response:
        down = Unavailable(
            f"TorchServe is not answering; run `acclimate serve --port {self._port}` in this workspace"
        )
        # If this workspace has never served on that port, what listens there is another program.
        if not server_folder(self._state, self._port).is_dir():
            raise down
        try:
            answer = await self.client.request(method, f"http://{HOST}:{port}/{path}", **request)
        except httpx.TransportError:
            raise down from None
        if answer.status_code == httpx.codes.BAD_REQUEST and b'"InvalidKeyException"' in answer.content:
            raise down
        return answer
