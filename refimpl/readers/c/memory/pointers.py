"""Addresses: moving, converting and comparing pointers, and finding the element that a subscript or a member names."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace

from refimpl.errors import InputError
from refimpl.ir import Apply, Checked, Const, DType, Expr, Op, Var, build
from refimpl.ir.analysis import mentions
from refimpl.ir.build import FALSE, TRUE
from refimpl.readers.c.memory.regions import note_cast, unit_of
from refimpl.readers.c.model.algebra import as_expr, constant, exact_quotient, floor_quotient, term, times
from refimpl.readers.c.model.arithmetic import convert, folded, select
from refimpl.readers.c.model.decisions import Revised
from refimpl.readers.c.model.state import State
from refimpl.readers.c.model.values import ZERO, Either, Element, Pointer, Storage, Target, map_regions, regions_of
from refimpl.readers.c.syntax.types import (
    ArrayType,
    CType,
    EntryType,
    PointerType,
    RecordType,
    VectorType,
    element_bytes,
    extents,
)
from refimpl.simplifier.linear import Linear, separate


def advance(state: State, pointer: Pointer, count: Expr, *, backwards: bool = False) -> Pointer:
    if count == Const(0, count.dtype):
        return pointer
    steps = pointer.steps
    count = convert(count, DType.index) if isinstance(pointer.pointee, ArrayType) else _in_units(state, pointer, count)
    _leave_no_single_struct(state, pointer, count)
    if isinstance(count, Const):
        amount = -int(count.value) if backwards else int(count.value)
        if isinstance(steps, Apply) and steps.op is Op.ADD and isinstance(steps.operands[1], Const):
            amount += int(steps.operands[1].value)
            steps = steps.operands[0]
        return replace(pointer, steps=build.add(steps, amount))
    return replace(pointer, steps=(build.sub if backwards else build.add)(steps, count))


def _leave_no_single_struct(state: State, pointer: Pointer, units: Expr) -> None:
    """A struct that was taken for the only one behind its pointer is one of an array, if that pointer may pass it."""
    for region in regions_of(pointer.region) if pointer.within is None else ():
        if region.storage is Storage.COPY:
            size = element_bytes(region.root.holding.content) // region.root.holding.unit
            if not (
                isinstance(units, Const)
                and isinstance(pointer.steps, Const)
                and 0 <= pointer.steps.value + units.value < size
            ):
                state.decisions.move_to_memory(region.root.key)
                raise Revised


def _in_units(state: State, pointer: Pointer, count: Expr) -> Expr:
    size, bits = element_bytes(pointer.pointee), state.unit.target.pointer_bits
    unit = unit_of(state, pointer.region)
    if size % unit == 0:
        if count.dtype is DType.uint32 and bits == 32:  # it wraps as the address does
            count = convert(count, DType.int32)
        elif count.dtype is DType.uint64 and not mentions(count, state.varying):
            form = state.algebra.byte_count(count, bits)
            if any(k < 0 for k in form.terms.values()):  # such as `-stride`, which is meant to wrap
                count = as_expr(form)
        return build.mul(convert(count, DType.index), size // unit)
    whole, rest = separate(state.algebra.byte_count(count, bits) * size, unit)
    if rest.constant or (rest.terms and state.counts_bytes):
        unit_of(state, pointer.region, size)
    quotient, is_exact = _divided(state, rest, unit)
    state.claim(is_exact, f"this offset in bytes is a multiple of {unit}, the size of the elements")
    return as_expr(whole + quotient)


def _divided(state: State, form: Linear, divisor: int) -> tuple[Linear, Expr]:
    """The quotient term by term, so that a stride stays a factor of its counter, and the condition for it."""
    total, conditions = constant(0), []
    for part, coefficient in form.terms.items():
        common = math.gcd(coefficient, divisor)
        quotient, is_exact = _divided_term(state, part, divisor // common)
        total += quotient * (coefficient // common)
        conditions.append(is_exact)
    return total, build.all_of(conditions)


def _divided_term(state: State, part: Expr, divisor: int) -> tuple[Linear, Expr]:
    if isinstance(part, Apply) and part.op is Op.MUL:
        stride, counter = sorted(part.operands, key=lambda factor: mentions(factor, state.varying))
        if mentions(counter, state.varying) and not mentions(stride, state.varying):
            quotient, is_exact = _divided_term(state, stride, divisor)
            return times(term(counter), quotient), is_exact
    return term(build.floordiv(part, divisor)), folded(Op.EQ, build.floormod(part, divisor), ZERO)


def offset(state: State, pointer: Pointer) -> Expr:
    """In units."""
    if not isinstance(pointer.pointee, ArrayType):
        return pointer.steps
    if pointer.steps == ZERO:
        return pointer.base
    elements = build.mul(pointer.steps, build.element_count(extents(pointer.pointee)))
    return build.add(pointer.base, _scaled(state, elements, pointer.pointee, pointer.region))


def _scaled(state: State, elements: Expr, ctype: CType, region: Target) -> Expr:
    size = element_bytes(ctype)
    return ZERO if elements == ZERO else build.mul(elements, size // unit_of(state, region, size))


def _pointer_at(pointee: CType, region: Target, at: Expr, within: RecordType | None) -> Pointer:
    steps, base = (ZERO, at) if isinstance(pointee, ArrayType) else (at, ZERO)
    return Pointer(pointee, region, steps, base, within)


def dereference(state: State, pointer: Pointer, alignment: int = 1) -> Element:
    place = Element(pointer.pointee, pointer.region, alignment=alignment, within=pointer.within)
    is_one_unit = isinstance(pointer.pointee, DType) and unit_of(state, pointer.region) == pointer.pointee.bytes
    if is_one_unit or isinstance(pointer.pointee, ArrayType):
        return replace(place, base=pointer.base, subscripts=(pointer.steps,))
    return replace(place, base=pointer.steps)


def subscript(array: Element, index: Expr) -> Element:
    assert isinstance(array.type, ArrayType)
    checked = (*array.extents, extents(array.type)[0]) if array.subscripts else ()
    subscripts = (*array.subscripts, convert(index, DType.index))
    alignment = math.gcd(array.alignment, element_bytes(array.type))
    return replace(array, type=array.type.element, subscripts=subscripts, extents=checked, alignment=alignment)


def lanes_of(state: State, vector: Element) -> Element:
    """A vector in memory as an array."""
    assert isinstance(vector.type, VectorType)
    ctype = ArrayType(vector.type.element, Const(vector.type.lanes))
    alignment = math.gcd(vector.alignment, vector.type.element.bytes)
    return Element(ctype, vector.region, checked_offset(state, vector), (ZERO,), (), alignment, vector.within)


def member(state: State, record: Element, name: str) -> Element:
    assert isinstance(record.type, RecordType)
    found = record.type.fields[name]
    base = build.add(checked_offset(state, record), found.offset // unit_of(state, record.region, found.offset))
    # The last array of a struct may go on beyond it.
    is_open = isinstance(found.type, ArrayType) and name == list(record.type.fields)[-1] and _is_short(found.type)
    subscripts = (ZERO,) if isinstance(found.type, ArrayType) and not is_open else ()
    alignment = math.gcd(record.alignment, found.offset)
    return Element(found.type, record.region, base, subscripts, (), alignment, record.within or record.type)


def _is_short(array: ArrayType) -> bool:
    return array.extent is None or (isinstance(array.extent, Const) and array.extent.value <= 1)


def checked_offset(state: State, place: Element) -> Expr:
    """In units, with each subscript but the first held to its extent."""
    if not place.subscripts:
        return place.base
    name = next((region.name for region in regions_of(place.region)), "NULL")
    first, *later = place.subscripts
    checked = (
        index if _is_within(index, extent) else Checked(index, extent, name, position=state.position)
        for index, extent in zip(later, place.extents, strict=True)
    )
    flat = build.flat_index((first, *checked), (ZERO, *place.extents))
    return build.add(place.base, _scaled(state, flat, place.type, place.region))


def _is_within(index: Expr, extent: Expr) -> bool:
    return isinstance(index, Const) and isinstance(extent, Const) and 0 <= index.value < extent.value


def address(state: State, place: Element) -> Pointer:
    """No subscript is checked: the address may be one past the end, and a pointer may walk from row to row."""
    steps = build.flat_index(place.subscripts, (ZERO, *place.extents)) if place.subscripts else ZERO
    if isinstance(place.type, ArrayType):
        return Pointer(place.type, place.region, steps, place.base, place.within)
    at = build.add(place.base, _scaled(state, steps, place.type, place.region) if place.subscripts else ZERO)
    return Pointer(place.type, place.region, at, within=place.within)


def decay(state: State, array: Element) -> Pointer:
    assert isinstance(array.type, ArrayType)
    return _pointer_at(array.type.element, array.region, offset(state, address(state, array)), array.within)


def retarget(state: State, pointer: Pointer, pointee: CType) -> Pointer:
    """The same address as a pointer to another type."""
    for region in regions_of(pointer.region):
        if isinstance(pointee, PointerType) and region.root.key in state.rows:
            pointee = EntryType(pointee.target, region.buffer.dtype.bytes)
        note_cast(state, region, pointee)
    if isinstance(pointee, ArrayType) and isinstance(pointer.pointee, ArrayType):
        if pointee.extent is None:  # the type was written without it
            pointee = replace(pointee, extent=pointer.pointee.extent)
        is_alike = element_bytes(pointee) == element_bytes(pointer.pointee)
        if is_alike and same_extents(state, extents(pointer.pointee), extents(pointee)):
            return replace(pointer, pointee=pointee)
    return _pointer_at(pointee, pointer.region, offset(state, pointer), pointer.within)


def as_bytes(state: State, pointer: Pointer) -> Pointer:
    """As `uintptr_t` sees it, which says nothing of what the memory holds."""
    return _pointer_at(DType.uint8, pointer.region, offset(state, pointer), pointer.within)


def same_extents(state: State, a: tuple[Expr, ...], b: tuple[Expr, ...]) -> bool:
    return len(a) == len(b) and all(map(state.algebra.equal, a, b))


def null_flag(state: State, key: Hashable, name: str) -> Var:
    """It is 0 unless the prover takes the case in which the parameter is null."""
    return state.null_flags.setdefault(key, Var(f"{name}_is_null", position=state.position))


def require_not_null(state: State, key: Hashable) -> None:
    """For a struct whose members are parameters, which a null pointer would not take away."""
    passed = state.passed[key]
    if state.null_flags.get(key) in state.not_null:
        return
    if key in state.decisions.nullable:
        state.require(folded(Op.EQ, null_flag(state, key, passed.name), ZERO), f"'{passed.name}' is not null")
    else:
        passed.is_reached_unchecked = True


def is_not_null(state: State, target: Target) -> Expr:
    if isinstance(target, Either):
        then, otherwise = is_not_null(state, target.then), is_not_null(state, target.otherwise)
        return then if then == otherwise else select(target.condition, then, otherwise)
    if target is not None and target.row is not None:
        state.assume("no entry of a table of pointers is null")
        return TRUE
    if target is not None and target.storage in (Storage.PARAMETER, Storage.COPY) and not target.is_member:
        return folded(Op.EQ, null_flag(state, target.root.key, target.name), ZERO)
    if target is not None and target.storage is Storage.HEAP:
        state.assume("allocation never fails")
    return FALSE if target is None else TRUE


def same_region(a: Target, b: Target) -> Expr:
    if isinstance(a, Either) and a != b:
        return select(a.condition, same_region(a.then, b), same_region(a.otherwise, b))
    if isinstance(b, Either) and a != b:
        return same_region(b, a)
    return TRUE if _roots(a) == _roots(b) else FALSE


def _roots(target: Target) -> Target:
    """Each reading of a table's entry counts as an array of its own."""
    return map_regions(target, lambda region: region.root if region.row is None else region)


