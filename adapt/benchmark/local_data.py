"""Data that is never downloaded, and is looked for under `--data`: published splits and the field sets."""

from pathlib import Path

from scipy.io import loadmat

from adapt.benchmark.runs import Run
from adapt.benchmark.suites import SUITES
from adapt.data.domains import Domain, read_domain
from serve.errors import InputError
from serve.utils.files import file_digest, read_lines

SHFA_FILES = {"amazon": "data_amazon.mat", "dslr": "data_dslr_600.mat"}
SHFA_INDICES = "rand_indices.mat"
SHFA_SHOTS = 3


def has_published_shots(run: Run, data: Path | None) -> bool:
    if run.suite == "shfa":
        return run.shots == SHFA_SHOTS
    return run.suite == "office31-few-shot" and _find(data, _list_name(run)) is not None


def published_shots(run: Run, data: Path | None) -> set[str]:
    """The ids of the target's labelled examples."""
    if run.suite == "shfa":
        return set(map(str, _shfa_rows(data, "target_training_index")))
    path = _find(data, _list_name(run))
    assert path is not None
    # A line is `amazon/images/back_pack/frame_0091.jpg 0`.
    return {"/".join(line.split()[0].split("/")[-2:]) for line in read_lines(path) if line.strip()}


def feature_files_digest(run: Run, data: Path | None) -> str:
    """Of a field suite's feature files. It is empty unless `data` holds all of them."""
    paths = [_find(data, f"{SUITES[run.suite].dataset}-{name}.npz") for name in run.domains]
    return "".join(file_digest(path)[:16] for path in paths if path) if all(paths) else ""


def field_domain(run: Run, name: str, data: Path | None) -> Domain:
    dataset = SUITES[run.suite].dataset
    path = _find(data, f"{dataset}-{name}.npz" if run.feature_files else f"{dataset}/{name}")
    if path is None:
        raise InputError(
            f"the suite {run.suite} needs the image folder {dataset}/{name} within two folders of --data. "
            f"If no backbone is set, a feature file for each domain will do, such as {dataset}-{name}.npz"
        )
    return read_domain(path, labelled=True)


def shfa_domain(name: str, data: Path | None) -> Domain:
    domain = read_domain(_shfa_file(data, SHFA_FILES[name]), labelled=True)
    return domain.take(_shfa_rows(data, "source_index")) if name == "amazon" else domain


def _shfa_rows(data: Path | None, key: str) -> list[int]:
    return [int(index) - 1 for index in loadmat(_shfa_file(data, SHFA_INDICES))[key].ravel()]


def _shfa_file(data: Path | None, name: str) -> Path:
    if (path := _find(data, name)) is None:
        raise InputError(
            f"the suite shfa needs {name} at most two folders below --data; "
            "get it from https://github.com/wenli-vision/SHFA_release"
        )
    return path


def _list_name(run: Run) -> str:
    return f"labeled_target_images_{run.domains[1]}_{run.shots}.txt"


def _find(data: Path | None, name: str) -> Path | None:
    if data is None:
        return None
    return next((path for depth in range(3) for path in sorted(data.glob("*/" * depth + name))), None)
