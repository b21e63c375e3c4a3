"""The target, which may join several folders, image lists or feature files."""

import os
from collections.abc import Sequence
from pathlib import Path

from adapt.data.domains import NOT_UTF8, Domain, read_domain
from adapt.data.folders import is_feature_file, scan
from adapt.data.image_tables import USUAL, Headers
from adapt.data.listings import read_listing
from adapt.utils.names import encodable, fold
from adapt.utils.storage import is_remote
from serve.errors import InputError


def read_target(paths: Sequence[Path], order: Sequence[str] = (), headers: Headers = USUAL) -> Domain:
    """One unlabelled domain. An example that two of `paths` both reach counts once."""
    parts: list[Domain] = []
    for path in paths:
        parts.append(part := read_domain(path, labelled=False, order=order, headers=headers))
        order, first = part.columns or order, parts[0]
        if (part.kind, part.feature_size) != (first.kind, first.feature_size):
            raise InputError(
                f"the target {paths[0]} holds {_contents(first)}, but {path} holds {_contents(part)}; "
                "give targets of one kind"
            )
    if len(parts) == 1:
        return parts[0]
    prefixes = _prefixes([part.path for part in parts])
    digests = {
        prefixes[part.path][1] + name: digest
        for part in parts
        for name, digest in zip(part.ids, part.digests, strict=True)
    }
    locations = {prefix: path for path, (prefix, inner) in prefixes.items() if prefix == inner}
    return first.model_copy(
        update={
            "path": next(iter(locations.values())),
            "parts": {} if "" in locations else locations,
            "ids": list(digests),
            "digests": list(digests.values()),
            "columns": next((part.columns for part in parts if part.columns), []),
        }
    )


def image_ids(paths: Sequence[Path], headers: Headers = USUAL) -> set[str] | None:
    """The ids that `read_target` would give, from file names alone. None if `paths` are not images."""
    listings: list[tuple[Path, list[str]]] = []
    for path in paths:
        if is_remote(path) or path.is_dir():
            listings.append((path, list(scan(path))))
        elif (listed := read_listing(path, headers)) is not None:
            listings.append((path.parent, list(listed)))
        elif is_feature_file(path):
            return None
    prefixes = _prefixes([folder for folder, _ in listings])
    return {
        prefixes[folder][1] + name
        for folder, names in listings
        for name in names
        if not NOT_UTF8.search(name) and (is_remote(folder) or os.access(folder / name, os.R_OK))
    }


def _prefixes(paths: Sequence[Path]) -> dict[Path, tuple[str, str]]:
    """For each path: the id prefix of the outermost path that holds it, and its own.

    An outermost path's prefix is its name, with as many parent folders as it takes to tell them all apart.
    """
    steps = {path: tuple(filter(None, _absolute(path).split("/"))) for path in paths}
    outer = {
        path: min((other for other in steps.values() if own[: len(other)] == other), key=len)
        for path, own in steps.items()
    }
    roots = set(outer.values())
    depth = 1
    longest = max(map(len, roots), default=0)
    while depth < longest and len({fold("/".join(root[-depth:])) for root in roots}) < len(roots):
        depth += 1
    prefixes = {}
    for path, root in outer.items():
        mark = ":" if not is_remote(path) and is_feature_file(path) else "/"
        prefix = "/".join(root[-depth:]) + mark if len(roots) > 1 else ""
        prefixes[path] = prefix, prefix + "".join(f"{step}/" for step in steps[path][len(root) :])
    return prefixes


def _absolute(path: Path) -> str:
    return str(path) if is_remote(path) else encodable(os.path.abspath(path))  # noqa: PTH100 (links stay)


def _contents(domain: Domain) -> str:
    return "images" if domain.kind == "images" else f"{domain.feature_size} features"
