"""The tensor dialect, with pack and unpack, which later moved to linalg."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from refimpl.errors import InputError
from refimpl.ir import Buffer, Const, Expr, Op, build
from refimpl.readers.mlir.dialects.table import check_attributes, check_type, handles
from refimpl.readers.mlir.model.arrays import Array, computed, filled
from refimpl.readers.mlir.model.memrefs import Point, Slice, constants
from refimpl.readers.mlir.model.reader import Reader, Results, label
from refimpl.readers.mlir.model.scalars import choose, folded
from refimpl.readers.mlir.model.shapes import refined, reshaped, slice_of
from refimpl.readers.mlir.syntax.nodes import Name, Operation, Region
from refimpl.views import checked


def within(reader: Reader, name: str, shape: Point, point: Point) -> Point:
    bounds = Buffer(name, point[0].dtype, shape) if point else None
    return tuple(checked(index, bounds, n, reader.position) for n, index in enumerate(point) if bounds)


def _new_shape(reader: Reader, operation: Operation, operands: Sequence[Name]) -> Point:
    shape = reader.mixed(operation.type.shape, operands)
    _require_not_negative(reader, shape, f"no extent of {operation.name} is negative")
    return shape


def _require_not_negative(reader: Reader, values: Point, message: str) -> None:
    reader.require(build.all_of(folded(Op.GE, value, 0) for value in values), message)


@handles("tensor.empty")
def _empty(reader: Reader, operation: Operation) -> Results:
    return reader.undefined(_new_shape(reader, operation, operation.operands), operation.type.dtype)


@handles("tensor.splat", "vector.splat")
def _splat(reader: Reader, operation: Operation) -> Results:
    return filled(_new_shape(reader, operation, operation.operands[1:]), reader.scalar(operation.operands[0]))


@handles("tensor.from_elements", "vector.from_elements")
def _from_elements(reader: Reader, operation: Operation) -> Results:
    shape, values = constants(operation.type.shape), [reader.scalar(name) for name in operation.operands]
    if build.element_count(shape) != Const(len(values)):
        raise InputError(f"{len(values)} elements do not fill {operation.type.text}")
    return Array(shape, operation.type.dtype, lambda point: picked(build.flat_index(point, shape), values))


def picked(number: Expr, values: Sequence[Expr], first: int = 0) -> Expr:
    """`values[number - first]`."""
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    low, high = picked(number, values[:half], first), picked(number, values[half:], first + half)
    return choose(folded(Op.LT, number, first + half), low, high, lazy=True)


@handles("tensor.extract")
def _extract(reader: Reader, operation: Operation) -> Results:
    source, *indices = operation.operands
    array, point = reader.array(source), reader.point(indices)
    if array.home:
        return reader.element(array, point)
    return reader.element(array, evaluated(reader, within(reader, label(source), array.shape, point)))


def evaluated(reader: Reader, point: Point) -> Point:
    """An array that is no load may ignore a subscript, whose check would then be lost."""
    return tuple(index if isinstance(index, Const) else reader.let("subscript", index) for index in point)


@handles("tensor.insert")
def _insert(reader: Reader, operation: Operation) -> Results:
    value, target, *indices = operation.operands
    home = reader.updating(operation, label(operation), reader.array(target))
    reader.write(home.view, reader.point(indices), reader.scalar(value))
    return reader.stored(home)


def sliced(reader: Reader, name: str, array: Array, part: Slice) -> Array:
    if array.home:
        return reader.kept(array.home.sliced(name, part))
    ends = [part.outer(tuple(Const(0) for _ in part.kept)), part.outer(tuple(build.sub(n, 1) for n in part.shape))]
    fits = build.all_of(
        test
        for end in ends
        for index, extent in zip(end, array.shape, strict=True)
        for test in (folded(Op.GE, index, 0), folded(Op.LT, index, extent))
    )
    has_elements = build.all_of(folded(Op.GT, extent, 0) for extent in part.shape)
    reader.require(choose(has_elements, fits, build.TRUE), f"the slice '{name}' lies within its source")
    return array.mapped(part.shape, part.outer)


@handles("tensor.extract_slice")
def _extract_slice(reader: Reader, operation: Operation) -> Results:
    part = slice_of(reader, operation, operation.type)
    return sliced(reader, label(operation), reader.array(operation.operands[0]), part)


def inserted(reader: Reader, operation: Operation, source: Array, target: Array, part: Slice) -> Array:
    name = label(operation)
    reader.require_shape(source.shape, part.shape, f"the source of {operation.name} has the shape of the slice")
    if target.home and source.home and source.home.is_at(target.home.sliced(name, part)):
        reader.spoiling.update(source.home.spoiled_by(), target.home.spoiled_by((part,)))
        return reader.stored(target.home)
    if target.home and source.reads(target.home.view.storage):
        source = reader.snapshot(name, source)
    home = reader.updating(operation, name, target, (part,))
    reader.copy(source, home.sliced(name, part).view)
    return reader.stored(home)


@handles("tensor.insert_slice")
def _insert_slice(reader: Reader, operation: Operation) -> Results:
    source, target = map(reader.array, operation.operands[:2])
    return inserted(reader, operation, source, target, slice_of(reader, operation, operation.stated[0][1]))


def insert_in_parallel(reader: Reader, operations: Sequence[Operation], shared: Sequence[Name]) -> None:
    """The end of an iteration of scf.forall. What it wrote in place must be just what it inserts there."""
    homes = {name: home for name in shared if (home := reader.array(name).home)}
    parts: dict[Name, list[Slice]] = {name: [] for name in shared}
    copies = []
    for operation in operations:
        with reader.at(operation.line):
            if operation.name != "tensor.parallel_insert_slice" or (target := operation.operands[1]) not in homes:
                raise InputError(f"this {operation.name} is not supported in scf.forall.in_parallel")
            for name, kind in operation.stated:
                check_type(name, reader.values[name], kind)
            source, part = reader.array(operation.operands[0]), slice_of(reader, operation, operation.stated[0][1])
            check_attributes(operation.name, operation.attributes, operation.consulted)
            reader.require_shape(source.shape, part.shape, f"the source of {operation.name} has the shape of the slice")
            place = homes[target].sliced(label(target), part)
            if source.home and source.home.is_at(place) and not parts[target]:
                reader.spoiling.update(source.home.spoiled_by())
            elif source.reads(*(home.view.storage for home in homes.values())):
                copies.append((operation, reader.snapshot(label(target), source), place))
            else:
                copies.append((operation, source, place))
            parts[target].append(part)
    for name, home in homes.items():
        reader.spoiling.update(home.spoiled_by(tuple(parts[name][:1]) or None))
    for operation, source, place in copies:
        with reader.at(operation.line):
            reader.copy(source, place.view)


@handles("tensor.cast")
def _cast(reader: Reader, operation: Operation) -> Results:
    array = reader.array(*operation.operands)
    return replace(array, shape=refined(reader, array.shape, operation.type, "the source of tensor.cast"))


@handles("tensor.collapse_shape", "tensor.expand_shape")
def _reshape(reader: Reader, operation: Operation) -> Results:
    array = reader.array(operation.operands[0])
    return array.mapped(*reshaped(reader, operation, array.shape))


def _generated(reader: Reader, operation: Operation, shape: Point, skipped: Array | None = None) -> Array:
    """The region's value at each point, but where `skipped` is true."""
    region: Region = operation.regions[0]
    (result,) = region.operations[-1].operands
    if all(inner.name == "arith.constant" for inner in region.operations[:-1]) and result not in region.arguments:
        reader.run(region, shape)
        return filled(shape, reader.scalar(result))
    home = reader.scratch(label(operation), operation.type.dtype, shape)
    with reader.over(shape) as point:
        if skipped:
            reader.guard(folded(Op.NOT, skipped.at(point)))
        reader.run(region, point)
        reader.write(home.view, point, reader.scalar(result))
    return reader.stored(home)


