"""The operations as LLVM code.

Numba could express them, but takes longer to load than a whole command takes to run.
"""

from itertools import product
from types import SimpleNamespace
from typing import Any

from llvmlite import ir

from speakerid.features.campplus.ir import (
    ADDRESS,
    F32,
    I16,
    I32,
    I64,
    Routine,
    Value,
    Variable,
)
from speakerid.features.campplus.operations import (
    ADDRESSES,
    OPERATIONS,
    PEAK,
    RECORD,
    SEGMENT,
    TILE_ROWS,
    Processor,
)


def module(processor: Processor) -> Any:
    """A module whose function ``run`` does the records of a program; the first counts them."""
    code = ir.Module()
    for kind, write in zip(OPERATIONS, (_quantise, _convolve, _pool), strict=True):
        f = Routine(code, kind.__name__)
        fields = {
            name: (f.argument + 8 * place).load(ADDRESS if name in ADDRESSES else I64)
            for place, name in enumerate(kind._fields, 1)
        }
        write(f, SimpleNamespace(**fields), processor)
        f.end()
    f = Routine(code, "run")
    with f.loop(f.argument.load(I64)) as index:
        record = f.argument + (index + 1) * (8 * RECORD)
        for number, kind in enumerate(OPERATIONS):
            with f.when(record.load(I64), "==", number):
                f.call(kind.__name__, None, record)
    f.end()
    return code


def _quantise(f: Routine, op: Any, processor: Processor) -> None:
    lanes = processor.lanes
    floats, unrolled = ir.VectorType(F32, lanes), range(0, 32, lanes)

    def clear(start: Value, size: Value) -> None:
        with f.loop(size, 32) as offset:
            (start + offset).store(f.constant(ir.VectorType(I16, 16), 0))

    def read(row: Value, column: Value, normalised: bool) -> Value:
        x: Value = (op.source + row * op.source_row + column * 4).load(floats)
        if not normalised:
            return x
        scale, shift = ((start + column * 4).load(floats) for start in (op.scale, op.shift))
        return _fma(f, x, scale, shift)

    stride = op.columns * 2 + op.gap
    clear(op.target, op.margin)
    clear(op.target + op.margin + op.rows * stride, op.margin)
    for relation, normalised in (("==", False), ("!=", True)):
        with f.when(op.scale, relation, 0):
            peaks = [Variable(f.constant(floats, 1e-20)) for _ in unrolled]
            with f.loop(op.rows) as row, f.loop(op.columns, 32) as column:
                for peak, part in zip(peaks, unrolled, strict=True):
                    peak.value = peak.value.max(read(row, column + part, normalised))
            for peak in peaks[1:]:
                peaks[0].value = peaks[0].value.max(peak.value)
            unit = f.call(f"llvm.vector.reduce.fmax.v{lanes}f32", F32, peaks[0].value) / PEAK
            op.unit.store(unit)
            gain, half = (f.constant(F32, 1) / unit).splat(lanes), f.constant(floats, 0.5)
            with f.loop(op.rows) as row:
                target = op.target + op.margin + row * stride
                with f.loop(op.columns, 32) as column:
                    for part in unrolled:
                        x = _fma(f, read(row, column + part, normalised).max(0), gain, half)
                        whole = x.cast("fptosi", ir.VectorType(I32, lanes))
                        (target + (column + part) * 2).store(
                            whole.cast("trunc", ir.VectorType(I16, lanes))
                        )
                clear(target + op.columns * 2, op.gap)


def _convolve(f: Routine, op: Any, processor: Processor) -> None:
    if processor.panel(32) == processor.panel(64):
        _convolve_panels(f, op, processor, processor.panel(32))
        return
    for relation, width in (("<", 32), (">=", 64)):
        with f.when(op.columns, relation, 64):
            _convolve_panels(f, op, processor, width)


