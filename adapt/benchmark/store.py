"""The runs' results, kept in the cache folder under a hash of their settings."""

import json
from pathlib import Path

from pydantic import BaseModel

from adapt.benchmark.runs import Run
from adapt.data.cache import cache_dir
from adapt.utils.once import fingerprint
from serve.utils.files import atomic


class Result(BaseModel, frozen=True):
    figures: dict[str, float] = {}
    curve: list[tuple[int, float]] | None = None
    """The number of answers and the headline figure at every round, where a plot asked for them."""
    refusal: str | None = None
    """Why the method could not run on this data."""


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
    for path in (benchmark_cache() / "runs" / method).glob("[!.]*.json"):
        path.unlink(missing_ok=True)


def benchmark_cache() -> Path:
    return cache_dir() / "benchmark-v1"


def _path(run: Run) -> Path:
    return (
        benchmark_cache() / "runs" / run.method / f"{fingerprint(run.model_dump(exclude_defaults=True))}.json"
    )
