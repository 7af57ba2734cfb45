"""A memref is a view: each of its subscripts is checked, and then leads to a cell of some buffer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeAlias

from refimpl.errors import InputError, Position
from refimpl.immutable import immutable
from refimpl.ir import Buffer, Const, DType, Expr, Var, build
from refimpl.views import View, checked, dense_strides

Point: TypeAlias = tuple[Expr, ...]
Placement: TypeAlias = Callable[[Point, Position | None], Point]


@immutable
class Slice:
    """The dimensions that are not `kept` have one element, and are left out of the result."""

    offsets: Point
    sizes: Point
    steps: Point
    kept: tuple[int, ...]

    @property
    def shape(self) -> Point:
        return tuple(self.sizes[n] for n in self.kept)

    def outer(self, point: Point) -> Point:
        inner = dict(zip(self.kept, point, strict=True))
        return tuple(
            build.add(offset, build.mul(inner[n], step)) if n in inner else offset
            for n, (offset, step) in enumerate(zip(self.offsets, self.steps, strict=True))
        )


@immutable
class MemRef(View):
    """With no `place`, it is the whole of its storage. Its last `lanes` dimensions are those of a vector element.

    `geometry` is the offset and the strides within the flat storage, where those describe it.
    """

    place: Placement | None
    geometry: tuple[Expr, Point] | None
    lanes: int = 0

    @property
    def shape(self) -> Point:
        return self.array.extents

    @property
    def dtype(self) -> DType:
        return self.array.dtype

    def subscripts(self, indices: Sequence[Expr], position: Position | None = None) -> Point:
        if len(indices) != len(self.shape):
            raise InputError(f"'{self.array.name}' has {len(self.shape)} dimension(s) but {len(indices)} subscript(s)")
        if self.place is None:
            return tuple(indices)
        return self.place(tuple(checked(index, self.array, n, position) for n, index in enumerate(indices)), position)

    def mapped(
        self, name: str, shape: Point, outer: Callable[[Point], Point], geometry: tuple[Expr, Point] | None = None
    ) -> MemRef:
        """A view whose element at a point is this one's at `outer(point)`."""

        def place(point: Point, position: Position | None) -> Point:
            return self.subscripts(outer(point), position)

        return MemRef(Buffer(name, self.dtype, shape), self.storage, place, geometry)

    def sliced(self, name: str, part: Slice) -> MemRef:
        geometry = None
        if self.geometry:
            offset, strides = self.geometry
            steps = tuple(build.mul(strides[n], part.steps[n]) for n in part.kept)
            geometry = flat(offset, strides, part.offsets), steps
        return self.mapped(name, part.shape, part.outer, geometry)

    def is_same(self, other: MemRef) -> bool:
        if other.storage is not self.storage or other.shape != self.shape:
            return False
        point = any_point(self.shape)
        return self is other or self.subscripts(point) == other.subscripts(point)


def whole(storage: Buffer, lanes: int = 0) -> MemRef:
    return MemRef(storage, storage, None, (Const(0), dense_strides(storage.extents)), lanes)


def strided(name: str, storage: Buffer, shape: Point, offset: Expr, strides: Point) -> MemRef:
    array = Buffer(name, storage.dtype, shape)
    return MemRef(array, storage, lambda point, _: (flat(offset, strides, point),), (offset, strides))


def flat(offset: Expr, strides: Point, point: Point) -> Expr:
    terms = (build.mul(index, stride) for index, stride in zip(point, strides, strict=True) if index != Const(0))
    return reduce(build.add, terms, offset)


def digits(number: Expr, shape: Sequence[Expr]) -> Point:
    """The point at that row-major position. Its first subscript is not reduced."""
    found: list[Expr] = []
    for extent in reversed(shape[1:]):
        found.append(Const(0) if extent == Const(1) else build.floormod(number, extent))
        number = build.floordiv(number, extent)
    return (number, *reversed(found)) if shape else ()


def any_point(shape: Sequence[Expr]) -> tuple[Var, ...]:
    return tuple(Var("i") for _ in shape)


def constants(numbers: Sequence[int | None]) -> Point:
    if None in numbers:
        raise InputError("expected a static shape")
    return tuple(Const(number or 0) for number in numbers)
