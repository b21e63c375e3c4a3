"""A client of the query route that waits out a busy or restarting server."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx
from pydantic import BaseModel, ValidationError

from adapt.utils.console import warn
from serve.errors import InputError
from serve.gateway.keys import server_headers
from serve.handlers.schemas import EmbeddedItem, FailedItem
from serve.utils.http import base_url, checked_secret, client_options, is_loopback

PAUSES = (1, 2, 4, 8, 15, 30)
"""Seconds before each new try."""
WORTH_RETRYING = (408, 429, 500, 502, 503, 504, 507)

Outcome = EmbeddedItem | FailedItem


class _Answer(BaseModel, protected_namespaces=()):
    items: list[Outcome]
    model_version: str


class QueryClient:
    def __init__(self, client: httpx.Client, headers: Callable[[], dict[str, str]]) -> None:
        self._client, self._headers = client, headers
        self.model_version: str | None = None

    def score(self, images: Sequence[str]) -> list[Outcome]:
        """One outcome for each base64 image. A request that proves too large is halved."""
        answer = self._post(images)
        if answer.status_code == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
            if (half := len(images) // 2) == 0:
                return [FailedItem(id=None, error="the file is larger than the server accepts")]
            return self.score(images[:half]) + self.score(images[half:])
        if answer.status_code in (401, 403) or (answer.is_error and "InvalidKeyException" in answer.text):
            raise InputError(
                f"{self._client.base_url} refused the key; give its own as --key or ACCLIMATE_KEY. "
                "For this workspace's `acclimate serve`, give neither."
            )
        try:
            scored = _Answer.model_validate_json(answer.content)
        except ValidationError:
            raise InputError(
                f"{answer.url} did not answer as the query route does; check --url. "
                f"It said {answer.status_code}: {answer.text[:200]!r}"
            ) from None
        if self.model_version not in (None, scored.model_version):
            raise InputError(
                "the server's model changed midway, and two models' scores do not mix; run again"
            )
        self.model_version = scored.model_version
        return scored.items

    def _post(self, images: Sequence[str]) -> httpx.Response:
        items = [{"id": number, "image": image} for number, image in enumerate(images)]
        body = {"items": items, "select": 0, "embeddings": True}
        for pause in (*PAUSES, None):
            try:
                answer = self._client.post("predictions/query", json=body, headers=self._headers())
                if answer.status_code not in WORTH_RETRYING:
                    return answer
                trouble = f"answered {answer.status_code}: {' '.join(answer.text.split())[:200]}"
            except httpx.TransportError as error:
                trouble = f"did not answer ({error or type(error).__name__})"
            if pause is not None:
                warn(f"{self._client.base_url} {trouble}; trying again in {pause} s")
                time.sleep(pause)
        raise InputError(
            f"{self._client.base_url} {trouble}; check --url, and that `acclimate serve` is running"
        )


@contextmanager
def connect(address: str, key: str | None, state: Path) -> Iterator[QueryClient]:
    """With no `key`, a server on this machine gets the one that it wrote under `state`."""
    url = base_url(address.strip().rstrip("/").removesuffix("/predictions/query"), "--url")

    def headers() -> dict[str, str]:
        if key:
            return {"Authorization": f"Bearer {checked_secret(key, 'the key')}"}
        return server_headers(state, url.port or 80) if is_loopback(url.host) else {}

    with httpx.Client(timeout=httpx.Timeout(1900, connect=10), **client_options(url)) as client:
        yield QueryClient(client, headers)
