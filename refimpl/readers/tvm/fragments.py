"""Matrix fragments: tiles that a warp holds, fills, loads, multiplies and stores as one.

They are modelled as local memory of the warp's first thread, which does all the work.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from refimpl.errors import InputError
from refimpl.ir import Const, DType, Expr, For, Op, Var, build
from refimpl.ir.vectors import Value
from refimpl.readers.tvm import calls, tensors
from refimpl.readers.tvm.function import Function
from refimpl.readers.tvm.nodes import ByWarp, Scope
from refimpl.readers.tvm.numbers import Operand
from refimpl.readers.tvm.tensors import Tensor
from refimpl.simplifier.linear import linear, same_value
from refimpl.views import View, Window, wide

SIDE = 16
_ROW_ALIGNMENT = 16  # bytes

Tile: TypeAlias = tuple[View, Callable[[Expr, Expr], list[Expr]]]  # and the subscripts of a row and a column


def fragment(function: Function, tensor: Tensor, number: Expr) -> Tile:
    """TVM shrinks block-level scratch before it counts tiles, so there a number must be that of the matched region."""
    if not tensor.storage.is_fragment:
        raise InputError(f"'{tensor.name}' is no matrix fragment")
    if not isinstance(view := tensor.view, Window):
        return _in_flat_memory(tensor, build.mul(wide(number), SIDE * SIDE), Const(SIDE))
    forms = map(linear, (*view.starts[-2:], *view.parent.array.extents[-2:]))
    is_on_grid = not any(k % SIDE for form in forms for k in (form.constant, *form.terms.values()))
    if not (is_on_grid and not isinstance(view.parent, Window) and same_value(number, _own_number(function, tensor))):
        raise InputError(f"a number for the fragment '{tensor.name}' other than that of its own tile is not supported")
    return view, lambda *cell: [*cell]


def _own_number(function: Function, tensor: Tensor) -> Expr:
    """Spelled as TVM's tensor intrinsics spell it."""
    dtype = tensor.shape[0].dtype
    offset, stride = (Value(p if p.dtype is DType.int64 else build.cast(p, dtype)) for p in _geometry(tensor))

    def of(name: str, a: Operand, b: Operand = SIDE) -> Value:
        return calls.call(function, name, [a, b])

    rows = of("Mul", of("FloorDiv", of("FloorDiv", offset, stride)), of("FloorDiv", stride))
    return of("Add", rows, of("FloorDiv", of("FloorMod", offset, stride))).expr


def in_memory(function: Function, tensor: Tensor, offset: Expr, stride: Expr, layout: str) -> Tile:
    if layout not in ("row_major", "col_major") or tensor.storage.scope not in (Scope.GLOBAL, Scope.SHARED):
        raise InputError("a matrix in memory is 'row_major' or 'col_major', and global or shared")
    if not tensor.layout:
        _require_aligned(function, tensor, offset, stride)
    if not isinstance(tensor.view, Window):
        view, at = _in_flat_memory(tensor, wide(offset), wide(stride))
    elif all(same_value(a, build.cast(b, a.dtype)) for a, b in zip((offset, stride), _geometry(tensor), strict=True)):
        view, at = tensor.view, lambda *cell: [*cell]
    else:
        raise InputError(f"a matrix that does not name the offset and the stride of '{tensor.name}' is not supported")
    return view, at if layout == "row_major" else lambda row, column: at(column, row)


def _require_aligned(function: Function, tensor: Tensor, *counts: Expr) -> None:
    elements = max(_ROW_ALIGNMENT // tensor.element.bytes, 1)
    for count in counts:
        form = linear(count, function.definitions)
        if any(k % elements for k in (form.constant, *form.terms.values())):
            is_aligned = build.apply(Op.EQ, build.floormod(wide(count), elements), 0)
            function.require(is_aligned, f"each row of a matrix begins at a multiple of {_ROW_ALIGNMENT} bytes")


def _geometry(tensor: Tensor) -> tuple[Expr, Expr]:
    offset, strides = tensor.geometry()
    if tensor.lanes > 1 or [*map(wide, tensor.shape)] != [Const(SIDE)] * 2 or wide(strides[1]) != Const(1):
        raise InputError(f"a matrix region that is not {SIDE} dense rows of {SIDE} is not supported")
    return offset, strides[0]


def _in_flat_memory(tensor: Tensor, offset: Expr, stride: Expr) -> Tile:
    storage = tensor.storage
    if tensor.lanes > 1 or (storage.is_scratch and len(storage.holding(tensor.element.dtype).extents) != 1):
        raise InputError(f"a matrix in '{tensor.name}', which is neither flat nor a matched region, is not supported")
    view = tensors.pointer(storage, tensor.element).view
    return view, lambda row, column: [build.add(build.add(offset, build.mul(row, stride)), column)]


@contextmanager
def _each_element(function: Function, *names: str) -> Iterator[list[Var]]:
    counters, position = [Var(name, DType.index) for name in names], function.position
    function.assume("the first thread of a warp makes all the accesses of a matrix instruction, and they are aligned")
    with function.aside() as statements:
        yield counters
    body = build.block(statements)
    for counter in reversed(counters):
        body = For(counter, Const(0), Const(SIDE), body, position=position)
    function.emit(ByWarp(body, position=position))


def _load(function: Function, tile: Tile, row: Expr, column: Expr) -> Expr:
    return tile[0].load(tile[1](row, column), function.position)


def _store(function: Function, tile: Tile, row: Expr, column: Expr, value: Expr) -> None:
    function.emit(tile[0].store(tile[1](row, column), value, function.position))


def fill(function: Function, tile: Tile, value: Expr) -> None:
    with _each_element(function, "row", "column") as (row, column):
        _store(function, tile, row, column, value)


def copy(function: Function, target: Tile, source: Tile) -> None:
    if target[0].array.dtype is not source[0].array.dtype:
        raise InputError("a matrix fragment and its memory must have one type")
    with _each_element(function, "row", "column") as (row, column):
        _store(function, target, row, column, _load(function, source, row, column))


def multiply(function: Function, total: Tile, a: Tile, b: Tile) -> None:
    """Adds the product to `total`, as TVM's description of the instruction does."""
    dtype = total[0].array.dtype
    if total[0].storage in (a[0].storage, b[0].storage):
        raise InputError("a factor of a matrix product cannot be its accumulator")
    if dtype.is_float:
        function.reorders = True
        function.assume("a matrix instruction rounds each product and sum to its accumulator, which a GPU need not")
    with _each_element(function, "row", "column", "k") as (row, column, k):
        factors = (build.cast(part, dtype) for part in (_load(function, a, row, k), _load(function, b, k, column)))
        product = build.apply(Op.MUL, *factors)
        _store(function, total, row, column, build.apply(Op.ADD, _load(function, total, row, column), product))
