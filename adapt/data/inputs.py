"""The data that params.yaml names, found, read and checked against each other."""

from dataclasses import dataclass
from pathlib import Path

from adapt.config.params import Data
from adapt.data.catalogue import fetch_domain
from adapt.data.domains import Domain, read_domain, report_duplicates, source_classes
from adapt.data.source_model import describe_source_model
from adapt.data.truth import read_truth, report_strangers
from adapt.utils.console import warn
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, Lookup, fold, suggestion
from adapt.utils.storage import as_path, is_remote, local_path
from serve.errors import InputError


@dataclass(frozen=True)
class Inputs:
    classes: list[str]
    """The source's and `data.new_classes`, in sorted order."""
    source: Domain | None
    target: Domain
    test: Domain | None
    truth: dict[str, str]
    """By target id. Empty when a person answers."""

    def summary(self) -> str:
        domains = {"source": self.source, "target": self.target, "test": self.test}
        counts = ", ".join(f"{len(domain):,} {role}" for role, domain in domains.items() if domain)
        return f"{len(self.classes)} classes. Examples: {counts}."


def read_inputs(data: Data, root: Path = Path()) -> Inputs:
    """Relative paths start at `root`."""
    assert data.target is not None
    target = read_domain(locate(data, data.target, root), labelled=False)
    test = read_domain(locate(data, data.test, root), labelled=True) if data.test else None
    if data.source is None:
        assert data.source_model is not None
        model = describe_source_model(str(root / local_path(data.source_model)))
        source, kind, known = None, model.input, model.classes
    else:
        source = _keep_known(read_domain(locate(data, data.source, root), labelled=True), data.known)
        kind, known = source.kind, source_classes(source)
    for domain in filter(None, (target, test)):
        if domain.kind != kind:
            raise InputError(
                f"the source is made of {kind}, but {domain.path} holds {domain.kind}; "
                "give images for both, or feature files for both"
            )
    _check_features(source, target, test)
    for domain in filter(None, (source, target)):
        report_duplicates(domain)
    classes = _with_new_classes(known, data.new_classes)
    if test:
        report_strangers(test.path, test.labels or (), classes)
    truth = read_truth(locate(data, data.truth, root), target, classes) if data.truth else {}
    return Inputs(classes, source, target, test, truth)


def locate(data: Data, name: str, root: Path = Path()) -> Path:
    """A domain of `data.dataset`, fetched if need be; or else a path, here or in S3."""
    path = as_path(name)
    if is_remote(path):
        return path
    if data.dataset is None or (root / path).is_file() or path.is_absolute():
        return root / path
    return fetch_domain(data.dataset, name, root / local_path(data.copy_path) if data.copy_path else None)


def warn_of_unequal_sizes(source: int, target: int) -> None:
    if source != target:
        warn(
            f"the source has {source} features and the target {target}, so a class is recognised only once a "
            "target example has its label. If that is not meant, compute both with one network."
        )


def _check_features(source: Domain | None, target: Domain, test: Domain | None) -> None:
    if test and test.feature_size != target.feature_size:
        raise InputError(
            f"the test set has {test.feature_size} features and the target {target.feature_size}; "
            "compute both in the same way"
        )
    for other in filter(None, (source, test)):
        if other.columns != target.columns and sorted(other.columns) == sorted(target.columns):
            raise InputError(
                f"{other.path} and {target.path} have the same feature columns in different orders; "
                "features are taken by position, so give both one order"
            )


def _keep_known(source: Domain, known: int | list[str] | None) -> Domain:
    if known is None:
        return source
    classes = source_classes(source)
    if isinstance(known, int):
        if known > len(classes):
            raise InputError(f"data.known is {known}, but {source.path} has only {len(classes)} classes")
        kept = set(classes[:known])
    else:
        kept, spellings = set(), Lookup(classes)
        for name in known:
            if (position := spellings.find(name)) is None:
                raise InputError(f"data.known: {name!r} is not a source class. {suggestion(name, classes)}")
            kept.add(classes[position])
    labels = enumerate(source.labels or ())
    return source.take([row for row, label in labels if label in kept or fold(label) == UNKNOWN_NAME])


def _with_new_classes(known: list[str], new: list[str]) -> list[str]:
    classes = {fold(name): name for name in known}
    for name in map(str.strip, new):
        if not name or fold(name) in (UNKNOWN_NAME, SKIP_NAME):
            raise InputError(
                f"data.new_classes: {name!r} is reserved and cannot be a class; choose another name"
            )
        classes.setdefault(fold(name), name)
    return sorted(classes.values())
