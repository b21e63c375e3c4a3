"""A domain is a set of examples: an image folder, an image list or a feature file."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import BaseModel, PlainSerializer, PlainValidator

from adapt.data.class_folders import folder_labels
from adapt.data.columns import are_heterogeneous, several_labels
from adapt.data.folders import is_feature_file, scan, stamp
from adapt.data.image_tables import TABLE_SUFFIXES, USUAL, Headers
from adapt.data.listings import read_listing
from adapt.data.splits import Use
from adapt.utils.console import warn
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, Renaming, first_few, fold
from adapt.utils.storage import as_path, is_remote
from serve.errors import InputError

# `status` and the fingerprint stage import this module, and have no time for numpy.
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from adapt.data.feature_files import FeatureFile

NOT_UTF8 = re.compile("[\ud800-\udfff]")

Location = Annotated[Path, PlainValidator(lambda path: as_path(str(path))), PlainSerializer(str)]


class Domain(BaseModel, frozen=True):
    """Which examples there are and where. It holds neither pixels nor features."""

    kind: Literal["images", "features"]
    path: Location
    """The folder that the images' ids are relative to, or the feature file. Of several `parts`, the first."""
    parts: dict[str, Location] = {}
    """Where a domain joins several folders or files: each one, by the prefix of its examples' ids."""
    ids: list[str]
    digests: list[str]
    """SHA-256 of each image file, or of each row's float32 bytes."""
    labels: list[str] | None
    feature_size: int = 0
    """Of a feature file's rows. 0 for images."""
    columns: list[str] = []
    """The features' names, in the order of `features()`. Empty unless a file gives them."""

    @property
    def locations(self) -> dict[str, Path]:
        """Each folder or feature file, by the prefix of its examples' ids. A single one has no prefix."""
        return self.parts or {"": self.path}

    @property
    def name(self) -> str:
        """What messages call it."""
        return " + ".join(map(str, self.locations.values()))

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Sequence[int]) -> Self:
        return self.model_copy(
            update={
                "ids": [self.ids[row] for row in rows],
                "digests": [self.digests[row] for row in rows],
                "labels": None if self.labels is None else [self.labels[row] for row in rows],
            }
        )

    def renamed(self, today: Renaming) -> Self:
        return self.model_copy(update={"labels": self.labels and list(map(today, self.labels))})

    def file(self, row: int) -> Path:
        return self.file_of(self.ids[row])

    def file_of(self, image_id: str) -> Path:
        """Where the image with this id is, or would be. `FileNotFoundError` if no part could hold it."""
        for prefix, folder in self.locations.items():
            if image_id.startswith(prefix):
                return folder / image_id.removeprefix(prefix)
        raise FileNotFoundError(image_id)

    def under(self, root: Path) -> Self:
        """With its relative paths starting at `root`."""
        moved = {prefix: path if is_remote(path) else root / path for prefix, path in self.locations.items()}
        return self.model_copy(update={"path": next(iter(moved.values())), "parts": self.parts and moved})

    def distinct_rows(self, leaving_out: Collection[str] = ()) -> list[int]:
        """The first of each set of exact copies, less those with a digest in `leaving_out`."""
        first_rows: dict[str, int] = {}
        for row, digest in enumerate(self.digests):
            if digest not in leaving_out:
                first_rows.setdefault(digest, row)
        return list(first_rows.values())

    def shuffle(self, rows: Iterable[int], seed: int) -> list[int]:
        """In an order that follows from the seed and the content alone, since names give classes away."""

        def key(row: int) -> bytes:
            label = self.labels[row] if self.labels else ""
            return hashlib.sha256(f"{seed} {self.digests[row]}".encode()).digest() + label.encode()

        return sorted(rows, key=key)

    def features(self) -> "NDArray[np.float32]":
        """The feature file's rows, in the order of `ids`. Each call reads the file."""
        import numpy as np

        from adapt.data.feature_files import read_feature_file

        files = (read_feature_file(path, with_labels=False) for path in self.locations.values())
        pieces = [file.in_order(self.columns).features for file in files]
        features = np.concatenate(pieces) if self.parts else pieces[0]
        if (digests := _row_digests(features)) == self.digests:
            return features
        rows = {digest: row for row, digest in enumerate(digests)}
        if not rows.keys() >= set(self.digests):
            raise InputError(f"{self.name} has changed since it was read; run `dvc repro` again")
        return features[[rows[digest] for digest in self.digests]]


def read_domain(
    path: Path, *, labelled: bool, order: Sequence[str] = (), use: Use | None = None, headers: Headers = USUAL
) -> Domain:
    """List and hash the examples at `path`. Their labels are required if `labelled`, and else never read.

    Named feature columns are put in `order`, unless they are features of another kind.
    `use` chooses among the splits of a folder such as train/, val/ and test/.
    """
    if is_remote(path) or path.is_dir():
        stamps = scan(path)
        if is_remote(path) and not stamps:
            raise InputError(f"{path} holds no images. Only image folders are read from S3; download a file.")
        labels = folder_labels(path, stamps, use, headers) if labelled else None
        _require_labels(path, labels, "put each image in a subfolder named for its class")
        return _read_images(path, path, {name: stamps[name] for name in labels or stamps}, labels)
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    if (listed := read_listing(path, headers, labelled, use)) is not None:
        labels = listed if labelled else None
        _require_labels(path, labels, "write it beside the path, or remove that line")
        return _read_images(path, path.parent, {name: stamp(path.parent / name) for name in listed}, labels)
    if is_feature_file(path):
        from adapt.data.feature_files import read_feature_file

        return feature_domain(read_feature_file(path, with_labels=labelled), labelled, order)[0]
    raise InputError(
        f"{path} is not an image folder, a list or table of images (.txt, .csv) or a feature file "
        "(.npz, .csv, .mat); "
        "if it is an archive, unpack it first"
    )


