"""Downloading and unpacking into the user's cache. What is interrupted is never taken as whole."""

import math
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
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, checksum, fname=file.name, path=file.parent, downloader=_stream)
    except httpx.HTTPStatusError as error:
        raise DownloadError(f"{url} answered with status {error.response.status_code}") from None
    except httpx.HTTPError as error:
        raise DownloadError(f"{url} could not be fetched ({error})") from None
    except ValueError:
        raise DownloadError(f"the file from {url} does not have the checksum {checksum}") from None
    return file


def _stream(url: str, destination: str, _pooch: object) -> None:
    import httpx

    say(f"Downloading {url}")
    with (
        httpx.stream("GET", url, follow_redirects=True, timeout=TIMEOUT_SECONDS) as response,
        atomic(Path(destination)) as temporary,  # After a kill, pooch's own would stay for good.
        temporary.open("wb") as file,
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
                with tarfile.open(archive) as tar:
                    tar.extractall(temporary, filter="data")
            else:
                with zipfile.ZipFile(archive) as zipped:  # It keeps every member inside the folder.
                    zipped.extractall(temporary)
    except tarfile.FilterError as error:
        raise InputError(f"{archive} is not safe to unpack ({error}); get it from its authors") from None
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{archive} is not a whole zip or tar archive ({error}); get it again, or unpack it yourself"
        ) from None
    return folder
