"""The pipeline on a folder of many small image files: what listing, hashing and caching them costs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from adapt.benchmark.scale.commands import Cost, run
from adapt.utils.console import progress

CLASSES, SIDE = 10, 32
SOURCE_SIZE = 500
FILES_PER_FOLDER = 1000


class Outcome(NamedTuple):
    files: int
    scan: Cost
    hashing: Cost
    embedding: Cost
    unchanged: Cost
    addition: Cost
    """Up to `embed`, with 1% more files."""


def measure(folder: Path, files: int) -> Outcome:
    _write(folder / "source", range(SOURCE_SIZE), CLASSES)
    _write(folder / "target", range(SOURCE_SIZE, SOURCE_SIZE + files), -(-files // FILES_PER_FOLDER))
    work = folder / "work"
    options = ("--source=../source", "--target=../target", "--backbone=small-cnn", "--budget=100")
    # `init` hashes every file to check it, and the stages remember.
    hashing = run(work, "acclimate", "init", ".", *options, "--set=backbone.image_size=16")
    scan = run(work, "acclimate", "stage", "fingerprint")
    run(work, "dvc", "repro", "backbone")
    embedding = run(work, "dvc", "repro", "--single-item", "embed")
    run(work, "dvc", "repro")
    unchanged = run(work, "dvc", "repro")
    _write(folder / "target/added", range(SOURCE_SIZE + files, SOURCE_SIZE + files + files // 100), 1)
    return Outcome(files, scan, hashing, embedding, unchanged, run(work, "dvc", "repro", "embed"))


def _write(folder: Path, numbers: range, subfolders: int) -> None:
    """Noisy patterns of blocks. Image n has pattern n mod CLASSES, and lies in folder n mod `subfolders`."""
    blocks = np.random.default_rng(0).integers(200, size=(CLASSES, 4, 4, 3), dtype=np.uint8)
    patterns = blocks.repeat(SIDE // 4, axis=1).repeat(SIDE // 4, axis=2)
    rng = np.random.default_rng(numbers.start)
    for number in range(subfolders):
        (folder / str(number)).mkdir(parents=True)
    for number in progress(numbers, f"Writing {folder.name}", len(numbers)):
        pixels = patterns[number % CLASSES] + rng.integers(56, size=(SIDE, SIDE, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"{number % subfolders}/{number}.jpg")