def source_classes(domain: Domain) -> list[str]:
    """The known classes in sorted order. Examples labelled `unknown` are there to be rejected."""
    classes: dict[str, str] = {}
    for name in sorted(set(domain.labels or ())):
        if fold(name) == SKIP_NAME:
            raise InputError(
                f"{domain.path}: the class name {name!r} is reserved for answers; rename the class"
            )
        if fold(name) != UNKNOWN_NAME and (other := classes.setdefault(fold(name), name)) != name:
            raise InputError(
                f"{domain.path}: the classes {other!r} and {name!r} differ only in letter case, spacing or "
                "Unicode form; merge them or rename one"
            )
    if len(classes) < 2:
        found = f"only {first_few(list(classes.values()))}" if classes else "none"
        remedy = (
            "give the folder that holds one subfolder per class" if domain.kind == "images" else "add one"
        )
        raise InputError(f"the source needs at least two classes, but {domain.path} has {found}; {remedy}")
    return list(classes.values())


def report_duplicates(domain: Domain) -> None:
    first_rows: dict[str, int] = {}
    pairs = [(row, first_rows.setdefault(digest, row)) for row, digest in enumerate(domain.digests)]
    copies = [(row, first) for row, first in pairs if row != first]
    if not copies:
        return
    labels = domain.labels
    conflicts = [(row, first) for row, first in copies if labels and labels[row] != labels[first]]
    row, first = (conflicts or copies)[0]
    warn(
        f"{domain.name} has exact duplicates: {len(copies)} of {len(domain)}"
        + (f", {len(conflicts)} of them under another label" if conflicts else "")
        + f" ({domain.ids[row]!r} is a copy of {domain.ids[first]!r})"
    )


def _require_labels(path: Path, labels: Mapping[str, str] | None, remedy: str) -> None:
    if unlabelled := [name for name, label in (labels or {}).items() if not label]:
        raise InputError(f"{path}: no class for {first_few(unlabelled)}; {remedy}")
    if (
        path.is_file()
        and (several := several_labels((labels or {}).values(), ",;|"))
        and path.suffix in TABLE_SUFFIXES
    ):
        raise InputError(
            f"{path}: {min(several)!r} is several labels, but an image has one class; keep one label"
        )


def _read_images(
    path: Path, root: Path, stamps: Mapping[str, str], labels: Mapping[str, str] | None
) -> Domain:
    from adapt.data.digests import digest_files

    readable = {name: version for name, version in stamps.items() if not NOT_UTF8.search(name)}
    failures = [f"{name!a} (its name is not UTF-8)" for name in stamps if name not in readable]
    digests = {}
    for name, outcome in digest_files(root, readable).items():
        if isinstance(outcome, OSError):
            failures.append(f"{name} ({outcome.strerror})")
        else:
            digests[name] = outcome
    if failures:
        warn(f"{path}: skipped files that cannot be opened: {first_few(failures)}")
    if not digests:
        raise InputError(f"{path} holds no images that can be opened; check the path")
    return Domain(
        kind="images",
        path=root,
        ids=list(digests),
        digests=list(digests.values()),
        labels=[labels[name] for name in digests] if labels else None,
    )


def feature_domain(
    file: "FeatureFile", labelled: bool, order: Sequence[str]
) -> tuple[Domain, "NDArray[np.float32]"]:
    """Check and hash the rows. They are hashed in `order`, so an answer survives a change of column order."""
    path = file.path
    if not (order and file.columns and are_heterogeneous(order, file.columns)):
        file = file.in_order(order, "the other data")
    file.require_finite()
    if labelled and file.labels is None:
        raise InputError(f"{path} has no labels; add an array named 'labels', or in a table a column 'label'")
    if file.labels and "" in file.labels:
        raise InputError(
            f"{file.place(file.labels.index(''))}: the label is missing; add it or remove the row"
        )
    if file.labels and (several := several_labels(file.labels, ",;|")):
        row = min(map(file.labels.index, several))
        raise InputError(
            f"{file.place(row)}: {file.labels[row]!r} is several labels, but an example has one class; "
            "keep one label or, if this is one class's name, join its parts with _"
        )
    return Domain(
        kind="features",
        path=path,
        ids=file.ids,
        digests=_row_digests(file.features),
        labels=file.labels,
        feature_size=file.features.shape[1],
        columns=file.columns,
    ), file.features


def _row_digests(features: "NDArray[np.float32]") -> list[str]:
    return [hashlib.sha256(row.tobytes()).hexdigest() for row in features]
