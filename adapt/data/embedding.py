"""Feature vectors for a domain, computed by the very graph that will serve them."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from adapt.console import progress, warn
from adapt.data.cache import open_cache
from adapt.data.domains import Domain
from adapt.files import file_digest
from serve.errors import InputError
from serve.images import UnreadableImage, decode
from serve.runtime import Device, open_session

PIXELS_PER_BATCH = 8 * 224 * 224


def embed(domain: Domain, graph: Path, device: Device = "auto") -> tuple[Domain, NDArray[np.float32]]:
    """The images that can be read, and their N×D features. Only images that the cache lacks are decoded."""
    with open_cache(file_digest(graph)) as cache:
        vectors = {digest: cache.get(digest) for digest in domain.digests}
        row_of = {digest: row for row, digest in enumerate(domain.digests)}
        # In order of content, so that file names cannot reach even the last bit of a feature.
        missing = [row_of[digest] for digest in sorted(vectors) if vectors[digest] is None]
        for digests, batch in _compute(domain, missing, graph, device):
            cache.put(digests, batch)
            vectors.update(zip(digests, batch, strict=True))
    found = {
        row: vector for row, digest in enumerate(domain.digests) if (vector := vectors[digest]) is not None
    }
    if not found:
        raise InputError(f"no image in {domain.path} could be read; see the warnings above")
    return domain.take(list(found)), np.stack(list(found.values()))


def _compute(
    domain: Domain, rows: Sequence[int], graph: Path, device: Device
) -> Iterator[tuple[list[str], NDArray[np.float32]]]:
    if not rows:
        return
    session = open_session(graph, device)
    side = session.get_inputs()[0].shape[1]
    batch_size = math.ceil(PIXELS_PER_BATCH / side**2)
    images: dict[str, NDArray[np.uint8]] = {}
    for row in progress(rows, f"Embedding {domain.path}", len(rows)):
        try:
            images[domain.digests[row]] = decode(domain.file(row).read_bytes(), side)
        except (UnreadableImage, OSError) as error:
            warn(f"skipped {domain.file(row)}: {error}")
        if images and (len(images) == batch_size or row == rows[-1]):
            yield list(images), session.run(None, {"images": np.stack(list(images.values()))})[0]
            images = {}
