"""What a new user waits for: the first question, and the embedding."""

import os
import tempfile
import time
from itertools import cycle
from pathlib import Path

import numpy as np

from adapt.benchmark import markdown
from adapt.benchmark.scale.commands import run
from adapt.benchmark.serving.bare import BATCH, measure_bare
from adapt.benchmark.serving.photos import SIDE
from adapt.benchmark.workbench.timing import running_workbench, wait_for
from adapt.data.domains import read_domain
from adapt.data.embedding import embed
from adapt.data.folders import find_images
from adapt.workbench.preparer import PREPARED
from adapt.workspace import layout
from serve.inference.images import decode

SOURCE_SIZE, TARGET_SIZE, EMBEDDED = 300, 10_000, 400
BARE_SECONDS = 12


def first_run_page(photos: Path) -> str:
    """`photos` has a subfolder for each class."""
    files = find_images(photos)
    files = [files[at] for at in np.random.default_rng(0).permutation(len(files))]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part, count in (("source", SOURCE_SIZE), ("target", TARGET_SIZE), ("timed", EMBEDDED)):
            _copy(files[::-1] if part == "source" else files, folder / part, count)
        start = time.monotonic()
        run(work := folder / "work", "acclimate", "init", ".", "--source=../source", "--target=../target")
        with running_workbench(work) as url:
            wait_for(url, lambda state: "model" in state)
            waited = time.monotonic() - start
        graph, images = work / PREPARED / layout.SERVED_GRAPH, read_domain(folder / "timed", labelled=False)
        pixels = np.stack([decode(file.read_bytes(), SIDE) for file in files[:BATCH]])
        bare = measure_bare(graph, pixels, BARE_SECONDS).loaded.images_a_second
        start = time.monotonic()
        embed(images, graph, "cpu")
        rate = EMBEDDED / (time.monotonic() - start)
    rows = [
        (
            f"From `init` to the first question, {SOURCE_SIZE} source and {TARGET_SIZE:,} target photos",
            f"{waited:.0f} s",
        ),
        ("Embedding, in images a second", f"{rate:.1f}"),
        ("The same, against the bare session", f"{rate / bare:.0%}"),
    ]
    return (
        "# The first run\n\n"
        f"Made by `acclimate benchmark first-run PHOTOS` on {markdown.machine()}, with the default backbone. "
        "Its weights were downloaded already, and every other cache was empty. The photos are repeated as "
        "needed, with other bytes at their ends. The embedding is that of "
        f"{EMBEDDED} files, with loading, reading, decoding and storing.\n\n"
        f"{markdown.table(('Measure', 'Result'), rows)}\n"
    )


def _copy(files: list[Path], folder: Path, count: int) -> None:
    """Bytes after a picture's end make each copy a new file to the cache."""
    for number, file in zip(range(count), cycle(files)):
        (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / file.parent.name / f"{number}{file.suffix}").write_bytes(file.read_bytes() + os.urandom(8))
