"""Feature vectors for a domain, computed by the very graph that will serve them."""

import hashlib
import timeit
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from adapt.data.cache import FeatureCache, open_cache
from adapt.data.domains import Domain
from adapt.data.embedded import save_in_pieces
from adapt.utils.console import progress, warn
from adapt.utils.names import first_few
from adapt.utils.storage import as_path, explaining_failure
from adapt.utils.streams import chunks, look_ahead
from serve.errors import InputError, UnreadableImage
from serve.utils.cores import usable_cores
from serve.utils.files import file_digest

# onnxruntime is imported only when the cache lacks an image.
if TYPE_CHECKING:
    from onnxruntime import InferenceSession

    from serve.inference.runtime import Device

PIXELS_PER_BATCH = {"cpu": 2 * 256 * 256, "cuda": 16 * 256 * 256}
LARGEST_BATCH = 16
IMAGES_PER_COMMIT = 256
"""A whole number of batches, so that a resumed run forms the same ones and gives the same bits."""
TIMED_IMAGES = 4

File = tuple[str, str]
"""An image's digest, and its absolute path or URL."""
Outcome = tuple[str, NDArray[np.float32] | UnreadableImage]


def embed(
    domain: Domain, graph: Path, device: "Device" = "auto", cluster: str | None = None
) -> tuple[Domain, NDArray[np.float32]]:
    """The images that can be read, and their N×D features. Only images that the cache lacks are decoded."""
    with _cache_of(graph) as cache:
        readable = _fill(cache, domain, graph, device, cluster)
        return readable, np.concatenate(list(cache.read(readable.digests)))


def embed_into(folder: Path, domain: Domain, graph: Path, device: "Device", cluster: str | None) -> None:
    """Write what `Embedded.load` reads, without ever holding all the features."""
    with _cache_of(graph) as cache:
        readable = _fill(cache, domain, graph, device, cluster)
        save_in_pieces(folder, readable, cache.read(readable.digests))


def not_embedded(digests: Iterable[str], graph: Path) -> set[str]:
    with _cache_of(graph) as cache:
        return cache.lacking(digests)


def seconds_to_embed(domains: Iterable[Domain], graph: Path, device: "Device") -> float:
    """An estimate, for the images that the cache lacks."""
    lacking = not_embedded((digest for domain in domains for digest in domain.digests), graph)
    return len(lacking) * seconds_an_image(graph, device) if lacking else 0


def seconds_an_image(graph: Path, device: "Device" = "cpu") -> float:
    from serve.inference.runtime import open_session

    session = open_session(graph, device)
    images = {"images": np.zeros((TIMED_IMAGES, *session.get_inputs()[0].shape[1:]), np.uint8)}
    return min(timeit.repeat(lambda: session.run(None, images), number=1, repeat=2)) / TIMED_IMAGES


def _cache_of(graph: Path) -> AbstractContextManager[FeatureCache]:
    """A vector depends on how its file was decoded, as well as on the graph."""
    from serve.inference.images import DECODER_VERSION

    return open_cache(f"{file_digest(graph)}-{DECODER_VERSION}")


def _fill(cache: FeatureCache, domain: Domain, graph: Path, device: "Device", cluster: str | None) -> Domain:
    """Embed what the cache lacks, and return the images that it then has."""
    lacking = cache.lacking(domain.digests)
    if not lacking:
        return domain
    from adapt.utils.cluster import run_on_cluster
    from serve.inference.runtime import open_session

    rows = {digest: row for row, digest in enumerate(domain.digests) if digest in lacking}
    # In order of content, so that file names cannot reach even the last bit of a feature.
    files = ((digest, str(domain.file(rows[digest]).absolute())) for digest in sorted(rows))
    if cluster:
        outcomes = run_on_cluster(cluster, _embed_files, open_session, graph, device, files, in_order=False)
    else:
        # Cores that each run their own batches never wait for each other, as the threads of one run do.
        outcomes = _embed_files(open_session(graph, device, threads=1), files, usable_cores())
    unreadable = set()

    def vectors() -> Iterator[tuple[str, NDArray[np.float32]]]:
        for digest, outcome in progress(outcomes, f"Embedding {domain.name}", len(rows)):
            if isinstance(outcome, UnreadableImage):
                warn(f"skipped {domain.file(rows[digest])}: {outcome}")
                unreadable.add(digest)
            else:
                yield digest, outcome

    for chunk in chunks(vectors(), IMAGES_PER_COMMIT):
        cache.put(chunk)
    readable = [row for row, digest in enumerate(domain.digests) if digest not in unreadable]
    if not readable:
        raise InputError(f"no image in {domain.name} could be read; see the warnings above")
    kept = domain.take(readable)
    if lost := sorted(set(domain.labels or ()) - set(kept.labels or ())):
        warn(f"{domain.name}: no image of the classes {first_few(lost, shown=len(lost))} could be read")
    return kept


def _embed_files(session: "InferenceSession", files: Iterable[File], callers: int = 1) -> Iterator[Outcome]:
    """Runs here, or in a cluster's worker."""
    from serve.inference.resizing import STRETCH
    from serve.inference.runtime import CPU

    side, rule = (
        session.get_inputs()[0].shape[1],
        session.get_modelmeta().custom_metadata_map.get("resize", STRETCH),
    )
    is_on_cpu, batch_size = session.get_providers()[0] == CPU, LARGEST_BATCH
    while batch_size > 1 and batch_size * side**2 > PIXELS_PER_BATCH["cpu" if is_on_cpu else "cuda"]:
        batch_size //= 2

    def run(batch: list[tuple[str, NDArray[np.uint8] | UnreadableImage]]) -> list[Outcome]:
        images = [pixels for _, pixels in batch if not isinstance(pixels, UnreadableImage)]
        vectors = iter(session.run(None, {"images": np.stack(images)})[0] if images else ())
        return [(digest, one if isinstance(one, UnreadableImage) else next(vectors)) for digest, one in batch]

    batches, callers = (
        chunks(look_ahead(partial(_load, side=side, rule=rule), files), batch_size),
        callers if is_on_cpu else 1,
    )
    return chain.from_iterable(look_ahead(run, batches, callers, ahead=callers + 2))


def _load(file: File, side: int, rule: str) -> tuple[str, NDArray[np.uint8] | UnreadableImage]:
    """Only the very bytes that were hashed can be a bad image. Any other failure stops the run."""
    from serve.inference.images import decode

    digest, location = file
    remedy = "check its storage, and run `dvc repro` again, which goes on from the cache"
    with explaining_failure(f"cannot read {location}", remedy):
        data = as_path(location).read_bytes()
    if hashlib.sha256(data).hexdigest() != digest:
        raise InputError(f"{location} has changed since it was listed; run `dvc repro` again")
    try:
        return digest, decode(data, side, rule)
    except UnreadableImage as error:
        # A new one, as the traceback would keep the file's bytes alive.
        return digest, UnreadableImage(str(error))
