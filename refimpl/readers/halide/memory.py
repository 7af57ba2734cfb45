"""From Halide's flat index to the subscripts of a buffer.

An index is the sum of each coordinate times its stride. So whatever multiplies a stride that is only known at run time
is a subscript, and the rest is divided among the other dimensions. Subscripts that are within bounds then name the very
element that the index reaches, whatever the strides are.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import pairwise, product
from typing import TypeAlias

from refimpl.errors import InputError, exceeded
from refimpl.immutable import immutable
from refimpl.ir import Apply, Buffer, Checked, Const, Expr, Op, Select, Var, build, find, substitute
from refimpl.ir.analysis import mentions
from refimpl.ir.printer import format_expr
from refimpl.simplifier import bounds
from refimpl.simplifier.linear import is_widening, same_value
from refimpl.views import widened

# A product of expressions of the strides, each with its power. The empty one is 1.
_Strides: TypeAlias = frozenset[tuple[Expr, int]]
_ONE: _Strides = frozenset()
_MOST_PRODUCTS = 256


@immutable
class Dimension:
    """Its descriptors by role. `values` has the same, or the constants that the pipeline demands of them."""

    number: int
    sizes: Mapping[str, Var]
    values: Mapping[str, Expr]

    @property
    def extent(self) -> Expr:
        return self.values["extent"]

    @property
    def stride(self) -> Expr:
        return self.values["stride"]


@immutable
class Memory:
    """What a host pointer or an allocation stands for. `axes` follow the shape of a parameter; scratch has none."""

    buffer: Buffer
    axes: tuple[Dimension, ...] | None = None


@immutable
class Element:
    """Halide loads a strided vector as a dense one, and drops the lanes that lie between the elements.

    Such a lane is `in_gap`. It is within the buffer's memory if the element `after_gap` exists.
    """

    subscripts: tuple[Expr, ...]
    in_gap: Expr = build.FALSE
    after_gap: tuple[Expr, ...] = ()


def by_strides(index: Expr, strides: Container[Var]) -> dict[_Strides, Expr]:
    """`index` as a polynomial in the strides, whose coefficients mention none."""
    if not mentions(index, strides):
        return {_ONE: index}
    zero, found = Const(0, index.dtype), dict[_Strides, Expr]()
    match index:
        case Apply(op=Op.ADD | Op.SUB, operands=(a, b)):
            found, join = by_strides(a, strides), build.add if index.op is Op.ADD else build.sub
            found.update({key: join(found.get(key, zero), part) for key, part in by_strides(b, strides).items()})
        case Apply(op=Op.MUL, operands=(a, b)):
            for (first, x), (second, y) in product(by_strides(a, strides).items(), by_strides(b, strides).items()):
                key = frozenset((Counter(dict(first)) + Counter(dict(second))).items())
                found[key] = build.add(found.get(key, zero), build.mul(x, y))
        case Apply(operands=(narrow,)) if is_widening(index):
            found = {key: build.cast(part, index.dtype) for key, part in by_strides(narrow, strides).items()}
        case Select() if not mentions(index.condition, strides):
            then, otherwise = by_strides(index.then, strides), by_strides(index.otherwise, strides)
            for key in then | otherwise:
                found[key] = Select(index.condition, then.get(key, zero), otherwise.get(key, zero), index.lazy)
        case _:
            found = {frozenset({(index, 1)}): Const(1, index.dtype)}
    if len(found) > _MOST_PRODUCTS:
        raise exceeded("the number of products of strides in an index", _MOST_PRODUCTS, None)
    return found


class Addressing:
    """`known` has what the assertions and branches around an access say that strides equal."""

    def __init__(
        self, memory: Memory, strides: Container[Var], extents: Container[Var], known: Mapping[Var, Expr]
    ) -> None:
        self.name, self.axes, self.strides, self.known = memory.buffer.name, memory.axes or (), strides, known
        self.steps = [substitute(axis.stride, known) for axis in self.axes]
        packed = [n for n, step in enumerate(self.steps) if not mentions(step, strides)]
        self.packed = sorted(packed, key=lambda axis: -_typical(self.steps[axis], extents))  # the outermost first
        if any(isinstance(step, Const) and step.value < 1 for step in self.steps):
            raise InputError(f"a stride of '{self.name}' that is fixed at 0 or less is not supported")

    @property
    def is_dense(self) -> bool:
        spans = [build.mul(step, axis.extent) for step, axis in zip(self.steps, self.axes, strict=True)]
        return all(map(same_value, self.steps, [*spans[1:], Const(1)]))

    def apart(self) -> Iterator[Expr]:
        """That the dimensions which share an index do not overlap. Nothing in a pipeline asserts it."""
        last: Expr = Const(0)  # the furthest that the inner dimensions reach together
        for inner, outer in pairwise(reversed(self.packed)):
            step, extent = self.steps[inner], self.axes[inner].extent
            last = build.add(last, build.mul(widened(step), build.sub(widened(extent), 1)))
            if not same_value(build.mul(step, extent), self.steps[outer]):
                yield build.apply(Op.LT, last, widened(self.steps[outer]))

    def element(self, index: Expr, may_be_in_gap: bool = False) -> Element:
        parts = by_strides(substitute(index, self.known) if self.known else index, self.strides)
        zero, found = Const(0, index.dtype), dict[int, Expr]()
        for axis in (n for n in range(len(self.axes)) if n not in self.packed):
            match list(by_strides(self.steps[axis], self.strides).items()):
                case [(key, Const(value=int(factor)))] if factor > 0:
                    found[axis] = _whole_multiple(parts.pop(key, zero), factor, self.name)
                case _:
                    raise InputError(f"the stride {format_expr(self.steps[axis])} of '{self.name}' is not supported")
        rest = parts.pop(_ONE, zero) if self.packed or not self.axes else zero
        if not all(same_value(part, zero) for part in parts.values()):
            raise InputError(f"this index of '{self.name}' is not a sum of coordinates times its strides")
        if not self.axes:
            return Element(()) if rest == zero else Element((rest,))
        if not found and self.is_dense:
            return Element((rest,))
        return self._divided(rest, found, may_be_in_gap)

    def _divided(self, rest: Expr, found: dict[int, Expr], may_be_in_gap: bool) -> Element:
        for axis in self.packed:
            step = build.cast(self.steps[axis], rest.dtype)
            step = step if isinstance(step, Const) else build.apply(Op.MAX, step, 1)
            found[axis], rest = build.floordiv(rest, step), build.floormod(rest, step)
        element = Element(tuple(found[axis] for axis in range(len(self.axes))))
        if not self.packed:
            return element
        inner, outer = self.packed[-1], self.packed[-2:][0]
        if not _is_one(self.steps[inner]):
            if may_be_in_gap:
                after = _with(element.subscripts, {inner: build.add(found[inner], 1)})
                return Element(element.subscripts, build.apply(Op.NE, rest, 0), after)
            exact = _only_if_zero(found[inner], rest, self.steps[inner], self.name)
            return Element(_with(element.subscripts, {inner: exact}))
        extent, step = self.axes[inner].extent, self.steps[outer]
        if may_be_in_gap and isinstance(extent, Const) and isinstance(step, Const) and extent.value < step.value:
            after = _with(element.subscripts, {inner: Const(0), outer: build.add(found[outer], 1)})
            return Element(element.subscripts, build.apply(Op.GE, found[inner], int(extent.value)), after)
        return element


def _typical(step: Expr, extents: Container[Var]) -> float:
    """Its value for a small image. A stride that a scalar argument gives is taken for a large one."""
    values = {var: 2 if var in extents else 1 << 20 for var in find(Var, step)}
    least = bounds(widened(step), {var: (value, value) for var, value in values.items()})[0]
    return math.inf if least is None else least


def _with(subscripts: Sequence[Expr], changes: Mapping[int, Expr]) -> tuple[Expr, ...]:
    return tuple(changes.get(axis, subscript) for axis, subscript in enumerate(subscripts))


def _is_one(expr: Expr) -> bool:
    return isinstance(expr, Const) and expr.value == 1


def _whole_multiple(value: Expr, step: int, name: str) -> Expr:
    return _only_if_zero(build.floordiv(value, step), build.floormod(value, step), Const(step), name)


def _only_if_zero(subscript: Expr, remainder: Expr, step: Expr, name: str) -> Expr:
    """An index between two elements is out of bounds."""
    return subscript if _is_one(step) else build.add(subscript, Checked(remainder, Const(1), name))
