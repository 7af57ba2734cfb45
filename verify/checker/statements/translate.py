"""Index expressions of the IR as exact integers, with the conditions under which evaluating them faults."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

from refimpl.errors import FaultKind
from refimpl.ir import Apply, Buffer, Checked, Const, DType, Expr, Load, Node, Op, Select, Var, children
from refimpl.ir.operators import INTEGER_DIVISIONS
from refimpl.ir.printer import format_expr
from refimpl.walks import Walk, each, finish
from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import (
    FALSE,
    TRUE,
    Formula,
    Index,
    Point,
    Symbol,
    Table,
    constant,
    point_of,
    variable,
)
from verify.checker.arithmetic.moves import Move
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Problem, Side
from verify.checker.solver import Solver
from verify.checker.statements.operators import RING_OPS, comparison, exact, fits, outside, reduced, ring
from verify.checker.statements.places import Hazard, Place

ORDINARY_SIZE = 1 << 10  # of one factor of a product
ORDINARY_LENGTH = 1 << 22
_BEYOND_MEMORY = 1 << 40


class Translator:
    """`values` holds the sizes and loop variables in scope, and `names` the index `Let`s, which are substituted."""

    def __init__(self, solver: Solver, values: dict[Var, Index]) -> None:
        self.solver, self.values = solver, values
        self.names: dict[Var, Expr] = {}
        self.tables: dict[Buffer, Table] = {}  # the inputs whose elements may be taken as indices
        self.hazards: list[Hazard] = []
        self._uses: dict[Var, dict[Formula, Index]] = {}
        lows = (value.low for value in values.values() if value.high == math.inf)
        self._longest = int(max([ORDINARY_LENGTH, *lows]))  # the facts may allow no ordinary size

    def forget(self, var: Var) -> None:
        for table in (self.values, self.names, self._uses):
            table.pop(var, None)

    def is_index(self, *exprs: Node) -> bool:
        """Like `analysis.is_index_expression`, but a look-up in a constant table counts too."""
        stack = list(exprs)
        while stack:
            match expr := stack.pop():
                case Var() if expr in self.values or expr in self.names:
                    pass
                case Load() if expr.buffer.data is not None and not expr.dtype.is_float:
                    stack += expr.indices
                case Const() | Apply() | Select() | Checked() if not expr.dtype.is_float:
                    stack += children(expr)
                case _:
                    return False
        return True

    def hazard(
        self,
        kind: FaultKind,
        condition: Formula,
        at: Place,
        subject: Node,
        reach: Index | None = None,
        access: str | None = None,
    ) -> None:
        if condition is not FALSE:
            self.hazards.append(Hazard(kind, condition, at, subject, reach, access))

    def require_fit(self, value: Index, dtype: DType, at: Place, subject: Node) -> None:
        if not math.isinf(value.high - value.low):
            self.hazard(FaultKind.INDEX_OVERFLOW, outside(value, dtype), at, subject)
        elif dtype.bits < 32 or not fits(_capped(value, self._longest), dtype):
            self.hazards.append(Hazard(FaultKind.INDEX_OVERFLOW, outside(value, dtype), at, subject, unbounded=dtype))

    def locate(self, subscripts: Point, shape: Point, at: Place, subject: Node, access: str | None = None) -> Index:
        """The flat position of an element, which must be within bounds."""
        extents = shape if len(subscripts) == len(shape) else (ix.product(shape),)
        inside = logic.all_of(map(logic.within, subscripts, extents))
        reach = subscripts[0] if len(subscripts) == 1 else None
        self.hazard(FaultKind.OUT_OF_BOUNDS, logic.negate(inside), at, subject, reach, access)
        return ix.flatten(subscripts, extents)

    def formula(self, expr: Expr, at: Place) -> Formula:
        return finish(self._formula(expr, at))

    def index(self, expr: Expr, at: Place) -> Index:
        return finish(self._index(expr, at))

    def point(self, exprs: Sequence[Expr], at: Place) -> Point:
        return tuple(self.index(expr, at) for expr in exprs)

    def _indices(self, exprs: Sequence[Expr], at: Place) -> Walk[list[Index]]:
        return each(self._index(expr, at) for expr in exprs)

    def _formula(self, expr: Expr, at: Place) -> Walk[Formula]:
        found: Formula
        match expr:
            case Const():
                found = TRUE if expr.value else FALSE
            case Var() if expr in self.names:
                found = yield self._formula(self.names[expr], at)
            case Select():
                condition = yield self._formula(expr.condition, at)
                then, otherwise = yield each(self._formula(*arm) for arm in arms(expr, condition, condition, at))
                if otherwise is not FALSE and then is not TRUE:
                    otherwise = logic.both(logic.negate(condition), otherwise)
                found = logic.either(logic.both(condition, then), otherwise)
            case Apply(op=Op.AND | Op.OR | Op.NOT):
                parts = yield each(self._formula(operand, at) for operand in expr.operands)
                found = {Op.AND: logic.both, Op.OR: logic.either, Op.NOT: logic.negate}[expr.op](*parts)  # type: ignore[operator]
            case Apply():
                operands: list[Index] = yield self._indices(expr.operands, at)
                a, b, *_ = *operands, constant(0)
                found = comparison(Op.NE if expr.op in (Op.XOR, Op.CAST) else expr.op, a, b)
            case Load() if expr.buffer.data is not None or expr.buffer in self.tables:
                found = comparison(Op.NE, (yield self._entry(expr, at)), constant(0))
            case _:
                raise _depends_on_data(expr)
        return found

    def _index(self, expr: Expr, at: Place) -> Walk[Index]:
        found: Index
        match expr:
            case _ if expr.dtype.is_float:
                raise _depends_on_data(expr)
            case _ if expr.dtype is DType.bool:
                found = ix.choose((yield self._formula(expr, at)), constant(1), constant(0))
            case Const():
                found = constant(int(expr.value))
            case Var() if expr in self.values:
                found = self.values[expr]
            case Var() if expr in self.names:
                if at.domain not in (uses := self._uses.setdefault(expr, {})):
                    uses[at.domain] = yield self._index(self.names[expr], at)
                found = uses[at.domain]
            case Checked():
                value, extent = yield self._indices((expr.index, expr.extent), at)
                found = self.locate((value,), (extent,), at, expr)
            case Select():
                condition = yield self._formula(expr.condition, at)
                then, otherwise = yield each(self._index(*arm) for arm in arms(expr, condition, condition, at))
                found = ix.choose(condition, then, otherwise)
            case Load() if expr.buffer.data is not None or expr.buffer in self.tables:
                found = yield self._entry(expr, at)
            case Apply() if expr.dtype.is_unsigned and expr.op in RING_OPS:
                found = self._wrapped((yield self._congruent(expr, at)), expr, at)
            case Apply():
                found = self._applied(expr, (yield self._indices(expr.operands, at)), at)
            case _:
                raise _depends_on_data(expr)
        return found

    def _entry(self, load: Load, at: Place) -> Walk[Index]:
        position = self.locate(
            tuple((yield self._indices(load.indices, at))), self.point(load.buffer.extents, at), at, load
        )
        if load.buffer.data is None:
            return self.tables[load.buffer](position)
        return ix.look_up([int(entry) for entry in load.buffer.data.flat], position)

    def _applied(self, expr: Apply, operands: list[Index], at: Place) -> Index:
        dtype, source = expr.dtype, expr.operands[0].dtype
        if expr.op in INTEGER_DIVISIONS:
            divisor = zero_with(operands[1], dtype) if operands[1].is_affine else operands[1]
            self.hazard(FaultKind.DIVISION_BY_ZERO, logic.equal(divisor, 0), at, expr)
        value = exact(expr.op, operands, source, at.domain, self.solver)
        if value is None:
            raise Obstacle(f"the index expression {format_expr(expr)} is not affine", expr.position)
        if expr.op is Op.CAST:
            if dtype.min <= source.min and source.max <= dtype.max:
                return value
            if dtype.is_unsigned or source.is_unsigned:
                return self._wrapped(value, expr, at)
        elif dtype.is_unsigned:
            return self._wrapped(value, expr, at)
        self.require_fit(value, dtype, at, expr)
        return value if value.is_affine else ix.rejoin(value)

    def _congruent(self, expr: Expr, at: Place) -> Walk[Index]:
        """An unsigned expression, up to a multiple of its modulus: only the outermost operation need wrap."""
        if isinstance(expr, Const):
            value = int(expr.value)
            return constant(value - (expr.dtype.max + 1) if value > expr.dtype.max - ORDINARY_SIZE else value)
        if isinstance(expr, Apply) and expr.op in RING_OPS:
            return ring(expr.op, (yield each(self._congruent(operand, at) for operand in expr.operands)))
        if isinstance(expr, Apply) and expr.op is Op.CAST and expr.operands[0].dtype.is_signed:
            expr = expr.operands[0]
        found: Index = yield self._index(expr, at)
        return found

    def _wrapped(self, value: Index, expr: Expr, at: Place) -> Index:
        """`value` reduced to the type of `expr`."""
        if fits(value, dtype := expr.dtype):
            return value
        wraps = outside(value, dtype)
        if wraps_only_if_vast(value, dtype):
            wraps, upwards = logic.less(value, dtype.min), logic.less(dtype.max, value)
            self.hazards.append(Hazard(FaultKind.INDEX_OVERFLOW, upwards, at, expr, unbounded=dtype, wraps=True))
        if self.solver.never(logic.both(at.domain, wraps), f"a {dtype} index does not wrap"):
            return value
        return self.reduced(value, dtype)

    def reduced(self, value: Index, dtype: DType) -> Index:
        return reduced(value, dtype)


def wraps_only_if_vast(value: Index, dtype: DType) -> bool:
    """Whether only unusually large, unbounded sizes can make `value` wrap upwards."""
    cap = ORDINARY_LENGTH if value.is_affine else ORDINARY_SIZE
    return dtype.bits >= 32 and value.high == math.inf and _capped(value, cap).high <= dtype.max


def zero_with(value: Index, dtype: DType) -> Index:
    """It is 0 where `value` wraps to 0, unless that takes unusually large, unbounded sizes."""
    usual = _capped(value, ORDINARY_LENGTH if value.is_affine else ORDINARY_SIZE)
    return value if max(-usual.low, usual.high) < 1 << dtype.bits else ix.modulo(value, 1 << dtype.bits)


def never_overflows(value: Index, dtype: DType) -> bool:
    """Whether it takes unbounded sizes beyond any memory, which a verdict assumes away."""
    return dtype is DType.int64 and value.is_affine and fits(_capped(value, _BEYOND_MEMORY), dtype)


def _capped(value: Index, cap: int) -> Index:
    """For its range where no unbounded symbol is further than `cap` from 0."""
    return _capping(value.symbols, cap)(value)


@lru_cache(maxsize=64)
def _capping(among: frozenset[Symbol], cap: int) -> Move:
    symbols = [symbol for symbol in among if math.isinf(symbol.high - symbol.low)]
    capped = (Symbol.of(s.name, max(s.low, min(s.high, -cap)), min(s.high, max(s.low, cap))) for s in symbols)
    return Move(symbols, point_of(capped))


def arms(select: Select, may: Formula, must: Formula, at: Place) -> list[tuple[Expr, Place]]:
    """Each arm, and where it is evaluated. The condition can hold only under `may`, and does under `must`."""
    taken = ((select.then, True, may), (select.otherwise, False, logic.negate(must)))
    return [(arm, at.inside(select.condition, holds, where) if select.lazy else at) for arm, holds, where in taken]


def _depends_on_data(expr: Expr) -> Obstacle:
    return Obstacle(f"a loop bound, extent or subscript depends on data: {format_expr(expr)}", expr.position)


def sizes_of(problem: Problem, side: Side) -> dict[Var, Index]:
    return dict(zip(side.sizes, of_sizes(problem, [*side.sizes.values()]), strict=True))


def of_sizes(problem: Problem, exprs: Sequence[Expr], side: Side | None = None) -> Point:
    """Expressions of the sizes alone: those of `side`, or else of BEFORE."""
    return Translator(problem.solver, sizes_of(problem, side) if side else problem.size_values).point(exprs, Place())


def ordinary_sizes(problem: Problem, context: Formula, affine: bool) -> Formula:
    """Bounds on the unbounded sizes, for an expression that is `affine` or not; none if `context` rules them out."""
    cap = ORDINARY_LENGTH if affine else ORDINARY_SIZE
    sizes = (variable(size) for size in problem.free_sizes if math.isinf(size.high - size.low))
    counts = (ix.product(of_sizes(problem, argument.shape)) for argument in problem.arguments)
    found = logic.both(
        *(logic.within(size + cap, 2 * cap + 1) for size in sizes),
        *(logic.at_least(DType.int32.max, count) for count in counts if count.high == math.inf and count.is_affine),
    )
    return TRUE if problem.solver.never(logic.both(context, found)) else found
