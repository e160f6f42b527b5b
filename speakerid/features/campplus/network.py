"""CAM++ (Wang et al., Interspeech 2023) as a program of operations for a window of some length.

A residual 2-D head over time and frequency is followed by a TDNN layer that halves the frame rate,
by three densely connected blocks whose layers are masked by their pooled context, by the mean and
deviation over time, and by one linear layer.
"""

from collections.abc import Iterator
from itertools import accumulate
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from speakerid.features.campplus.operations import (
    OPERATIONS,
    PEAK,
    RECORD,
    SEGMENT,
    TILE_ROWS,
    Convolve,
    Pool,
    Processor,
    Quantise,
)
from speakerid.features.fbank import BANDS
from speakerid.units import Floats

if TYPE_CHECKING:
    from speakerid.features.campplus.graph import Convolution

_HEAD, _BOTTLENECK, _GROWTH = 32, 128, 32
_BLOCKS = ((12, 1), (24, 2), (16, 2))
"""The layers of each dense block, and their dilation."""
_DENSE_ROW = 4 * (1024 + 16)
"""Bytes between rows of a dense block: at a power of two they would compete for cache sets."""
_POOLED = 1024
_WEIGHTS, _SCRATCH = 1 << 40, 2 << 40
"""Where a program takes the two memories to start, until it is given their addresses."""


