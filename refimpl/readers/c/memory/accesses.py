"""Loading and storing a number, also where the buffer holds its bytes as elements of another type."""

from __future__ import annotations

from refimpl.errors import InputError
from refimpl.ir import Apply, Block, Buffer, Const, DType, Expr, If, Load, Op, Select, Stmt, Store, build
from refimpl.readers.c.memory import pointers
from refimpl.readers.c.memory.regions import hold_in_pieces, note_access, unit_of
from refimpl.readers.c.model.algebra import as_expr, floor_quotient
from refimpl.readers.c.model.arithmetic import bytes_of, convert, folded, joined, negation, reinterpret
from refimpl.readers.c.model.decisions import Revised
from refimpl.readers.c.model.state import State
from refimpl.readers.c.model.values import (
    ZERO,
    Either,
    Element,
    Evidence,
    Region,
    Storage,
    Target,
    regions_of,
)
from refimpl.readers.c.syntax.types import describe, unsigned
from refimpl.simplifier.linear import separate


def load(state: State, place: Element, *, as_bytes: bool = False) -> Expr:
    """With `as_bytes`, as for `memcpy`, the access says nothing of the type that the memory holds."""
    dtype, position = _prepare(state, place, as_bytes), state.position

    def read(target: Target) -> Expr:
        if isinstance(target, Either):
            state.has_chosen_regions = True
            return Select(target.condition, read(target.then), read(target.otherwise), position=position)
        row = (target.row,) if target and target.row is not None else ()
        if target is None or _is_direct(target, dtype):
            buffer, indices = _locate(state, target, place)
            return reinterpret(Load(buffer, (*row, *indices), position=position), dtype, position)
        size, pieces = _pieces(state, target, place)
        words = ((Load(target.buffer, (*row, index), position=position), byte) for index, byte in pieces)
        return joined(((k * size, bytes_of(word, byte, size)) for k, (word, byte) in enumerate(words)), dtype)

    return read(place.region)


def store(state: State, place: Element, value: Expr, *, as_bytes: bool = False) -> None:
    dtype, position = _prepare(state, place, as_bytes), state.position
    for region in regions_of(place.region):
        if region.root.buffer.data is not None:
            raise InputError(f"the const array '{region.name}' is written")
        if region.row is not None:
            raise InputError("writing through a table of pointers is not supported")
        if region.storage is Storage.COPY and state.passed[region.root.key].copy:
            state.decisions.move_to_memory(region.root.key)
            raise Revised
        if region.root in state.constants:
            is_other = negation(pointers.same_region(place.region, region))
            state.require(is_other, f"the const variable '{region.name}' is not written")
    value = state.temporaries.piece(value)
    if not all(_is_direct(region, dtype) for region in regions_of(place.region)):
        settled, value = state.settle("address", place), state.named("value", value)
        assert isinstance(settled, Element)
        place = settled

    def write(target: Target) -> Stmt:
        if isinstance(target, Either):
            return If(target.condition, write(target.then), write(target.otherwise), position=position)
        if target is None or _is_direct(target, dtype):
            buffer, indices = _locate(state, target, place)
            return Store(buffer, indices, reinterpret(value, buffer.dtype, position), position=position)
        size, pieces = _pieces(state, target, place)
        parts = (state.temporaries.piece(bytes_of(value, Const(k * size), size)) for k in range(len(pieces)))
        return Block(tuple(_store_piece(state, target, *at, part) for at, part in zip(pieces, parts, strict=True)))

    state.emit(write(place.region))


def with_bytes(old: Expr, mask: Expr, new: Expr) -> Expr:
    """`old`, with the bits under `mask` taken from `new`."""
    kept = folded(Op.AND, reinterpret(old, mask.dtype), folded(Op.NOT, mask))
    return reinterpret(folded(Op.OR, kept, folded(Op.AND, reinterpret(new, mask.dtype), mask)), old.dtype)


