"""Calls of a vendor's intrinsics, which mean what the target's table says."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from refimpl.errors import InputError
from refimpl.intrinsics import table_of
from refimpl.intrinsics.table import IMMEDIATE, Address, Instruction, Operand, Result
from refimpl.ir import Apply, Const, DType, Expr, Op, build
from refimpl.ir.vectors import Value as Lanes
from refimpl.readers.c.memory import addresses, places, pointers, vectors
from refimpl.readers.c.model.effects import Inliner, OutOfScope
from refimpl.readers.c.model.state import NeedsUnrolling, State
from refimpl.readers.c.model.values import NOTHING, Aggregate, Element, Place, Pointer, Register, Value
from refimpl.readers.c.syntax import nodes
from refimpl.readers.c.syntax.types import ArrayType, RecordType, VectorType, constant_count


def find(state: State, name: str) -> Instruction | None:
    return table_of(state.unit.target.name).instructions.get(name) if state.unit.has_intrinsics else None


def call(state: State, node: nodes.Call, instruction: Instruction, values: Sequence[Value]) -> Value:
    operands = [_operand(state, instruction, *pair) for pair in zip(instruction.parameters, values, strict=True)]
    result: Result = instruction.meaning(_Machine(state), *operands)
    if isinstance(result, tuple):
        place = places.create(state, node, instruction.name, node.type)
        for member, lanes in zip(_registers_in(state, place), result, strict=True):
            assert isinstance(member.type, VectorType)
            places.assign(state, member, Register(member.type, lanes))
        return places.read(state, place)
    if isinstance(node.type, VectorType):
        assert isinstance(result, Lanes)
        is_difference = isinstance(result.expr, Apply) and result.expr.op is Op.SUB
        if is_difference and any(result.expr is each for each in operands) and state.temporaries.may_wrap(result):
            # What is left of a count, broadcast for a tail's mask. Its arithmetic is C's, and a name keeps it in sight.
            result = Lanes(state.named("operand", result.expr), result.lanes)
        return Register(node.type, state.keep(result))
    return NOTHING if result is None else result.expr if isinstance(result, Lanes) else result


def _operand(state: State, instruction: Instruction, ctype: str, value: Value) -> Operand:
    if isinstance(value, Register):
        return state.keep(value.lanes)
    if "*" in ctype:
        return Address(state.settle("address", places.pointer(state, value)))
    if isinstance(value, Aggregate | Element):
        registers = (places.read(state, member) for member in _registers_in(state, value))
        return tuple(state.keep(register.lanes) for register in registers if isinstance(register, Register))
    if isinstance(value, Pointer):
        bits = state.unit.target.pointer_bits
        value = addresses.as_number(state, value, DType[f"{'u' * ctype.startswith(('u', 'size'))}int{bits}"])
    number = places.number(value)
    if ctype != IMMEDIATE:
        return state.settle_offset("operand", _in_sight(state, number))
    if not isinstance(number, Const):
        raise NeedsUnrolling(f"'{instruction.name}' takes a constant here")
    return int(number.value)


def _in_sight(state: State, number: Expr) -> Expr:
    """With what its names stand for, so that the table can see that a count of bytes takes whole lanes."""
    try:
        return Inliner(state.algebra.definitions)(number)
    except OutOfScope:
        return number


def _registers_in(state: State, place: Place) -> list[Place]:
    """Of a struct such as `int8x16x2_t`."""
    ctype = place.type
    if isinstance(ctype, RecordType):
        keys: Sequence[str | int] = list(ctype.fields)
    elif isinstance(ctype, ArrayType):
        keys = range(constant_count(replace(ctype, element=DType.uint8)) or 0)
    else:
        return [place]
    return [found for key in keys for found in _registers_in(state, places.part_at(state, place, (key,)))]


class _Machine:
    def __init__(self, state: State) -> None:
        self.state = state

    def keep(self, value: Lanes) -> Lanes:
        return self.state.keep(value)

    def load(
        self, address: Address, dtype: DType, lanes: int, *, offset: Expr | int = 0, mask: Lanes | None = None
    ) -> Lanes:
        return vectors.load(self.state, self._moved(address, offset), dtype, lanes, mask)

    def gather(self, address: Address, dtype: DType, offsets: Lanes, *, mask: Lanes | None = None) -> Lanes:
        return vectors.gather(self.state, self._moved(address, 0), dtype, offsets, mask)

    def store(self, address: Address, value: Lanes, *, offset: Expr | int = 0, mask: Lanes | None = None) -> None:
        vectors.store(self.state, self._moved(address, offset), value, mask)

    def misalignment(self, address: Address, alignment: int) -> Expr:
        return addresses.misalignment(self.state, self._moved(address, 0), alignment)

    def require(self, condition: Expr, message: str) -> None:
        self.state.require(condition, message)

    def assume(self, text: str) -> None:
        self.state.assume(text)

    def _moved(self, address: Address, offset: Expr | int) -> Pointer:
        pointer: object = address
        if not isinstance(pointer, Pointer):
            raise InputError("this is no address")
        moved = pointers.advance(self.state, pointers.as_bytes(self.state, pointer), build.as_expr(offset))
        return replace(moved, pointee=pointer.pointee) if not isinstance(pointer.pointee, ArrayType) else moved
