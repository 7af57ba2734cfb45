"""The values that one statement computes, with its accesses and the faults that depend on its data."""

from __future__ import annotations

import math
from dataclasses import dataclass

from refimpl.errors import FaultKind
from refimpl.immutable import immutable
from refimpl.ir import Apply, Checked, Const, DType, Expr, Load, Node, Op, Select, Store, Var
from refimpl.ir.operators import INTEGER_DIVISIONS
from refimpl.walks import Walk, each
from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, TRUE, Formula, Index, constant
from verify.checker.obstacle import Obstacle
from verify.checker.statements.model import (
    Access,
    Branch,
    Counted,
    DataHazard,
    Literal,
    Operation,
    Read,
    Statement,
    Value,
)
from verify.checker.statements.nodes import Nodes, branch, entry
from verify.checker.statements.places import Place
from verify.checker.statements.surroundings import Declared, Surroundings
from verify.checker.statements.translate import arms, zero_with

_WIDE = DType.int64


@dataclass(frozen=True)
class Guarded(Expr):
    """`value`, once the subscripts in `checks` are found to be within their extents."""

    checks: tuple[Checked, ...]
    value: Expr

    def __post_init__(self) -> None:
        self._has_type(self.value.dtype)


@immutable
class Use:
    """An expression is evaluated at `place` if all data `guards` hold, and its value is used within `needed`."""

    place: Place
    needed: Formula
    guards: tuple[Value, ...] = ()


