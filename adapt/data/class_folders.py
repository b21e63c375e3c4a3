"""The classes that a folder's layout gives its images: CLASS/…, or SPLIT/CLASS/… in a split data set."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from adapt.data.folders import visible_entries
from adapt.utils.console import say, warn
from adapt.utils.names import first_few, fold
from adapt.utils.storage import is_remote
from serve.errors import InputError

Use = Literal["source", "test"]

SPLIT_NAME = re.compile(
    r"(?:.*[\W_])?"
    r"(?:(?P<train>train(?:ing|val)?)|(?P<val>val(?:id|idate|idation)?|dev|eval(?:uation)?)"
    r"|(?P<test>test(?:ing)?|h[eo]ld[\W_]?out))"
    r"[\W_]*(?:set|data|dataset|split|images?|imgs?)?[\W_]*\d*"
)


def folder_labels(folder: Path, names: Iterable[str], use: Use | None = None) -> dict[str, str]:
    """The class of each image that `use` takes, by its path under `folder`. Empty if it has none.

    A test set takes the held-out split, and a source takes the others, so one folder can serve as both.
    """
    names = list(names)
    splits = _splits(folder, names)
    taken = _taken(splits, use)
    left_out = [top for top in splits if top not in taken]
    if left_out and use:
        say(f"{folder}: the {use} data is {first_few(taken)}, without {first_few(left_out)}")
    labels = {}
    for name in names:
        if (top := _first_folder(name)) not in left_out:
            labels[name] = _first_folder(name.removeprefix(splits.get(top) or "")).strip()
    if use == "source" and not is_remote(folder):
        parents = [folder / prefix for prefix in splits.values() if prefix] or [folder]
        _report_empty_classes(folder, parents, set(labels.values()))
    return labels


def _splits(folder: Path, names: list[str]) -> dict[str, str | None]:
    """From each split to the prefix of its class folders, or None if it has none. Empty if not split."""
    below: dict[str, set[str]] = defaultdict(set)
    for name in names:
        if top := _first_folder(name):
            below[top].add(_first_folder(name[len(top) + 1 :]))
    nested = [top for top in below if _kind(top) and any(below[top])]
    others = [top for top in below if not _kind(top)]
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


def _taken(splits: Mapping[str, str | None], use: Use | None) -> list[str]:
    labelled = [top for top, prefix in splits.items() if prefix]
    kinds = {_kind(top) for top in labelled}
    if use is None or len(kinds) < 2:
        return labelled
    held_out = "test" if "test" in kinds else "val"
    return [top for top in labelled if (_kind(top) == held_out) == (use == "test")]


def _report_empty_classes(folder: Path, parents: list[Path], classes: set[str]) -> None:
    entries = (entry for parent in parents for entry in visible_entries(parent))
    if empty := sorted({entry.name.strip() for entry in entries if entry.is_dir()} - classes):
        warn(
            f"{folder}: the source has no images of the classes {first_few(empty, shown=len(empty))}. "
            "Add some, or list such a class under `data.new_classes` to learn it from answers alone."
        )


def _kind(name: str) -> str | None:
    match = SPLIT_NAME.fullmatch(fold(name))
    return match.lastgroup if match else None


def _first_folder(name: str) -> str:
    folder, slash, _ = name.partition("/")
    return folder if slash else ""
