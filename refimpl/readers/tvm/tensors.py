"""TVM's buffers, as views. Many can share one storage, and an element can be a vector."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import Buffer, Const, DType, Expr, Var, build
from refimpl.ir.vectors import LANE, Value, checked_lanes, common_lanes
from refimpl.readers.tvm.nodes import Scope
from refimpl.readers.tvm.numbers import Element
from refimpl.views import Regular, Strided, dense_strides, strided, wide


@dataclass(eq=False)
class Storage:
    """What a `data` pointer points at. A handle parameter has no buffer until a declaration describes it."""

    name: str
    buffer: Buffer | None = None
    lanes: int = 1
    is_scratch: bool = False
    scope: Scope = Scope.GLOBAL
    is_movable: bool = False  # block-level scratch, which lowering shrinks and pads
    is_aliased: bool = False  # its pointer is used
    retyped: dict[DType, Buffer] = field(default_factory=dict)  # scratch that is reused for other types

    @property
    def is_fragment(self) -> bool:
        return self.scope is Scope.FRAGMENT

    def holding(self, dtype: DType) -> Buffer:
        root = self.buffer
        if root is None:
            raise InputError(f"no buffer describes the handle '{self.name}'")
        if dtype is root.dtype or (dtype.is_integer and root.dtype.is_integer and dtype.bits == root.dtype.bits):
            return root
        if (root.dtype, dtype) == (DType.bool, DType.int8):  # how TVM flattens a bool buffer
            return root
        if not self.is_scratch:
            raise InputError(f"viewing the {root.dtype} memory of '{root.name}' as {dtype} is not supported")
        if dtype not in self.retyped:
            count = build.floordiv(build.mul(build.element_count(root.extents), root.dtype.bytes), dtype.bytes)
            self.retyped[dtype] = Buffer(f"{root.name}.{dtype}", dtype, (count,), position=root.position)
        return self.retyped[dtype]


@immutable
class Tensor:
    """Where an element has several `lanes`, they are the last dimension of `view`.

    A region of block-level scratch has a `layout`: the names of the offset and the strides that lowering will choose.
    """

    storage: Storage
    view: Regular
    lanes: int
    layout: tuple[Expr, tuple[Expr, ...]] | None = None

    @property
    def name(self) -> str:
        return self.view.array.name

    @property
    def element(self) -> Element:
        return Element(self.view.array.dtype, self.lanes)

    @property
    def shape(self) -> tuple[Expr, ...]:
        return self.view.array.extents[: -1 if self.lanes > 1 else None]

    def geometry(self) -> tuple[Expr, tuple[Expr, ...]]:
        """The offset and the strides within the storage, in elements."""
        if self.layout:
            return self.layout
        offset, strides = self.view.geometry()
        steps = tuple(build.floordiv(stride, self.lanes) for stride in strides[: len(self.shape)])
        return build.floordiv(offset, self.lanes), steps

    def scalar_indices(self, indices: Sequence[Value]) -> list[Value]:
        """The subscripts of `view`."""
        if len(indices) != len(self.shape):
            raise InputError(f"'{self.name}' has {len(self.shape)} dimension(s) but {len(indices)} subscript(s)")
        if not all(index.dtype.is_integer for index in indices):
            raise InputError(f"a subscript of '{self.name}' is no integer")
        if self.lanes == 1:
            return list(indices)
        count = common_lanes(*indices)
        parts = [index.at(build.floordiv(LANE, self.lanes)) for index in indices]
        parts.append(LANE if count == 1 else build.floormod(LANE, self.lanes))
        return [Value(part, checked_lanes(count * self.lanes)) for part in parts]


def array(name: str, element: Element, shape: Sequence[Expr]) -> Buffer:
    trailing = () if element.lanes == 1 else (Const(element.lanes, DType.int32),)
    return Buffer(name, element.dtype, (*shape, *trailing))


def alias(
    name: str,
    storage: Storage,
    element: Element,
    shape: Sequence[Expr],
    offset: Expr,
    strides: Sequence[Expr] | None,
    definitions: Mapping[Var, Expr],
) -> Tensor:
    """Any shape, strides or offset over the flat storage. Without strides it is dense."""
    seen, root, lanes = array(name, element, shape), storage.holding(element.dtype), element.lanes
    steps = dense_strides(shape) if strides is None else strides
    if lanes == 1:
        return Tensor(storage, strided(seen, root, offset, steps, definitions), 1)
    scalar_steps = (*(build.mul(wide(step), lanes) for step in steps), Const(1))
    return Tensor(storage, Strided(seen, root, build.mul(wide(offset), lanes), scalar_steps, len(shape)), lanes)


def pointer(storage: Storage, element: Element) -> Tensor:
    """The view of a flat access through a pointer, whose only bounds are the storage's."""
    storage.is_aliased = True
    root, lanes = storage.holding(element.dtype), element.lanes
    seen = array(storage.name, element, [build.floordiv(build.element_count(root.extents), lanes)])
    steps = (Const(1),) if lanes == 1 else (Const(lanes), Const(1))
    return Tensor(storage, Strided(seen, root, Const(0), steps, 0), lanes)
