"""Released models: copies of a candidate that DVC does not own, so that no later run can touch them."""

import filecmp
import re
import shutil
import zipfile
import zlib
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from serve.errors import InputError
from serve.handlers import MODEL_FILE, ROUTES
from serve.inference.metadata import Metadata
from serve.inference.model import Model

PACKED_FILES = (MODEL_FILE, "handler.py")
STAGING = ".promoting"


@dataclass(frozen=True)
class Release:
    folder: Path
    metadata: Metadata

    @property
    def name(self) -> str:
        return self.folder.name

    def archive(self, route: str) -> Path:
        return self.folder / f"{route}.mar"

    def holds(self, model: Path) -> bool:
        return _same_file(model, self.folder / MODEL_FILE)


def promote(candidate: Path, releases: Path, keep: Container[str] = ()) -> Release:
    """Copy `candidate` to `releases/<version>`, whole or not at all. One process at a time may call this.

    A copy of the same model that is there already stays if it is whole and named in `keep`.
    """
    staging = releases / STAGING
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        # The copy is checked, since `dvc repro` may be rewriting the original.
        for file in (MODEL_FILE, *(f"{route}.mar" for route in ROUTES)):
            with suppress(FileNotFoundError):
                shutil.copyfile(candidate / file, staging / file)
        metadata = _check(staging, candidate, "run `dvc repro`, and let it finish").metadata
        folder = _folder_for(staging / MODEL_FILE, metadata.model_version, releases)
        if folder.name in keep:
            with suppress(InputError):
                return open_release(folder)
        shutil.rmtree(folder, ignore_errors=True)
        return Release(staging.rename(folder), metadata)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def open_release(folder: Path) -> Release:
    remedy = "restore it from a backup, or choose another with `acclimate rollback VERSION` or `deploy`"
    return _check(folder, folder, remedy)


def _folder_for(model: Path, version: str, releases: Path) -> Path:
    """Other weights under a used version get a folder of their own."""
    folder = releases / re.sub(r"^\W|[^\w.+-]", "_", version)
    if (folder / MODEL_FILE).exists() and not _same_file(model, folder / MODEL_FILE):
        return folder.with_name(f"{folder.name}-{zlib.crc32(model.read_bytes()):08x}")
    return folder


def _same_file(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)


def _check(folder: Path, origin: Path, remedy: str) -> Release:
    """The model in `folder`, once it is seen to load and both archives to hold that very file."""
    if not (model := folder / MODEL_FILE).is_file():
        raise InputError(f"{origin / MODEL_FILE} is missing; {remedy}")
    try:
        release = Release(folder, Model(model, "cpu").metadata)
    except InputError as error:
        raise InputError(str(error).replace(str(folder), str(origin))) from None
    checksum = zlib.crc32(model.read_bytes())
    for archive in map(release.archive, ROUTES):
        if _packed_checksum(archive) != checksum:
            raise InputError(
                f"{origin / archive.name} is missing, damaged or made from another model; {remedy}"
            )
    return release


def _packed_checksum(archive: Path) -> int | None:
    """That of the model in `archive`, if every byte of the archive is as it was packed."""
    with suppress(OSError, EOFError, zipfile.BadZipFile, zlib.error), zipfile.ZipFile(archive) as contents:
        if set(PACKED_FILES) <= set(contents.namelist()) and contents.testzip() is None:
            return contents.getinfo(MODEL_FILE).CRC
    return None
