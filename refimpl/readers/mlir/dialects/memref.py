"""The memref dialect."""

from __future__ import annotations

from dataclasses import replace

from refimpl.errors import InputError
from refimpl.ir import Buffer, Checked, Const, DType, Expr, Free, Op, build
from refimpl.readers.mlir.dialects.table import handles
from refimpl.readers.mlir.model.arrays import Value, computed
from refimpl.readers.mlir.model.constants import table
from refimpl.readers.mlir.model.layouts import laid_out
from refimpl.readers.mlir.model.maps import dimensions
from refimpl.readers.mlir.model.memrefs import MemRef, Point, strided, whole
from refimpl.readers.mlir.model.reader import Reader, Results, label
from refimpl.readers.mlir.model.scalars import choose, folded
from refimpl.readers.mlir.model.shapes import geometry_of, refined, reshaped, slice_of
from refimpl.readers.mlir.syntax.nodes import Constant, Name, Operation, Strides, Type
from refimpl.views import dense_strides


def _any_memref(reader: Reader, name: Name) -> MemRef:
    return value if isinstance(value := reader.values[name], MemRef) else reader.memref(name)


def _geometry(view: MemRef, operation: Operation) -> tuple[Expr, Point]:
    if view.geometry is None:
        raise InputError(
            f"{operation.name} is not supported on '{view.array.name}', which is no plain view of dense memory"
        )
    return view.geometry


def _stated(kind: Type) -> tuple[int | None, ...]:
    """The offset and the strides, if the type spells them out."""
    return (kind.layout.offset, *kind.layout.strides) if isinstance(kind.layout, Strides) else ()


def _typed(reader: Reader, view: MemRef, kind: Type) -> MemRef:
    """The compiled code takes the static offset and strides from the type, so they must be the view's own."""
    if view.geometry is None or view.lanes:
        return view
    if kind.layout is not None and not isinstance(kind.layout, Strides):
        raise InputError(f"the layout of {kind.text} is not supported on a view")
    offset, strides = view.geometry
    stated: list[Expr | None] = [Const(0), *dense_strides(view.shape)]
    if kind.layout:
        stated = [None if number is None else Const(number) for number in _stated(kind)]
    rows = zip(stated, (offset, *strides), (None, *view.shape), strict=True)
    pairs = [(claim, actual) for claim, actual, extent in rows if claim is not None and extent != Const(1)]
    claims, actual = tuple(claim for claim, _ in pairs), tuple(actual for _, actual in pairs)
    reader.require_shape(claims, actual, f"'{view.array.name}' has the offset and the strides of {kind.text}")
    return view


@handles("memref.alloc", "memref.alloca")
def _allocate(reader: Reader, operation: Operation) -> Results:
    (extents, symbols), kind, name = operation.segments, operation.type, label(operation)
    if symbols:
        raise InputError(f"a layout with symbols is not supported in {operation.name}")
    shape, users = reader.mixed(kind.shape, extents), operation.results[0].users
    viewed = {user.type.dtype for user in users if user.name == "memref.view"} - {kind.dtype}
    if viewed and (len(viewed) > 1 or any(user.name not in ("memref.view", "memref.dealloc") for user in users)):
        raise InputError(f"'{name}' is used with more than one element type, which is not supported")
    if viewed:  # the bytes are kept as the elements that they are viewed as
        storage = reader.allocate(name, dtype := viewed.pop(), [folded(Op.FLOORDIV, *shape, dtype.bytes)])
        view = MemRef(Buffer(name, kind.dtype, shape), storage, None, None)
    else:
        view = laid_out(reader, kind, shape, lambda stored: reader.allocate(name, kind.dtype, stored))
    if operation.name == "memref.alloc":
        reader.heap.add(view.storage)
    else:
        reader.stack.append(view.storage)
    return view


@handles("memref.dealloc")
def _free(reader: Reader, operation: Operation) -> Results:
    view = _any_memref(reader, *operation.operands)
    if view.storage not in reader.heap:
        raise InputError(f"a dealloc of '{view.storage.name}', which no memref.alloc made, is not supported")
    reader.emit(Free(view.storage, position=reader.position))
    return None


