"""Running one iteration of a loop, with a variable in place of each value that the loop carries.

Which cells those are, and which must be in memory, shows only afterwards. So the run is repeated with a better
plan, and the plan is kept, lest the repeats multiply in a nest.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace

from refimpl.ir import Allocate, Apply, Block, Buffer, DType, Expr, Free, Op, Stmt, Store, Var, find, walk
from refimpl.readers.c.loops.induction import Carried, in_phase
from refimpl.readers.c.model.arithmetic import folded
from refimpl.readers.c.model.branching import Arm, choose
from refimpl.readers.c.model.state import State, is_stored
from refimpl.readers.c.model.values import (
    ZERO,
    Cell,
    Either,
    Pointer,
    Region,
    Unusable,
    Value,
    differ_only_in_number,
    number_of,
    with_number,
)


@dataclass
class Plan:
    """By the keys of cells, since a repeat of an outer loop makes the cells anew."""

    assigned: set[str]
    in_memory: set[str] = field(default_factory=set)
    successors: dict[str, str] = field(default_factory=dict)  # each takes the other's value, as in a swap
    moved: dict[str, Region] = field(default_factory=dict)  # pointers that lie there after the first iteration
    lost: set[str] = field(default_factory=set)  # pointers that move from array to array in some other way
    geometric: int | None = None  # a bound on the iterations
    is_decided_by_then: bool = False  # a loop that has not ended within that bound never does
    has_no_count: bool = False
    may_clamp: bool = True  # a closed form may leave out what only the last iteration does


def cell_keys(state: State) -> dict[Cell, str]:
    """Each name with the number of older cells that have it too."""
    seen: Counter[str] = Counter()
    keys = {}
    for cell in state.values:
        keys[cell] = f"{cell.name}#{seen[cell.name]}"
        seen[cell.name] += 1
    return keys


class Iteration:
    def __init__(self, state: State, plan: Plan, tested: Callable[[Cell], bool], exits: Container[Cell]) -> None:
        """`tested` says whether the loop's condition may depend on a cell."""
        self.state, self.plan = state, plan
        self.number, self.first_use = Var("t"), len(state.uses)
        self.keys = cell_keys(state)
        self.before = {cell: state.read(cell) for cell in state.values if cell not in exits}
        self.cells = [cell for cell in self.before if self.keys[cell] in plan.assigned]
        self.carried: dict[Cell, Carried] = {}
        self.rotating: dict[Cell, list[Cell]] = {}
        self.entry: dict[Cell, Value] = {}
        for cell in self.cells:
            self.entry[cell] = self._entry_value(cell, tested(cell))

    def _entry_value(self, cell: Cell, tested: bool) -> Value:
        value, number = self.before[cell], number_of(self.before[cell])
        if self.keys[cell] in self.plan.lost:
            return Unusable(f"the pointer '{cell.name}' moves from one array to another in a loop")
        if cycle := self._cycle(cell):
            self.rotating[cell] = cycle
            return self.rotated(cell, self.number)
        value = self.moved(cell, self.number)
        stored = is_stored(cell, self.state.values[cell])
        if (
            number is None
            or number.dtype.is_float
            or self.plan.has_no_count
            or self.keys[cell] in self.plan.in_memory
            or (stored and not tested)
        ):
            return with_number(value, cell.stored)
        var = Var(cell.name, number.dtype, position=self.state.position)
        self.state.varying.add(var)
        self.carried[cell] = Carried(var, self.state.named(cell.name, number) if stored else number)
        return with_number(value, var)

    def _cycle(self, cell: Cell) -> list[Cell] | None:
        named = {self.keys[each]: each for each in self.cells}
        cycle = [cell]
        while (successor := named.get(self.plan.successors.get(self.keys[cycle[-1]], ""))) and successor not in cycle:
            cycle.append(successor)
        if successor is not cell or len(cycle) < 2:
            return None
        for each in cycle:
            self.before[each] = self.state.settle(each.name, self.before[each])
        return cycle

    def rotated(self, cell: Cell, iteration: Expr) -> Value:
        *earlier, value = (self.before[each] for each in self.rotating[cell])
        for phase, other in reversed(list(enumerate(earlier))):
            value = choose(in_phase(iteration, phase, len(earlier) + 1), other, value)
        return value

    def moved(self, cell: Cell, iteration: Expr) -> Value:
        """Its value before the loop, but in the array that it points to in that iteration."""
        value, later = self.before[cell], self.plan.moved.get(self.keys[cell])
        if not (later and isinstance(value, Pointer)):
            return value
        return replace(value, region=Either(folded(Op.EQ, iteration, ZERO), value.region, later))

    @property
    def needs_number(self) -> bool:
        return bool(self.rotating or self.plan.moved)

    def from_memory(self, cell: Cell) -> Value:
        """The cell after the loop, where no closed form gives its value."""
        if cell.home not in self.written and self.arm.values[cell] is self.entry[cell]:
            return self.state.values[cell]
        sources = [cell] if self.keys[cell] in self.plan.moved else self.rotating.get(cell, [])
        if all(differ_only_in_number(self.before[each], self.entry[cell]) for each in sources):
            return with_number(self.entry[cell], cell.stored)
        return Unusable(f"which array '{cell.name}' points to after the loop is not known")

    def examine(self, arm: Arm) -> bool:
        """Takes note of how the iteration ended. False means that it must be run again."""
        self.arm = arm
        self.written = _written(arm.statements)
        self.allocated = {node.buffer for node in find(Allocate, *arm.statements)}
        plan, sound = self.plan, True
        for cell, before in self.before.items():
            kept = differ_only_in_number(arm.values[cell], before)
            if cell not in self.entry and not (kept and (cell.home not in self.written or self._was_stored(cell))):
                plan.assigned.add(self.keys[cell])
                sound = False
        if not sound:
            return False
        self.ends = {cell: arm.export(cell) for cell in self.cells}
        if self._found_a_rotation():
            return False
        for cell, end in self.ends.items():
            if cell in self.rotating:
                if end != self.entry[self.rotating[cell][1]]:
                    for each in self.rotating[cell]:
                        plan.successors[self.keys[each]] = ""
                    sound = False
            elif not (isinstance(self.entry[cell], Unusable) or differ_only_in_number(end, self._expected(cell))):
                self._follow_move(cell, end)
                sound = False
            elif cell in self.carried and not is_stored(cell, end):
                self.carried[cell].end = number_of(end)
        return sound

    def _expected(self, cell: Cell) -> Value:
        value, later = self.entry[cell], self.plan.moved.get(self.keys[cell])
        return replace(value, region=later) if later and isinstance(value, Pointer) else value

    def _follow_move(self, cell: Cell, end: Value) -> None:
        """As with `from = to` after a first pass. It is worth a closed form only if the next iteration reads it."""
        key = self.keys[cell]
        is_read = not next((writes for used, writes in self.state.uses[self.first_use :] if used is cell), True)
        if is_read and key not in self.plan.moved and isinstance(end, Pointer) and isinstance(end.region, Region):
            self.plan.moved[key] = end.region
        else:
            self.plan.moved.pop(key, None)
            self.plan.lost.add(key)

    def _was_stored(self, cell: Cell) -> bool:
        return is_stored(cell, self.state.values[cell])

    def _found_a_rotation(self) -> bool:
        owners = {each.var: cell for cell, each in self.carried.items() if self.keys[cell] not in self.plan.successors}
        successors = {}
        for cell in owners.values():
            number = number_of(self.ends[cell])
            other = owners.get(number) if isinstance(number, Var) else None
            if other and other is not cell and self.ends[cell] == self.entry[other]:
                successors[self.keys[cell]] = self.keys[other]
        while chains := [name for name, other in successors.items() if other not in successors]:
            for name in chains:
                del successors[name]
        cyclic = {name: other for name, other in successors.items() if name in successors.values()}
        self.plan.successors.update(cyclic)
        return bool(cyclic)

    def needs_memory(self, unsolved: set[Var], condition: Expr) -> bool:
        """Whether the loop computes with a value that has no closed form. It then had better stay in memory."""
        operands = {
            operand
            for node in (walk(Block(tuple(self.arm.statements)), condition) if unsolved else ())
            if isinstance(node, Apply) and node.dtype is not DType.bool
            for operand in node.operands
            if isinstance(operand, Var)
        }
        names = {self.keys[cell] for cell, each in self.carried.items() if each.var in unsolved & operands}
        self.plan.in_memory |= names
        return bool(names)


def _written(statements: list[Stmt]) -> set[Buffer]:
    return {node.buffer for node in walk(*statements) if isinstance(node, Store | Free)}
