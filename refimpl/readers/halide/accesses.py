"""Loads and stores, and the claims of alignment on them."""

from __future__ import annotations

from functools import reduce

from refimpl.errors import InputError
from refimpl.ir import Const, DType, Expr, Load, LoopKind, Op, Select, Store, build, find
from refimpl.ir.vectors import LANE, Value, at_lane
from refimpl.readers.builder import accesses
from refimpl.readers.halide import syntax
from refimpl.readers.halide.arithmetic import choose, convert, fold, may_wrap
from refimpl.readers.halide.masks import within_mask
from refimpl.readers.halide.memory import Element, Memory, by_strides
from refimpl.readers.halide.state import State
from refimpl.simplifier.linear import linear
from refimpl.views import Whole


def _located(state: State, access: syntax.Access, index: Value, may_be_in_gap: bool) -> tuple[Memory, Element]:
    if not isinstance(memory := state.find(access.buffer), Memory):
        raise InputError(f"'{access.buffer}' is not a buffer that is allocated or passed")
    if index.dtype not in (DType.int32, DType.int64):
        raise InputError(f"an index must be int32 or int64, not {index.dtype}")
    if access.aligned:
        _require_aligned(state, access.buffer, at_lane(index.expr, Const(0, LANE.dtype)), *access.aligned)
    if memory.axes is None:
        return memory, Element((index.expr,))
    return memory, state.addressing(memory).element(index.expr, may_be_in_gap)


def _require_aligned(state: State, name: str, first: Expr, modulus: int, remainder: int) -> None:
    """The compiler picks instructions by this claim."""
    form = linear(whole := state.expanded(first))
    if may_wrap(whole) or form.constant % modulus != remainder or any(k % modulus for k in form.terms.values()):
        total: Expr = Const(0, DType.int64)
        for strides, part in by_strides(first, state.strides).items():  # by remainders, as no fact bounds a stride
            factors = (part, *(stride for stride, power in strides for _ in range(power)))
            rests = (fold(Op.FLOORMOD, convert(factor, DType.int64), modulus) for factor in factors)
            total = build.add(total, reduce(lambda a, b: choose(fold(Op.EQ, b, 0), 0, build.mul(a, b)), rests))
        holds = fold(Op.EQ, fold(Op.FLOORMOD, total, modulus), remainder)
        state.require_in_lanes(Value(holds), f"the index of {name} is aligned({modulus}, {remainder})")


def _checked_mask(mask: Value | None, index: Value) -> None:
    if mask and (mask.dtype is not DType.bool or mask.lanes != index.lanes):
        raise InputError(f"the predicate of an access must be {index.lanes} bool(s), not {mask.lanes} {mask.dtype}")


def load(state: State, access: syntax.Access, index: Value, mask: Value | None) -> Value:
    """A lane that is masked off is not read, and holds poison. Memory holds a bool as a byte."""
    _checked_mask(mask, index)
    memory, element = _located(state, access, index, index.lanes > 1)
    value: Expr = Load(memory.buffer, element.subscripts, position=state.position)
    if element.in_gap != build.FALSE:
        further = Load(memory.buffer, element.after_gap, position=state.position)
        value = Select(element.in_gap, Select(build.TRUE, state.poison(value.dtype), further, lazy=False), value)
    if mask and mask.expr != build.TRUE:
        value = Select(mask.expr, value, state.poison(value.dtype))
    return Value(convert(value, DType.uint8) if value.dtype is DType.bool else value, index.lanes)


def store(state: State, access: syntax.Access, index: Value, value: Value, mask: Value | None) -> None:
    _checked_mask(mask, index)
    memory, element = _located(state, access, index, False)
    buffer, lanes = memory.buffer, index.lanes
    if buffer in state.inputs:
        raise InputError(f"'{access.buffer}' stands for the input '{buffer.name}' here, and is stored into")
    state.funcs.add(buffer)
    if value.dtype is not (DType.uint8 if buffer.dtype is DType.bool else buffer.dtype):
        raise InputError(f"'{buffer.name}' holds {buffer.dtype}, not {value.dtype}")
    if value.lanes != lanes:
        raise InputError(f"{value.lanes} lane(s) cannot be stored in {lanes}")
    if state.is_atomic and any(read.buffer is buffer for read in find(Load, value.expr)):
        return _update_atomically(
            state, Store(buffer, element.subscripts, value.expr, position=state.position), lanes, mask
        )
    inner = mask and not find(Load, mask.expr) and within_mask(state, value.expr, mask.expr, lanes)
    subscripts = [Value(subscript, lanes) for subscript in element.subscripts]
    accesses.store(state, Whole(buffer, buffer), subscripts, Value(inner or value.expr, lanes), mask, lazy=bool(inner))


def _update_atomically(state: State, update: Store, lanes: int, mask: Value | None) -> None:
    """One lane after the other, so that lanes which meet all count."""
    if mask:
        raise InputError("an atomic update with a predicate is not supported")
    if lanes > 1 and any(r.buffer is update.buffer and r.indices != update.indices for r in find(Load, update)):
        raise InputError("an atomic update of a vector that reads other elements of its buffer is not supported")
    state.emit(whole := accesses.over_lanes(update, lanes, LoopKind.SERIAL))
    state.atomic_stores += find(Store, whole)
