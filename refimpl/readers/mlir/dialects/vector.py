"""The vector dialect: making vectors and masks, and moving their lanes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod

from refimpl.errors import InputError
from refimpl.ir import Const, DType, Expr, Op, build, substitute
from refimpl.ir import vectors as lanes
from refimpl.readers.mlir.dialects.arith import elementwise
from refimpl.readers.mlir.dialects.table import handles
from refimpl.readers.mlir.dialects.tensor import evaluated, inserted, joined, picked, within
from refimpl.readers.mlir.model.arrays import Array, computed, filled
from refimpl.readers.mlir.model.memrefs import Point, Slice, any_point, constants, digits
from refimpl.readers.mlir.model.reader import Reader, Results, label
from refimpl.readers.mlir.model.scalars import choose, folded, on_floats, signed
from refimpl.readers.mlir.syntax.nodes import Name, Operation

_MASKABLE = ("transfer_read", "transfer_write", "gather", "reduction", "multi_reduction", "contract", "outerproduct")


def as_array(reader: Reader, name: Name) -> Array:
    return filled((), value) if isinstance(value := reader.values[name], Expr) else reader.array(name)


def _numbers(shape: Point) -> list[int]:
    return [int(extent.value) for extent in shape if isinstance(extent, Const)]


@handles("vector.broadcast")
def _broadcast(reader: Reader, operation: Operation) -> Results:
    source, shape = as_array(reader, *operation.operands), constants(operation.type.shape)
    added = len(shape) - len(source.shape)
    if any(old not in (new, Const(1)) for old, new in zip(source.shape, shape[added:], strict=True)):
        raise InputError(f"this cannot be broadcast to {operation.type.text}")
    stretched = [extent == Const(1) for extent in source.shape]
    return source.mapped(
        shape, lambda point: tuple(Const(0) if one else point[added + n] for n, one in enumerate(stretched))
    )


@handles("vector.step")
def _step(reader: Reader, operation: Operation) -> Results:
    return computed(constants(operation.type.shape), lambda point: build.cast(point[0], operation.type.dtype))


@handles("vector.create_mask", "vector.constant_mask")
def _create_mask(reader: Reader, operation: Operation) -> Results:
    ends = reader.point(operation.operands) or constants(operation.get("mask_dim_sizes"))
    return computed(
        constants(operation.type.shape),
        lambda point: build.all_of(folded(Op.LT, *pair) for pair in zip(point or (Const(0),), ends, strict=True)),
    )


@handles("vector.mask")
def _mask(reader: Reader, operation: Operation) -> Results:
    (mask, *passthru), (region,) = map(reader.array, operation.operands), operation.regions
    for masked in region.operations[:-1]:
        if masked.name.removeprefix("vector.") not in _MASKABLE or len(region.operations) > 2:
            raise InputError(f"{masked.name} is not supported under vector.mask")
        reader.masks[masked] = mask
    results = reader.evaluate(region)
    if not passthru:
        return results
    result = reader.array(*region.operations[-1].operands)
    if any(masked.name != "vector.gather" for masked in region.operations[:-1]):
        raise InputError(f"a passthru value is not supported for {region.operations[0].name}")
    return computed(result.shape, lambda point: choose(mask.at(point), result.at(point), passthru[0].at(point)))


@handles("vector.fma")
def _fma(reader: Reader, operation: Operation) -> Results:
    return elementwise(reader, operation, on_floats(Op.FMA))


def _position(reader: Reader, operation: Operation, operands: Sequence[Name], array: Array) -> Slice | None:
    """None for the position -1, which gives poison."""
    if operation.name.endswith("element"):
        point = tuple(build.cast(signed(reader.scalar(name)), DType.index) for name in operands)
    elif -1 in (numbers := operation.get("static_position")):
        return None
    else:
        point = reader.mixed(numbers, operands)
    rank, rest = len(array.shape), array.shape[len(point) :]
    point = evaluated(reader, within(reader, label(operation), array.shape, point))
    sizes = (Const(1),) * len(point) + rest
    return Slice(point + (Const(0),) * len(rest), sizes, (Const(1),) * rank, tuple(range(len(point), rank)))


@handles("vector.extract", "vector.extractelement")
def _extract(reader: Reader, operation: Operation) -> Results:
    array = reader.array(operation.operands[0])
    if (part := _position(reader, operation, operation.operands[1:], array)) is None:
        result = reader.undefined(array.shape[len(operation.get("static_position")) :], array.dtype)
    else:
        result = array.mapped(part.shape, part.outer)
    return result if result.shape else result.at(())


def _with_part(reader: Reader, operation: Operation, source: Array, target: Array, part: Slice) -> Array:
    """Masks and subscripts stay formulas, which the prover can reason about."""
    if target.home or target.dtype not in (DType.bool, DType.index):
        return inserted(reader, operation, source, target, part)

    def at(point: Point) -> Expr:
        inner = tuple(map(build.sub, point, part.offsets))
        tests = (
            t
            for index, size in zip(inner, part.sizes, strict=True)
            for t in (folded(Op.GE, index, 0), folded(Op.LT, index, size))
        )
        return choose(build.all_of(tests), source.at(tuple(inner[n] for n in part.kept)), target.at(point), lazy=True)

    return Array(target.shape, target.dtype, at)


@handles("vector.insert", "vector.insertelement")
def _insert(reader: Reader, operation: Operation) -> Results:
    source, target = as_array(reader, operation.operands[0]), reader.array(operation.operands[1])
    if (part := _position(reader, operation, operation.operands[2:], target)) is None:
        return reader.undefined(target.shape, target.dtype)
    return _with_part(reader, operation, source, target, part)


def _strided_slice(operation: Operation, array: Array, sizes: Point, dropped: int = 0) -> Slice:
    offsets, rank = constants(operation.get("offsets")), len(array.shape)
    if set(operation.get("strides")) - {1}:
        raise InputError(f"the strides of {operation.name} must be 1")
    offsets += (Const(0),) * (rank - len(offsets))
    if not all(
        0 <= a <= a + n <= whole for a, n, whole in zip(*map(_numbers, (offsets, sizes, array.shape)), strict=True)
    ):
        raise InputError(f"the slice of {operation.name} does not lie within its vector")
    return Slice(offsets, sizes, (Const(1),) * rank, tuple(range(dropped, rank)))


@handles("vector.extract_strided_slice")
def _extract_slice(reader: Reader, operation: Operation) -> Results:
    array, sizes = reader.array(*operation.operands), constants(operation.get("sizes"))
    part = _strided_slice(operation, array, sizes + array.shape[len(sizes) :])
    return array.mapped(part.shape, part.outer)


@handles("vector.insert_strided_slice")
def _insert_slice(reader: Reader, operation: Operation) -> Results:
    source, target = map(reader.array, operation.operands)
    dropped = len(target.shape) - len(source.shape)
    part = _strided_slice(operation, target, (Const(1),) * dropped + source.shape, dropped)
    return _with_part(reader, operation, source, target, part)


@handles("vector.transpose")
def _transpose(reader: Reader, operation: Operation) -> Results:
    array, order = reader.array(*operation.operands), operation.get("permutation")
    places = [order.index(n) for n in range(len(array.shape))]
    return array.mapped(tuple(array.shape[n] for n in order), lambda point: tuple(point[n] for n in places))


@handles("vector.shape_cast")
def _shape_cast(reader: Reader, operation: Operation) -> Results:
    array, shape = reader.array(*operation.operands), constants(operation.type.shape)
    if build.element_count(shape) != build.element_count(array.shape):
        raise InputError("vector.shape_cast must keep the number of elements")
    old, new = ([n for n, extent in enumerate(extents) if extent != Const(1)] for extents in (array.shape, shape))
    if [array.shape[n] for n in old] != [shape[n] for n in new]:
        return array.mapped(shape, lambda point: digits(build.flat_index(point, shape), array.shape))
    moved = dict(zip(old, new, strict=True))
    return array.mapped(
        shape, lambda point: tuple(point[moved[n]] if n in moved else Const(0) for n in range(len(array.shape)))
    )


@handles("vector.bitcast")
def _bitcast(reader: Reader, operation: Operation) -> Results:
    array, dtype = reader.array(*operation.operands), operation.type.dtype

    def at(point: Point) -> Expr:
        outer = any_point(point[:-1])  # the point itself may hold the lane of a later bitcast
        row = array.at((*outer, build.cast(lanes.LANE, DType.index))[: len(point)])
        regrouped = lanes.reinterpret(lanes.Value(row, (_numbers(array.shape) or [1])[-1]), dtype)
        value = lanes.at_lane(regrouped.expr, build.cast(point[-1] if point else Const(0), lanes.LANE.dtype))
        return substitute(value, dict(zip(outer, point, strict=False)))

    return computed(constants(operation.type.shape), at)


@handles("vector.shuffle")
def _shuffle(reader: Reader, operation: Operation) -> Results:
    halves = [reader.array(name) for name in operation.operands]
    a, b = (half if half.shape else half.mapped((Const(1),), lambda _: ()) for half in halves)
    both, picks = joined(a, b, 0), operation.get("mask")
    if not all(-1 <= pick < _numbers(both.shape)[0] for pick in picks):
        raise InputError("vector.shuffle picks a lane that its operands lack")

    def at(point: Point) -> Expr:
        value = both.at((picked(point[0], constants([max(pick, 0) for pick in picks])), *point[1:]))
        for lane in (lane for lane, pick in enumerate(picks) if pick < 0):
            value = choose(folded(Op.EQ, point[0], lane), reader.poison(a.dtype), value, lazy=True)
        return value

    return Array((Const(len(picks)), *a.shape[1:]), a.dtype, at)


@handles("vector.interleave")
def _interleave(reader: Reader, operation: Operation) -> Results:
    a, b = map(reader.array, operation.operands)

    def at(point: Point) -> Expr:
        place = (*point[:-1], build.floordiv(point[-1], 2))[: len(a.shape)]
        return choose(folded(Op.EQ, build.floormod(point[-1], 2), 0), a.at(place), b.at(place), lazy=True)

    return Array((*a.shape[:-1], build.mul((a.shape or (Const(1),))[-1], 2)), a.dtype, at)


@handles("vector.deinterleave")
def _deinterleave(reader: Reader, operation: Operation) -> Results:
    array = reader.array(*operation.operands)

    def half(first: int) -> Array:
        shape = (*array.shape[:-1], build.floordiv(array.shape[-1], 2))
        return array.mapped(shape, lambda point: (*point[:-1], build.add(build.mul(point[-1], 2), first)))

    return [half(0), half(1)]


@handles("vector.to_elements")
def _to_elements(reader: Reader, operation: Operation) -> Results:
    array = reader.array(*operation.operands)
    lanes.checked_lanes(prod(_numbers(array.shape)))
    return [array.at(constants(point)) for point in product(*map(range, _numbers(array.shape)))]
