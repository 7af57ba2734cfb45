"""The view of an array that is kept in a layout: in its own memory, or in a cache of one block."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from refimpl.errors import Position
from refimpl.immutable import immutable
from refimpl.ir import Buffer, Const, DType, Expr, LoopKind, Stmt, Var, build, find
from refimpl.layout import Layout
from refimpl.schedule.footprint import Box
from refimpl.schedule.guards import expression
from refimpl.schedule.layouts import first_major
from refimpl.schedule.loops import guarded_loops
from refimpl.simplifier.linear import linear
from refimpl.views import Indices, View


def _offset(index: Expr, start: Expr) -> Expr:
    if any(part.dtype not in (DType.index, DType.bool) for part in find(Expr, index)):  # data, which may wrap
        return build.sub(index, start)
    return expression(linear(index) - linear(start))


@immutable
class Ring:
    """Along `axis`, element `start + n` is kept at `n` modulo the capacity."""

    axis: int
    start: Expr


@immutable
class Packed(View):
    """`storage` holds `box` of `array` in `layout`, after the `leading` subscripts. It was filled from `source`."""

    layout: Layout
    box: Box
    source: Packed | None = None
    leading: tuple[Expr, ...] = ()
    ring: Ring | None = None

    @staticmethod
    def whole(array: Buffer, layout: Layout | None) -> Packed:
        rank = len(array.extents)
        storage = layout.buffer(array) if layout else array
        return Packed(array, storage, layout or first_major(rank), Box((Const(0),) * rank, array.extents))

    @property
    def block_shape(self) -> tuple[Expr, ...]:
        return self.storage.extents[len(self.leading) :]

    def subscripts(self, indices: Indices, position: Position | None = None) -> tuple[Expr, ...]:
        offsets = [_offset(index, start) for index, start in zip(indices, self.box.origin, strict=True)]
        if not self.ring:
            return (*self.leading, *self.layout.packed_indices(offsets))
        axis, dimensions = self.ring.axis, self.layout.dimensions
        offsets[axis] = _offset(indices[axis], self.ring.start)
        outermost = next(n for n, d in enumerate(dimensions) if d.axis == axis and not d.factor)
        if self.block_shape[outermost] == Const(1):  # a single chunk, which may have been cut short
            parts = [extent for extent, d in zip(self.block_shape, dimensions, strict=True) if d.axis == axis]
            offsets[axis] = build.floormod(offsets[axis], build.element_count(parts))
        packed = list(self.layout.packed_indices(offsets))
        packed[outermost] = build.floormod(packed[outermost], self.block_shape[outermost])
        return (*self.leading, *packed)

    def holds(self, indices: Indices) -> list[Expr]:
        return self.box.holds(indices) + (self.source.holds(indices) if self.source else [])

    def sweep(
        self,
        visit: Callable[[Indices], Stmt],
        kinds: Sequence[LoopKind] = (),
        guards: Callable[[Indices], Sequence[Expr]] | None = None,
    ) -> Stmt:
        """Visits the block in storage order: where `guards` hold, or else each element that exists."""
        counters = [Var(f"{self.array.name}_{n}", DType.index) for n in range(len(self.block_shape))]
        offsets = self.layout.logical_indices(counters)
        indices = [build.add(start, offset) for start, offset in zip(self.box.origin, offsets, strict=True)]
        loops = list(zip(counters, self.block_shape, kinds or [LoopKind.SERIAL] * len(counters), strict=True))
        return guarded_loops(loops, (guards or self.holds)(indices), visit(indices))
