"""Adding, renaming and merging a workspace's classes. params.yaml records it, and no source file moves."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from adapt.config.params import Data
from adapt.data.inputs import read_classes
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, Lookup, Renaming, fold, suggestion
from adapt.workspace.answers import AnswerStore
from adapt.workspace.root import Workspace
from serve.errors import InputError

LONGEST_NAME = 200


def add_class(workspace: Workspace, text: str) -> str:
    """Returns its name. A class that was merged away gets its source images back, but not its answers."""
    with _editing(workspace) as (data, classes):
        name = _free(text, classes)
        renamed = {old: new for old, new in data.renamed.items() if fold(old) != fold(name)}
        restored = read_classes(data.model_copy(update={"renamed": renamed}), workspace.data_root)
        if not set(restored) >= set(classes):
            raise _former_name(name, data)
        spelling = next((other for other in restored if fold(other) == fold(name)), None)
        _save(workspace, data, renamed=renamed, new_classes=data.new_classes + [name] * (spelling is None))
        return spelling or name


def rename_class(workspace: Workspace, old: str, text: str) -> int:
    """Returns the number of answers that followed."""
    with _editing(workspace) as (data, classes):
        old = _existing(old, classes)
        new = _free(text, [name for name in classes if name != old])
        if Renaming(data.renamed)(new) not in (new, old):
            raise _former_name(new, data)
        return _redirect(workspace, data, old, new)


def merge_classes(workspace: Workspace, old: str, into: str) -> int:
    """`into` may be `unknown`, which removes the class. Returns the number of answers that followed."""
    with _editing(workspace) as (data, classes):
        old, into = _existing(old, classes), _existing(into, [*classes, UNKNOWN_NAME])
        if old == into:
            raise InputError(f"{old!r} cannot be merged into itself; name another class")
        return _redirect(workspace, data, old, into)


@contextmanager
def _editing(workspace: Workspace) -> Iterator[tuple[Data, list[str]]]:
    with workspace.editing_params():
        data = workspace.params().data
        classes = read_classes(data, workspace.data_root)
        # An `unknown` that was typed must first be tied to the classes that it was given against.
        AnswerStore(workspace).read(classes)
        AnswerStore(workspace).follow_renames()
        yield data, classes


def _redirect(workspace: Workspace, data: Data, old: str, new: str) -> int:
    renamed = {former: new if name == old else name for former, name in data.renamed.items()}
    renamed = {former: name for former, name in renamed.items() if fold(former) != fold(old)} | {old: new}
    # params.yaml comes first: answers are read through it, so a crash in between loses nothing.
    _save(workspace, data, renamed={former: name for former, name in renamed.items() if former != name})
    return AnswerStore(workspace).follow_renames()


def _save(workspace: Workspace, data: Data, **changes: Any) -> None:
    read_classes(data.model_copy(update=changes), workspace.data_root)  # It refuses what could not be built.
    workspace.edit_params({f"data.{key}": new for key, new in changes.items() if new != getattr(data, key)})


def _existing(text: str, classes: list[str]) -> str:
    if (name := Lookup(classes).spelling(text)) is None:
        raise InputError(f"{text[:LONGEST_NAME]!r} is not a class. {suggestion(text, classes)}")
    return name


def _free(text: str, classes: list[str]) -> str:
    name = " ".join(text.split())
    kinds = set(map(unicodedata.category, name))
    if len(name) > LONGEST_NAME or kinds & {"Cc", "Cs"} or not any(kind[0] in "LNPS" for kind in kinds):
        raise InputError(f"a class needs a name of 1 to {LONGEST_NAME} printable characters")
    if fold(name) in (UNKNOWN_NAME, SKIP_NAME):
        raise InputError(f"{name!r} is reserved for answers; choose another name")
    if taken := next((other for other in classes if fold(other) == fold(name)), None):
        raise InputError(f"there is a class {taken!r} already; choose another name, or merge into it")
    return name


def _former_name(name: str, data: Data) -> InputError:
    today = Renaming(data.renamed)(name)
    return InputError(f"{name!r} is a former name of {today!r}, and still means it; choose another name")
