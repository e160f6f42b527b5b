"""A causal convolution over a stream of rows: the layer of which the small networks are made."""

from typing import NamedTuple

import numpy as np

from speakerid.units import Floats

_ZERO = np.zeros((), np.float32)


class LayerShape(NamedTuple):
    """Which rows of its input a layer joins for each row of its output."""

    kernel_size: int
    stride: int
    dilation: int

    @property
    def history(self) -> int:
        """Rows needed from before the newest stride."""
        return (self.kernel_size - 1) * self.dilation + 1 - self.stride


class Convolution:
    """One layer, with the rows that it keeps from earlier pushes."""

    def __init__(self, shape: LayerShape, weights: Floats, bias: Floats) -> None:
        self._kernel_size, self._stride = shape.kernel_size, shape.stride
        self._weights, self._bias = weights, bias[None]
        self._history = np.zeros((shape.history, len(weights) // shape.kernel_size), np.float32)
        item = self._history.itemsize
        row = self._history.shape[1] * item
        self._strides = (shape.stride * row, shape.dilation * row, item)

    def push(self, rows: Floats) -> Floats:
        """One rectified row for each stride of these rows."""
        joined = np.concatenate((self._history, rows))
        self._history = joined[len(rows) :]
        count = len(rows) // self._stride
        # The constructor makes the view of as_strided in a tenth of the time.
        taps = np.ndarray(
            (count, self._kernel_size, rows.shape[1]), np.float32, joined, 0, self._strides
        )
        sums: Floats = taps.reshape(count, -1).dot(self._weights)
        sums += self._bias
        return np.maximum(sums, _ZERO, out=sums)
