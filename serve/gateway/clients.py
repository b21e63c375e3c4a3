"""Addresses and tokens of other servers, as the gateway and the labeling commands use them."""

import ipaddress
import re
from collections.abc import Generator
from typing import Any

import httpx

from serve.errors import InputError


def base_url(text: str, what: str) -> httpx.URL:
    """`text` with a closing slash, so that paths can be joined to it."""
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or (url.port or 0) > 65535:
        # The text is not repeated, since it may hold a password.
        raise InputError(f"give {what} like http://localhost:8080, with no user name or password in it")
    return url.copy_with(path=f"{url.path.rstrip('/')}/", query=None, fragment=None)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def options(url: httpx.URL) -> dict[str, Any]:
    """For an httpx client. No redirect is followed, and no proxy sees what is meant for this machine."""
    return {"base_url": url, "trust_env": not is_loopback(url.host), "follow_redirects": False}


def secret(text: str, what: str) -> str:
    """Checked here, because httpx would quote a bad header in its error."""
    if not re.fullmatch(r"[!-~]+", text := text.strip()):
        raise InputError(f"{what} is empty, or holds a space or an accent; copy it again")
    return text


class StudioAuth(httpx.Auth):
    """A legacy token is sent as it is. A personal access token is traded for short-lived ones."""

    def __init__(self, url: httpx.URL, token: str) -> None:
        self._url = url
        self._token = secret(token, "the Label Studio token")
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
