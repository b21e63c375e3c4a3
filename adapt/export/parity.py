"""The checks that an exported graph computes what PyTorch does, whatever the batch."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from serve.errors import InputError
from serve.inference.runtime import open_session

TOLERANCE = 1e-4
UNBOUNDED = ("features", "embedding")
"""These outputs have no fixed scale, so their tolerance is relative to their largest value."""
JUMP_AT_A_TIE = ("label", "certainty")

Arrays = Mapping[str, NDArray[Any]]


@torch.no_grad()
def pytorch_answers(head: nn.Module, inputs: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """The outputs that `check_parity` will demand, with the `inputs` that gave them."""
    outputs = copy.deepcopy(head).cpu().eval()(torch.from_numpy(inputs))
    return {"inputs": inputs} | {name: value.numpy() for name, value in outputs._asdict().items()}


@torch.no_grad()
def check_backbone(graph: bytes, backbone: nn.Module, images: NDArray[np.uint8]) -> float:
    features = copy.deepcopy(backbone).cpu().eval()(torch.from_numpy(images)).numpy()
    return check_parity(graph, {"inputs": images, "features": features})


def check_batches(graph: bytes, images: NDArray[np.uint8]) -> None:
    """For an int8 backbone, in which a last bit that depends on the batch would grow into a whole step."""
    [together] = open_session(graph, "cpu").run(None, {"images": images})
    check_parity(graph, {"inputs": images, "features": together}, "its own outputs in a batch")


def check_parity(graph: bytes, expected: Arrays, reference: str = "PyTorch") -> float:
    """Run `graph` on the inputs one by one and all at once. Returns the largest difference of any output."""
    largest = 0.0
    for size, actual in _outputs(graph, expected["inputs"]):
        gaps = {name: _gap(name, values, expected) for name, values in actual.items()}
        if faults := [f"{name} differs by {gap:.2g}" for name, gap in gaps.items() if not gap <= TOLERANCE]:
            raise InputError(
                f"the exported model does not match {reference} at batch size {size}: {', '.join(faults)} "
                f"(the limit is {TOLERANCE}). Nothing was exported; try another backbone or method."
            )
        largest = max(largest, *gaps.values())
    return largest


def _outputs(graph: bytes, inputs: NDArray[Any]) -> Iterator[tuple[int, Arrays]]:
    session = open_session(graph, "cpu")
    [given], names = session.get_inputs(), [output.name for output in session.get_outputs()]
    for size in (1, len(inputs)):
        runs = [session.run(names, {given.name: batch}) for batch in np.split(inputs, len(inputs) // size)]
        yield size, dict(zip(names, map(np.concatenate, zip(*runs, strict=True)), strict=True))


def _gap(name: str, actual: NDArray[Any], expected: Arrays) -> float:
    if name == "review":  # Its cut may be one of these very certainties, which are compared themselves.
        return 0.0
    gaps = np.abs(actual - expected[name])
    if name in JUMP_AT_A_TIE:
        gaps = gaps[~_near_tie(expected)]
    return float(gaps.max(initial=0)) / (max(1, np.abs(expected[name]).max()) if name in UNBOUNDED else 1)


def _near_tie(outputs: Arrays) -> NDArray[np.bool_]:
    second, first = np.sort(outputs["probabilities"], axis=1)[:, -2:].T
    at_threshold = np.abs(outputs["known_score"] - outputs["threshold"]) <= 2 * TOLERANCE
    return (first - second <= 2 * TOLERANCE) | at_threshold
