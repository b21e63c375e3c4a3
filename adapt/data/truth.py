"""The target's true labels, which stand in for a person's answers in a simulated run."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from adapt.data.class_folders import folder_labels
from adapt.data.columns import several_labels
from adapt.data.domains import Domain, read_domain
from adapt.data.finder import Finder
from adapt.data.folders import LIST_SUFFIXES, is_feature_file
from adapt.data.image_tables import USUAL, Headers, column_names_of, is_image_table, table_entries
from adapt.data.labels import REQUIRED_COLUMNS, Label, answered_rows, locate_labels, possible_answers
from adapt.data.tables import find_separator
from adapt.utils.console import warn
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, Lookup, first_few, fold, letters
from adapt.utils.storage import is_remote
from serve.errors import InputError


def read_truth(
    path: Path,
    target: Domain,
    classes: Sequence[str],
    today: Callable[[str], str] = str,
    headers: Headers = USUAL,
) -> dict[str, str]:
    """From target id to true label, out of an id,label table or anything that holds a labelled domain."""
    labels = [label for label in _truth_labels(path, target, headers) if label.label]
    if not labels:
        raise InputError(
            f"{path} holds no labels; the truth is an id,label table, a feature file with labels, "
            "or a folder with one subfolder per class"
        )
    spellings = Lookup(possible_answers(classes))
    truth: dict[str, str] = {}
    for row, label in locate_labels(labels, Finder(target), str(path)):
        name = spellings.spelling(today(label.label)) or today(label.label)
        if fold(first := truth.setdefault(target.ids[row], name)) != fold(name):
            raise InputError(f"{path} labels {target.ids[row]!r} both {first!r} and {name!r}; keep one")
    if left_out := [name for name in target.ids if name not in truth]:
        warn(
            f"{path} covers {len(truth)} of the target's {len(target)} examples, "
            f"and not {first_few(left_out)}"
        )
    report_strangers(path, truth.values(), classes)
    return truth


def report_strangers(path: Path, labels: Iterable[str], classes: Sequence[str]) -> None:
    """A true label that the source lacks counts as unknown, so a misspelt one would lower scores unseen."""
    known = Lookup(classes)
    named = {label for label in set(labels) if fold(label) not in (UNKNOWN_NAME, SKIP_NAME)}
    strangers = sorted(label for label in named if known.find(label) is None)
    if strangers and len(strangers) == len(named):
        warn(
            f"{path} names none of the source's classes ({first_few(classes)}), so all its labels count as "
            f"unknown ({first_few(strangers)}); spell them as the source does"
        )
        return
    if several := several_labels([*classes, *strangers], ",;|").intersection(strangers):
        raise InputError(
            f"{path}: {min(several)!r} is several labels, but an example has one class; keep one label"
        )
    spellings = {letters(name): name for name in classes}
    for label in strangers:
        if name := spellings.get(letters(label)):
            warn(
                f"{path}: {label!r} is not the source's {name!r}, and counts as unknown; respell it if it is"
            )


def _truth_labels(path: Path, target: Domain, headers: Headers) -> list[Label]:
    is_folder, suffix = is_remote(path) or path.is_dir(), path.suffix.lower()
    if not is_folder and not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    parts = target.locations.items()
    prefix = next((prefix for prefix, part in parts if part.resolve() == path.resolve()), None)
    if is_folder and prefix is not None:
        names = (name.removeprefix(prefix) for name in target.ids if name.startswith(prefix))
        return [
            Label(prefix + name, label) for name, label in folder_labels(path, names, None, headers).items()
        ]
    has_header = not is_folder and suffix not in (".npz", ".mat") and find_separator(path, REQUIRED_COLUMNS)
    if target.kind == "images" and is_image_table(path, headers):
        # A table like labels.csv is matched by its hashes.
        columns = column_names_of(path, headers)
        if not (has_header and "sha256" in columns):
            return _from_table(path, target, headers)
    if is_folder or (suffix in LIST_SUFFIXES and not has_header):
        images = read_domain(path, labelled=True, headers=headers)
        examples = zip(images.ids, images.labels or (), images.digests, strict=True)
        return [Label(name, label, sha256=digest) for name, label, digest in examples]
    if suffix in (".npz", ".mat") or (not has_header and _is_labelled_feature_table(path, target)):
        from adapt.data.feature_files import read_feature_file

        file = read_feature_file(path)
        rows = zip(file.ids, file.labels or (), strict=False)
        return [Label((prefix or "") + name, label) for name, label in rows]
    return [
        Label((prefix or "") + row["id"], row["label"], sha256=row["sha256"].lower())
        for row in answered_rows(path)
    ]


def _from_table(path: Path, target: Domain, headers: Headers) -> list[Label]:
    """A name may start at the table's folder or at the target's, or be a file's name alone."""
    finder, labels = Finder(target), []
    stems = {name.rpartition(".")[0]: name for name in target.ids}
    for _, name, label in table_entries(path, headers, labelled=True):
        rows = finder.with_id(os.path.abspath(path.parent / name)) or finder.candidates(stems.get(name, name))  # noqa: PTH100
        if len(rows) > 1:
            raise InputError(f"{path}: {finder.ambiguity(name, rows)}; write its path")
        labels.append(Label(target.ids[rows[0]] if rows else name, label))
    return labels


def _is_labelled_feature_table(path: Path, target: Domain) -> bool:
    if target.kind != "features" or not is_feature_file(path):
        return False
    is_target = path.resolve() in {part.resolve() for part in target.locations.values()}
    return is_target or find_separator(path, ["label"]) is not None
