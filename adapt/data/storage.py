"""Paths that may be on this machine or in S3-compatible storage."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

from serve.errors import InputError

SCHEME = "s3://"


def is_remote(path: str | Path) -> bool:
    return str(path).lower().startswith(SCHEME)


def is_storage_failure(error: Exception) -> bool:
    """Whether it comes from the S3 client, whose errors are no OSErrors, and which may not be installed."""
    return type(error).__module__.startswith("botocore")


def local_path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own raises for a user who does not exist)


def as_path(text: str) -> Path:
    """A remote path reads, writes and joins as a `Path` does, and `str` gives its URL. It has no `os` calls.

    Credentials and the endpoint come from the usual AWS variables and files.
    """
    if not is_remote(text):
        return local_path(text)
    if find_spec("s3fs") is None:
        raise InputError(f"{text} needs the extra `s3`; install Acclimate again with it")
    from upath import UPath

    # With no credentials, botocore would ask the cloud's metadata address for some.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    # A cached listing goes stale, and s3fs would search it at every open.
    return cast(Path, UPath(SCHEME + text[len(SCHEME) :], use_listings_cache=False))


def list_objects(folder: Path) -> dict[str, str]:
    """From the relative path of each object under a remote `folder` to its size and ETag."""
    from botocore.exceptions import BotoCoreError

    remote = cast(Any, folder)
    prefix = remote.path.rstrip("/") + "/"
    try:
        objects = remote.fs.find(prefix, detail=True)
    except (OSError, BotoCoreError) as error:
        raise InputError(
            f"cannot list {folder}: {error}. Check the address, the AWS credentials and AWS_ENDPOINT_URL."
        ) from None
    return {
        key.removeprefix(prefix): f"{facts['size']} {facts['ETag']}"
        for key, facts in objects.items()
        if key.startswith(prefix) and not key.endswith("/")
    }
