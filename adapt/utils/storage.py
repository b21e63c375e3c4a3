"""Paths that may be on this machine or in S3-compatible storage."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from traceback import walk_tb
from typing import Any, cast

from serve.errors import InputError

SCHEME = "s3://"
S3_ADVICE = "check the address, the AWS credentials and AWS_ENDPOINT_URL"


def is_remote(path: str | Path) -> bool:
    return str(path).lower().startswith(SCHEME)


def is_storage_failure(error: Exception) -> bool:
    """An OSError, or whatever came out of the S3 client, which raises the types of several libraries."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    return isinstance(error, OSError) or any(module.startswith("s3fs.") for module in modules)


def needs_no_traceback(error: Exception) -> bool:
    """Whether the input or the storage is at fault, and not this program."""
    return isinstance(error, InputError) or is_storage_failure(error)


@contextmanager
def explaining_failure(what: str, remedy: str) -> Iterator[None]:
    """A failure of storage in the block becomes `what (its cause); remedy`. S3's client has retried."""
    try:
        yield
    except Exception as error:
        if not is_storage_failure(error):
            raise
        raise InputError(f"{what} ({error}); {remedy}") from None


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
    from adapt.utils.s3_path import KeyPath

    # With no credentials, botocore would ask the cloud's metadata address for some.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    return cast(Path, KeyPath(SCHEME + text[len(SCHEME) :]))


def list_objects(folder: Path) -> dict[str, str]:
    """From the relative path of each object under a remote `folder` to its size and ETag."""
    remote = cast(Any, folder)
    prefix = remote.path.rstrip("/") + "/"
    with explaining_failure(f"cannot list {folder}", S3_ADVICE):
        objects = remote.fs.find(prefix, detail=True)
    return {
        key.removeprefix(prefix): f"{facts['size']} {facts['ETag']}"
        for key, facts in objects.items()
        if key.startswith(prefix) and not key.endswith("/")
    }
