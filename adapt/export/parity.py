"""The check that an exported graph answers as PyTorch does."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnxruntime import InferenceSession
from torch import nn

from serve.errors import InputError
from serve.inference.metadata import OUTPUTS
from serve.inference.runtime import open_session

TOLERANCE = 1e-4

Arrays = Mapping[str, NDArray[Any]]


@torch.no_grad()
def pytorch_answers(model: nn.Module, inputs: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """The outputs that `check_parity` will demand, with the `inputs` that gave them."""
    outputs = copy.deepcopy(model).cpu().eval()(torch.from_numpy(inputs))
    return {"inputs": inputs} | {name: value.numpy() for name, value in outputs._asdict().items()}


def check_parity(graph: bytes, expected: Arrays) -> float:
    """Run `graph` on the inputs one by one and all at once. Returns the largest difference of any score."""
    return _check(open_session(graph, "cpu"), expected, "PyTorch")


def check_batches(graph: bytes, images: NDArray[np.uint8]) -> None:
    """For an int8 graph, in which a last bit that depends on the batch would grow into a whole step."""
    session = open_session(graph, "cpu")
    together = dict(zip(OUTPUTS, session.run(OUTPUTS, {"images": images}), strict=True))
    _check(session, {"inputs": images} | together, "its own answers in a batch")


def _check(session: InferenceSession, expected: Arrays, reference: str) -> float:
    inputs = expected["inputs"]
    largest = 0.0
    for size in (1, len(inputs)):
        for start in range(0, len(inputs), size):
            rows = slice(start, start + size)
            values = session.run(OUTPUTS, {session.get_inputs()[0].name: inputs[rows]})
            wanted = {name: expected[name][rows] for name in OUTPUTS}
            actual = dict(zip(OUTPUTS, values, strict=True))
            largest = max(largest, _compare(actual, wanted, f"{reference} at batch size {size}"))
    return largest


def _compare(actual: Arrays, expected: Arrays, reference: str) -> float:
    # An embedding has no fixed scale, so its tolerance is relative.
    scale = {"embedding": max(1.0, float(np.abs(expected["embedding"]).max()))}
    gaps = {
        name: float(np.abs(actual[name] - expected[name]).max()) / scale.get(name, 1)
        for name in OUTPUTS
        if name != "label"
    }
    faults = [f"{name} differs by {gap:.2g}" for name, gap in gaps.items() if not gap <= TOLERANCE]
    if ((actual["label"] != expected["label"]) & ~_near_tie(expected)).any():
        faults.append("a label differs")
    if faults:
        raise InputError(
            f"the exported model does not match {reference}: {', '.join(faults)} "
            f"(the limit is {TOLERANCE}). Nothing was exported; try another backbone, method or precision."
        )
    return max(gaps.values())


def _near_tie(outputs: Arrays) -> NDArray[np.bool_]:
    second, first = np.sort(outputs["probabilities"], axis=1)[:, -2:].T
    at_threshold = np.abs(outputs["known_score"] - outputs["threshold"]) <= 2 * TOLERANCE
    return (first - second <= 2 * TOLERANCE) | at_threshold
