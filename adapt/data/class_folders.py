"""The classes that a folder gives its images: by CLASS/…, by SPLIT/CLASS/…, or in a metadata file."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from adapt.data.folders import visible_entries
from adapt.data.image_tables import (
    USUAL,
    Headers,
    column_names_of,
    is_image_table,
    label_column,
    read_image_table,
)
from adapt.data.splits import Use, split_kind, taken_splits
from adapt.utils.console import warn
from adapt.utils.names import first_few
from adapt.utils.storage import is_remote
from serve.errors import InputError

METADATA_FILES = ("metadata.csv", "metadata.jsonl")


def folder_labels(
    folder: Path, names: Iterable[str], use: Use | None = None, headers: Headers = USUAL
) -> dict[str, str]:
    """The class of each image that `use` takes, by its path under `folder`. Empty if it has none."""
    names = list(names)
    tables = metadata_files(folder)
    # Metadata with no label, such as captions, may lie beside class folders.
    has_class_folders = any(name.count("/") > bool(split_kind(_first_folder(name))) for name in names)
    if not has_class_folders or headers.label:
        if tables:
            return _from_metadata(folder, names, tables, use, headers)
        return _from_folders(folder, names, use)
    if not (tables := [one for one in tables if _has_labels(one, headers)]):
        return _from_folders(folder, names, use)
    labels = _from_metadata(folder, names, tables, use, headers)
    splits = _splits(folder, names)
    pairs = {(_class_folder(name, splits), label) for name, label in labels.items() if label}
    if len(folders := {one for one, _ in pairs}) < 2:
        return labels
    if len(pairs) == len(folders) == len({label for _, label in pairs}):  # They differ in name at most.
        return _from_folders(folder, names, use)
    raise InputError(
        f"the classes in {folder} could be its folders, {first_few(sorted(folders))}, or the labels in "
        f"{tables[0].name}; rename that file, or name its column with --label-column"
    )


def _has_labels(table: Path, headers: Headers) -> bool:
    return is_image_table(table, headers) and bool(
        label_column(table, column_names_of(table, headers), headers)
    )


def _from_folders(folder: Path, names: list[str], use: Use | None) -> dict[str, str]:
    splits = _splits(folder, names)
    taken = taken_splits(folder, [top for top, prefix in splits.items() if prefix], use)
    left_out = splits.keys() - taken
    labels = {name: _class_folder(name, splits) for name in names if _first_folder(name) not in left_out}
    if use == "source" and not is_remote(folder):
        parents = [folder / prefix for prefix in splits.values() if prefix] or [folder]
        _report_empty_classes(folder, parents, set(labels.values()))
    return labels


def metadata_files(folder: Path) -> list[Path]:
    """A Hugging Face image folder has one at its top, or one in each split."""
    if is_remote(folder):
        return []
    places = [folder, *(entry for entry in visible_entries(folder) if split_kind(entry.name))]
    return [place / name for place in places for name in METADATA_FILES if (place / name).is_file()]


def _from_metadata(
    folder: Path, names: list[str], tables: list[Path], use: Use | None, headers: Headers
) -> dict[str, str]:
    def read(labelled: bool) -> dict[str, str]:
        return {
            (table.parent.relative_to(folder) / name).as_posix(): label
            for table in tables
            for name, label in read_image_table(table, headers, labelled, use).items()
        }

    labels = read(labelled=True)
    covered = tuple(f"{table.parent.relative_to(folder).as_posix()}/".removeprefix("./") for table in tables)
    unlisted = {name for name in names if name not in labels and name.startswith(covered)}
    if unlisted and (unlisted := unlisted - read(labelled=False).keys()):  # Some are of another split.
        warn(f"{folder}: left out images that its metadata does not list: {first_few(sorted(unlisted))}")
    names = [name for name in names if name in labels]
    splits = sorted({_first_folder(name) for name in names if labels[name]})
    if all(map(split_kind, splits)):
        taken = taken_splits(folder, splits, use)
        names = [name for name in names if _first_folder(name) in taken]
    return {name: labels[name] for name in names}


def _splits(folder: Path, names: list[str]) -> dict[str, str | None]:
    """From each split to the prefix of its class folders, or None if it has none. Empty if not split."""
    below: dict[str, set[str]] = defaultdict(set)
    for name in names:
        if top := _first_folder(name):
            below[top].add(_first_folder(name[len(top) + 1 :]))
    nested = [top for top in below if split_kind(top) and any(below[top])]
    others = [top for top in below if not split_kind(top)]
    # Beside other folders, one named "train" is a class of vehicle.
    if not nested or (others and len(nested) == 1):
        return {}
    if others:
        raise InputError(
            f"{folder} holds the splits {first_few(nested)}, but also {first_few(others)}; "
            f"give one split's folder, such as {folder / nested[0]}"
        )
    splits: dict[str, str | None] = dict.fromkeys(below)
    for top in nested:
        # Unpacking train.zip often gives train/train/CLASS.
        doubled = below[top] == {top} and all(n.count("/") > 2 for n in names if n.startswith(f"{top}/"))
        splits[top] = f"{top}/" * (1 + doubled)
    return splits


def _report_empty_classes(folder: Path, parents: list[Path], classes: set[str]) -> None:
    entries = (entry for parent in parents for entry in visible_entries(parent))
    if empty := sorted({entry.name.strip() for entry in entries if entry.is_dir()} - classes):
        warn(
            f"{folder}: the source has no images of the classes {first_few(empty, shown=len(empty))}. "
            "Add some, or list such a class under `data.new_classes` to learn it from answers alone."
        )


def _class_folder(name: str, splits: dict[str, str | None]) -> str:
    return _first_folder(name.removeprefix(splits.get(_first_folder(name)) or "")).strip()


def _first_folder(name: str) -> str:
    folder, slash, _ = name.partition("/")
    return folder if slash else ""
