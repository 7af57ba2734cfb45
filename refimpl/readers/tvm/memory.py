"""Declaring buffers (parameters, scratch, aliases and windows), and reading and writing them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import Apply, Block, Buffer, Const, DType, Expr, Load, Op, Var, build, find
from refimpl.ir.printer import format_expr
from refimpl.ir.vectors import Value, common_lanes
from refimpl.readers.builder import accesses
from refimpl.readers.tvm import numbers, tensors
from refimpl.readers.tvm.function import Function, Symbol
from refimpl.readers.tvm.nodes import Declare, Scope
from refimpl.readers.tvm.numbers import Element, Operand
from refimpl.readers.tvm.tensors import Storage, Tensor
from refimpl.simplifier.linear import linear, same_value
from refimpl.views import Whole, Window, dense_strides, wide

_AT_POINTER = Const(0)
_SCOPES = {
    **dict.fromkeys(["", "global", "global.vtcm", "global.workspace"], Scope.GLOBAL),
    **dict.fromkeys(["shared", "shared.dyn"], Scope.SHARED),
    "local": Scope.LOCAL,
    **dict.fromkeys(["wmma.matrix_a", "wmma.matrix_b", "wmma.accumulator"], Scope.FRAGMENT),
}


@immutable
class Description:
    """A buffer as it is declared. With no strides it is dense."""

    name: str
    element: Element
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...] = ()
    offset: Expr = _AT_POINTER

    def sparse_strides(self) -> tuple[Expr, ...] | None:
        if len(self.strides) not in (0, len(self.shape)):
            raise InputError(f"{len(self.shape)} dimension(s) cannot have {len(self.strides)} stride(s)")
        return None if all(map(same_value, map(_uncast, self.strides), dense_strides(self.shape))) else self.strides


def parse_scope(name: str) -> Scope:
    if name not in _SCOPES:
        raise InputError(f"the storage scope '{name}' is not supported")
    return _SCOPES[name]


def extent(function: Function, operand: Operand) -> Expr:
    """An extent, a stride or an offset, with the value that it has at the declaration."""
    expr = numbers.integer(operand, "an extent, a stride or an offset")
    if not find(Load, expr):
        return expr
    function.substituted.add(var := function.let("extent", expr))
    return var


def settle(function: Function, symbols: Sequence[Symbol | None], values: Sequence[Expr]) -> dict[str, Expr]:
    """Gives each symbol that still has no value the one in its place."""
    settled: dict[str, Expr] = {}
    for symbol, value in zip(symbols, values, strict=False):
        if symbol and symbol.name not in settled:
            function.bind(symbol.name, Value(build.cast(value, symbol.dtype)))
            settled[symbol.name] = value
    return settled


def settle_as_dense(function: Function, name: str, shape: Sequence[Expr], symbols: Sequence[Symbol | None]) -> None:
    """Arguments are dense and begin at their pointer. `symbols` are a parameter's offset, then its strides."""
    if settled := settle(function, symbols, [Const(0), *dense_strides(shape)]):
        taken = ", ".join(f"{symbol} = {format_expr(value)}" for symbol, value in settled.items())
        function.assume(f"the symbolic strides and offset of {name} are a dense array's: {taken}")


def describe(function: Function, storage: Storage, given: Description) -> Tensor:
    """The declaration that gives `storage` its buffer."""
    strides, offset = given.sparse_strides(), wide(given.offset)
    storage.lanes = given.element.lanes
    if strides is None and offset == Const(0) and (given.shape or not storage.is_scratch):
        storage.buffer = root = _root(function, given.name, given.element, given.shape)
        return Tensor(storage, Whole(root, root), storage.lanes)
    span = build.element_count(given.shape) if strides is None else _span(given.shape, strides)
    storage.buffer = _root(function, given.name, given.element, [build.add(offset, span)])
    return tensors.alias(given.name, storage, given.element, given.shape, offset, strides, function.definitions)


def scratch(function: Function, given: Description, scope: Scope, *, movable: bool = False) -> Tensor:
    tensor = describe(function, storage := Storage(given.name, is_scratch=True, scope=scope, is_movable=movable), given)
    function.scratch.append(storage)
    scope = Scope.LOCAL if storage.is_fragment else scope
    function.emit(Declare(tensor.view.storage, Block(), scope, movable, position=function.position))
    return tensor


def cell(function: Function, name: str, element: Element, scope: Scope = Scope.LOCAL) -> Tensor:
    return scratch(function, Description(name, element, (Const(1, DType.int32),)), scope)


def allocation(function: Function, name: str, element: Element, shape: Sequence[Expr], scope: Scope) -> Storage:
    """The older form of scratch, which names a pointer."""
    return scratch(function, Description(name, element, tuple(shape) or (Const(1),)), scope).storage


def alias(function: Function, storage: Storage, given: Description) -> Tensor:
    if storage.is_movable:
        raise InputError(f"a view of the block-level scratch '{storage.name}' is not supported, as TVM shrinks that")
    storage.is_aliased = True
    strides = given.sparse_strides()
    return tensors.alias(given.name, storage, given.element, given.shape, given.offset, strides, function.definitions)