class Values(Nodes):
    def __init__(self, around: Surroundings, statement: Statement) -> None:
        super().__init__(statement, around.solver)
        self.around = around
        self.given: tuple[tuple[Access, bool], ...] = ()
        self._named: dict[tuple[Var, Use], Value] = {}

    def access(self, declared: Declared, source: Load | Store | None, at: Place) -> Access:
        name, cell = (
            f"{self.statement.name}.{next(self.numbers)}",
            self.around.point(source.indices if source else (), at),
        )
        flat = self.around.locate(cell, declared.memory.shape, at, source, name) if source else constant(0)
        cell = (flat,) if declared.is_flat else cell
        return Access(name, declared.memory, self.statement, at, declared.scope, cell, flat, source=source)

    def read(self, declared: Declared, source: Load | None, use: Use) -> Read:
        self.statement.accesses.append(access := self.access(declared, source, use.place))
        return Read(declared.memory.buffer.dtype, access, use.needed, self.given)

    def value(self, expr: Expr, use: Use) -> Walk[Value]:
        around = self.around
        match expr:
            case Const():
                return Literal(expr.dtype, expr.value)
            case Var() if expr in around.values:
                return Counted(expr.dtype, around.values[expr], exact=True)
            case Var() if expr in around.names:
                if (expr, use) not in self._named:
                    self._named[expr, use] = yield self.value(around.names[expr], use)
                return self._named[expr, use]
            case Var():
                return around.scalars.get(expr) or self.read(around.declared(expr), None, use)
            case Load() if not around.is_index(*expr.indices):
                return (yield from self._gather(expr, use))
            case Load() if expr.buffer.data is not None:
                subscripts, shape = (around.point(exprs, use.place) for exprs in (expr.indices, expr.buffer.extents))
                return entry(expr.buffer, around.locate(subscripts, shape, use.place, expr))
            case Load():
                return self.read(around.declared(expr.buffer), expr, use)
            case Select():
                return (yield from self._select(expr, use))
            case Checked() if around.is_index(expr):
                return Counted(expr.dtype, around.index(expr, use.place), exact=True)
            case Checked():
                return (yield from self._subscript(expr.index, around.index(expr.extent, use.place), use))
            case Guarded():
                found: list[Value] = yield each(self.value(part, use) for part in (*expr.checks, expr.value))
                return found[-1]
            case Apply():
                operands = yield each(self.value(operand, use) for operand in expr.operands)
                if expr.op in INTEGER_DIVISIONS:
                    yield self._require_nonzero(operands[1], expr, use)
                return (yield from self.apply(expr.op, tuple(operands), expr.dtype, use.needed))
        raise Obstacle(f"{type(expr).__name__} nodes are not modelled", expr.position)

    def decision(self, expr: Expr, use: Use) -> Walk[Value]:
        """A value that steers the program, and so must not be poison."""
        value: Value = yield self.value(expr, use)
        self.statement.decisions.append(self._evaluated(value, use))
        return value

    def _evaluated(self, value: Value, use: Use) -> Operation:
        """A fault needs only that the expression is evaluated, not that its value is used."""
        if use.needed is not use.place.domain:
            raise Obstacle("an arm of an eager select may fault, depending on data", self.statement.position)
        return self.node("copy", (value,), value.dtype, use.needed)

    def fault(self, kind: FaultKind, condition: Value, subject: Node, use: Use) -> None:
        if not isinstance(condition, Literal) or condition.value:
            for guard in use.guards:
                self.statement.decisions.append(self._evaluated(guard, use))
                condition = self.node(Op.AND, (guard, condition), DType.bool, use.needed)
            self.statement.faults.append(DataHazard(kind, self._evaluated(condition, use), subject))

    def _require_nonzero(self, divisor: Value, subject: Node, use: Use) -> Walk[None]:
        if isinstance(divisor, Counted) and not divisor.exact and math.isinf(divisor.index.high - divisor.index.low):
            divisor = Counted(divisor.dtype, zero_with(divisor.index, divisor.dtype), exact=True)  # for this test alone
        zero = yield self.apply(Op.EQ, (divisor, Literal(divisor.dtype, 0)), DType.bool, use.needed)
        if (
            isinstance(divisor, Counted)
            and isinstance(zero, Branch)
            and not use.guards
            and use.needed is use.place.domain
        ):
            self.around.hazard(FaultKind.DIVISION_BY_ZERO, zero.condition, use.place, subject)
        else:
            self.fault(FaultKind.DIVISION_BY_ZERO, zero, subject, use)

    def _subscript(self, expr: Expr, extent: Index, use: Use) -> Walk[Value]:
        """One that depends on data, and must be within `extent`."""
        yield self.around.check_index_parts(expr, use.place)
        index: Value = yield self.decision(expr, use)
        wide = yield self.apply(Op.CAST, (index,), _WIDE, use.needed)
        limit = Counted(_WIDE, extent) if extent.terms else Literal(_WIDE, extent.constant)
        for op, bound in ((Op.LT, Literal(_WIDE, 0)), (Op.GE, limit)):
            self.fault(
                FaultKind.OUT_OF_BOUNDS, (yield self.apply(op, (wide, bound), DType.bool, use.needed)), expr, use
            )
        return index

    def _gather(self, load: Load, use: Use) -> Walk[Value]:
        """A look-up by data, in a constant table or in an input that nothing writes."""
        around, buffer, at = self.around, load.buffer, use.place
        argument = None if buffer.data is not None else around.declared(buffer).memory.argument
        if buffer.data is None and (argument is None or buffer.layout or buffer in around.written):
            raise Obstacle(f"a subscript of '{buffer.name}' depends on data", load.position)
        shape = around.point(buffer.extents, at)
        flat: Value = Literal(_WIDE, 0)
        for expr, extent in zip(
            load.indices, shape if len(shape) == len(load.indices) else [ix.product(shape)], strict=True
        ):
            if around.is_index(expr):
                part: Value = Counted(_WIDE, around.locate((around.index(expr, at),), (extent,), at, load))
            else:
                part = yield self.apply(Op.CAST, ((yield self._subscript(expr, extent, use)),), _WIDE, use.needed)
            scaled = yield self.apply(Op.MUL, (flat, Counted(_WIDE, extent)), _WIDE, use.needed)
            flat = part if len(load.indices) == 1 else (yield self.apply(Op.ADD, (scaled, part), _WIDE, use.needed))
        return self.node(("gather", argument.name if argument else buffer), (flat,), buffer.dtype, use.needed)

    def _select(self, select: Select, use: Use) -> Walk[Value]:
        may, must = yield self.around.index_part(select.condition, use.place)
        condition = None if self.around.is_index(select.condition) else (yield self.value(select.condition, use))
        if condition and (may is not TRUE or must is not FALSE):
            # Poison would run an arm where the indices rule it out.
            self.statement.decisions.append(self._evaluated(condition, use))
        found = []
        for (arm, place), holds in zip(arms(select, may, must, use.place), (True, False), strict=True):
            guards = [(yield self.polarised(condition, holds, use))] if select.lazy and condition else []
            needed = logic.both(use.needed, may if holds else logic.negate(must))
            found.append((yield self.value(arm, Use(place, needed, (*use.guards, *guards)))))
        if condition is None:
            return branch(may, *found, needed=use.needed)
        unused = Literal(select.dtype, select.dtype.convert(0))
        then, otherwise = (
            branch(may, found[0], unused, needed=use.needed),
            branch(must, unused, found[1], needed=use.needed),
        )
        return (yield from self.select(condition, then, otherwise, use.needed))

    def polarised(self, condition: Value, holds: bool, use: Use) -> Walk[Value]:
        return condition if holds else (yield from self.apply(Op.NOT, (condition,), DType.bool, use.needed))
