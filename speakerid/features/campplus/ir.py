"""LLVM IR written with Python's operators and ``with`` blocks, and its compilation."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

from llvmlite import binding, ir

I8, I16, I32, I64, F32 = (*map(ir.IntType, (8, 16, 32, 64)), ir.FloatType())
ADDRESS = I8.as_pointer()


@dataclass(frozen=True)
class Value:
    """A number, a vector of numbers or an address. Addresses count in bytes."""

    builder: Any
    raw: Any

    def _apply(self, operation: str, other: "Value | float") -> "Value":
        kind = self.raw.type
        if kind == ADDRESS:
            return Value(self.builder, self.builder.gep(self.raw, [_raw(other, I64)]))
        prefix = "f" if getattr(kind, "element", kind) == F32 else ""
        emit = getattr(self.builder, prefix + operation)
        return Value(self.builder, emit(self.raw, _raw(other, kind)))

    def __add__(self, other: "Value | float") -> "Value":
        return self._apply("add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._apply("sub", other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._apply("mul", other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._apply("div", other)

    def _choose(self, relation: str, other: "Value | float") -> "Value":
        emit, right = self.builder, _raw(other, self.raw.type)
        compare = emit.icmp_signed if self.raw.type == I64 else emit.fcmp_ordered
        return Value(emit, emit.select(compare(relation, self.raw, right), self.raw, right))

    def max(self, other: "Value | float") -> "Value":
        """The larger, lane by lane."""
        return self._choose(">", other)

    def min(self, other: "Value | float") -> "Value":
        """The smaller, lane by lane."""
        return self._choose("<", other)

    def cast(self, how: str, kind: Any) -> "Value":
        """Convert with one of LLVM's casts, such as ``sitofp``."""
        return Value(self.builder, getattr(self.builder, how)(self.raw, kind))

    def splat(self, lanes: int) -> "Value":
        """A vector with this number in every lane."""
        blank = ir.VectorType(self.raw.type, lanes)(ir.Undefined)
        first = self.builder.insert_element(blank, self.raw, I32(0))
        spread = self.builder.shuffle_vector(first, blank, ir.VectorType(I32, lanes)(None))
        return Value(self.builder, spread)

    def load(self, kind: Any) -> "Value":
        """What lies at this address, which need not be aligned."""
        pointer = self.builder.bitcast(self.raw, kind.as_pointer())
        return Value(self.builder, self.builder.load(pointer, align=1))

    def store(self, value: "Value") -> None:
        """Write to this address."""
        pointer = self.builder.bitcast(self.raw, value.raw.type.as_pointer())
        self.builder.store(value.raw, pointer, align=1)


def _raw(value: Value | float, kind: Any) -> Any:
    return value.raw if isinstance(value, Value) else kind(value)


class Variable:
    """A value that changes in a loop or a branch. The optimiser keeps it in a register."""

    def __init__(self, first: Value) -> None:
        self._builder = first.builder
        with self._builder.goto_entry_block():
            self._slot = self._builder.alloca(first.raw.type)
        self.value = first

    @property
    def value(self) -> Value:
        """The latest value."""
        return Value(self._builder, self._builder.load(self._slot))

    @value.setter
    def value(self, new: Value) -> None:
        self._builder.store(new.raw, self._slot)


class Routine:
    """The body of a C function that takes one address, ``argument``, and returns nothing."""

    def __init__(self, module: Any, name: str) -> None:
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), [ADDRESS]), name)
        function.attributes.add("noinline")
        self._module, self._builder = module, ir.IRBuilder(function.append_basic_block())
        self.argument = Value(self._builder, function.args[0])

    def constant(self, kind: Any, number: float) -> Value:
        """A number, or a vector full of it."""
        return Value(self._builder, kind(number))

    @contextmanager
    def loop(self, stop: Value, step: int = 1) -> Iterator[Value]:
        """``for index in range(0, stop, step)``"""
        emit, index = self._builder, Variable(self.constant(I64, 0))
        test, body, after = (emit.append_basic_block() for _ in range(3))
        emit.branch(test)
        emit.position_at_end(test)
        emit.cbranch(emit.icmp_signed("<", index.value.raw, stop.raw), body, after)
        emit.position_at_end(body)
        yield index.value
        index.value += step
        emit.branch(test)
        emit.position_at_end(after)

    def when(self, left: Value, relation: str, right: int) -> AbstractContextManager[Any]:
        """``if left <relation> right``, for a whole number or an address."""
        number = left.cast("ptrtoint", I64) if left.raw.type == ADDRESS else left
        test = self._builder.icmp_signed(relation, number.raw, I64(right))
        block: AbstractContextManager[Any] = self._builder.if_then(test)
        return block

    def call(self, name: str, result: Any, *arguments: Value) -> Value:
        """Call an intrinsic, or an earlier function of the module."""
        raw = [argument.raw for argument in arguments]
        callee = self._module.globals.get(name) or ir.Function(
            self._module, ir.FunctionType(result, [one.type for one in raw]), name
        )
        return Value(self._builder, self._builder.call(callee, raw))

    def end(self) -> None:
        """Return."""
        self._builder.ret_void()


def machine_code(module: Any, machine: Any) -> bytes:
    """The module as an object file."""
    parsed = binding.parse_assembly(str(module))
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    tuning = binding.create_pipeline_tuning_options(speed_level=1)
    tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(parsed, passes)
    return bytes(machine.emit_object(parsed))
