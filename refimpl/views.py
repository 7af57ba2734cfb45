"""Views: arrays that live in the memory of a buffer. The IR sees only accesses to that buffer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from refimpl.errors import Position
from refimpl.immutable import immutable
from refimpl.ir import Apply, Buffer, Checked, Const, DType, Expr, Load, Op, Store, Var, build
from refimpl.simplifier.linear import is_widening, same_value

Indices: TypeAlias = Sequence[Expr]

_EXACT = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.FLOORDIV, Op.FLOORMOD, Op.TRUNCDIV, Op.TRUNCMOD, Op.MIN, Op.MAX})


def wide(index: Expr) -> Expr:
    return build.cast(index, DType.index)


def widened(expr: Expr) -> Expr:
    """`expr` computed as an `index` throughout. It is for extents that a source states but never evaluates."""
    if isinstance(expr, Apply) and expr.dtype.is_signed:
        if expr.op in _EXACT:
            return Apply(expr.op, tuple(map(widened, expr.operands)), position=expr.position)
        if is_widening(expr):
            return widened(expr.operands[0])
    return wide(expr)


def dense_strides(shape: Indices) -> tuple[Expr, ...]:
    return tuple(build.element_count([widened(extent) for extent in shape[n + 1 :]]) for n in range(len(shape)))


def checked(index: Expr, array: Buffer, dimension: int, position: Position | None) -> Expr:
    """`index`, which must lie within that dimension of `array`."""
    extent = widened(array.extents[dimension])
    if isinstance(index, Const) and isinstance(extent, Const) and 0 <= index.value < extent.value:
        return index
    return Checked(index, extent, array.name, position=position)


@immutable
class View(ABC):
    """`array` gives the name, the type and the shape that the source sees. Its elements are kept in `storage`."""

    array: Buffer
    storage: Buffer

    @abstractmethod
    def subscripts(self, indices: Indices, position: Position | None = None) -> tuple[Expr, ...]:
        """Where `storage` keeps an element."""

    def load(self, indices: Indices, position: Position | None) -> Expr:
        return build.cast(Load(self.storage, self.subscripts(indices, position), position=position), self.array.dtype)

    def store(self, indices: Indices, value: Expr, position: Position | None) -> Store:
        stored = build.cast(value, self.storage.dtype)
        return Store(self.storage, self.subscripts(indices, position), stored, position=position)


class Regular(View):
    """A view whose elements are evenly spaced along each dimension."""

    @abstractmethod
    def geometry(self) -> tuple[Expr, tuple[Expr, ...]]:
        """The offset and the strides within the flat storage, in elements."""


class Whole(Regular):
    def subscripts(self, indices: Indices, position: Position | None = None) -> tuple[Expr, ...]:
        return tuple(indices)

    def geometry(self) -> tuple[Expr, tuple[Expr, ...]]:
        return Const(0), dense_strides(self.array.extents)


@immutable
class Strided(Regular):
    """Any shape, strides and offset. The subscripts of the first `checks` dimensions need a check of their own."""

    offset: Expr
    strides: tuple[Expr, ...]
    checks: int

    def subscripts(self, indices: Indices, position: Position | None = None) -> tuple[Expr, ...]:
        if not self.checks and self.offset == Const(0) and self.strides == (Const(1),):
            return tuple(indices)
        flat = self.offset
        for dimension, (index, stride) in enumerate(zip(indices, self.strides, strict=True)):
            inside = checked(index, self.array, dimension, position) if dimension < self.checks else index
            flat = build.add(flat, build.mul(wide(inside), stride))
        return (flat,)

    def geometry(self) -> tuple[Expr, tuple[Expr, ...]]:
        return self.offset, self.strides


def strided(
    array: Buffer, storage: Buffer, offset: Expr, strides: Indices, definitions: Mapping[Var, Expr] | None = None
) -> Strided:
    """A row that covers the storage needs no checks, since the storage's own bounds are then the view's."""
    offset, steps = wide(offset), tuple(map(wide, strides))
    is_row = offset == Const(0) and steps == (Const(1),)
    covers = is_row and same_value(array.extents[0], build.element_count(storage.extents), definitions)
    return Strided(array, storage, offset, steps, 0 if covers else len(steps))


@immutable
class Window(Regular):
    """A region of `parent` that begins at `starts`. Its dimensions are the parent's last."""

    parent: Regular
    starts: tuple[Expr, ...]

    def subscripts(self, indices: Indices, position: Position | None = None) -> tuple[Expr, ...]:
        dropped = len(self.starts) - len(indices)
        outer = list(self.starts[:dropped])
        for dimension, index in enumerate(indices):
            start, extent = wide(self.starts[dropped + dimension]), self.parent.array.extents[dropped + dimension]
            if start != Const(0) or not same_value(extent, self.array.extents[dimension]):
                index = build.add(start, wide(checked(index, self.array, dimension, position)))
            outer.append(index)
        return self.parent.subscripts(outer, position)

    def geometry(self) -> tuple[Expr, tuple[Expr, ...]]:
        offset, strides = self.parent.geometry()
        for start, stride in zip(self.starts, strides, strict=True):
            offset = build.add(offset, build.mul(wide(start), stride))
        return offset, strides[len(strides) - len(self.array.extents) :]
