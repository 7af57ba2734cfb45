"""How far from the exact result a program can land when its sums run in any order, with or without FMA.

The program is run with four float64 shadows for each float: its value without the program's roundings and, seeing it
as a sum of terms, the terms' total error, their total magnitude, and the number of additions. In any order, n additions
err by at most n * u * magnitude, where u is half an ulp of 1. The shadows' own float64 roundings are charged in
the same way. An error of 0 is kept for whole numbers, whose small sums are exact in any order.

Integers, branches and subscripts are taken as the program itself computes them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refimpl.interpreter import execute
from refimpl.ir import (
    Allocate,
    Apply,
    Block,
    Buffer,
    Const,
    DType,
    Expr,
    Let,
    Load,
    Mutator,
    Op,
    Program,
    Select,
    Stmt,
    Store,
    Var,
    build,
    find,
)
from refimpl.ir.analysis import written_buffers
from refimpl.ir.build import apply
from refimpl.ir.operators import COMPARISONS, LIBRARY_FUNCTIONS, ORDERINGS

_WIDE = DType.float64
_ZERO = Const(0, _WIDE)
_ROUNDINGS = {Op.FLOOR, Op.CEIL, Op.TRUNC, Op.RINT, Op.ROUND}
_POLE_AT_ZERO = {Op.DIV, Op.LOG, Op.LOG2, Op.LOG10}  # of the last operand


class Enclosure(NamedTuple):
    """Each element lies within `radius` of `centre`. A NaN radius, as after an overflow, says nothing."""

    centre: NDArray[np.float64]
    radius: NDArray[np.float64]


class _Sum(NamedTuple):
    value: Expr
    error: Expr
    magnitude: Expr
    additions: Expr


def _plus(*terms: Expr | float) -> Expr:
    return reduce(lambda a, b: apply(Op.ADD, a, b), [build.as_expr(term, _WIDE) for term in terms])


def _times(a: Expr, b: Expr | float) -> Expr:
    return apply(Op.MUL, a, b)


def _size(value: Expr) -> Expr:
    return apply(Op.ABS, value)


def _gap(a: Expr, b: Expr) -> Expr:
    return _size(apply(Op.SUB, a, b))


def _unit(dtype: DType) -> float:
    """The relative error of one rounding in the program and one in its shadow, with room for rounding the bound."""
    return (2.0**-dtype.precision + 2.0**-_WIDE.precision) * (1 + 2.0**-16)


def _tiniest(dtype: DType) -> float:
    return 2.0 ** (2 - dtype.max_exponent - dtype.precision)


def _unless_exact(value: Expr, inherited: Expr, magnitude: Expr, dtype: DType, error: Expr) -> Expr:
    """`error`, but none for a small whole number or an infinity (as a maximum starts from), and NaN on overflow."""
    whole = apply(Op.AND, apply(Op.EQ, inherited, _ZERO), apply(Op.LT, magnitude, 2.0**dtype.precision))
    exact = apply(Op.OR, whole, apply(Op.EQ, _size(value), np.inf))
    bounded = Select(apply(Op.LE, magnitude, dtype.largest_finite), error, Const(np.nan, _WIDE), lazy=False)
    return Select(exact, _ZERO, bounded, lazy=False)


class _Shadowing(Mutator):
    """Leaves each statement as it is, and puts the work of its shadows in front of it."""

    def __init__(self, library_ulps: float) -> None:
        super().__init__()
        self.library_ulps = max(library_ulps, 0.5)
        self.shadows: dict[Buffer, list[Buffer]] = {}
        self.variables: dict[Expr, _Sum] = {}
        self.definitions: list[tuple[Var, Expr]] = []

    def shadow(self, buffer: Buffer) -> list[Buffer]:
        self.shadows[buffer] = [Buffer(f"{buffer.name}.{part}", _WIDE, buffer.shape) for part in _Sum._fields]
        return self.shadows[buffer]

    def name(self, value: Expr) -> Expr:
        """Each result is used several times, so unnamed it would grow exponentially."""
        self.definitions.append((Var("shadow", value.dtype), value))
        return self.definitions[-1][0]

    def defining(self, make_body: Callable[[], Stmt]) -> Stmt:
        definitions, self.definitions = self.definitions, []
        return reduce(lambda body, pair: Let(pair[0], pair[1], body), reversed(definitions), make_body())

    def error(self, total: _Sum, dtype: DType) -> Expr:
        if total.additions is _ZERO:
            return total.error
        error = _plus(total.error, _times(_times(total.additions, _unit(dtype)), total.magnitude))
        return self.name(_unless_exact(total.value, total.error, total.magnitude, dtype, error))

    def term(self, value: Expr, error: Expr) -> _Sum:
        error = self.name(error)
        return _Sum(value, error, self.name(_plus(_size(value), error)), _ZERO)

    def given(self, value: Expr, dtype: DType) -> _Sum:
        value = self.name(build.cast(value, _WIDE))
        whole = apply(Op.EQ, value, apply(Op.FLOOR, value))
        return self.term(value, Select(whole, _ZERO, Const(_tiniest(dtype), _WIDE), lazy=False))

    def rounded(self, value: Expr, moved: Expr, dtype: DType, ulps: float = 0.5) -> Expr:
        return _plus(moved, _times(_plus(_size(value), moved), 2 * ulps * _unit(dtype)), 2 * ulps * _tiniest(dtype))

    def closed(self, expr: Expr, guard: Expr | None) -> tuple[Expr, Expr]:
        """The value and the error of an operand that is no longer part of a sum."""
        total = self.track(expr, guard)
        return total.value, self.error(total, expr.dtype)

    def track(self, expr: Expr, guard: Expr | None) -> _Sum:
        """`guard` says when the program evaluates `expr`; at other times its loads may be out of bounds."""
        match expr:
            case Var() if expr in self.variables:
                return self.variables[expr]
            case Load() if expr.buffer in self.shadows:
                loads = [Load(shadow, expr.indices) for shadow in self.shadows[expr.buffer]]
                return _Sum(*(self.name(_guarded(load, guard)) for load in loads))
            case Select():
                return self.choice(expr, guard)
            case Apply() if expr.operands[0].dtype.is_float and expr.op not in (Op.BITCAST, Op.NEXTAFTER):
                return self.operation(expr.op, expr.operands, expr.dtype, guard)
        return self.given(_guarded(expr, guard), expr.dtype)

    def operation(self, op: Op, operands: Sequence[Expr], dtype: DType, guard: Expr | None) -> _Sum:
        if op is Op.FMA:
            return self.operation(Op.ADD, (apply(Op.MUL, *operands[:2]), operands[2]), dtype, guard)
        if op is Op.NEG:
            total = self.track(operands[0], guard)
            return total._replace(value=self.name(apply(op, total.value)))
        if op in (Op.ADD, Op.SUB):
            a, b = (self.track(operand, guard) for operand in operands)
            parts = apply(op, a.value, b.value), _plus(a.error, b.error), _plus(a.magnitude, b.magnitude)
            return _Sum(*map(self.name, (*parts, _plus(a.additions, b.additions, 1))))
        values, errors = zip(*(self.closed(operand, guard) for operand in operands), strict=True)
        value = values[0] if op is Op.CAST else self.name(apply(op, *values))
        if op is Op.ABS or op in ORDERINGS:
            return self.term(value, reduce(lambda a, b: apply(Op.NANMAX, a, b), errors))
        moved = self.name(_movement(op, values, errors, value))
        if op in _ROUNDINGS:
            return self.term(value, moved)
        error = self.rounded(value, moved, dtype, self.library_ulps if op in LIBRARY_FUNCTIONS else 0.5)
        inherited = _plus(*errors) if op in (Op.MUL, Op.CAST) else Const(1, _WIDE)
        return self.term(value, _unless_exact(value, inherited, _size(value), dtype, error))

    def choice(self, select: Select, guard: Expr | None) -> _Sum:
        test, arms = select.condition, (select.then, select.otherwise)
        if isinstance(test, Apply) and _compares_floats_of(test, arms):
            # As in a ReLU or a clamp: when the comparison is too close to call, either arm may be taken.
            (a, error_a), (b, error_b), then, otherwise = (self.closed(e, guard) for e in (*test.operands, *arms))
            taken = self.name(apply(test.op, a, b))
            value, error = (Select(taken, x, y, lazy=False) for x, y in zip(then, otherwise, strict=True))
            doubt = self.name(_plus(error_a, error_b))
            close = apply(Op.AND, apply(Op.LE, _gap(a, b), doubt), apply(Op.GT, doubt, _ZERO))
            either = _plus(then[1], otherwise[1], _gap(then[0], otherwise[0]))
            return self.term(self.name(value), Select(close, either, error, lazy=False))
        taken = self.name(_guarded(test, guard))
        first, second = self.track(arms[0], taken), self.track(arms[1], _guarded(apply(Op.NOT, taken), guard))
        return _Sum(*(self.name(Select(taken, x, y, lazy=False)) for x, y in zip(first, second, strict=True)))

    def storing(self, buffer: Buffer, indices: tuple[Expr, ...], parts: Sequence[Expr]) -> Stmt:
        stores = [Store(shadow, indices, part) for shadow, part in zip(self.shadows[buffer], parts, strict=True)]
        return self.defining(lambda: Block(tuple(stores)))

    def mutate_Store(self, store: Store) -> Stmt:
        if store.buffer not in self.shadows:
            return store
        return Block((self.storing(store.buffer, store.indices, self.track(store.value, None)), store))

    def mutate_Let(self, let: Let) -> Stmt:
        if let.var.dtype.is_float:
            self.variables[let.var] = self.track(let.value, None)
        return self.defining(lambda: self.mutate_children(let))

    def mutate_Allocate(self, allocate: Allocate) -> Stmt:
        shadows = self.shadow(allocate.buffer) if allocate.buffer.dtype.is_float else []
        return reduce(lambda body, shadow: Allocate(shadow, body), shadows, self.mutate_children(allocate))

    def opening(self, buffer: Buffer) -> Stmt:
        """An output's shadows start from what it holds."""
        at = tuple(Var("i") for _ in buffer.extents)
        return build.loops(at, buffer.extents, self.storing(buffer, at, self.given(Load(buffer, at), buffer.dtype)))

    def closing(self, buffer: Buffer) -> Stmt:
        """Leaves the whole error in the shadow for the terms' error."""
        at = tuple(Var("i") for _ in buffer.extents)
        error = self.closed(Load(buffer, at), None)[1]
        return build.loops(at, buffer.extents, self.defining(lambda: Store(self.shadows[buffer][1], at, error)))


