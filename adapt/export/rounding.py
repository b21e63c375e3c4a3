"""The arithmetic of int8: the grids that activations lie on, and weights as whole numbers."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from adapt.export.calibration import Channels

Floats = NDArray[np.float64]

TINY = 1e-8
# Without VNNI, x86 adds the products of two neighbouring inputs in 16 bits, and saturates. 255 × 128 still
# fits, so no weight and no such pair may pass 128. Rounding can add 1 to each of the two.
PAIR_LIMIT = 126
BIAS_LIMIT = 2**30


class Grid(NamedTuple):
    """A byte `q` in channel `c` stands for `(q − zero) × step × gains[c]`.

    The kernels know one step for a whole tensor. The gains hide in the weights before and after it.
    """

    step: np.float32
    zero: np.uint8
    gains: Floats

    @classmethod
    def covering(cls, channels: Channels, gains: Floats, headroom: float = 1) -> Self:
        low, high = min((channels.low / gains).min(), 0), max((channels.high / gains).max(), TINY)
        step = (high - low) / 255
        return cls(np.float32(headroom * step), np.uint8(round(-low / step)), gains)


class IntegerLayer(NamedTuple):
    weights: NDArray[np.int8]
    steps: NDArray[np.float32]
    """One for each output."""
    bias: Floats


def channel_gains(tensors: Sequence[Channels], strength: float) -> Floats:
    """Gains that move part of the spread between channels into the weights (SmoothQuant, Xiao et al.)."""
    reach = np.max([np.maximum(-channels.low, channels.high) for channels in tensors], axis=0)
    # A channel that was quiet on the calibration images need not be quiet on others.
    return np.maximum(reach, max(np.median(reach) / 2, reach.max() / 1000, TINY)) ** strength


def integer_layer(weights: Floats, bias: Floats, grid: Grid, mean: Floats) -> IntegerLayer:
    """`weights` are outputs × inputs of a group × kernel taps. `grid` and `mean` are those of the input."""
    outputs, inputs, _ = weights.shape

    def by_output(vector: Floats) -> Floats:
        groups = vector.reshape(-1, inputs, 1)
        return groups.repeat(outputs // len(groups), axis=0)

    weights = weights * by_output(grid.gains)
    pairs = 2 * weights if inputs % 2 else weights[:, ::2] + weights[:, 1::2]
    peaks = np.maximum(np.abs(weights).max((1, 2)), np.abs(pairs).max((1, 2)))
    steps = np.maximum(peaks / PAIR_LIMIT, (np.abs(bias) + TINY) / grid.step / BIAS_LIMIT)
    whole = _round_kernels(weights / steps[:, None, None])
    # Bias correction: remove the mean error that rounding the weights adds.
    drift = ((whole * steps[:, None, None] - weights) * by_output(mean / grid.gains)).sum((1, 2))
    return IntegerLayer(whole.astype(np.int8), steps.astype(np.float32), bias - drift)


def _round_kernels(weights: Floats) -> Floats:
    """Rounds so that each kernel keeps its sum: neighbouring pixels are alike, so the errors cancel."""
    nearest = np.rint(weights)
    lost = np.rint((weights - nearest).sum(2, keepdims=True))
    ranks = ((nearest - weights) * np.sign(lost)).argsort(2, kind="stable").argsort(2)
    return nearest + np.sign(lost) * (ranks < np.abs(lost))
