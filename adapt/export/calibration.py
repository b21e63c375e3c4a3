"""The images that set an int8 graph's scales, and what the graph computes on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxscript import ir
from PIL import Image
from sklearn.datasets import load_sample_images

from serve.inference.runtime import open_session

IMAGES = 24


class Channels(NamedTuple):
    """What each channel of one of the graph's values held."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    mean: NDArray[np.float64]


def calibration_images(side: int) -> NDArray[np.uint8]:
    """Cuts of scikit-learn's two photographs, turned and recoloured, half of them on white.

    They owe nothing to a workspace, so new images never change the graph or void its cached features.
    """
    photographs = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    random = np.random.RandomState(0)  # Its stream, unlike a Generator's, is the same in every release.
    images = []
    for number in range(IMAGES):
        whole = photographs[number % 2]
        size = np.array(whole.size) * random.uniform(0.3, 1)
        corner = (whole.size - size) * random.uniform(size=2)
        cut = whole.crop((*corner, *(corner + size))).rotate(90 * random.randint(4), expand=True)
        width, height = random.randint(side // 3, side, 2).tolist() if number % 4 > 1 else (side, side)
        image = Image.new("RGB", (side, side), "white")
        image.paste(cut.resize((width, height)), ((side - width) // 2, (side - height) // 2))
        images.append(np.asarray(image)[..., random.permutation(3)])
    return np.stack(images)


def observe(
    model: ir.Model, values: Sequence[ir.Value], images: NDArray[np.uint8], axis: int
) -> dict[ir.Value, Channels]:
    """`axis` is that of the values' channels."""
    probe = ir.serde.serialize_model(model)
    del probe.graph.output[:]
    probe.graph.output.extend(onnx.ValueInfoProto(name=value.name) for value in values)
    # One thread, so that the last bits, and with them the graph's hash, do not depend on the cores.
    session = open_session(probe.SerializeToString(), "cpu", threads=1)
    seen: dict[ir.Value, list[list[NDArray[np.float32]]]] = {value: [] for value in values}
    for image in images:
        for value, array in zip(values, session.run(None, {"images": image[None]}), strict=True):
            rows = np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1)
            seen[value].append([rows.min(1), rows.max(1), rows.mean(1)])
    tables = {value: np.array(rows, np.float64).swapaxes(0, 1) for value, rows in seen.items()}
    return {
        value: Channels(low.min(0), high.max(0), mean.mean(0)) for value, (low, high, mean) in tables.items()
    }
