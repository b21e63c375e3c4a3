"""Released models: copies of a candidate that DVC does not own, so that no later run can touch them."""

import filecmp
import re
import shutil
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, ValidationError

from serve.errors import InputError
from serve.handlers import MODEL_FILE, ROUTES
from serve.metadata import Metadata
from serve.model import Model

RECORD_FILE = "release.json"


class Record(BaseModel):
    format_version: int = 1
    promoted: AwareDatetime
    """When it was last promoted. File times do not survive a copy of the workspace."""


@dataclass(frozen=True)
class Release:
    folder: Path
    metadata: Metadata

    def archive(self, route: str) -> Path:
        return self.folder / f"{route}.mar"


def promote(candidate: Path, releases: Path) -> Release:
    """Copy `candidate` to `releases/<version>`, whole or not at all, and make it the newest release."""
    releases.mkdir(parents=True, exist_ok=True)
    metadata = _read(candidate).metadata
    with tempfile.TemporaryDirectory(prefix=".promoting-", dir=releases) as name:
        staging = Path(name, "release")
        staging.mkdir()
        (staging / RECORD_FILE).write_text(Record(promoted=datetime.now(UTC)).model_dump_json())
        folder = _folder_for(candidate / MODEL_FILE, metadata.model_version, releases)
        if not folder.exists():
            for file in (MODEL_FILE, *(f"{route}.mar" for route in ROUTES)):
                shutil.copyfile(candidate / file, staging / file)
            if _read(staging).metadata != metadata:
                raise InputError(f"{candidate} changed while it was copied; let `dvc repro` finish")
            try:
                return Release(staging.rename(folder), metadata)
            except OSError:
                if not folder.exists():  # Otherwise another server has just promoted the same candidate.
                    raise
        (staging / RECORD_FILE).replace(folder / RECORD_FILE)
    return Release(folder, metadata)


def newest(releases: Path) -> Release | None:
    """The release that was promoted last."""
    records = releases.glob(f"[!.]*/{RECORD_FILE}")
    last = max(records, key=_promoted, default=None)
    return _read(last.parent) if last else None


def _promoted(record: Path) -> datetime:
    try:
        return Record.model_validate_json(record.read_bytes()).promoted
    except ValidationError:
        raise InputError(f"{record} is damaged; delete it to pass over that release") from None


def _folder_for(model: Path, version: str, releases: Path) -> Path:
    """A release is never overwritten: other weights under a used version get a folder of their own."""
    folder = releases / re.sub(r"^\W|[^\w.+-]", "_", version)
    released = folder / MODEL_FILE
    if folder.exists() and not (released.is_file() and filecmp.cmp(model, released, shallow=False)):
        return folder.with_name(f"{folder.name}-{zlib.crc32(model.read_bytes()):08x}")
    return folder


def _read(folder: Path) -> Release:
    """The model in `folder`, once it is seen to load and both archives to hold that very file."""
    release = Release(folder, Model(folder / MODEL_FILE, "cpu").metadata)
    checksum = zlib.crc32((folder / MODEL_FILE).read_bytes())
    for route in ROUTES:
        if _packed_checksum(release.archive(route)) != checksum:
            raise InputError(
                f"{release.archive(route)} is missing, damaged or made from another model; run `dvc repro`"
            )
    return release


def _packed_checksum(archive: Path) -> int | None:
    try:
        with zipfile.ZipFile(archive) as contents:
            return contents.getinfo(MODEL_FILE).CRC
    except (FileNotFoundError, zipfile.BadZipFile, KeyError):
        return None
