"""Results and costly intermediate files, kept in the cache folder under a hash of what made them."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel

from adapt.benchmark.runs import Run
from adapt.data.cache import cache_dir
from serve.utils.files import atomic


class Result(BaseModel, frozen=True):
    figures: dict[str, float] = {}
    curve: list[tuple[int, float]] | None = None
    """The number of answers and the headline figure at every round, where a plot asked for them."""
    refusal: str | None = None
    """Why the method could not run on this data."""


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def load_result(run: Run) -> Result | None:
    try:
        return Result.model_validate(json.loads(_path(run).read_bytes())["result"])
    except (FileNotFoundError, ValueError):
        return None


def save_result(run: Run, result: Result) -> None:
    record = {"run": run.model_dump(mode="json", exclude_defaults=True), "result": result.model_dump()}
    with atomic(_path(run)) as temporary:
        temporary.write_text(json.dumps(record), encoding="utf-8")


def drop_results(method: str) -> None:
    for path in (_root() / "runs" / method).glob("[!.]*.json"):
        path.unlink(missing_ok=True)


def made_once(name: str, write: Callable[[Path], object]) -> Path:
    """The file `name`, which `write` makes if it is not there. Other processes wait for it."""
    path = _root() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.exists():
            with atomic(path) as temporary:
                write(temporary)
    return path


def _root() -> Path:
    return cache_dir() / "benchmark-v1"


def _path(run: Run) -> Path:
    return _root() / "runs" / run.method / f"{fingerprint(run.model_dump(exclude_defaults=True))}.json"
