"""`memset`, `memcpy` and `memmove`: a loop over whole elements, and then the bytes that are left."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from refimpl.ir import Buffer, Const, DType, Expr, Op, build
from refimpl.ir.build import FALSE, TRUE
from refimpl.readers.c.memory import accesses, places, pointers, regions
from refimpl.readers.c.model.algebra import as_expr, constant, exact_quotient, floor_quotient
from refimpl.readers.c.model.arithmetic import convert, folded, reinterpret, select
from refimpl.readers.c.model.branching import branch
from refimpl.readers.c.model.state import State
from refimpl.readers.c.model.values import (
    ZERO,
    Aggregate,
    Cell,
    Element,
    Evidence,
    Pointer,
    Reference,
    Region,
    Value,
    regions_of,
)
from refimpl.readers.c.syntax.types import ArrayType, RecordType, constant_count, element_bytes, innermost, unsigned
from refimpl.simplifier.linear import separate


def fill(state: State, target: Value, byte: Expr, size: Expr) -> None:
    byte = convert(byte, DType.uint8)
    if whole := _whole_variable(target, size):
        if isinstance(whole.type, DType):
            places.assign(state, whole, _repeated(state, byte, whole.type))
            return
        if byte == Const(0, DType.uint8):
            places.clear(state, whole)
            return
    start = places.pointer(state, target)
    dtype = _element_type(state, [start])
    value = state.named("byte", _repeated(state, byte, dtype))
    _transfer(state, "memset", size, [_start(state, start, dtype)], lambda: value)


def copy(state: State, target: Value, source: Value, size: Expr, *, may_overlap: bool) -> None:
    if not _copied_whole(state, target, source, size):
        ends = [places.pointer(state, target), _kept_within(places.pointer(state, source), size)]
        dtype = _element_type(state, ends)
        _copy(state, _start(state, ends[0], dtype), _start(state, ends[1], dtype), size, may_overlap)


def _copy(state: State, target: Pointer, source: Pointer, size: Expr, may_overlap: bool) -> None:
    def read(origin: Element) -> Expr:
        return accesses.load(state, origin, as_bytes=True)

    aliased = pointers.same_region(target.region, source.region)
    if aliased != FALSE:
        length = state.algebra.byte_count(size, state.unit.target.pointer_bits)
        if may_overlap:
            dtype = source.pointee
            assert isinstance(dtype, DType)
            held = dtype if exact_quotient(length, dtype.bytes) else DType.uint8
            room = ArrayType(held, as_expr(floor_quotient(length, held.bytes)))
            spare = regions.new_scratch(state, ("moved", state.position, held), "moved", room)
            _transfer(state, "memmove", size, [Pointer(dtype, spare), source], read)
            source = Pointer(dtype, spare)
        else:
            unit = regions.unit_of(state, target.region)
            gap, count = (
                build.sub(target.steps, source.steps),
                as_expr(floor_quotient(length + constant(unit - 1), unit)),
            )
            apart = select(folded(Op.GE, gap, count), TRUE, folded(Op.LE, build.add(gap, count), ZERO))
            state.require(select(aliased, apart, TRUE), "the two ranges of memcpy() do not overlap")
    _transfer(state, "memmove" if may_overlap else "memcpy", size, [target, source], read)


def _kept_within(source: Pointer, size: Expr) -> Pointer:
    """Copying the bytes of one struct does not show it to be one of an array."""
    content = source.region.root.holding.content if isinstance(source.region, Region) else None
    is_one = isinstance(content, RecordType) and isinstance(size, Const) and size.value <= content.size
    return (
        replace(source, within=content)
        if is_one and isinstance(content, RecordType) and source.steps == ZERO
        else source
    )


def _whole_variable(value: Value, size: Expr) -> Cell | Aggregate | None:
    """The variable outside memory that the range is, from its first byte to its last."""
    place = value.place if isinstance(value, Reference) else value if isinstance(value, Aggregate) else None
    if place is None or not isinstance(size, Const) or not isinstance(innermost(place.type), DType | RecordType):
        return None
    return place if size.value == (constant_count(place.type) or 0) * element_bytes(place.type) else None


def _copied_whole(state: State, target: Value, source: Value, size: Expr) -> bool:
    """Copies without putting a variable in memory, where that is possible."""
    to, origin = _whole_variable(target, size), _whole_variable(source, size)
    if isinstance(to, Aggregate) and origin and origin is not to and origin.type == to.type:
        places.copy(state, to, places.follow(state, Reference(origin)))
        return True
    numbers = [each.type for each in (origin, to) if each and isinstance(each.type, DType)]
    if not numbers or to is origin or any(each and not isinstance(each.type, DType) for each in (to, origin)):
        return False
    dtype = numbers[0]
    if origin:
        value = places.number(places.read(state, origin))
    else:
        start = _start(state, places.pointer(state, source), dtype)
        value = accesses.load(state, pointers.dereference(state, start), as_bytes=True)
    if to:
        places.assign(state, to, reinterpret(value, numbers[-1]))
    else:
        start = _start(state, places.pointer(state, target), dtype)
        accesses.store(state, pointers.dereference(state, start), value, as_bytes=True)
    return True


def _buffers(pointer: Pointer) -> list[Buffer]:
    return [region.buffer for region in regions_of(pointer.region)]


def _element_type(state: State, ends: Sequence[Pointer]) -> DType:
    """The widest that a buffer has, if the ranges begin at such elements. Memory with no type yet takes it."""
    typed = [r for end in ends for r in regions_of(end.region) if r.root.holding.evidence is not Evidence.NONE]
    widest = max((region.buffer.dtype for region in typed), key=lambda dtype: dtype.bytes, default=DType.uint8)
    for end in ends:
        known = pointers.plain_alignment(state, pointers.offset(state, end), regions.unit_of(state, end.region))
        if any(known < buffer.dtype.bytes for buffer in _buffers(end)):
            return unsigned(known)
    return widest


def _start(state: State, pointer: Pointer, dtype: DType) -> Pointer:
    start = state.settle("start", pointers.retarget(state, pointer, dtype))
    assert isinstance(start, Pointer)
    return start


def _repeated(state: State, byte: Expr, dtype: DType) -> Expr:
    if dtype is DType.bool:  # any other byte is no bool, and compilers take it in different ways
        return select(folded(Op.LE, byte, Const(1, byte.dtype)), convert(byte, dtype), state.undefined(dtype))
    whole = unsigned(dtype.bytes)
    ones = Const(int.from_bytes(b"\1" * dtype.bytes), whole)
    return reinterpret(folded(Op.MUL, convert(byte, whole), ones) if dtype.bytes > 1 else byte, dtype)


def _transfer(state: State, function: str, size: Expr, ends: Sequence[Pointer], value: Callable[..., Expr]) -> None:
    """Stores through the first of `ends` the `value` of the elements at the others."""
    dtype = ends[0].pointee
    assert isinstance(dtype, DType)
    length = state.algebra.byte_count(size, state.unit.target.pointer_bits)
    count, rest = separate(length, dtype.bytes)
    if rest.terms:
        count, rest = separate(length := state.algebra.exact(as_expr(length)), dtype.bytes)
    has_rest = bool(rest.terms or rest.constant)
    state.require(folded(Op.GE, as_expr(length if has_rest else count), ZERO), f"{function}() has no negative size")
    elements = state.settle_offset("count", as_expr(floor_quotient(length, dtype.bytes)))
    counts = _dimensions(state, elements, ends)
    into_scratch = any(regions.may_hold_poison(r) and r.buffer.dtype.bytes > 1 for r in regions_of(ends[0].region))

    def move(at: Sequence[Expr]) -> None:
        to, *origins = (_element(state, end, at, counts) for end in ends)
        accesses.store(state, to, value(*origins), as_bytes=True)

    def move_rest() -> None:
        if into_scratch or not all(_is_held_as(state, end, dtype) for end in ends):
            after = (_start(state, pointers.advance(state, end, elements), DType.uint8) for end in ends)
            _transfer(state, function, left, list(after), lambda *origins: _first_byte(value(*origins)))
            return
        to, *origins = (_element(state, end, [elements], [elements]) for end in ends)
        whole = unsigned(dtype.bytes)
        mask = folded(Op.NOT, folded(Op.SHL, Const(whole.max, whole), convert(build.mul(left, 8), whole)))
        merged = accesses.with_bytes(accesses.load(state, to, as_bytes=True), mask, value(*origins))
        accesses.store(state, to, merged, as_bytes=True)

    if elements == Const(1):
        move([ZERO] * len(counts))
    elif elements != ZERO:
        places.repeat(state, counts, move)
    if has_rest:
        left = state.settle_offset("left", build.floormod(as_expr(rest), dtype.bytes))
        from_narrower = any(buffer.dtype.bytes < dtype.bytes for end in ends for buffer in _buffers(end))
        if into_scratch and rest.terms and not (state.as_written or from_narrower):
            state.claim(folded(Op.EQ, left, ZERO), f"the size given to {function}() is a multiple of {dtype.bytes}")
        else:
            branch(state, folded(Op.NE, left, ZERO), move_rest, lambda: None)


def _first_byte(value: Expr) -> Expr:
    return convert(reinterpret(value, unsigned(value.dtype.bytes)), DType.uint8)


def _is_held_as(state: State, end: Pointer, dtype: DType) -> bool:
    """Whether the bytes that are left lie at the start of one element of its buffer."""
    return (
        all(b.dtype.bytes == dtype.bytes for b in _buffers(end)) and regions.unit_of(state, end.region) == dtype.bytes
    )


def _dimensions(state: State, count: Expr, ends: Sequence[Pointer]) -> list[Expr]:
    """The rows of a declared array, where the count covers whole ones."""
    for buffer in (buffer for end in ends for buffer in _buffers(end)):
        shape = buffer.shape or ()
        for first in range(len(shape) - 1):
            if state.algebra.equal(count, build.element_count(shape[first:])):
                return [build.cast(extent, DType.index) for extent in shape[first:]]
    return [count]


def _element(state: State, pointer: Pointer, at: Sequence[Expr], counts: Sequence[Expr]) -> Element:
    whole = isinstance(pointer.region, Region) and pointer.steps == ZERO and pointer.region.buffer.shape
    if whole and len(whole) == len(counts) and all(map(state.algebra.equal, whole[1:], counts[1:])):
        return Element(pointer.pointee, pointer.region, ZERO, tuple(at), tuple(counts[1:]))
    return pointers.dereference(state, pointers.advance(state, pointer, build.flat_index(at, counts)))
