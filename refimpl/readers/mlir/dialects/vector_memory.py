"""The vector dialect: transfers, loads and stores. A lane that is masked off touches no memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from refimpl.errors import InputError
from refimpl.ir import Const, DType, Expr, Op, build
from refimpl.readers.mlir.dialects import memref
from refimpl.readers.mlir.dialects.table import handles
from refimpl.readers.mlir.dialects.tensor import within
from refimpl.readers.mlir.model.arrays import Array, Value
from refimpl.readers.mlir.model.maps import dimensions
from refimpl.readers.mlir.model.memrefs import MemRef, Point, constants, digits
from refimpl.readers.mlir.model.reader import Reader, Results, label
from refimpl.readers.mlir.model.scalars import choose, folded, signed
from refimpl.readers.mlir.syntax.nodes import Name, Operation, Strides


def _masks(
    reader: Reader, operation: Operation, operands: Sequence[Name], shape: Point
) -> Callable[[Point], list[Expr]]:
    masks = [*map(reader.array, operands), *filter(None, [reader.masks.get(operation)])]
    for mask in masks:
        if mask.dtype is not DType.bool or mask.shape not in (shape, shape or (Const(1),)):
            raise InputError(f"the mask of this {operation.name} does not have the shape of what it masks")
    return lambda lane: [mask.at(lane or (Const(0),) * len(mask.shape)) for mask in masks]


def _check_not_bits(memory: Array | MemRef, shape: Point) -> None:
    if isinstance(memory, MemRef) and memory.dtype is DType.bool and shape[-1:] not in ((), (Const(1),)):
        raise InputError("a vector in a memref of i1 is not supported: LLVM packs its lanes as bits, and not as bytes")


def _read(
    reader: Reader,
    name: str,
    source: Array | MemRef,
    shape: Point,
    lane_of: Callable[[Point], tuple[Expr, Point]],
    other: Callable[[Point], Expr],
) -> Array:
    """`lane_of` says whether a lane is read, and where."""
    _check_not_bits(source, shape)
    home = reader.scratch(name, source.dtype, shape)
    with reader.over(shape) as lane:
        is_on, place = lane_of(lane)
        if isinstance(source, Array) and not source.home:  # it may ignore a subscript, whose check would be lost
            for index in within(reader, name, source.shape, place):
                reader.let("subscript", choose(is_on, index, Const(0), lazy=True))
        reader.write(home.view, lane, choose(is_on, reader.element(source, place), other(lane), lazy=True))
    return reader.stored(home)


def _write(
    reader: Reader,
    operation: Operation,
    name: Name,
    shape: Point,
    lane_of: Callable[[Point], tuple[Expr, Point]],
    value: Callable[[Point], Expr],
) -> Results:
    _check_not_bits(target := reader.shaped(name), shape)
    home = reader.updating(operation, label(operation), target) if isinstance(target, Array) else None
    with reader.over(shape) as lane:
        is_on, place = lane_of(lane)
        if is_on != build.TRUE:
            reader.guard(is_on)
        reader.write(home.view if home else reader.memref(name), place, value(lane))
    return reader.stored(home) if home else None


class _Transfer:
    """Its lanes are taken in the order of the memory's dimensions, as its mask is, and without those broadcast."""

    def __init__(
        self, reader: Reader, operation: Operation, extents: Point, shape: Point, indices: list[Name], mask: list[Name]
    ) -> None:
        affine, rank = operation.get("permutation_map", None), len(extents)
        self.axes: list[int | None] = dimensions(affine) if affine else [*range(rank - len(shape), rank)]
        self.moved = sorted({axis for axis in self.axes if axis is not None})
        if (
            len(self.axes) != len(shape)
            or len(self.moved) != len(shape) - self.axes.count(None)
            or len(shape) > rank + self.axes.count(None)
        ):
            raise InputError(f"the map of this {operation.name} does not fit its vector")
        promised = operation.get("in_bounds", [False] * len(shape))
        self.guarded = [axis for axis, is_in in zip(self.axes, promised, strict=True) if axis is not None and not is_in]
        self.extents, self.start = extents, reader.point(indices)
        self.shape = tuple(shape[self.axes.index(axis)] for axis in self.moved)
        self.masks = _masks(reader, operation, mask, self.shape)

    def lane_of(self, lane: Point) -> tuple[Expr, Point]:
        steps = dict(zip(self.moved, lane, strict=True))
        place = tuple(build.add(index, steps.get(axis, 0)) for axis, index in enumerate(self.start))
        inside = [folded(Op.LT, place[axis], self.extents[axis]) for axis in self.guarded]
        return build.all_of([*inside, *self.masks(lane)]), place


@handles("vector.transfer_read")
def _transfer_read(reader: Reader, operation: Operation) -> Results:
    (name,), indices, (padding,), mask = operation.segments
    source, shape = reader.shaped(name), constants(operation.type.shape)
    transfer = _Transfer(reader, operation, source.shape, shape, indices, mask)
    read = _read(reader, label(operation), source, transfer.shape, transfer.lane_of, lambda _: reader.scalar(padding))
    places = [transfer.axes.index(axis) for axis in transfer.moved]
    return (
        read if places == list(range(len(shape))) else read.mapped(shape, lambda point: tuple(point[n] for n in places))
    )


