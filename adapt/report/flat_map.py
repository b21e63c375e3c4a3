"""A flat map of a sample of examples."""

import hashlib
import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from adapt.query.groups import Points, principal_components
from serve.utils.files import write_whole

FEWEST_FOR_TSNE = 16


def flatten(features: Points, memo: Path) -> Points:
    """N×2 places that keep neighbours together: t-SNE, kept in `memo`, or PCA for a few points."""
    path = memo / f"map-{hashlib.sha256(b'%d,' % len(features) + features.tobytes()).hexdigest()}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    points = principal_components(features)
    if len(np.unique(points.round(6), axis=0)) < FEWEST_FOR_TSNE:
        return points[:, :2]
    from sklearn.manifold import TSNE

    with threadpool_limits(1):  # Threads would add up in varying order, and t-SNE magnifies the last digit.
        tsne = TSNE(perplexity=min(25, len(points) / 4), max_iter=450, angle=0.8, random_state=0)
        places = tsne.fit_transform(points)
    np.save(file := io.BytesIO(), places)
    write_whole(path, file.getvalue())
    return places
