"""The layers of CAM++, and their weights as one block of bytes in the order that kernels read."""

from collections.abc import Iterator
from itertools import accumulate
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from speakerid.features.campplus.operations import PEAK, WEIGHTS, Bytes, Processor
from speakerid.features.fbank import BANDS
from speakerid.units import Floats

if TYPE_CHECKING:
    from speakerid.features.campplus.graph import ConvNode

HEAD, BOTTLENECK, GROWTH, WIDEST = 32, 128, 32, 1024
"""Channels: in the head, within a dense layer, added by one, and at the end of the last block."""
BLOCKS = ((12, 1), (24, 2), (16, 2))
"""The layers of each dense block, and their dilation."""


class Layer(NamedTuple):
    """A convolution's size, and the addresses of its arrays. ``taps`` is the kernel's frames."""

    outputs: int
    taps: int
    weights: int
    scale: int
    bias: int
    norm_scale: int
    norm_shift: int
    end: int


def _shapes() -> Iterator[tuple[int, ...]]:
    """The weights' shape in each convolution but the last, as an ONNX file has them."""
    square, shortcut = (HEAD, HEAD, 3, 3), (HEAD, HEAD, 1, 1)
    yield from [(HEAD, 1, 3, 3), *[square, square, shortcut, square, square] * 2, square]
    channels = BOTTLENECK
    yield channels, HEAD * BANDS // 8, 5
    for layers, _ in BLOCKS:
        for _ in range(layers):
            yield from [(BOTTLENECK, channels, 1), (GROWTH, BOTTLENECK, 3)]
            yield from [(BOTTLENECK // 2, BOTTLENECK, 1), (GROWTH, BOTTLENECK // 2, 1)]
            channels += GROWTH
        yield channels // 2, channels, 1
        channels //= 2


def _layers() -> Iterator[Layer]:
    start = WEIGHTS
    for outputs, inputs, *kernel in _shapes():
        depth = 3 * 4 if inputs == 1 else inputs * prod(kernel)
        sizes = [2 * outputs * depth, *[4 * outputs] * 2, *[4 * max(inputs, 16)] * 2]
        layer = Layer(outputs, kernel[-1], *accumulate(sizes, initial=start))
        yield layer
        start = layer.end


LAYERS = list(_layers())


def pack(found: "list[ConvNode]", processor: Processor) -> Bytes | None:
    """The weights of these convolutions, or None if they have not the shapes of CAM++."""
    shapes = [one.weights.shape for one in found]
    if shapes[:-1] != list(_shapes()) or shapes[-1][1:] != (WIDEST, 1):
        return None
    packed = np.zeros(LAYERS[-1].end - WEIGHTS, np.uint8)

    def put(address: int, array: np.ndarray) -> None:
        packed[address - WEIGHTS :][: array.nbytes] = array.ravel().view(np.uint8)

    for one, layer in zip(found, LAYERS, strict=False):
        matrix = _matrix(one.weights)
        # No input can overflow a sum, even if each weight is rounded away from zero.
        room, sizes = (2**31 - 1) // PEAK - matrix.shape[1], np.abs(matrix)
        scale = np.maximum(sizes.sum(axis=1) / room, sizes.max(axis=1) / 32766) + np.float32(1e-30)
        pairs = np.rint(matrix / scale[:, None]).astype(np.int16).view(np.int32)
        panels = pairs.reshape(-1, processor.panel(layer.outputs), pairs.shape[1])
        put(layer.weights, panels.swapaxes(1, 2))
        put(layer.scale, scale)
        put(layer.bias, one.bias)
        if one.norm:
            put(layer.norm_scale, one.norm[0])
            put(layer.norm_shift, one.norm[1])
    last = np.column_stack([found[-1].weights[:, :, 0], found[-1].bias])
    return np.concatenate([packed, last.ravel().view(np.uint8)])


def last_layer(packed: Bytes) -> tuple[Floats, Floats]:
    """The weights and the bias that turn pooled statistics into the embedding."""
    rows = packed[LAYERS[-1].end - WEIGHTS :].view(np.float32).reshape(-1, WIDEST + 1)
    return rows[:, :-1], rows[:, -1]


def _matrix(weights: Floats) -> Floats:
    """A row for each output, in the order in which inputs lie: frame, band, channel."""
    if weights.shape[1] == 1:  # Three bands are padded to two pairs.
        weights = np.pad(weights, [(0, 0), (0, 0), (0, 1), (0, 0)])
    elif weights.shape[2] == 5:  # The file has the head's output by channel, then band.
        weights = weights.reshape(len(weights), HEAD, -1, 5)
    return np.ascontiguousarray(weights.T.reshape(-1, len(weights)).T)