@handles("vector.transfer_write")
def _transfer_write(reader: Reader, operation: Operation) -> Results:
    (value,), (name,), indices, mask = operation.segments
    vector = reader.array(value)
    transfer = _Transfer(reader, operation, reader.shaped(name).shape, vector.shape, indices, mask)
    places = [transfer.moved.index(axis if axis is not None else -1) for axis in transfer.axes]
    return _write(
        reader,
        operation,
        name,
        transfer.shape,
        transfer.lane_of,
        lambda lane: vector.at(tuple(lane[n] for n in places)),
    )


def _contiguous(start: Point, masks: Callable[[Point], list[Expr]]) -> Callable[[Point], tuple[Expr, Point]]:
    def lane_of(lane: Point) -> tuple[Expr, Point]:
        steps = (Const(0),) * (len(start) - len(lane)) + lane[max(len(lane) - len(start), 0) :]
        return build.all_of(masks(lane)), tuple(map(build.add, start, steps))

    return lane_of


def _check_adjacent(reader: Reader, operation: Operation, name: Name) -> None:
    """The compiled code takes the lanes from adjacent elements, whatever the memref's last stride is."""
    layout, view = dict(operation.stated)[name].layout, reader.memref(name)
    strides = layout.strides[-1:] if isinstance(layout, Strides) else None
    if strides == (None,) and view.geometry:
        reader.require_shape(view.geometry[1][-1:], (Const(1),), f"the last stride of {name.text} is 1")
    elif layout is not None and strides not in ((), (1,)):
        raise InputError(f"{operation.name} is supported only on a memref whose last stride is 1")


def _holds_vectors(reader: Reader, name: Name) -> bool:
    return isinstance(view := reader.values[name], MemRef) and view.lanes > 0


def load(reader: Reader, operation: Operation, name: Name, start: Point, masked: Sequence[Name] = ()) -> Value:
    """`masked` is a mask, and the values of the lanes that it turns off."""
    if _holds_vectors(reader, name) and not masked:
        return memref.load(reader, operation, name, start)
    source, shape = reader.memref(name), constants(operation.type.shape)
    _check_adjacent(reader, operation, name)
    other = reader.array(masked[1]).at if masked else lambda _: Const(0, source.dtype)
    return _read(
        reader, label(operation), source, shape, _contiguous(start, _masks(reader, operation, masked[:1], shape)), other
    )


def store(
    reader: Reader, operation: Operation, value: Name, name: Name, start: Point, mask: Sequence[Name] = ()
) -> None:
    if _holds_vectors(reader, name) and not mask:
        memref.store(reader, operation, value, name, start)
    else:
        _check_adjacent(reader, operation, name)
        vector = reader.array(value)
        _write(
            reader,
            operation,
            name,
            vector.shape,
            _contiguous(start, _masks(reader, operation, mask, vector.shape)),
            vector.at,
        )


@handles("vector.load", "vector.maskedload")
def _load(reader: Reader, operation: Operation) -> Results:
    name, *rest = operation.operands
    count = len(rest) - 2 * ("masked" in operation.name)
    return load(reader, operation, name, reader.point(rest[:count]), rest[count:])


@handles("vector.store")
def _store(reader: Reader, operation: Operation) -> Results:
    value, name, *indices = operation.operands
    store(reader, operation, value, name, reader.point(indices))
    return None


@handles("vector.maskedstore")
def _masked_store(reader: Reader, operation: Operation) -> Results:
    name, *indices, mask, value = operation.operands
    store(reader, operation, value, name, reader.point(indices), [mask])
    return None


def _scattered(reader: Reader, operation: Operation) -> Callable[[Point], tuple[Expr, Point]]:
    """The offsets count elements from the given one, and may run past the end of its row."""
    name, *indices, offsets, mask, _ = operation.operands
    shape, steps = reader.shaped(name).shape, reader.array(offsets)
    if isinstance(view := reader.values[name], MemRef) and len(shape) > 1 and (view.place or not view.geometry):
        raise InputError(f"{operation.name} on a view of several dimensions is not supported")
    first, masks = build.flat_index(reader.point(indices), shape), _masks(reader, operation, [mask], steps.shape)

    def lane_of(lane: Point) -> tuple[Expr, Point]:
        number = build.add(first, build.cast(signed(steps.at(lane)), DType.index))
        return build.all_of(masks(lane)), digits(number, shape)

    return lane_of


@handles("vector.gather")
def _gather(reader: Reader, operation: Operation) -> Results:
    source, passthru = reader.shaped(operation.operands[0]), reader.array(operation.operands[-1])
    return _read(reader, label(operation), source, passthru.shape, _scattered(reader, operation), passthru.at)


@handles("vector.scatter")
def _scatter(reader: Reader, operation: Operation) -> Results:
    value = reader.array(operation.operands[-1])
    reader.assume("where lanes of vector.scatter share a cell, the last is kept, as in LLVM")
    return _write(reader, operation, operation.operands[0], value.shape, _scattered(reader, operation), value.at)
