"""From the IR's statements to a model. A branch on data becomes a select in each store under it."""

from __future__ import annotations

import itertools
import re
from dataclasses import replace

from refimpl.errors import FaultKind
from refimpl.immutable import immutable
from refimpl.ir import (
    Allocate,
    Apply,
    Assert,
    Attribute,
    Block,
    Buffer,
    DType,
    Expr,
    For,
    Free,
    If,
    Let,
    Load,
    LoopKind,
    Op,
    Select,
    Stmt,
    Store,
    Var,
    While,
    walk,
)
from refimpl.ir.analysis import may_fault
from refimpl.walks import Walk, each, finish
from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import (
    FALSE,
    TRUE,
    Formula,
    Index,
    Mod,
    Point,
    Symbol,
    constant,
    forms_below,
    point_of,
    variable,
)
from verify.checker.arithmetic.moves import Move
from verify.checker.arithmetic.ranges import quotient
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Argument, Problem, Side
from verify.checker.statements.model import Access, Branch, Input, Memory, Model, Read, Statement, Value
from verify.checker.statements.places import Loop, Place
from verify.checker.statements.scatter import as_sweep
from verify.checker.statements.surroundings import Declared, Surroundings
from verify.checker.statements.translate import of_sizes
from verify.checker.statements.values import Use, Values


@immutable
class _Scope:
    """`guards` are the enclosing branches on data: the saved condition, and the side taken."""

    place: Place
    time: Point = ()
    guards: tuple[tuple[Declared, bool], ...] = ()


def identifier(label: str, suffix: object) -> str:
    """A name for a proof to use. The suffix alone makes it unique."""
    return f"{re.sub(r'[^A-Za-z0-9_]|^[0-9]', '_', label)}_{suffix}"


def extract(problem: Problem, side: Side, body: Stmt) -> Model:
    extraction, top = _Extraction(problem, side), _Scope(Place())
    around = extraction.around
    for var, value in around.values.items():
        around.require_fit(value, var.dtype, top.place, var)
    for argument, holder in ((given, view) for given in problem.arguments for view in given.views(side)):
        if isinstance(holder, Var):
            around.scalars[holder] = Input(holder.dtype, argument.name)
        else:  # no program computes the shape of a parameter, so that cannot overflow
            extraction.declare(holder, holder, of_sizes(problem, holder.extents, side), top, argument)
    finish(extraction.run(body, top))
    return Model(side, extraction.statements, around.hazards, extraction.dimensions)


