"""The three operations that CAM++ is made of, and the processors that have kernels for them.

Activations are float32, a row of channels for each position. ``Quantise`` turns them into 16-bit
integers for ``Convolve``, since x86 multiplies twice as many of those at once. An operation is a
record of addresses, of counts, and of strides in bytes such as ``source_row``.
"""

import platform
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

PEAK = 2**12 - 1
"""The largest quantised activation. The rest of a 32-bit sum's range goes to the weights."""
TILE_ROWS = 5
"""Rows that are convolved at once. Whole steps give a multiple of it in every layer."""
SEGMENT = 100
"""Rows of a segment, over which the context-aware masks pool."""


class Processor(NamedTuple):
    """An instruction set, with the 32-bit lanes of its vectors."""

    features: tuple[str, ...]
    lanes: int

    def panel(self, columns: int) -> int:
        """Output channels that are convolved at once: as many as the registers hold."""
        return min(columns, 64) if self.lanes == 16 else 16


_AVX2 = ("avx2", "fma")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl")
PROCESSORS = {
    "avx512-vnni": Processor((*_AVX512, "avx512vnni"), 16),
    "avx512": Processor(_AVX512, 16),
    "avx2": Processor(_AVX2, 8),
}


def supported() -> Iterator[str]:
    """The ``PROCESSORS`` that this machine can run, the fastest first."""
    if platform.machine().lower() in ("x86_64", "amd64"):
        from llvmlite import binding

        present = binding.get_host_cpu_features()
        yield from (name for name, one in PROCESSORS.items() if all(map(present.get, one.features)))


class Quantise(NamedTuple):
    """``max(source * scale + shift, 0)`` as integers up to ``PEAK``; their unit goes to ``unit``.

    Without ``scale`` the source is taken as it is. The target has ``margin`` bytes of zeros at
    both ends and ``gap`` after each row, which are the next convolution's padding.
    """

    source: int
    rows: int
    columns: int
    source_row: int
    target: int
    unit: int
    scale: int = 0
    shift: int = 0
    margin: int = 0
    gap: int = 0


class Convolve(NamedTuple):
    """``target = source @ weights * unit * scale * sigmoid(mask) + bias + residual``.

    The target is ``lines`` of ``rows``, and each row reads ``taps`` runs of ``run`` bytes. ``mask``
    and ``residual`` may be absent, and ``rectify`` adds a ReLU. Rows are written up to a multiple
    of ``TILE_ROWS``.
    """

    target: int
    rows: int
    columns: int
    target_row: int
    weights: int
    scale: int
    bias: int
    unit: int
    taps: int
    run: int
    source: int
    source_row: int
    source_tap: int = 0
    source_line: int = 0
    lines: int = 1
    mask: int = 0
    residual: int = 0
    rectify: int = True


class Pool(NamedTuple):
    """For each ``SEGMENT`` of rows, its mean plus the mean of all rows."""

    source: int
    target: int
    rows: int
    row: int


OPERATIONS: tuple[type[Quantise | Convolve | Pool], ...] = (Quantise, Convolve, Pool)
RECORD = 1 + max(len(kind._fields) for kind in OPERATIONS)
"""64-bit words of an operation in a program: its place in ``OPERATIONS``, then its fields."""
ADDRESSES = {"source", "target", "unit", "weights", "scale", "shift", "bias", "mask", "residual"}
WEIGHTS, SCRATCH = 1 << 40, 2 << 40
"""Where a program takes its two memories to start, until it is given their real addresses."""