def window(name: str, parent: Tensor, starts: Sequence[Expr], lengths: Sequence[Expr], shape: Sequence[Expr]) -> Tensor:
    """`shape` may leave out leading `lengths` of 1."""
    padded = (Const(1),) * (len(lengths) - len(shape)) + tuple(shape)
    if len(padded) != len(lengths) or any(map(differ, padded, lengths)):
        raise InputError(f"the shape of '{name}' is not that of its region of '{parent.name}'")
    corner = (*starts, *[Const(0)] * (parent.lanes > 1))
    view = Window(tensors.array(name, parent.element, shape), parent.view.storage, parent.view, corner)
    return Tensor(parent.storage, view, parent.lanes)


def settle_region(function: Function, region: Tensor, symbols: Sequence[Symbol | None]) -> Tensor:
    """`symbols` are its offset, then its strides. Shrinking keeps only an offset of 0 and the last stride."""
    offset, strides = region.geometry()
    values = [offset, *strides]
    if region.storage.is_movable:
        for place in range(offset == Const(0), max(len(strides), 1)):
            symbol = symbols[place] if place < len(symbols) else None
            dtype = symbol.dtype if symbol else region.shape[0].dtype if region.shape else DType.int32
            values[place] = var = Var(region.name, dtype, position=function.position)
            function.layouts.add(var)
        region = replace(region, layout=(values[0], tuple(values[1:])))
    settle(function, symbols, values)
    return region


def table(function: Function, name: str, element: Element, shape: Sequence[Expr], items: Sequence[Operand]) -> Storage:
    import numpy as np

    sizes = [numbers.integer_constant(Value(size), "the extent of a constant") for size in shape]
    values = [number for item in items if (number := numbers.known(item)) is not None]
    if element.lanes != 1 or min(sizes, default=0) < 1 or not len(items) == len(values) == math.prod(sizes):
        raise InputError(f"the data of '{name}' must be {math.prod(sizes)} constants of {element.dtype}")
    rounded = [element.dtype.convert(numbers.known(numbers.constant(v, element.dtype)) or v) for v in values]
    data = np.array(rounded, element.dtype.numpy).reshape(sizes)
    return Storage(name, Buffer(name, element.dtype, tuple(shape), data=data, position=function.position))


def as_tensor(memory: Tensor | Storage, indices: Sequence[Value], lanes: int | None = None) -> Tensor:
    """`lanes` is that of the value stored. Through a pointer it tells a vector element from a ramp of scalars."""
    if (memory.storage if isinstance(memory, Tensor) else memory).is_fragment:
        raise InputError(f"an access to single elements of the matrix fragment '{memory.name}' is not supported")
    if isinstance(memory, Tensor):
        return memory
    if memory.buffer is None:
        raise InputError(f"no buffer describes the handle '{memory.name}'")
    count = memory.lanes if lanes is None else max(lanes // common_lanes(*indices), 1)
    return tensors.pointer(memory, Element(memory.buffer.dtype, count))


def load(function: Function, memory: Tensor | Storage, indices: Sequence[Value], mask: Value | None = None) -> Value:
    tensor = as_tensor(memory, indices)
    return accesses.load(function, tensor.view, tensor.scalar_indices(indices), mask)


def load_as(function: Function, storage: Storage, element: Element, index: Value, mask: Value | None) -> Value:
    """The older load, which names its type."""
    if element.lanes % index.lanes:
        raise InputError(f"a load of {element.lanes} lane(s) cannot have an index of {index.lanes}")
    return load(function, tensors.pointer(storage, Element(element.dtype, element.lanes // index.lanes)), [index], mask)


def store(
    function: Function, memory: Tensor | Storage, indices: Sequence[Value], operand: Operand, mask: Value | None = None
) -> None:
    tensor = as_tensor(memory, indices, numbers.typed(operand).lanes)
    scalars, value, root = (
        tensor.scalar_indices(indices),
        numbers.cast(operand, tensor.element.dtype),
        tensor.view.storage,
    )
    if not isinstance(operand, Value):
        value = replace(value, lanes=common_lanes(*scalars))
    if root.dtype is DType.bool and value.dtype is not DType.bool and not _is_zero_or_one(value.expr):
        raise InputError(f"storing any {value.dtype} in the bool memory of '{root.name}' is not supported")
    accesses.store(function, tensor.view, scalars, value, mask)


def differ(a: Expr, b: Expr) -> bool:
    difference = linear(a) - linear(b)
    return not difference.terms and difference.constant != 0


def _root(function: Function, name: str, element: Element, shape: Sequence[Expr]) -> Buffer:
    return replace(tensors.array(name, element, shape), position=function.position)


def _is_zero_or_one(expr: Expr) -> bool:
    if isinstance(expr, Const):
        return expr.value in (0, 1)
    return isinstance(expr, Apply) and expr.op is Op.CAST and expr.operands[0].dtype is DType.bool


def _uncast(stride: Expr) -> Expr:
    """A symbolic stride is bound to its dense value, cast to the variable's type."""
    is_cast = isinstance(stride, Apply) and stride.to and stride.operands[0].dtype is DType.index
    return stride.operands[0] if isinstance(stride, Apply) and is_cast else stride


def _span(shape: Sequence[Expr], strides: Sequence[Expr]) -> Expr:
    """The elements that TVM allocates for a strided buffer, or more if the strides reach further."""
    sizes = [build.mul(wide(size), wide(stride)) for size, stride in zip(shape, strides, strict=True)]
    constants = [size for size in sizes if isinstance(size, Const)]
    return max(constants, key=lambda size: size.value) if len(constants) == len(sizes) else sizes[0]
