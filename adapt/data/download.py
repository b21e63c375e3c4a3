"""Downloading and unpacking into the user's cache. What is interrupted is never taken as whole."""

import hashlib
import math
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path

from adapt.utils.console import progress, say
from serve.errors import InputError
from serve.utils.files import atomic, atomic_folder, file_digest

MEGABYTE = 2**20
TIMEOUT_SECONDS = 60


class DownloadError(InputError):
    """The address did not give the expected file."""


def download(url: str, checksum: str | None, file: Path) -> Path:
    """Fetch `url` unless `file` is already there. `checksum` is `md5:…` or `sha256:…`."""
    import httpx

    if file.is_file():
        return file
    say(f"Downloading {url}")
    try:
        with atomic(file) as temporary:
            _stream(url, temporary)
            if checksum and _checksum(temporary, checksum.partition(":")[0]) != checksum:
                raise DownloadError(f"the file from {url} does not have the checksum {checksum}")
    except httpx.HTTPStatusError as error:
        raise DownloadError(f"{url} answered with status {error.response.status_code}") from None
    except httpx.HTTPError as error:
        raise DownloadError(f"{url} could not be fetched ({error})") from None
    return file


def _checksum(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return f"{algorithm}:{hashlib.file_digest(file, algorithm).hexdigest()}"


def _stream(url: str, destination: Path) -> None:
    import httpx

    with (
        httpx.stream("GET", url, follow_redirects=True, timeout=TIMEOUT_SECONDS) as response,
        destination.open("wb") as file,
    ):
        response.raise_for_status()
        is_page = "html" in response.headers.get("content-type", "")
        megabytes = math.ceil(int(response.headers.get("content-length", 0)) / MEGABYTE)
        for chunk in progress(response.iter_bytes(MEGABYTE), "Downloading (MB)", megabytes):
            if not file.tell() and (is_page or chunk.lstrip().lower().startswith((b"<!doctype", b"<html"))):
                raise DownloadError(f"{url} answered with a web page (such as a confirmation), not the file")
            file.write(chunk)


def unpack(archive: Path, parent: Path) -> Path:
    """A folder under `parent` with the contents of a zip or tar file. Each archive is unpacked once."""
    folder = parent / file_digest(archive)[:16]
    if folder.is_dir():
        return folder
    say(f"Unpacking {archive}")
    try:
        with atomic_folder(folder) as temporary:
            if tarfile.is_tarfile(archive):
                _untar(archive, temporary)
            else:
                with zipfile.ZipFile(archive) as zipped:  # It keeps every member inside the folder.
                    zipped.extractall(temporary)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError) as error:
        raise InputError(
            f"{archive} is not a whole zip or tar archive ({error}); get it again, or unpack it yourself"
        ) from None
    return folder


def _untar(archive: Path, folder: Path) -> None:
    """Only folders and plain files are made, and a link to a file in the archive becomes a copy of it.

    `extractall` is unsafe without its filter, which Python lacks before 3.11.4.
    """
    with tarfile.open(archive) as tar:
        for member in tar:
            path = (folder / member.name.lstrip("/")).resolve()
            if not path.is_relative_to(folder.resolve()):
                raise InputError(
                    f"{archive} is not safe to unpack, since {member.name!r} lies outside it; "
                    "get it from its authors"
                )
            if member.isdir():
                path.mkdir(parents=True, exist_ok=True)
            elif contents := tar.extractfile(member):
                path.parent.mkdir(parents=True, exist_ok=True)
                with contents, path.open("wb") as file:
                    shutil.copyfileobj(contents, file)
