"""The data that params.yaml names, found, read and checked against each other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from adapt.config.params import Data
from adapt.data import CAPTURED
from adapt.data.class_file import read_class_file
from adapt.data.domains import Domain, read_domain, report_duplicates, source_classes
from adapt.data.folders import walk_images
from adapt.data.image_tables import Headers
from adapt.data.source_model import Description, describe_source_model
from adapt.data.targets import image_ids, read_target
from adapt.data.truth import read_truth, report_strangers
from adapt.utils.console import warn
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, Lookup, Renaming, first_few, fold, letters, suggestion
from adapt.utils.storage import as_path, is_remote, local_path
from serve.errors import InputError

CLASSES_SHOWN = 12
"""The target that `acclimate add --captured` fills."""


@dataclass(frozen=True)
class Inputs:
    classes: list[str]
    """The source's, `data.new_classes` and those of `data.classes`, in sorted order."""
    source: Domain | None
    target: Domain
    test: Domain | None
    truth: dict[str, str]
    """By target id. Empty when a person answers."""
    descriptions: dict[str, str] = field(default_factory=dict)
    """Of the classes that have one."""

    def described(self) -> dict[str, str]:
        """Every class, with its description or an empty one."""
        return {name: self.descriptions.get(name, "") for name in self.classes}

    def summary(self) -> str:
        domains = {"source": self.source, "target": self.target, "test": self.test}
        counts = ", ".join(f"{len(domain):,} {role}" for role, domain in domains.items() if domain)
        return f"{len(self.classes)} classes. Examples: {counts}."

    def class_counts(self) -> str:
        """The first few classes, each with its number of source examples."""
        counts = Counter(self.source.labels if self.source else ())
        shown = [f"{name} ({counts[name]:,})" if counts else name for name in self.classes[:CLASSES_SHOWN]]
        more = len(self.classes) - len(shown)
        return f"Classes: {', '.join(shown)}{f' and {more:,} more' if more else ''}."


def read_inputs(data: Data, root: Path = Path()) -> Inputs:
    """Relative paths start at `root`. Named feature columns are put in the source's order."""
    (source, listed), today = _read_source(data, root), Renaming(data.renamed)
    target = read_pool(data, root, source.columns)
    if not (data.source or data.source_model) and target.kind != "images":
        raise InputError(f"class names alone need images, and {target.name} holds features; give a source")
    test = read_test(data, locate(data, data.test, root), target.columns) if data.test else None
    inputs = check_inputs(source, target, test, list(listed))
    inputs = replace(inputs, descriptions={name: text for name, text in listed.items() if text})
    if not data.truth:
        return inputs
    return replace(
        inputs,
        truth=read_truth(locate(data, data.truth, root), target, inputs.classes, today, headers_of(data)),
    )


def read_pool(data: Data, root: Path, order: Sequence[str] = ()) -> Domain:
    return read_target(_target_paths(data, root), order, headers_of(data))


def read_test(data: Data, path: Path, order: Sequence[str]) -> Domain:
    test = read_domain(path, labelled=True, order=order, use="test", headers=headers_of(data))
    return test.renamed(Renaming(data.renamed))


def headers_of(data: Data) -> Headers:
    return Headers(data.file_column, data.label_column)


def read_classes(data: Data, root: Path = Path()) -> list[str]:
    """Those of `read_inputs`, without reading the target."""
    source, listed = _read_source(data, root)
    return with_new_classes(_classes_of(source), list(listed))


def _read_source(data: Data, root: Path) -> tuple[Domain | Description, dict[str, str]]:
    """Also the classes that params.yaml lists or points to, with descriptions. All have today's names."""
    source: Domain | Description
    today = Renaming(data.renamed)
    listed = read_class_file(root / local_path(data.classes), bool(data.source_model)) if data.classes else {}
    if data.source:
        source = read_domain(
            locate(data, data.source, root), labelled=True, use="source", headers=headers_of(data)
        )
        source = source.take(known_rows(source, data.known))
    elif data.source_model:
        source = describe_source_model(str(root / local_path(data.source_model)), list(listed))
        if len(today.classes(source.classes)) < len(source.classes):
            raise InputError(
                "a source model's own classes can be renamed, but merging them needs the source data"
            )
    else:
        source = Description(classes=list(listed), input="images")
        if len(today.classes(listed)) < 2:
            raise InputError(f"{data.classes} names one class; write two or more, each on its own line")
    listed = _spelled_as(with_new_classes(_classes_of(source), data.new_classes), listed)
    described = dict.fromkeys(today.classes([*data.new_classes, *listed]), "")
    described |= {today(name): text for name, text in listed.items() if text and today(name) in described}
    if isinstance(source, Description):
        return source.model_copy(update={"classes": today.classes(source.classes)}), described
    return source.renamed(today), described


