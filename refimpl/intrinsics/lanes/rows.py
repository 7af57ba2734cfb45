"""Adding a row to a table from a function of `Vector`s, `Lane`s and `Pointer`s."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.intrinsics.lanes.scalars import U8, Lane
from refimpl.intrinsics.lanes.vectors import Vector, from_value
from refimpl.intrinsics.table import IMMEDIATE, Address, Instruction, Machine, Table
from refimpl.ir import DType, Expr
from refimpl.ir.vectors import Value

Function: TypeAlias = Callable[..., Any]
Keep: TypeAlias = Callable[[Vector], Vector]
Parameter: TypeAlias = str | range | tuple[int, ...]  # a C type, or the values that an immediate may have


@immutable
class Pointer:
    machine: Machine
    address: Address

    def load(self, size: int, dtype: DType = U8, offset: int = 0, mask: Vector | None = None) -> Vector:
        """The result may be in other lanes, such as those that the memory holds."""
        live = mask.value if mask else None
        return from_value(self.machine.load(self.address, dtype, size // dtype.bytes, offset=offset, mask=live))

    def gather(self, dtype: DType, offsets: Vector, mask: Vector | None) -> Vector:
        return from_value(self.machine.gather(self.address, dtype, offsets.value, mask=mask.value if mask else None))

    def store(self, value: Vector, offset: Lane | int = 0, mask: Vector | None = None) -> None:
        start = offset.expr if isinstance(offset, Lane) else offset
        self.machine.store(self.address, value.value, offset=start, mask=mask.value if mask else None)

    def misalignment(self, alignment: int) -> Lane:
        return Lane(self.machine.misalignment(self.address, alignment))

    def aligned(self, alignment: int) -> Pointer:
        self.machine.require(self.misalignment(alignment).eq(0).expr, f"the address is a multiple of {alignment}")
        return self


def add_row(
    table: Table,
    name: str,
    result: str,
    parameters: Sequence[Parameter],
    function: Function,
    feature: str = "",
    *,
    assumes: str = "",
    keeps: bool = False,
) -> None:
    """With `keeps`, the function first takes a `Keep`, which evaluates a vector whose lanes are used several times."""
    assert name not in table.instructions, name
    types = tuple([parameter if isinstance(parameter, str) else IMMEDIATE for parameter in parameters])
    immediates = tuple([parameter for parameter in parameters if not isinstance(parameter, str)])
    meaning = partial(_called, name, parameters if immediates else types, function, assumes, keeps)
    table.instructions[name] = Instruction(name, result, types, meaning, feature, immediates)


def _called(
    name: str, parameters: Sequence[Parameter], function: Function, assumes: str, keeps: bool, *given: Any
) -> Any:
    machine, *operands = given
    arguments = [_wrapped(machine, name, *pair) for pair in zip(parameters, operands, strict=True)]
    if assumes:
        machine.assume(assumes)
    if keeps:
        arguments.insert(0, lambda vector: from_value(machine.keep(vector.value)))
    return _unwrapped(function(*arguments))


def _wrapped(machine: Machine, name: str, parameter: Parameter, operand: Any) -> Any:
    if not isinstance(parameter, str):
        if operand not in parameter:
            allowed = f"from {parameter[0]} to {parameter[-1]}" if isinstance(parameter, range) else f"of {parameter}"
            raise InputError(f"'{name}' takes a constant {allowed}, not {operand}")
        return operand
    if "*" in parameter:
        return Pointer(machine, operand)
    if isinstance(operand, tuple):
        return tuple(map(from_value, operand))
    return from_value(operand) if isinstance(operand, Value) else Lane(operand)


def _unwrapped(result: Vector | Lane | tuple[Vector, ...] | None) -> Value | Expr | tuple[Value, ...] | None:
    if isinstance(result, tuple):
        return tuple(register.value for register in result)
    return result.value if isinstance(result, Vector) else None if result is None else result.expr