def _shapes() -> Iterator[tuple[int, ...]]:
    """The weights' shape in each convolution but the last."""
    square, shortcut = (_HEAD, _HEAD, 3, 3), (_HEAD, _HEAD, 1, 1)
    yield from [(_HEAD, 1, 3, 3), *[square, square, shortcut, square, square] * 2, square]
    channels = _BOTTLENECK
    yield channels, _HEAD * BANDS // 8, 5
    for layers, _ in _BLOCKS:
        for _ in range(layers):
            yield from [(_BOTTLENECK, channels, 1), (_GROWTH, _BOTTLENECK, 3)]
            yield from [(_BOTTLENECK // 2, _BOTTLENECK, 1), (_GROWTH, _BOTTLENECK // 2, 1)]
            channels += _GROWTH
        yield channels // 2, channels, 1
        channels //= 2


class _Layer(NamedTuple):
    """A convolution's size, and the addresses of its arrays."""

    columns: int
    weights: int
    scale: int
    bias: int
    norm_scale: int
    norm_shift: int
    end: int


def _layers() -> Iterator[_Layer]:
    start = _WEIGHTS
    for columns, inputs, *kernel in _shapes():
        depth = 12 if inputs == 1 else inputs * prod(kernel)
        sizes = [2 * columns * depth, *[4 * columns] * 2, *[4 * max(inputs, 16)] * 2]
        yield (layer := _Layer(columns, *accumulate(sizes, initial=start)))
        start = layer.end


_LAYERS = list(_layers())


def pack(found: "list[Convolution]", processor: Processor) -> NDArray[np.uint8] | None:
    """The weights as programs address them, or None if they have not the shapes of CAM++."""
    shapes = [one.weights.shape for one in found]
    if shapes[:-1] != list(_shapes()) or shapes[-1][1:] != (_POOLED, 1):
        return None
    packed = np.zeros(_LAYERS[-1].end - _WEIGHTS, np.uint8)
    for one, layer in zip(found, _LAYERS, strict=False):
        matrix = _matrix(one.weights)
        # No input can overflow a sum, even if each weight is rounded away from zero.
        room = (2**31 - 1) // PEAK - matrix.shape[1]
        sizes = np.abs(matrix)
        scale = np.maximum(sizes.sum(axis=1) / room, sizes.max(axis=1) / 32766) + np.float32(1e-30)
        whole = np.rint(matrix / scale[:, None]).astype(np.int16)
        pairs = whole.view(np.int32).reshape(-1, processor.panel(len(matrix)), whole.shape[1] // 2)
        arrays = [
            pairs.swapaxes(1, 2),
            np.float32([scale, one.bias]),
            *map(np.float32, one.norm or ()),
        ]
        starts = (layer.weights, layer.scale, layer.norm_scale, layer.norm_shift)
        for array, start in zip(arrays, starts, strict=False):
            packed[start - _WEIGHTS :][: array.nbytes] = array.ravel().view(np.uint8)
    last = np.column_stack([found[-1].weights[:, :, 0], found[-1].bias]).astype(np.float32)
    return np.concatenate([packed, last.ravel().view(np.uint8)])


def _matrix(weights: Floats) -> Floats:
    """A row for each output, in the order in which inputs lie: time, frequency, channel."""
    if weights.shape[1] == 1:  # Three bands are padded to two pairs.
        weights = np.pad(weights, [(0, 0), (0, 0), (0, 1), (0, 0)])
    elif weights.shape[2] == 5:  # The file has the head's output by channel, then frequency.
        weights = weights.reshape(len(weights), _HEAD, -1, 5)
    return np.ascontiguousarray(weights.T.reshape(-1, len(weights)).T, np.float32)


class Program:
    """The operations for windows of so many frames, and the scratch memory that they need."""

    def __init__(self, frames: int) -> None:
        self._frames, self._rows = frames, (frames + 1) // 2
        # Later stages reuse the head's memory, which is in the processor's cache.
        line, lines = 4 * _HEAD * (BANDS + 1), frames + 4 * TILE_ROWS
        sizes = [64, lines * line // 2, lines * line, lines * line // 2]
        self._unit, self._integers, self._x, self._y, end = accumulate(sizes, initial=_SCRATCH)
        self.scratch_bytes = end - _SCRATCH
        self._operations: list[Quantise | Convolve | Pool] = []
        self._layers = iter(_LAYERS)
        self._head()
        self._output = self._dense_blocks()
        table = np.zeros((1 + len(self._operations), RECORD), np.int64)
        table[0, 0] = len(self._operations)
        for record, one in zip(table[1:], self._operations, strict=True):
            record[: 1 + len(one)] = (1 + OPERATIONS.index(type(one)), *one)
        self._memory, self._offsets = np.divmod(table, _WEIGHTS)
        self._operations.clear()

    def load(
        self, frames: Floats, weights: NDArray[np.uint8], scratch: NDArray[np.uint8]
    ) -> NDArray[np.int64]:
        """Put a window [frames, 80] into the scratch memory, and return the records to run."""
        unit = max(np.abs(frames).max(), 1e-20) / PEAK
        scratch[:4].view(np.float32)[0] = unit
        padded = scratch[self._integers - _SCRATCH :][: (len(frames) + 2) * 2 * (BANDS + 4)]
        padded[:] = 0
        padded.view(np.int16).reshape(-1, BANDS + 4)[1:-1, 1:-3] = np.rint(frames / unit)
        starts = np.array([0, weights.ctypes.data, scratch.ctypes.data], np.int64)
        return np.asarray(self._offsets + starts[self._memory])

    def embedding(self, weights: NDArray[np.uint8], scratch: NDArray[np.uint8]) -> Floats:
        """The network's output, once the records have run."""
        rows = scratch[self._output - _SCRATCH :][: self._rows * _DENSE_ROW].view(np.float32)
        x = rows.reshape(self._rows, -1)[:, : _POOLED // 2]
        mean = x.mean(axis=0)
        x = x - mean
        deviation = np.sqrt(np.einsum("ij,ij->j", x, x) / (self._rows - 1))
        last = weights[_LAYERS[-1].end - _WEIGHTS :].view(np.float32).reshape(-1, _POOLED + 1)
        return np.asarray(np.vecdot(last[:, :-1], np.concatenate([mean, deviation])) + last[:, -1])

    def _head(self) -> None:
        """Lines are frames and rows are bands. The result, [frames, 10 * 32], is left in ``x``."""
        x, y, frames, bands, position = self._x, self._y, self._frames, BANDS, 2 * _HEAD

        def quantise(source: int) -> None:
            margin = (bands + 2) * position
            self._quantise(source, frames, bands * _HEAD, 4 * bands * _HEAD, margin, position)

        def convolve(
            layer: _Layer, target: int, stride: int = 1, size: int = 3, residual: int = 0
        ) -> None:
            line = (bands + 1) * position
            self._convolve(
                layer, target, bands // stride, stride * position, size * position, size, line,
                lines=frames, skip=(size == 1) * (line + position), residual=residual,
                rectify=size == 3,
            )  # fmt: skip

        line = 2 * (bands + 4)
        self._convolve(next(self._layers), x, bands, 2, 8, 3, line, lines=frames)
        for stride in (2, 1, 2, 1):
            first, second = next(self._layers), next(self._layers)
            quantise(x)
            convolve(first, y, stride)
            if stride == 2:
                convolve(next(self._layers), x, stride, size=1)
            bands //= stride
            quantise(y)
            convolve(second, x, residual=x)
        quantise(x)
        convolve(next(self._layers), x, stride=2)

    def _dense_blocks(self) -> int:
        """Rows are pairs of frames. Returns the address of the last block's output."""
        rows, x, width = self._rows, self._x, _HEAD * BANDS // 8
        self._quantise(x, self._frames, width, 4 * width, margin=2 * 2 * width)
        self._convolve(
            next(self._layers), x, rows, 2 * 2 * width, 5 * 2 * width, target_row=_DENSE_ROW
        )
        channels = _BOTTLENECK
        for block, (layers, dilation) in enumerate(_BLOCKS, 1):
            for _ in range(layers):
                self._dense_layer(channels, dilation)
                channels += _GROWTH
            transit = next(self._layers)
            self._quantise(x, rows, channels, _DENSE_ROW, norm=transit)
            last = block == len(_BLOCKS)
            self._convolve(
                transit, x, rows, 2 * channels, 2 * channels, target_row=_DENSE_ROW, rectify=last
            )
            channels //= 2
        return x

    def _dense_layer(self, channels: int, dilation: int) -> None:
        """Append ``_GROWTH`` channels to those in ``x``."""
        bottleneck, local, squeeze, excite = (next(self._layers) for _ in range(4))
        rows, hidden, row = self._rows, self._y, 2 * _BOTTLENECK
        context, firsts = hidden + 2 * row * (rows + TILE_ROWS), range(0, rows, SEGMENT)
        self._quantise(self._x, rows, channels, _DENSE_ROW, norm=bottleneck)
        self._convolve(bottleneck, hidden, rows, 2 * channels, 2 * channels)
        self._operations.append(Pool(hidden, context, rows, 2 * row))
        for layer, inputs in ((squeeze, _BOTTLENECK), (excite, _BOTTLENECK // 2)):
            self._quantise(context, len(firsts), inputs, 4 * inputs)
            self._convolve(
                layer, context, len(firsts), 2 * inputs, 2 * inputs, rectify=layer is squeeze
            )
        self._quantise(hidden, 1, rows * _BOTTLENECK, 0, margin=dilation * row)
        for segment, first in enumerate(firsts):
            self._convolve(
                local, self._x + first * _DENSE_ROW + 4 * channels, min(SEGMENT, rows - first),
                row, row, 3, dilation * row, skip=first * row, target_row=_DENSE_ROW,
                mask=context + 4 * _GROWTH * segment, rectify=False,
            )  # fmt: skip

    def _quantise(
        self,
        source: int,
        lines: int,
        numbers: int,
        source_line: int,
        margin: int = 0,
        gap: int = 0,
        norm: _Layer | None = None,
    ) -> None:
        scale, shift = (norm.norm_scale, norm.norm_shift) if norm else (0, 0)
        self._operations.append(
            Quantise(
                source,
                self._integers,
                self._unit,
                scale,
                shift,
                lines,
                numbers,
                source_line,
                margin,
                gap,
            )
        )

    def _convolve(
        self,
        layer: _Layer,
        target: int,
        rows: int,
        source_row: int,
        run: int,
        taps: int = 1,
        source_tap: int = 0,
        *,
        lines: int = 1,
        skip: int = 0,
        target_row: int = 0,
        mask: int = 0,
        residual: int = 0,
        rectify: bool = True,
    ) -> None:
        """Convolve what was quantised last."""
        self._operations.append(
            Convolve(
                self._integers + skip, target, self._unit, layer.weights, layer.scale, layer.bias,
                mask, residual, lines, rows, layer.columns, taps, run,
                source_tap, source_row, source_tap, target_row or 4 * layer.columns, rectify,
            )
        )  # fmt: skip
