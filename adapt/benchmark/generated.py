"""Seeded feature vectors: twelve classes of three clusters each, and four ways for a target to differ."""

from pathlib import Path

import numpy as np

CLASSES = 12
CLUSTERS = 3
PER_CLASS = 80
SIZE = 48
MAPPED_SIZE = 32
SHIFTS = {"plain": 0.0, "near": 0.6, "far": 1.2, "bent": 0.6, "mapped": 0.6}
NOISE = 1.7


def write_generated(path: Path, domain: str, seed: int) -> None:
    """Each class moves its own way, and all move together. `bent` is also warped; `mapped` is projected."""
    shared = np.random.default_rng(seed)
    centres = shared.normal(size=(CLASSES, 1, SIZE)) + 0.6 * shared.normal(size=(CLASSES, CLUSTERS, SIZE))
    rng = np.random.default_rng([seed, 1 + list(SHIFTS).index(domain)])
    centres += SHIFTS[domain] * (rng.normal(size=(CLASSES, 1, SIZE)) + rng.normal(size=SIZE))
    centres /= np.hypot(1, SHIFTS[domain])  # Or a larger shift would also spread the classes apart.
    labels = np.repeat(np.arange(CLASSES), PER_CLASS)
    features = centres[labels, rng.integers(CLUSTERS, size=len(labels))]
    features += NOISE * rng.normal(size=features.shape)
    if domain == "bent":
        features = features * rng.lognormal(sigma=0.6, size=SIZE)
        features += 2 * np.sin(features @ rng.normal(size=(SIZE, SIZE)) / SIZE**0.5 / 2)
    if domain == "mapped":
        features = features @ rng.normal(size=(SIZE, MAPPED_SIZE)) / SIZE**0.5
    np.savez(path, features=features.astype(np.float32), labels=[f"class{label:02}" for label in labels])
