"""Writes LLVM code as Python arithmetic on *rows*: float32 vectors with one string in each lane."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir

FLOAT, INT32, INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)


def _operator(whole: str, real: str) -> Callable[["Value", "Value | float"], "Value"]:
    def apply(self: "Value", other: "Value | float") -> "Value":
        emit = getattr(self.code.builder, whole if self.ir.type == INT64 else real)
        return Value(self.code, emit(self.ir, self.like(other).ir))

    return apply


class Value:
    """A row or a 64-bit integer, as the code will compute it. No operation is ever reordered."""

    def __init__(self, code: "Code", value: Any) -> None:
        self.code, self.ir = code, value

    __add__, __sub__ = _operator("add", "fadd"), _operator("sub", "fsub")
    __mul__, __truediv__ = _operator("mul", "fmul"), _operator("sdiv", "fdiv")

    def like(self, other: "Value | float") -> "Value":
        if isinstance(other, Value):
            return other
        return self.code.whole(int(other)) if self.ir.type == INT64 else self.code.row(other)

    def fma(self, factor: "Value | float", addend: "Value | float") -> "Value":
        operands = [self.like(operand).ir for operand in (self, factor, addend)]
        return Value(self.code, self.code.builder.call(self.code.fma, operands))

    def where(
        self, test: str, other: "Value | float", yes: "Value | float", no: "Value"
    ) -> "Value":
        """`yes` in the lanes that pass the comparison, which a NaN never does."""
        passed = self.code.builder.fcmp_ordered(test, self.ir, self.like(other).ir)
        return Value(self.code, self.code.builder.select(passed, self.like(yes).ir, no.ir))

    def clip(self, low: float, high: float) -> "Value":
        raised = self.where("<", low, low, self)
        return raised.where(">", high, high, raised)

    def shifted(self, bits: int) -> "Value":
        """The row whose bits are these, moved left."""
        builder, integers = self.code.builder, ir.VectorType(INT32, self.code.lanes)
        moved = builder.shl(builder.bitcast(self.ir, integers), ir.Constant(integers, bits))
        return Value(self.code, builder.bitcast(moved, self.ir.type))


class Code:
    """A function of two addresses: that of its 64-bit arguments, and that of row 0."""

    SIGNATURE = ir.FunctionType(ir.VoidType(), [INT64, INT64])

    def __init__(self, module: Any, name: str, lanes: int) -> None:
        function = ir.Function(module, self.SIGNATURE, name)
        self.builder, self.lanes = ir.IRBuilder(function.append_basic_block()), lanes
        self.arguments, self.rows = (Value(self, argument) for argument in function.args)
        self._row = ir.VectorType(FLOAT, lanes)
        name, signature = f"llvm.fmuladd.v{lanes}f32", ir.FunctionType(self._row, [self._row] * 3)
        self.fma = module.globals.get(name) or ir.Function(module, signature, name)

    def whole(self, number: int) -> Value:
        return Value(self, ir.Constant(INT64, number))

    def row(self, number: float) -> Value:
        return Value(self, ir.Constant(self._row, float(np.float32(number))))

    def integer(self, address: Value, index: Value | int) -> Value:
        """Item `index` of the int64 array at `address`."""
        return Value(self, self.builder.load(self._pointer(address, index, INT64)))

    def weight(self, address: Value, index: Value | int) -> Value:
        """Item `index` of the float32 array at `address`, in every lane."""
        builder, item = self.builder, self.builder.load(self._pointer(address, index, FLOAT))
        first = builder.insert_element(ir.Constant(self._row, ir.Undefined), item, INT32(0))
        zeros = ir.Constant(ir.VectorType(INT32, self.lanes), None)
        return Value(self, builder.shuffle_vector(first, first, zeros))

    def __getitem__(self, row: Value | int) -> Value:
        return Value(self, self.builder.load(self._pointer(self.rows, row, self._row), align=4))

    def __setitem__(self, row: Value | int, value: Value) -> None:
        self.builder.store(value.ir, self._pointer(self.rows, row, self._row), align=4)

    def call(self, function: Value, arguments: Value) -> None:
        pointer = self.builder.inttoptr(function.ir, self.SIGNATURE.as_pointer())
        self.builder.call(pointer, [arguments.ir, self.rows.ir])

    def loop(
        self,
        begin: Value | int,
        end: Value,
        body: Callable[..., Iterable[Value] | None],
        *carried: Value,
    ) -> list[Value]:
        """Runs `carried = body(index, *carried)` for each index, and gives the last `carried`."""
        builder, before = self.builder, self.builder.block
        head, inside, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(head)
        builder.position_at_end(head)
        firsts = [end.like(begin), *carried]
        index, *values = phis = [Value(self, builder.phi(first.ir.type)) for first in firsts]
        builder.cbranch(builder.icmp_signed("<", index.ir, end.ir), inside, after)
        builder.position_at_end(inside)
        results = list(body(index, *values) or ())
        for phi, first, later in zip(phis, firsts, [index + 1, *results], strict=True):
            phi.ir.add_incoming(first.ir, before)
            phi.ir.add_incoming(later.ir, builder.block)
        builder.branch(head)
        builder.position_at_end(after)
        return values

    def _pointer(self, address: Value, index: Value | int, item: Any) -> Any:
        first = self.builder.inttoptr(address.ir, item.as_pointer())
        return self.builder.gep(first, [address.like(index).ir])
