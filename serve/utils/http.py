"""What every HTTP client here needs: a checked address, a checked token and safe options."""

import ipaddress
import re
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


def client_options(url: httpx.URL) -> dict[str, Any]:
    """For an httpx client. No redirect is followed, and no proxy sees what is meant for this machine."""
    return {"base_url": url, "trust_env": not is_loopback(url.host), "follow_redirects": False}


def checked_secret(text: str, what: str) -> str:
    """Checked here, because httpx would quote a bad header in its error."""
    if not re.fullmatch(r"[!-~]+", text := text.strip()):
        raise InputError(f"{what} is empty, or holds a space or an accent; copy it again")
    return text