def load(reader: Reader, operation: Operation, name: Name, point: Point) -> Value:
    if not (source := _any_memref(reader, name)).lanes:
        return reader.element(source, point)
    lanes = source.shape[-source.lanes :]
    return reader.snapshot(label(operation), computed(lanes, lambda lane: reader.element(source, point + lane)))


def store(reader: Reader, operation: Operation, value: Name, name: Name, point: Point) -> None:
    if not (target := _any_memref(reader, name)).lanes:
        reader.write(target, point, reader.scalar(value))
        return
    with reader.over(target.shape[-target.lanes :]) as lane:
        reader.write(target, point + lane, reader.element(reader.array(value), lane))


@handles("memref.load")
def _load(reader: Reader, operation: Operation) -> Results:
    return load(reader, operation, operation.operands[0], reader.point(operation.operands[1:]))


@handles("memref.store")
def _store(reader: Reader, operation: Operation) -> Results:
    value, target, *indices = operation.operands
    store(reader, operation, value, target, reader.point(indices))
    return None


@handles("memref.copy")
def _copy(reader: Reader, operation: Operation) -> Results:
    """It fixes no order, so a partial overlap is a race."""
    source, target = (_any_memref(reader, name) for name in operation.operands)
    reader.require_shape(source.shape, target.shape, "the operands of memref.copy have one shape")
    reader.copy(source, target, parallel=source.storage is target.storage)
    return None


@handles("memref.dim", "tensor.dim")
def _dim(reader: Reader, operation: Operation) -> Results:
    source, number = operation.operands
    value, (index,) = reader.values[source], reader.point([number])
    shape = value.shape[: len(value.shape) - value.lanes] if isinstance(value, MemRef) else reader.array(source).shape
    if isinstance(index, Const) and 0 <= index.value < len(shape):
        return shape[int(index.value)]
    index, result = Checked(index, Const(len(shape)), f"{label(source)}.shape", position=reader.position), shape[-1]
    for n, extent in enumerate(shape):
        result = choose(folded(Op.EQ, index, n), extent, result)
    return result


@handles("memref.rank", "tensor.rank")
def _rank(reader: Reader, operation: Operation) -> Results:
    return Const(len(reader.shaped(*operation.operands).shape))


@handles("memref.get_global")
def _global(reader: Reader, operation: Operation) -> Results:
    name = operation.get("name")
    if (symbol := reader.symbols.get(name)) is None or symbol.name != "memref.global":
        raise InputError(f"there is no global @{name}")
    value = symbol.raw("initial_value", None)
    if not symbol.get("constant", False) or not isinstance(value, Constant) or symbol.get("type").layout:
        raise InputError(f"the global @{name} is not supported, since it is not a plain constant")
    with reader.at(symbol.line):
        return whole(table(name, Constant(value.value, symbol.get("type"))))


@handles("memref.prefetch")
def _prefetch(reader: Reader, operation: Operation) -> Results:
    operation.consulted.update(("isWrite", "localityHint", "isDataCache"))
    return None


@handles("memref.assume_alignment")
def _assume_alignment(reader: Reader, operation: Operation) -> Results:
    view = _any_memref(reader, *operation.operands)
    return view if operation.results else None


@handles("memref.cast", "memref.memory_space_cast")
def _cast(reader: Reader, operation: Operation) -> Results:
    view = _any_memref(reader, *operation.operands)
    shape = refined(reader, view.shape, operation.type, f"'{view.array.name}'")
    if old := _stated(operation.stated[0][1]):
        new = _stated(operation.type)
        if not new or any(b not in (a, None) for a, b in zip(old, new, strict=True)):
            _geometry(view, operation)  # which the new type's layout is then held to
    if shape != view.shape:
        view = replace(view, array=replace(view.array, shape=shape))
    return _typed(reader, view, operation.type)


@handles("memref.subview")
def _subview(reader: Reader, operation: Operation) -> Results:
    part = slice_of(reader, operation, operation.type)
    return _typed(reader, reader.memref(operation.operands[0]).sliced(label(operation), part), operation.type)


