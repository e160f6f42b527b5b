"""CAM++ (Wang et al., 2023) as a program of operations for windows of one length.

A residual 2-D head over frames and bands is followed by a TDNN layer that halves the frame rate, by
three densely connected blocks whose layers are masked by their pooled context, by the mean and
deviation over time, and by one linear layer.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speakerid.features.campplus.operations import (
    OPERATIONS,
    PEAK,
    RECORD,
    SCRATCH,
    SEGMENT,
    TILE_ROWS,
    WEIGHTS,
    Bytes,
    Convolve,
    Pool,
    Quantise,
)
from speakerid.features.campplus.weights import (
    BLOCKS,
    HEAD,
    LAYERS,
    WIDEST,
    Layer,
    last_layer,
)
from speakerid.features.fbank import BANDS
from speakerid.units import Floats

_DENSE_ROW = 4 * (WIDEST + 16)
"""Bytes between frames of a dense block: at a power of two they would compete for cache sets."""
_PADDED_BANDS = BANDS + 4


class _Matrix(NamedTuple):
    """Activations with a row for each frame, ``row`` bytes after the last."""

    address: int
    rows: int
    columns: int
    row: int


class Program:
    """The operations for windows of so many frames, and the scratch memory that they need.

    That memory holds the unit of the integers, the integers that were quantised last, and two
    areas of activations, ``x`` and ``y``. Every layer reuses them, so they stay in the cache.
    """

    def __init__(self, frames: int) -> None:
        largest = 4 * HEAD * (BANDS + 1) * (frames + 4 * TILE_ROWS)
        starts = accumulate([64, largest // 2, largest, largest // 2], initial=SCRATCH)
        self._unit, self._integers, self._x, self._y, end = starts
        self.scratch_bytes = end - SCRATCH
        self._operations: list[Quantise | Convolve | Pool] = []
        self._layers = iter(LAYERS)
        self._output = self._dense_blocks(self._head(frames))
        table = np.zeros((1 + len(self._operations), RECORD), np.int64)
        table[0, 0] = len(self._operations)
        for record, one in zip(table[1:], self._operations, strict=True):
            record[: 1 + len(one)] = (OPERATIONS.index(type(one)), *one)
        self._memory, self._offsets = np.divmod(table, WEIGHTS)
        self._operations.clear()

    def load(self, frames: Floats, weights: Bytes, scratch: Bytes) -> NDArray[np.int64]:
        """Put a window [frames, 80] into the scratch memory, and return the records to run."""
        unit = max(np.abs(frames).max(), 1e-20) / PEAK
        scratch[:4].view(np.float32)[0] = unit
        padded = scratch[self._integers - SCRATCH :][: (len(frames) + 2) * 2 * _PADDED_BANDS]
        padded[:] = 0
        padded.view(np.int16).reshape(-1, _PADDED_BANDS)[1:-1, 1:-3] = np.rint(frames / unit)
        starts = np.array([0, weights.ctypes.data, scratch.ctypes.data], np.int64)
        return np.asarray(self._offsets + starts[self._memory])

    def embedding(self, weights: Bytes, scratch: Bytes) -> Floats:
        """The network's output, once the records have run."""
        address, rows, columns, row = self._output
        x = np.ndarray((rows, columns), np.float32, scratch.data, address - SCRATCH, (row, 4))
        mean = x.mean(axis=0)
        deviation = np.sqrt(np.einsum("ij,ij->j", x := x - mean, x) / (rows - 1))
        matrix, bias = last_layer(weights)
        return np.asarray(np.vecdot(matrix, np.concatenate([mean, deviation])) + bias)

    def _head(self, frames: int) -> _Matrix:
        """Each frame is bands of ``HEAD`` channels. A band of zeros lies between frames."""
        x, y, bands, band = self._x, self._y, BANDS, 2 * HEAD

        def quantise(source: int) -> None:
            matrix = _Matrix(source, frames, bands * HEAD, 4 * bands * HEAD)
            self._quantise(matrix, margin=(bands + 2) * band, gap=band)

        def convolve(layer: Layer, target: int, stride: int = 1, residual: int = 0) -> None:
            line, shortcut = (bands + 1) * band, layer.taps == 1
            self._convolve(
                layer,
                _Matrix(target, bands // stride, HEAD, 4 * HEAD),
                lines=frames,
                source=self._integers + shortcut * (line + band),
                source_line=line,
                source_tap=line,
                source_row=stride * band,
                run=layer.taps * band,
                residual=residual,
                rectify=not shortcut,
            )

        line, first = 2 * _PADDED_BANDS, _Matrix(x, bands, HEAD, 4 * HEAD)
        steps = {"source_line": line, "source_tap": line, "source_row": 2, "run": 2 * 4}
        self._convolve(next(self._layers), first, lines=frames, **steps)
        for stride in (2, 1, 2, 1):
            inner, outer = next(self._layers), next(self._layers)
            quantise(x)
            convolve(inner, y, stride)
            if stride == 2:
                convolve(next(self._layers), x, stride)
            bands //= stride
            quantise(y)
            convolve(outer, x, residual=x)
        quantise(x)
        convolve(next(self._layers), x, stride=2)
        return _Matrix(x, frames, bands // 2 * HEAD, 4 * bands // 2 * HEAD)

    def _dense_blocks(self, head: _Matrix) -> _Matrix:
        tdnn, frame = next(self._layers), 2 * head.columns
        x = _Matrix(self._x, (head.rows + 1) // 2, tdnn.outputs, _DENSE_ROW)
        self._quantise(head, margin=2 * frame)
        self._convolve(tdnn, x, source_row=2 * frame, source_tap=frame, run=frame)
        for block, (layers, dilation) in enumerate(BLOCKS, 1):
            for _ in range(layers):
                x = self._dense_layer(x, dilation)
            last = block == len(BLOCKS)
            x = self._linear(next(self._layers), x, x.address, x.row, norm=True, rectify=last)
        return x

    def _dense_layer(self, x: _Matrix, dilation: int) -> _Matrix:
        """``x`` with this layer's channels appended."""
        bottleneck, local, squeeze, excite = (next(self._layers) for _ in range(4))
        hidden = self._linear(bottleneck, x, self._y, norm=True)
        firsts, spare = range(0, x.rows, SEGMENT), self._y + hidden.row * (x.rows + TILE_ROWS)
        self._operations.append(Pool(hidden.address, spare, hidden.rows, hidden.row))
        context = self._linear(squeeze, hidden._replace(address=spare, rows=len(firsts)), spare)
        masks = self._linear(excite, context, spare, rectify=False)
        frame = 2 * hidden.columns
        self._quantise(hidden, margin=dilation * frame)
        for segment, first in enumerate(firsts):
            corner = x.address + first * x.row + 4 * x.columns
            self._convolve(
                local,
                _Matrix(corner, min(SEGMENT, x.rows - first), local.outputs, x.row),
                source=self._integers + first * frame,
                source_row=frame,
                source_tap=dilation * frame,
                run=frame,
                mask=masks.address + segment * masks.row,
                rectify=False,
            )
        return x._replace(columns=x.columns + local.outputs)

    def _linear(
        self,
        layer: Layer,
        x: _Matrix,
        target: int,
        row: int = 0,
        *,
        norm: bool = False,
        rectify: bool = True,
    ) -> _Matrix:
        """A layer that takes each row alone, after its batch norm if it has one."""
        y = _Matrix(target, x.rows, layer.outputs, row or 4 * layer.outputs)
        self._quantise(x, scale=norm * layer.norm_scale, shift=layer.norm_shift)
        self._convolve(layer, y, source_row=2 * x.columns, run=2 * x.columns, rectify=rectify)
        return y

    def _quantise(self, x: _Matrix, **fields: int) -> None:
        self._operations.append(Quantise(*x, self._integers, self._unit, **fields))

    def _convolve(self, layer: Layer, y: _Matrix, **fields: int) -> None:
        """Convolve what was quantised last."""
        arrays = layer.weights, layer.scale, layer.bias
        fields.setdefault("source", self._integers)
        self._operations.append(Convolve(*y, *arrays, self._unit, layer.taps, **fields))