def _convolve_panels(f: Routine, op: Any, processor: Processor, width: int) -> None:
    lanes = processor.lanes
    floats, parts = ir.VectorType(F32, lanes), range(0, 4 * width, 4 * lanes)
    floor = Variable(f.constant(floats, float("-inf")))
    with f.when(op.rectify, "!=", 0):
        floor.value = f.constant(floats, 0)
    with f.loop(op.columns, width) as column:
        unit = op.unit.load(F32).splat(lanes)
        scales = {
            part: Variable((op.scale + column * 4 + part).load(floats) * unit) for part in parts
        }
        with f.when(op.mask, "!=", 0):
            for part, scale in scales.items():
                scale.value /= _exp((op.mask + column * 4 + part).load(floats) * -1) + 1
        with f.loop(op.lines) as line, f.loop(op.rows, TILE_ROWS) as first:
            source = op.source + line * op.source_line + first * op.source_row
            sums = _tile(f, op, processor, source, op.weights + column * op.taps * op.run, parts)
            corner = (line * op.rows + first) * op.target_row + column * 4
            biases = {part: (op.bias + column * 4 + part).load(floats) for part in parts}
            for relation in ("==", "!="):
                with f.when(op.residual, relation, 0):
                    for (row, part), total in sums.items():
                        place = corner + op.target_row * row + part
                        exact = total.value.cast("sitofp", floats)
                        y = _fma(f, exact, scales[part].value, biases[part])
                        if relation == "!=":
                            y += (op.residual + place).load(floats)
                        (op.target + place).store(y.max(floor.value))


def _tile(
    f: Routine, op: Any, processor: Processor, source: Value, panel: Value, parts: range
) -> dict[tuple[int, int], Variable]:
    """The sums of ``TILE_ROWS`` rows with a panel of weights, by row and by offset in the panel.

    A lane multiplies a pair of neighbouring inputs by a pair of weights, and adds both products.
    """
    lanes = processor.lanes
    ints, weights = ir.VectorType(I32, lanes), Variable(panel)
    sums = {key: Variable(f.constant(ints, 0)) for key in product(range(TILE_ROWS), parts)}
    with f.loop(op.taps) as tap, f.loop(op.run, 8) as offset:
        for pair in (0, 4):
            columns = {part: (weights.value + part).load(ints) for part in parts}
            weights.value += parts.stop
            for row in range(TILE_ROWS):
                start = source + tap * op.source_tap + op.source_row * row
                inputs = (start + offset + pair).load(I32).splat(lanes)
                for part in parts:
                    total = sums[row, part]
                    total.value = _multiply_add(f, processor, total.value, inputs, columns[part])
    return sums


def _multiply_add(f: Routine, processor: Processor, total: Value, a: Value, b: Value) -> Value:
    ints = total.raw.type
    if "avx512vnni" in processor.features:
        return f.call("llvm.x86.avx512.vpdpwssd.512", ints, total, a, b)
    name = "llvm.x86.avx512.pmaddw.d.512" if processor.lanes == 16 else "llvm.x86.avx2.pmadd.wd"
    halves = ir.VectorType(I16, 2 * processor.lanes)
    return total + f.call(name, ints, a.cast("bitcast", halves), b.cast("bitcast", halves))


def _pool(f: Routine, op: Any, processor: Processor) -> None:
    lanes = 4 * processor.lanes
    floats = ir.VectorType(F32, lanes)

    def mean(total: Variable, rows: Value) -> Value:
        return total.value / rows.cast("sitofp", F32).splat(lanes)

    with f.loop(op.row, 4 * lanes) as offset:
        whole, target = Variable(f.constant(floats, 0)), Variable(op.target + offset)
        with f.loop(op.rows, SEGMENT) as first:
            part, rows = Variable(f.constant(floats, 0)), (op.rows - first).min(SEGMENT)
            with f.loop(rows) as row:
                part.value += (op.source + (first + row) * op.row + offset).load(floats)
            target.value.store(mean(part, rows))
            target.value += op.row
            whole.value += part.value
        target.value = op.target + offset
        with f.loop(op.rows, SEGMENT):
            target.value.store(target.value.load(floats) + mean(whole, op.rows))
            target.value += op.row


def _fma(f: Routine, a: Value, b: Value, c: Value) -> Value:
    return f.call(f"llvm.fma.v{a.raw.type.count}f32", a.raw.type, a, b, c)


def _exp(x: Value) -> Value:
    """e ** x to five digits where a sigmoid needs them, as a series of x / 64 squared six times."""
    x = x.max(-20).min(20) * (1 / 64)
    power = ((x * (1 / 6) + 0.5) * x + 1) * x + 1
    for _ in range(6):
        power *= power
    return power