@handles("memref.transpose")
def _transpose(reader: Reader, operation: Operation) -> Results:
    view, order = reader.memref(*operation.operands), dimensions(operation.get("permutation"))
    places = [order.index(n) for n in range(len(view.shape))]

    def permuted(values: Point) -> Point:
        return tuple(values[places.index(n)] for n in range(len(order)))

    geometry = view.geometry and (view.geometry[0], permuted(view.geometry[1]))
    result = view.mapped(
        label(operation), permuted(view.shape), lambda point: tuple(point[n] for n in places), geometry
    )
    return _typed(reader, result, operation.type)


@handles("memref.collapse_shape", "memref.expand_shape")
def _reshape(reader: Reader, operation: Operation) -> Results:
    view, name = reader.memref(operation.operands[0]), label(operation)
    (shape, outer), groups = reshaped(reader, operation, view.shape), operation.get("reassociation")
    source = operation.stated[0][1]
    # MLIR's verifier shows a group to be contiguous only from static sizes and strides.
    is_unverified = "collapse" in operation.name and _stated(source) and None in (*source.shape, *_stated(source)[1:])
    if not (view.geometry or (is_unverified and any(sum(source.shape[n] != 1 for n in g) > 1 for g in groups))):
        return view.mapped(name, shape, outer)
    offset, old = _geometry(view, operation)
    if not groups:
        return view.mapped(name, shape, outer, (offset, (Const(1),) * len(shape)))
    if "expand" in operation.name:
        inner = [dense_strides([shape[n] for n in group]) for group in groups]
        strides = tuple(build.mul(step, stride) for steps, stride in zip(inner, old, strict=True) for step in steps)
        return _typed(reader, view.mapped(name, shape, outer, (offset, strides)), operation.type)
    moving = [[n for n in group if view.shape[n] != Const(1)] or group[-1:] for group in groups]
    strides = tuple(old[group[-1]] for group in moving)
    if all(len(group) == 1 for group in moving):
        return _typed(reader, view.mapped(name, shape, outer, (offset, strides)), operation.type)
    # The compiled code steps through a group by its last stride, whether or not that stays within the source.
    return _typed(reader, strided(name, view.storage, shape, offset, strides), operation.type)


@handles("memref.reinterpret_cast")
def _reinterpret(reader: Reader, operation: Operation) -> Results:
    view, ((offset,), sizes, strides) = reader.memref(operation.operands[0]), geometry_of(reader, operation)
    _geometry(view, operation)
    shape = refined(reader, sizes, operation.type, "the result")
    return _typed(reader, strided(label(operation), view.storage, shape, offset, strides), operation.type)


@handles("memref.extract_strided_metadata")
def _metadata(reader: Reader, operation: Operation) -> Results:
    view = reader.memref(*operation.operands)
    offset, strides = _geometry(view, operation)
    if (layout := operation.stated[0][1].layout) and isinstance(layout, Strides):
        strides = tuple(a if b is None else Const(b) for a, b in zip(strides, layout.strides, strict=True))
    return [strided(label(operation), view.storage, (), Const(0), ()), offset, *view.shape, *strides]


@handles("memref.view")
def _view(reader: Reader, operation: Operation) -> Results:
    source, shift, *extents = operation.operands
    view, kind, (start,) = reader.memref(source), operation.type, reader.point([shift])
    if view.storage.dtype is not kind.dtype or view.place or kind.lanes:
        raise InputError("a memref.view to another type is supported only directly on a memref.alloc or alloca")
    reader.require(folded(Op.EQ, folded(Op.FLOORMOD, start, kind.dtype.bytes), 0), "a view starts at a whole element")
    shape, offset = reader.mixed(kind.shape, extents), folded(Op.FLOORDIV, start, kind.dtype.bytes)
    result = strided(label(operation), view.storage, shape, offset, dense_strides(shape))
    return result if offset == Const(0) else replace(result, geometry=None)  # its offset counts from the new start


@handles("vector.type_cast")
def _type_cast(reader: Reader, operation: Operation) -> Results:
    view = _any_memref(reader, *operation.operands)
    *rows, last = operation.type.lanes or (1,)
    is_padded = (last or 0).bit_count() > 1 and any(extent != 1 for extent in rows)
    if not view.lanes and (is_padded or view.dtype is DType.bool):
        raise InputError(
            f"a cast to {operation.type.text} is not supported: LLVM does not lay such a vector out densely"
        )
    return replace(view, lanes=len(operation.type.lanes), geometry=None)