@handles("tensor.generate")
def _generate(reader: Reader, operation: Operation) -> Results:
    return _generated(reader, operation, _new_shape(reader, operation, operation.operands))


@handles("tensor.pad")
def _pad(reader: Reader, operation: Operation) -> Results:
    (source,), *amounts = operation.segments
    array, (low, high) = (
        reader.array(source),
        map(reader.mixed, map(operation.get, ("static_low", "static_high")), amounts),
    )
    _require_not_negative(reader, low + high, "no padding is negative")
    padded = tuple(build.add(build.add(a, n), b) for a, n, b in zip(low, array.shape, high, strict=True))
    shape = refined(reader, padded, operation.type, "the result of tensor.pad")

    def shifted(point: Point) -> Point:
        return tuple(map(build.sub, point, low))

    def is_inside(point: Point) -> Expr:
        rows = list(zip(shifted(point), array.shape, low, high, strict=True))
        after = [folded(Op.GE, index, 0) for index, _, amount, _ in rows if amount != Const(0)]
        return build.all_of(after + [folded(Op.LT, index, n) for index, n, _, amount in rows if amount != Const(0)])

    border = _generated(reader, operation, shape, computed(shape, is_inside))
    return computed(
        shape, lambda point: choose(is_inside(point), array.at(shifted(point)), border.at(point), lazy=True)
    )


