"""Weighted sums of kernel values, which never leave the processor's registers.

A tile is six source rows against a panel of target rows. Its distances, their exponentials and the
products with the coefficients are all worked out before the next tile begins.
"""

# Numba's code generation is untyped.
# mypy: disable-error-code="no-untyped-call"

from itertools import product
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from speakerid.svm.jit import native
from speakerid.svm.smo.simd.loops import power_of_two
from speakerid.svm.smo.simd.vectors import WIDTH, Vector, Window, broadcast, prefetch
from speakerid.svm.table import Indices, Reals
from speakerid.units import Floats

_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
_SINGLE = ir.FloatType()
_ROWS = 6
# As many side by side as the registers hold.
_VECTORS = 4 if "+avx512f" in _FEATURES.split(",") else 1
PANEL = _VECTORS * WIDTH


class _Tile:
    """Writes the instructions of one tile; ``add_sums`` says what the arguments are."""

    def __init__(self, context: Any, builder: Any, kinds: Any, values: Any) -> None:
        self.builder = builder
        self.sources, rows, self.coef, self.panel, self.out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(kinds[:5], values, strict=False)
        )
        first, end = values[5:7]
        self.rate, self.shift = map(self._broadcast, values[7:])
        # Past the end, the first row is repeated with a coefficient of zero.
        wanted = [builder.add(first, first.type(k)) for k in range(_ROWS)]
        self.inside = [builder.icmp_signed("<", k, end) for k in wanted]
        self.places = [
            builder.select(ok, k, first) for ok, k in zip(self.inside, wanted, strict=True)
        ]
        self.rows = [builder.load(builder.gep(rows.data, [k])) for k in self.places]

    def write(self) -> None:
        builder = self.builder
        width = builder.extract_value(self.sources.shape, 1)
        norm = builder.sub(width, width.type(2))
        products, norms = self._products(norm), self._column(norm)
        kernel: list[list[Vector]] = [[] for _ in range(_VECTORS)]
        for r, v in product(range(_ROWS), range(_VECTORS)):
            distances = products[r][v] * -2.0 + (norms[0][r] + norms[1][v])
            kernel[v].append(power_of_two(distances * self.rate, self.shift))
        self._add(kernel)

    def _products(self, columns: Any) -> list[list[Vector]]:
        builder, zeros = self.builder, self._broadcast(_SINGLE(0)).value
        slots = [
            [cgutils.alloca_once_value(builder, zeros) for _ in range(_VECTORS)] for _ in self.rows
        ]
        with cgutils.for_range(builder, columns) as loop:
            # Rows are too short for the processor to see by itself which come next.
            ahead = builder.mul(loop.index, loop.index.type(_ROWS))
            prefetch(
                builder, self._address(self.sources, self.rows[-1], builder.add(ahead, columns))
            )
            sources, targets = self._column(loop.index)
            for r, v in product(range(_ROWS), range(_VECTORS)):
                total = sources[r] * targets[v] + Vector(builder, builder.load(slots[r][v]))
                builder.store(total.value, slots[r][v])
        return [[Vector(builder, builder.load(slot)) for slot in line] for line in slots]

    def _add(self, kernel: list[list[Vector]]) -> None:
        builder, zero = self.builder, _SINGLE(0)
        with cgutils.for_range(builder, builder.extract_value(self.coef.shape, 0)) as loop:
            loaded = (builder.load(self._address(self.coef, loop.index, k)) for k in self.places)
            kept = (builder.select(*both, zero) for both in zip(self.inside, loaded, strict=True))
            coef, outs = (
                [*map(self._broadcast, kept)],
                self._line(self.out, loop.index, ir.DoubleType()),
            )
            for out, values in zip(outs, kernel, strict=True):
                terms = [factor * value for factor, value in zip(coef, values, strict=True)]
                out.store(out.load() + sum(terms[1:], terms[0]).doubles())

    def _column(self, column: Any) -> tuple[list[Vector], list[Vector]]:
        """One column of the source rows, and of the targets."""
        loaded = (self.builder.load(self._address(self.sources, row, column)) for row in self.rows)
        targets = self._line(self.panel, column, _SINGLE)
        return [*map(self._broadcast, loaded)], [window.load() for window in targets]

    def _line(self, matrix: Any, line: Any, kind: Any) -> list[Window]:
        starts = map(line.type, range(0, PANEL, WIDTH))
        return [Window(self.builder, self._address(matrix, line, start), kind) for start in starts]

    def _address(self, matrix: Any, line: Any, column: Any) -> Any:
        start = self.builder.mul(line, self.builder.extract_value(matrix.shape, 1))
        return self.builder.gep(matrix.data, [self.builder.add(start, column)])

    def _broadcast(self, scalar: Any) -> Vector:
        return Vector(self.builder, broadcast(self.builder, scalar))


@intrinsic
def _add_tile(typing_context: Any, *arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _Tile(context, builder, arguments, cgutils.unpack_tuple(builder, values[0])).write()

    return types.void(types.StarArgTuple.from_types(arguments)), generate


@native
def add_sums(
    sources: Floats,
    rows: Indices,
    starts: Indices,
    coef: Floats,
    targets: Floats,
    rate: np.float32,
    shift: np.float32,
    panel: Floats,
    out: Reals,
) -> None:
    """Add coef @ K to ``out`` (panels, classes, lines of coef, ``PANEL``), class by class.

    Sources and targets are the rows of ``Points``. ``coef`` follows ``rows``,
    the sources that count, among which class a begins at ``starts[a]``.
    """
    for number in range(len(out)):
        for k in range(PANEL):
            target = targets[min(number * PANEL + k, len(targets) - 1)]
            for column in range(len(target)):
                panel[column, k] = target[column]
        for a in range(len(starts) - 1):
            end = starts[a + 1]
            for first in range(starts[a], end, _ROWS):
                _add_tile(sources, rows, coef, panel, out[number, a], first, end, rate, shift)
