"""An address as a number. Where a region begins is unknown, so that is a variable, which the prover makes a size."""

from __future__ import annotations

import math

from refimpl.errors import InputError
from refimpl.ir import Assert, AssertKind, Const, DType, Expr, Op, Stmt, Var, build
from refimpl.readers.c.memory import pointers
from refimpl.readers.c.memory.regions import unit_of
from refimpl.readers.c.model import arithmetic
from refimpl.readers.c.model.arithmetic import convert, folded, select
from refimpl.readers.c.model.state import Start, State
from refimpl.readers.c.model.values import ZERO, Either, Pointer, Region, Storage, Target
from refimpl.readers.c.syntax.nodes import Variable
from refimpl.readers.c.syntax.types import offset_of, unsigned


def as_number(state: State, pointer: Pointer, dtype: DType) -> Expr:
    return convert(convert(_in_bytes(state, pointer, math.inf), unsigned(dtype.bytes)), dtype)


def misalignment(state: State, pointer: Pointer, alignment: int) -> Expr:
    return state.algebra.remainder(_in_bytes(state, pointer, alignment), alignment)


def require_aligned(state: State, pointer: Pointer, alignment: int, kind: AssertKind = AssertKind.IMPLIED) -> None:
    """A vector's alignment is an obligation, which only `--aligned` can meet for a parameter."""
    is_aligned = folded(Op.EQ, misalignment(state, pointer, alignment), ZERO)
    state.require(is_aligned, f"the address is a multiple of {alignment}", kind)


def apply(state: State, symbol: str, a: Pointer | Expr, b: Pointer | Expr) -> Pointer | Expr:
    """An operator on a `uintptr_t` that does not just move it. An address that is rounded down stays one."""
    dtype = unsigned(state.unit.target.pointer_bits // 8)
    if isinstance(a, Pointer) and isinstance(b, Const) and symbol in ("&", "%"):
        bits = int(b.value) % (dtype.max + 1)
        if _is_power_of_two(modulus := bits + (symbol == "&")):
            return convert(misalignment(state, a, modulus), dtype)
        if symbol == "&" and _is_power_of_two(modulus := dtype.max + 1 - bits):
            return pointers.advance(state, a, misalignment(state, a, modulus), backwards=True)
    if symbol not in ("<<", ">>"):
        dtype = next((operand.dtype for operand in (a, b) if isinstance(operand, Expr)), dtype)
    left, right = (x if isinstance(x, Expr) else as_number(state, x, dtype) for x in (a, b))
    return arithmetic.binary(symbol, left, right, state.position)


def _is_power_of_two(number: int) -> bool:
    return number > 0 and number & number - 1 == 0


def _in_bytes(state: State, pointer: Pointer, modulus: float) -> Expr:
    """For a use that sees only its remainder by `modulus`."""

    def start(target: Target) -> Expr:
        if isinstance(target, Either):
            return select(target.condition, start(target.then), start(target.otherwise))
        return ZERO if target is None else _start_of(state, target, modulus)

    return build.add(start(pointer.region), build.mul(pointers.offset(state, pointer), unit_of(state, pointer.region)))


def _start_of(state: State, target: object, modulus: float) -> Expr:
    if not isinstance(target, Region) or target.storage is Storage.COPY:
        raise InputError("the bits of this address are not supported")
    region = target.root
    key = region.key if region.storage is Storage.PARAMETER else region.buffer
    if key not in state.starts:
        namesakes = sum(start.region.name == region.name for start in state.starts.values())
        var = Var(f"{region.name}{namesakes + 1 if namesakes else ''}_address", position=state.position)
        state.starts[key] = Start(var, _granted(region), region)
    start = state.starts[key]
    if region.storage is not Storage.PARAMETER and state.loop_depth:
        state.assume(f"if a loop allocates '{region.name}', it has the same address each time")
    if target.row is not None:
        start.shared_modulus = max(start.shared_modulus, modulus)
    return build.mul(start.var, start.known)


def claims(start: Start) -> list[Stmt]:
    """The entries of a table share one start. That is right only if its bits are promised, also where they cancel."""
    if start.shared_modulus <= start.known:
        return []
    is_whole = start.shared_modulus == math.inf
    seen = start.var if is_whole else build.floormod(start.var, int(start.shared_modulus) // start.known)
    message = "the entries of a table agree in the bits of their addresses that are used"
    return [Assert(folded(Op.EQ, seen, ZERO), message, kind=AssertKind.CLAIM, position=start.var.position)]


def _granted(region: Region) -> int:
    """What its start is a multiple of."""
    if region.storage is Storage.PARAMETER:
        return region.buffer.dtype.bytes
    variable, path = region.key if isinstance(region.key, tuple) and len(region.key) == 2 else (region.key, ())
    if not isinstance(variable, Variable) or region.storage is Storage.HEAP:
        return region.aligned_to
    if variable.alignment is None:
        raise InputError(f"the alignment of '{variable.name}' is supported only as a number")
    return math.gcd(variable.alignment, offset_of(variable.type, path))