def _classes_of(source: Domain | Description) -> list[str]:
    return source.classes if isinstance(source, Description) else source_classes(source)


def check_inputs(
    source: Domain | Description, target: Domain, test: Domain | None = None, new_classes: Sequence[str] = ()
) -> Inputs:
    """Check the domains against each other, and work out the classes. It reads no file and no truth."""
    examples, kind = (None, source.input) if isinstance(source, Description) else (source, source.kind)
    known = _classes_of(source)
    for domain in filter(None, (target, test)):
        if domain.kind != kind:
            raise InputError(
                f"the source is made of {kind}, but {domain.name} holds {domain.kind}; "
                "give images for both, or feature files for both"
            )
    if test and test.feature_size != target.feature_size:
        raise InputError(
            f"the test set has {test.feature_size} features and the target {target.feature_size}; "
            "compute both in the same way"
        )
    for domain in filter(None, (examples, target)):
        report_duplicates(domain)
    classes = with_new_classes(known, new_classes)
    if test:
        report_strangers(test.path, test.labels or (), classes)
    return Inputs(classes, examples, target, test, {})


def data_paths(data: Data, root: Path = Path()) -> dict[str, Path]:
    """The source, each target, the truth and the test set, by the text that names them in params.yaml."""
    names = (data.source, *targets_of(data), data.truth, data.test)
    return {name: locate(data, name, root) for name in names if name}


def current_image_ids(data: Data, root: Path = Path()) -> set[str] | None:
    """The ids that the target would have now, with no image read. None for features or a public data set."""
    return None if data.dataset else image_ids(_target_paths(data, root), headers_of(data))


def targets_of(data: Data) -> list[str]:
    return [data.target] if isinstance(data.target, str) else list(data.target or ())


def _target_paths(data: Data, root: Path) -> list[Path]:
    """A clone has no captured images, and their owner may have deleted them."""
    paths = {name: locate(data, name, root) for name in targets_of(data)}
    if (
        len(paths) > 1
        and CAPTURED in paths
        and not (paths[CAPTURED].is_dir() and any(walk_images(paths[CAPTURED])))
    ):
        warn(f"{CAPTURED}/ holds no images here, so the pool goes without them")
        del paths[CAPTURED]
    return list(paths.values())


def locate(data: Data, name: str, root: Path = Path()) -> Path:
    """A domain of `data.dataset`, fetched if need be; or else a path, here or in S3."""
    path = as_path(name)
    if is_remote(path):
        return path
    if data.dataset is None or (root / path).is_file() or path.is_absolute():
        return root / path
    from adapt.data.catalogue import fetch_domain

    return fetch_domain(data.dataset, name, root / local_path(data.copy_path) if data.copy_path else None)


def warn_of_unequal_sizes(source: int, target: int) -> None:
    if source != target:
        warn(
            f"the source has {source} features and the target {target}, so a class is recognised only once a "
            "target example has its label. If that is not meant, compute both with one network."
        )


def known_rows(source: Domain, known: int | list[str] | None) -> list[int]:
    """The rows that `data.known` keeps."""
    if known is None:
        return list(range(len(source)))
    classes = source_classes(source)
    if isinstance(known, int):
        if known > len(classes):
            raise InputError(f"data.known is {known}, but {source.path} has only {len(classes)} classes")
        kept = set(classes[:known])
    else:
        kept, spellings = set(), Lookup(classes)
        for name in known:
            if (spelling := spellings.spelling(name)) is None:
                raise InputError(f"data.known: {name!r} is not a source class. {suggestion(name, classes)}")
            kept.add(spelling)
    labels = enumerate(source.labels or ())
    return [row for row, label in labels if label in kept or fold(label) == UNKNOWN_NAME]


def _spelled_as(classes: list[str], listed: dict[str, str]) -> dict[str, str]:
    """A file says `oat milk` where the source's folder is oat_milk."""
    exact, loose = Lookup(classes), Lookup(list(map(letters, classes)))
    spelled: dict[str, str] = {}
    for name, description in listed.items():
        found = exact.find_all(name) or (loose.find_all(letters(name)) if len(letters(name)) > 1 else [])
        if len(found) > 1:
            choices = first_few([classes[at] for at in found])
            raise InputError(f"the class {name!r} could be any of {choices}; spell it as one of them")
        own = classes[found[0]] if found else name
        spelled[own] = spelled.get(own) or description
    return spelled


def with_new_classes(known: list[str], new: Sequence[str]) -> list[str]:
    classes = {fold(name): name for name in known}
    for name in map(str.strip, new):
        if not name or fold(name) in (UNKNOWN_NAME, SKIP_NAME):
            raise InputError(
                f"data.new_classes: {name!r} is reserved and cannot be a class; choose another name"
            )
        classes.setdefault(fold(name), name)
    return sorted(classes.values())