def ahead(state: State, a: Pointer, b: Pointer) -> Expr:
    """What has the sign of `a - b`: the distance in arrays if both step through the same ones, or else in units."""
    if _roots(a.region) != _roots(b.region):
        raise InputError("pointers into different arrays cannot be subtracted or ordered")
    return build.sub(a.steps, b.steps) if a.base == b.base else build.sub(offset(state, a), offset(state, b))


def distance(state: State, a: Pointer, b: Pointer) -> Expr:
    """`a - b`."""
    gap = ahead(state, a, b)
    if isinstance(a.pointee, ArrayType) and a.base == b.base:
        return gap
    size, unit = element_bytes(a.pointee), unit_of(state, a.region)
    common = math.gcd(size, unit)
    divisor = build.mul(build.element_count(extents(a.pointee)), size // common)
    return build.floordiv(build.mul(gap, unit // common), divisor)


def plain_alignment(state: State, units: Expr, unit: int) -> int:
    """What the offset in bytes is a multiple of by its form, up to 8."""
    form = state.algebra.around(units) * unit
    return math.gcd(8, form.constant, *form.terms.values())


def in_pieces(state: State, units: Expr, unit: int, size: int) -> Expr:
    """An offset that is a multiple of `size` bytes, counted in those."""
    if unit % size == 0:
        return build.mul(units, unit // size)
    return as_expr(floor_quotient(state.algebra.around(units), size // unit))


def require_aligned(state: State, target: Target, units: Expr, alignment: int, *, by_type: CType | None = None) -> None:
    """`by_type` is the struct that asks for it, whose alignment a region that holds such structs has anyway."""
    for region in regions_of(target):
        if alignment > region.buffer.dtype.bytes and region.root.holding.content is not by_type:
            region.root.alignment = max(region.root.alignment, alignment)
    ratio = alignment // unit_of(state, target)
    if ratio > 1 and exact_quotient(state.algebra.around(units), ratio) is None:
        is_aligned = folded(Op.EQ, build.floormod(units, ratio), ZERO)
        state.require(is_aligned, f"the address is a multiple of {alignment}, as its type asks")


def is_plainly_aligned(condition: Expr, state: State) -> bool:
    """Whether this check from `require_aligned` holds by its form, as it often does once loops have closed forms."""
    match condition:
        case Apply(op=Op.EQ, operands=(Apply(op=Op.FLOORMOD, operands=(units, Const() as ratio)), Const(value=0))):
            return (
                units.dtype is DType.index and exact_quotient(state.algebra.around(units), int(ratio.value)) is not None
            )
    return False