def _prepare(state: State, place: Element, as_bytes: bool) -> DType:
    dtype = place.type
    if not isinstance(dtype, DType):
        raise InputError(f"memory that holds {describe(dtype)} is not supported")
    for region in regions_of(place.region):
        if region.root.key in state.rows:
            raise InputError(f"the table of pointers '{region.name}' can only be read, and only as pointers")
        if not region.root.alive:
            raise InputError(f"'{region.name}' is used after the end of its block")
        if region.storage is Storage.COPY and state.passed[region.root.key].copy:
            pointers.require_not_null(state, region.root.key)
        if (dtype is DType.bool) != (region.buffer.dtype is DType.bool):
            state.assume("a byte that is taken as a bool is 0 or 1")
        if not as_bytes:
            note_access(state, region, dtype, place.within)
            _note_punning(state, region.root, place)
    unit, alignment = unit_of(state, place.region, dtype.bytes), min(place.alignment, dtype.bytes)
    if alignment > unit:
        units = pointers.checked_offset(state, place)
        pointers.require_aligned(state, place.region, units, alignment, by_type=place.within)
    return dtype


def _note_punning(state: State, region: Region, place: Element) -> None:
    content, dtype = region.holding.content, place.type
    if isinstance(dtype, DType) and place.within is None and dtype.bytes > 1 and content is not dtype:
        is_alike = isinstance(content, DType) and content.is_integer and dtype.is_integer and content.bits == dtype.bits
        if not is_alike and (region.holding.evidence is Evidence.FIXED or region.storage is not Storage.PARAMETER):
            state.assume("memory that is used at several types keeps its bytes, as with -fno-strict-aliasing")


def _is_direct(region: Region, dtype: DType) -> bool:
    return dtype.bytes == region.buffer.dtype.bytes == region.root.holding.unit


def _pieces(state: State, region: Region, place: Element) -> tuple[int, list[tuple[Expr, Expr]]]:
    """The size of the pieces that the access is made of, and for each its element and its first byte in that."""
    assert isinstance(place.type, DType)
    unit, word = region.root.holding.unit, region.buffer.dtype.bytes
    units = pointers.checked_offset(state, place)
    size = min(place.type.bytes, word, max(pointers.plain_alignment(state, units, unit), place.alignment))
    if size < word:
        hold_in_pieces(state, region, size)
    first, ratio = pointers.in_pieces(state, units, unit, size), word // size
    numbers = [build.add(first, k) for k in range(place.type.bytes // size)]
    if ratio == 1:
        return size, [(number, ZERO) for number in numbers]
    forms = [state.algebra.around(number) for number in numbers]
    bytes_in = (build.mul(build.floormod(as_expr(separate(form, ratio)[1]), ratio), size) for form in forms)
    return size, [(as_expr(floor_quotient(form, ratio)), byte) for form, byte in zip(forms, bytes_in, strict=True)]


def _store_piece(state: State, region: Region, index: Expr, byte: Expr, piece: Expr) -> Stmt:
    buffer, position = region.buffer, state.position
    if piece.dtype.bytes == buffer.dtype.bytes:
        return Store(buffer, (index,), reinterpret(piece, buffer.dtype), position=position)
    if region.root.serial < state.shared_before:
        raise InputError(f"writing a part of an element of '{region.name}' in a parallel loop is not supported")
    whole = unsigned(buffer.dtype.bytes)
    shift = convert(build.mul(byte, 8), whole)
    mask, moved = (folded(Op.SHL, bits, shift) for bits in (Const(piece.dtype.max, whole), convert(piece, whole)))
    merged = with_bytes(Load(buffer, (index,), position=position), mask, moved)
    return Store(buffer, (index,), merged, position=position)


def _locate(state: State, region: Region | None, place: Element) -> tuple[Buffer, tuple[Expr, ...]]:
    if region is None:
        assert isinstance(place.type, DType)
        return state.allocate("NULL", place.type, (ZERO,)), (ZERO,)  # so that the access is out of bounds
    buffer = region.buffer
    if (
        region.row is None
        and place.base == ZERO
        and place.subscripts
        and pointers.same_extents(state, place.extents, (buffer.shape or ())[1:])
    ):
        return buffer, tuple(map(_as_written, place.subscripts))
    return buffer, (_as_written(pointers.checked_offset(state, place)),)


def _as_written(index: Expr) -> Expr:
    """A subscript in the source's own type."""
    if isinstance(index, Apply) and index.op is Op.CAST and index.operands[0].dtype.is_integer:
        return index.operands[0]
    return index