def _compares_floats_of(test: Apply, arms: Sequence[Expr]) -> bool:
    """Whether the arms read only what the comparison reads, so that evaluating both is safe."""
    if test.op not in COMPARISONS or not test.operands[0].dtype.is_float:
        return False
    read = find(Load, *(operand for operand in test.operands if not find(Select, operand)))
    return all(arm in test.operands or all(load in read for load in find(Load, arm)) for arm in arms)


def _guarded(expr: Expr, guard: Expr | None) -> Expr:
    return expr if guard is None else Select(guard, expr, Const(0, expr.dtype))


def _movement(op: Op, values: Sequence[Expr], errors: Sequence[Expr], result: Expr) -> Expr:
    """How far the exact result of `op` can move when each operand moves by its error."""
    if op in (Op.CAST, Op.SIN, Op.COS):
        return errors[0]
    if op is Op.MUL:
        return _plus(_times(_size(values[0]), errors[1]), _times(_plus(_size(values[1]), errors[1]), errors[0]))
    # The other functions are monotonic or convex in each operand, away from their poles, so the corners bound them.
    reach = [_times(error, 2) for error in errors]  # Twice, or rounding could bring a corner back to the middle.
    ends = [(apply(Op.SUB, value, far), _plus(value, far)) for value, far in zip(values, reach, strict=True)]
    moved = reduce(lambda a, b: apply(Op.FMAX, a, b), [_gap(apply(op, *corner), result) for corner in product(*ends)])
    if op in _POLE_AT_ZERO:
        return Select(apply(Op.LT, _size(values[-1]), reach[-1]), Const(np.inf, _WIDE), moved, lazy=False)
    return moved


def enclose(program: Program, arguments: Mapping[Var | Buffer, Any], library_ulps: float = 0) -> dict[str, Enclosure]:
    """An enclosure of each float output, by name. `arguments` are as for `execute`, and are left unchanged."""
    written = written_buffers(program)
    outputs = [buffer for buffer in program.buffers if buffer in written and buffer.dtype.is_float]
    shadowing = _Shadowing(library_ulps)
    shadows = {shadow: np.zeros(arguments[b].shape) for b in outputs for shadow in shadowing.shadow(b)}

    def shadowed(body: Stmt) -> Stmt:
        return Block((*map(shadowing.opening, outputs), shadowing.mutate(body), *map(shadowing.closing, outputs)))

    program = replace(
        program, body=shadowed(program.body), as_written=program.as_written and shadowed(program.as_written)
    )
    copies = {key: value.copy() if isinstance(key, Buffer) else value for key, value in arguments.items()}
    execute(replace(program, parameters=(*program.parameters, *shadows)), copies | shadows)
    return {b.name: Enclosure(*(shadows[shadow] for shadow in shadowing.shadows[b][:2])) for b in outputs}
