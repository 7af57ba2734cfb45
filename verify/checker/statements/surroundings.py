"""The names in scope while a program is walked, and what the indices alone say of a condition on data."""

from __future__ import annotations

from refimpl.errors import FaultKind
from refimpl.immutable import immutable
from refimpl.ir import Apply, Buffer, Checked, Expr, For, Op, Select, Var, children
from refimpl.ir.analysis import written_buffers
from refimpl.walks import Walk, each
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, TRUE, Formula, Point
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Problem, Side
from verify.checker.statements.model import Input, Memory
from verify.checker.statements.places import Place
from verify.checker.statements.translate import Translator, arms, sizes_of


@immutable(eq=False)
class Declared:
    """`scope` is the counters around a declaration, and `guards` the number of branches on data around it.

    If any access gives a flat position, all cells are spelled so.
    """

    memory: Memory
    is_flat: bool
    scope: Point
    guards: int


class Surroundings(Translator):
    def __init__(self, problem: Problem, side: Side) -> None:
        super().__init__(problem.solver, sizes_of(problem, side))
        self.written = written_buffers(side.twins.program.body)
        self.problem = problem
        self.saved: dict[Var, Expr] = {}  # the definitions of data that are in scope
        self.scalars: dict[Var, Input] = {}
        self.memories: dict[Buffer | Var, Declared] = {}

    def declared(self, name: Buffer | Var) -> Declared:
        if name not in self.memories:
            raise Obstacle(f"'{name.name}' is used outside its scope", name.position)
        return self.memories[name]

    def require_unbound(self, name: Buffer | Var) -> None:
        if any(name in bound for bound in (self.memories, self.scalars, self.values, self.names)):
            raise Obstacle(f"'{name.name}' is bound again within its own scope", name.position)

    def bounds(self, loop: For, at: Place) -> Point:
        """They may be made of the elements of integer inputs that nothing writes, as those of a sparse row are."""
        if self.is_index(loop.start, loop.stop):
            return self.point((loop.start, loop.stop), at)
        reader = Translator(self.solver, self.values)
        reader.names, reader.hazards = self.names | self.saved, self.hazards
        for buffer, declared in self.memories.items():
            is_plain = isinstance(buffer, Buffer) and buffer not in self.written and not buffer.layout
            if is_plain and (argument := declared.memory.argument) and not argument.dtype.is_float:
                reader.tables[declared.memory.buffer] = self.problem.table(argument.name)
        return reader.point((loop.start, loop.stop), at)

    def evaluates_exactly(self, expr: Expr, at: Place) -> bool:
        """Whether an index expression does not overflow. If so, its other faults are now among the hazards."""
        trial = Translator(self.solver, self.values)
        trial.names = self.names
        try:
            trial.index(expr, at)
        except Obstacle:
            return False
        found = [hazard for hazard in trial.hazards if not (hazard.unbounded and hazard.unbounded.bits >= 32)]
        overflows = [hazard for hazard in found if hazard.kind is FaultKind.INDEX_OVERFLOW]
        if exact := all(self.solver.never(hazard.formula, "a definition does not overflow") for hazard in overflows):
            self.hazards += [hazard for hazard in found if hazard not in overflows]
        return exact

    def index_part(self, condition: Expr, at: Place) -> Walk[tuple[Formula, Formula]]:
        """The condition can hold only under the first formula, and does under the second."""
        if self.is_index(condition):
            formula = self.formula(condition, at)
            return formula, formula
        match condition:
            case Apply(op=Op.NOT):
                may, must = yield self.index_part(condition.operands[0], at)
                return logic.negate(must), logic.negate(may)
            case Apply(op=Op.AND | Op.OR):
                join = logic.both if condition.op is Op.AND else logic.either
                a, b = yield each(self.index_part(operand, at) for operand in condition.operands)
                return join(a[0], b[0]), join(a[1], b[1])
            case Select():
                may, must = yield self.index_part(condition.condition, at)
                then, otherwise = yield each(self.index_part(*arm) for arm in arms(condition, may, must, at))
                return (
                    logic.either(logic.both(may, then[0]), logic.both(logic.negate(must), otherwise[0])),
                    logic.either(logic.both(must, then[1]), logic.both(logic.negate(may), otherwise[1])),
                )
        yield self.check_index_parts(condition, at)
        return TRUE, FALSE

    def check_index_parts(self, expr: Expr, at: Place) -> Walk[None]:
        """Looks for overflow in the index expressions within a subscript or condition that depends on data."""
        if self.is_index(expr):
            self.index(expr, at)
        elif isinstance(expr, Select):
            may, must = yield self.index_part(expr.condition, at)
            yield each(self.check_index_parts(*arm) for arm in arms(expr, may, must, at))
        elif isinstance(expr, Apply | Checked):
            yield each(self.check_index_parts(child, at) for child in children(expr) if isinstance(child, Expr))
