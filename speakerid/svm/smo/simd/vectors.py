"""Loops written once for 16 numbers at a time, which LLVM maps to the processor's vectors.

Left to itself the compiler vectorises no search for a maximum's place, and spends most of a short
row in scalar remainders. Here a remainder is one more step, under a mask.
"""

# Numba's code generation is untyped.
# mypy: disable-error-code="no-untyped-call, no-any-return"

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WIDTH = 16
_INT, _FLOAT, _DOUBLE = (
    ir.VectorType(kind, WIDTH) for kind in (ir.IntType(32), ir.FloatType(), ir.DoubleType())
)
_EVERYTHING = ir.VectorType(ir.IntType(1), WIDTH)([1] * WIDTH)
_NAMES = {str(_INT): "v16i32", str(_FLOAT): "v16f32", str(_DOUBLE): "v16f64"}


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def broadcast(builder: Any, scalar: Any) -> Any:
    """A vector with this scalar in every place."""
    empty = ir.Constant(ir.VectorType(scalar.type, WIDTH), None)
    first = builder.insert_element(empty, scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_INT, None))


def prefetch(builder: Any, address: Any) -> None:
    """Ask for this address to be brought into the cache. It need not be valid."""
    read, keep, data = map(cgutils.int32_t, (0, 3, 1))
    address = builder.bitcast(address, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep, data)


def _operator(for_floats: str, for_ints: str) -> Callable[["Vector", "Vector | float"], "Vector"]:
    def apply(self: "Vector", other: "Vector | float") -> "Vector":
        operands = self.value, self.like(other)
        if self.value.type == _INT:
            return self.new(getattr(self.builder, for_ints)(*operands))
        return self.new(getattr(self.builder, for_floats)(*operands, flags=["contract"]))

    return apply


class Vector:
    """Sixteen numbers of one type. Arithmetic on them writes instructions."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    __add__ = _operator("fadd", "add")
    __sub__ = _operator("fsub", "sub")
    __mul__ = _operator("fmul", "mul")
    __truediv__ = _operator("fdiv", "sdiv")
    __and__ = _operator("", "and_")
    __or__ = _operator("", "or_")
    __lshift__ = _operator("", "shl")

    def new(self, value: Any) -> "Vector":
        return Vector(self.builder, value)

    def like(self, other: "Vector | float") -> Any:
        if isinstance(other, Vector):
            return other.value
        return ir.Constant(self.value.type, [other] * WIDTH)

    def at_least(self, other: "Vector | float") -> "Vector":
        return self._choose(">", other)

    def at_most(self, other: "Vector | float") -> "Vector":
        return self._choose("<", other)

    def _choose(self, test: str, other: "Vector | float") -> "Vector":
        builder, limit = self.builder, self.like(other)
        compare = builder.icmp_signed if self.value.type == _INT else builder.fcmp_ordered
        return self.new(builder.select(compare(test, self.value, limit), self.value, limit))

    def bits(self) -> "Vector":
        """Single-precision floats as integers. Positive ones keep their order."""
        return self.new(self.builder.bitcast(self.value, _INT))

    def floats(self) -> "Vector":
        """The inverse of ``bits``."""
        return self.new(self.builder.bitcast(self.value, _FLOAT))

    def doubles(self) -> "Vector":
        return self.new(self.builder.fpext(self.value, _DOUBLE))


class Window:
    """The sixteen places of a contiguous array that a loop has reached."""

    def __init__(self, builder: Any, address: Any, kind: Any, mask: Any = _EVERYTHING) -> None:
        self._builder, self._mask = builder, mask
        self._type = ir.VectorType(kind, WIDTH)
        self._address = builder.bitcast(address, self._type.as_pointer())

    def load(self) -> Vector:
        """The numbers here; beyond the end of the loop they are zero."""
        name, zeros = f"llvm.masked.load.{_NAMES[str(self._type)]}.p0", self._type(None)
        arguments = self._address, cgutils.int32_t(4), self._mask, zeros
        return Vector(self._builder, _call(self._builder, name, self._type, *arguments))

    def store(self, vector: Vector) -> None:
        name = f"llvm.masked.store.{_NAMES[str(self._type)]}.p0"
        arguments = vector.value, self._address, cgutils.int32_t(4), self._mask
        _call(self._builder, name, ir.VoidType(), *arguments)


def vector_loop(body: Callable[..., tuple[Vector, ...]]) -> Callable[..., tuple[int, int]]:
    """Make ``body(places, *arguments)`` a loop, which native code calls as ``(count, arguments)``.

    The body gets arrays as ``Window`` and scalars as ``Vector``. It returns up to two integer
    ``Vector``; the loop returns the largest value of each, and at least 0.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count, kinds = values[0], signature.args[1]
        arguments = cgutils.unpack_tuple(builder, values[1])
        largest = [cgutils.alloca_once_value(builder, _INT(None)) for _ in range(2)]

        def step(start: Any, masked: bool) -> None:
            first, end = (
                broadcast(builder, builder.trunc(v, _INT.element)) for v in (start, count)
            )
            places = builder.add(first, _INT(list(range(WIDTH))))
            mask = builder.icmp_signed("<", places, end) if masked else _EVERYTHING

            def wrap(kind: Any, value: Any) -> Window | Vector:
                if not isinstance(kind, types.Array):
                    return Vector(builder, broadcast(builder, value))
                address = builder.gep(
                    context.make_array(kind)(context, builder, value).data, [start]
                )
                return Window(builder, address, context.get_data_type(kind.dtype), mask)

            results = body(Vector(builder, places), *map(wrap, kinds, arguments))
            for slot, result in zip(largest, results, strict=False):
                inside = result.new(builder.select(mask, result.value, _INT(None)))
                builder.store(inside.at_least(result.new(builder.load(slot))).value, slot)

        whole = builder.and_(count, count.type(-WIDTH))
        with cgutils.for_range_slice(builder, count.type(0), whole, count.type(WIDTH)) as loop:
            step(loop[0], masked=False)
        with builder.if_then(builder.icmp_signed("<", whole, count)):
            step(whole, masked=True)
        name = "llvm.vector.reduce.smax.v16i32"
        maxima = [_call(builder, name, _INT.element, builder.load(slot)) for slot in largest]
        maxima = [builder.zext(maximum, count.type) for maximum in maxima]
        return context.make_tuple(builder, signature.return_type, maxima)

    def loop(typing_context: Any, count: Any, arguments: Any) -> Any:
        return types.UniTuple(types.intp, 2)(types.intp, arguments), generate

    return intrinsic(loop)