@handles("tensor.concat")
def _concat(reader: Reader, operation: Operation) -> Results:
    axis, (first, *others) = operation.get("dim"), map(reader.array, operation.operands)
    for other in others:
        rest = [shape[:axis] + shape[axis + 1 :] for shape in (first.shape, other.shape)]
        reader.require_shape(rest[0], rest[1], "the operands of tensor.concat differ in one dimension alone")
        first = joined(first, other, axis)
    return replace(first, shape=refined(reader, first.shape, operation.type, "the result of tensor.concat"))


def joined(a: Array, b: Array, axis: int) -> Array:
    def along(point: Point, index: Expr) -> Point:
        return (*point[:axis], index, *point[axis + 1 :])

    def at(point: Point) -> Expr:
        later = b.at(along(point, build.sub(point[axis], a.shape[axis])))
        return choose(folded(Op.LT, point[axis], a.shape[axis]), a.at(point), later, lazy=True)

    return Array(along(a.shape, build.add(a.shape[axis], b.shape[axis])), a.dtype, at)


def _tiling(
    reader: Reader, operation: Operation, operands: list[Name], plain: Point, packed: Point
) -> tuple[dict[int, Expr], list[int]]:
    """The size of the tile along each axis that has one, and the order of the outer axes."""
    sizes = reader.mixed(operation.get("static_inner_tiles"), operands)
    tiles = dict(zip(operation.get("inner_dims_pos"), sizes, strict=True))
    order = operation.get("outer_dims_perm", []) or list(range(len(plain)))
    if sorted(order) != list(range(len(plain))) or len(tiles.keys() & set(order)) < len(sizes):
        raise InputError(f"the dimensions that {operation.name} lists are not those of its operand")
    reader.require(build.all_of(folded(Op.GT, size, 0) for size in sizes), "no tile is empty")
    reader.require_shape(packed[len(plain) :], sizes, "the inner extents of a packed tensor are its tiles")
    spans = {n: build.mul(extent, tiles.get(n, Const(1))) for n, extent in zip(order, packed, strict=False)}
    is_padded = "unpack" in operation.name or bool(operation.segments[2])
    tests = (folded(Op.GE if is_padded and n in tiles else Op.EQ, span, plain[n]) for n, span in spans.items())
    reader.require(build.all_of(tests), "the tiles cover the tensor, and exactly unless there is padding")
    return tiles, order


@handles("tensor.pack", "linalg.pack")
def _pack(reader: Reader, operation: Operation) -> Results:
    (source,), (target,), padding, operands = operation.segments
    array, shape = reader.array(source), reader.array(target).shape
    tiles, order = _tiling(reader, operation, operands, array.shape, shape)
    border = reader.scalar(*padding) if padding else None  # now, as the next call of this function binds it anew

    def at(point: Point) -> Expr:
        place = [point[order.index(n)] for n in range(len(order))]
        for (n, size), inner in zip(tiles.items(), point[len(order) :], strict=True):
            place[n] = build.add(build.mul(place[n], size), inner)
        if border is None:
            return array.at(tuple(place))
        is_inside = build.all_of(folded(Op.LT, place[n], array.shape[n]) for n in tiles)
        return choose(is_inside, array.at(tuple(place)), border, lazy=True)

    return Array(shape, array.dtype, at)


@handles("tensor.unpack", "linalg.unpack")
def _unpack(reader: Reader, operation: Operation) -> Results:
    source, target, *operands = operation.operands
    array, shape = reader.array(source), reader.array(target).shape
    tiles, order = _tiling(reader, operation, operands, shape, array.shape)

    def packed(point: Point) -> Point:
        outer = (build.floordiv(point[n], tiles.get(n, Const(1))) for n in order)
        return (*outer, *(build.floormod(point[n], size) for n, size in tiles.items()))

    return array.mapped(shape, packed)
