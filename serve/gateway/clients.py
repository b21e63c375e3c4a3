"""Label Studio's tokens, as the gateway and the labeling commands send them."""

from collections.abc import Generator

import httpx

from serve.utils.http import checked_secret


class StudioAuth(httpx.Auth):
    """A legacy token is sent as it is. A personal access token is traded for short-lived ones."""

    def __init__(self, url: httpx.URL, token: str) -> None:
        self._url = url
        self._token = checked_secret(token, "the Label Studio token")
        self._is_personal = self._token.count(".") == 2  # A JSON Web Token.
        self._header = "" if self._is_personal else f"Token {self._token}"
        self.requires_response_body = self._is_personal

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if self._header:
            request.headers["Authorization"] = self._header
            if (yield request).status_code != httpx.codes.UNAUTHORIZED or not self._is_personal:
                return
        url, body = self._url.join("api/token/refresh/"), {"refresh": self._token}
        trade = yield httpx.Request("POST", url, json=body, extensions=request.extensions)
        if trade.is_success and "json" in trade.headers.get("Content-Type", ""):
            request.headers["Authorization"] = self._header = f"Bearer {trade.json()['access']}"
            yield request