class _Extraction:
    def __init__(self, problem: Problem, side: Side) -> None:
        self.around, self.letter, self.numbers = Surroundings(problem, side), side.name[0], itertools.count()
        self.statements: list[Statement] = []
        self.dimensions: dict[Memory, Point] = {}
        accesses = (node for node in walk(side.twins.program.body) if isinstance(node, Load | Store))
        self.flat = {node.buffer for node in accesses if len(node.indices) != len(node.buffer.extents)}

    def declare(
        self, name: Buffer | Var, buffer: Buffer, shape: Point, scope: _Scope, argument: Argument | None = None
    ) -> Declared:
        self.around.require_unbound(name)
        memory = Memory(identifier(buffer.name, len(self.dimensions)), buffer, shape, argument)
        counters = point_of(loop.counter for loop in scope.place.loops)
        self.around.memories[name] = Declared(memory, buffer in self.flat, counters, len(scope.guards))
        self.dimensions[memory] = (ix.product(shape),) if buffer in self.flat else shape
        return self.around.memories[name]

    def _statement(self, source: Stmt, scope: _Scope) -> tuple[Values, Use]:
        number, use = next(self.numbers), Use(scope.place, scope.place.domain)
        statement = Statement(f"{self.letter}{number}", scope.place, (*scope.time, constant(number)), source.position)
        self.statements.append(statement)
        values = Values(self.around, statement)
        tests = [(values.read(saved, None, use), holds) for saved, holds in scope.guards]
        values.given = tuple((read.access, holds) for read, holds in tests)
        guards = (values.polarised(read, holds, use) for read, holds in tests)
        return values, replace(use, guards=tuple(finish(each(guards))))

    def run(self, stmt: Stmt, scope: _Scope) -> Walk[None]:
        around = self.around
        match stmt:
            case _ if scope.place.domain is FALSE:
                pass
            case Block():
                yield each(self.run(inner, scope) for inner in stmt.statements)
            case Store() if not around.is_index(*stmt.indices):
                yield self.run(as_sweep(stmt, around.is_index), scope)
            case Store():
                yield self._store(stmt, scope)
            case For():
                yield self._loop(stmt, scope)
            case If():
                yield self._branch(stmt, scope)
            case Let() if around.is_index(stmt.value):
                yield self._define(stmt, scope)
            case Let():
                yield self._save(stmt.var, stmt.value, stmt, scope)
                around.saved[stmt.var] = stmt.value
                yield self.run(stmt.body, scope)
                del around.memories[stmt.var], around.saved[stmt.var]
            case Allocate():
                self.declare(stmt.buffer, stmt.buffer, shape := around.point(stmt.buffer.extents, scope.place), scope)
                negative = logic.any_of(logic.less(extent, 0) for extent in shape)
                around.hazard(FaultKind.NEGATIVE_ALLOCATION, negative, scope.place, stmt)
                yield self.run(stmt.body, scope)
                del around.memories[stmt.buffer]
            case Free():
                declared = around.declared(stmt.buffer)
                self._statement(stmt, scope)[0].statement.frees = declared.memory, declared.scope
            case Assert():
                yield self._assert(stmt, scope)
                yield self.run(stmt.body, scope)
            case Attribute():
                yield self.run(stmt.body, scope)
            case While():
                raise Obstacle("this loop has no count that is known before it starts", stmt.position)
            case _:
                raise Obstacle(f"{type(stmt).__name__} nodes are not modelled", stmt.position)

    def _loop(self, loop: For, scope: _Scope) -> Walk[None]:
        """The counter goes up by one in each iteration, whatever the step."""
        around, step, number = self.around, abs(loop.step), next(self.numbers)
        start, stop = around.bounds(loop, scope.place)
        around.require_fit(start, loop.var.dtype, scope.place, loop)
        origin = self._origin(start, loop.step, scope.place.domain)
        first, end = ((bound - origin) * (1 if loop.step > 0 else -1) for bound in (start, stop))
        low, high = -quotient(-first.low, step), quotient(end.high - 1, step)
        if low > high:
            return
        symbol = Symbol.of(identifier(loop.var.name, f"{self.letter}{number}"), low, high, loop.var.name)
        counter = variable(symbol)
        value = origin + counter * loop.step
        inside = logic.both(logic.at_least(counter * step, first), logic.less(counter * step, end))
        place = scope.place.inside(loop, value, inside)
        ends = -ix.floor_divide(-first, step), ix.floor_divide(end - 1, step)
        place = replace(place, loops=(*place.loops, Loop(symbol, loop.kind, loop, ends)))
        around.require_fit(value + loop.step, loop.var.dtype, place, loop)
        around.require_unbound(loop.var)
        around.values[loop.var] = value
        yield self.run(loop.body, _Scope(place, (*scope.time, constant(number), counter), scope.guards))
        around.forget(loop.var)

    def _origin(self, start: Index, step: int, domain: Formula) -> Index:
        """The value at counter 0. A tile loop that starts at a maximum is far simpler when counted from its grid."""
        if step == 1:
            return constant(0)
        if start.is_affine and not start.has_data and not all(isinstance(atom, Symbol) for atom in start.parts):
            offset, symbols = ix.modulo(start, abs(step)), [*start.symbols]
            origin = Move(symbols, [constant(int(min(max(0, s.low), s.high))) for s in symbols])(offset)
            astray = logic.both(domain, logic.negate(logic.equal(offset, origin)))
            if self.around.solver.never(astray, "a loop starts on the grid of its step"):
                return origin
        return start

    def _assert(self, stmt: Assert, scope: _Scope) -> Walk[None]:
        may, must = yield self.around.index_part(stmt.condition, scope.place)
        if may is must:
            self.around.hazard(FaultKind.ASSERTION, logic.negate(must), scope.place, stmt)
        if not self.around.is_index(stmt.condition):
            values, use = self._statement(stmt, scope)
            fails = yield values.polarised((yield values.decision(stmt.condition, use)), False, use)
            values.fault(FaultKind.ASSERTION, fails, stmt, use)

    def _store(self, store: Store, scope: _Scope) -> Walk[None]:
        values, use = self._statement(store, scope)
        declared, value = self.around.declared(store.buffer), (yield values.value(store.value, use))
        given = values.given
        for depth, guard in reversed([*enumerate(use.guards)][declared.guards :]):
            values.given = (*given[:depth], (given[depth][0], not given[depth][1]))
            old = values.read(declared, Load(store.buffer, store.indices, position=store.position), use)
            value = yield values.select(guard, value, old, use.needed)
        write = values.access(declared, store, scope.place)
        values.statement.value, changes = yield _without_self_copy(value, write)
        values.statement.accesses.append(replace(write, writes=True, changes=changes))

    def _save(self, var: Var, expr: Expr, source: Stmt, scope: _Scope) -> Walk[Declared]:
        """Data that is evaluated once and used later lives in scratch of its own."""
        values, use = self._statement(source, scope)
        values.statement.value = yield (values.decision if isinstance(source, If) else values.value)(expr, use)
        declared = self.declare(var, Buffer(var.name, var.dtype, ()), (), scope)
        values.statement.accesses.append(replace(values.access(declared, None, scope.place), writes=True))
        return declared

    def _define(self, let: Let, scope: _Scope) -> Walk[None]:
        """An index definition overflows where it is used, but divides and looks up where it stands."""
        if may_fault(let.value, selects=True) and not self.around.evaluates_exactly(let.value, scope.place):
            values, use = self._statement(let, scope)
            yield values.value(let.value, use)
        self.around.require_unbound(let.var)
        self.around.names[let.var] = let.value
        yield self.run(let.body, replace(scope, place=scope.place.inside(let)))
        self.around.forget(let.var)

    def _branch(self, branch: If, scope: _Scope) -> Walk[None]:
        may, must = yield self.around.index_part(branch.condition, scope.place)
        taken = ((branch.then, True, may), (branch.otherwise, False, logic.negate(must)))
        saved, is_negated = None, False
        if not self.around.is_index(branch.condition):
            if store := self._as_one_store(branch, scope.place):
                values, use = self._statement(branch, scope)
                yield values.decision(branch.condition, use)
                place = (
                    scope.place if _only_store(branch.otherwise) else scope.place.inside(branch.condition, True, may)
                )
                yield self._store(store, replace(scope, place=place))
                return
            test = branch.condition
            while isinstance(test, Apply) and test.op is Op.NOT:  # so that `if (!c)` selects as `if (c)` does
                test, is_negated = test.operands[0], not is_negated
            saved = yield self._save(Var("condition", DType.bool), test, branch, scope)
        for arm, holds, possible in taken:
            if arm != Block() and self._is_ruled_out(possible):
                continue
            guards = (*scope.guards, (saved, holds != is_negated)) if saved else scope.guards
            yield self.run(arm, _Scope(scope.place.inside(branch.condition, holds, possible), scope.time, guards))

    def _is_ruled_out(self, condition: Formula) -> bool:
        """By a fact on remainders, as the code for a partial tile often is."""
        solver = self.around.solver
        if condition is TRUE or not condition.is_affine or not condition.symbols <= solver.facts.symbols:
            return False
        divides = any(isinstance(form, Mod) for form in forms_below(solver.facts))
        return divides and solver.never(condition, "a branch is never taken")

    def _as_one_store(self, branch: If, at: Place) -> Store | None:
        """`if (c) x = a; else x = b;` is `x = c ? a : b`, which shows a running maximum for what it is."""
        then, otherwise = _only_store(branch.then), _only_store(branch.otherwise)
        if then is None or not self.around.is_index(*then.indices):
            return None
        kept: Expr = Load(then.buffer, then.indices, position=then.position)
        if otherwise is not None and (otherwise.buffer, otherwise.indices) == (then.buffer, then.indices):
            if then.indices and any(loop.kind is LoopKind.LOCKSTEP for loop in at.loops):
                return None  # races there depend on the order of the text
            kept = otherwise.value
        elif branch.otherwise != Block():
            return None
        return replace(then, value=Select(branch.condition, then.value, kept, position=branch.position))


def _only_store(stmt: Stmt) -> Store | None:
    while isinstance(stmt, Block) and len(stmt.statements) == 1:
        stmt = stmt.statements[0]
    return stmt if isinstance(stmt, Store) else None


def _without_self_copy(value: Value, write: Access) -> Walk[tuple[Value, Formula]]:
    """The value that a store writes, and where it is not just the cell's own."""
    if isinstance(value, Read) and (value.access.memory, value.access.flat) == (write.memory, write.flat):
        return value, FALSE
    if not isinstance(value, Branch):
        return value, TRUE
    (then, there), (otherwise, elsewhere) = yield each(_without_self_copy(arm, write) for arm in value.operands)
    if there is TRUE and elsewhere is TRUE:
        return value, TRUE
    changes = logic.either(logic.both(value.condition, there), logic.both(logic.negate(value.condition), elsewhere))
    return then if elsewhere is FALSE else otherwise if there is FALSE else value, changes
