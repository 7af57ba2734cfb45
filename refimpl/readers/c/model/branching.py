"""Running both arms of a condition, and joining what they leave in the cells."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from refimpl.ir import Allocate, Block, Buffer, Const, Expr, Free, If, Let, Stmt, Store, Var, build, find, substitute
from refimpl.ir.analysis import may_fault
from refimpl.ir.build import FALSE, TRUE
from refimpl.ir.vectors import Value as Lanes
from refimpl.readers.c.model import registers
from refimpl.readers.c.model.algebra import as_expr
from refimpl.readers.c.model.arithmetic import negation, select
from refimpl.readers.c.model.conditions import conjuncts
from refimpl.readers.c.model.effects import Inliner, OutOfScope, always_evaluated, is_stable
from refimpl.readers.c.model.state import State, is_stored
from refimpl.readers.c.model.values import (
    Cell,
    Either,
    Pointer,
    Register,
    Storage,
    Target,
    Unusable,
    Value,
    differ_only_in_number,
    map_expressions,
    number_of,
    regions_of,
    serial_numbers,
    with_number,
)
from refimpl.readers.c.syntax.types import VOID

T = TypeVar("T")


@dataclass
class Arm:
    """What a piece of code did when it was run aside."""

    statements: list[Stmt]
    values: dict[Cell, Value]
    began: int  # what the arm made has a higher serial number

    @property
    def lets(self) -> dict[Var, Expr]:
        return {statement.var: statement.value for statement in self.statements if isinstance(statement, Let)}

    def export(self, cell: Cell, *, loads: bool = False) -> Value:
        """The cell's value in terms of what is in scope outside the arm."""
        value = self.values[cell]
        regions = regions_of(value.region) if isinstance(value, Pointer) else []
        if any(each.root.serial > self.began and each.storage in (Storage.AUTOMATIC, Storage.HEAP) for each in regions):
            return Unusable(f"'{cell.name}' points to memory that was allocated inside a branch or a loop")
        if isinstance(value, Register) and self._has_made_part_of(value):
            return with_number(value, cell.stored)
        inliner = Inliner(self.lets, loads=loads)
        try:
            return map_expressions(value, inliner)
        except OutOfScope:
            try:
                return map_expressions(with_number(value, cell.stored), inliner)
            except OutOfScope:
                return Unusable(f"what '{cell.name}' points to depends on data")

    def _has_made_part_of(self, register: Register) -> bool:
        used = set(find(Buffer, register.lanes.expr))
        return any(isinstance(statement, Allocate) and statement.buffer in used for statement in self.statements)


def run_aside(state: State, action: Callable[[], object]) -> Arm:
    return evaluate_aside(state, action)[0]


def evaluate_aside(state: State, action: Callable[[], T]) -> tuple[Arm, T]:
    began = next(serial_numbers)
    with state.aside() as statements:
        result = action()
        return Arm(statements, state.values, began), result


def resume(state: State, arm: Arm, action: Callable[[], T]) -> T:
    with state.aside():
        state.statements, state.values = arm.statements, arm.values
        return action()


def branch(state: State, condition: Expr, then: Callable[[], object], otherwise: Callable[[], object]) -> None:
    if isinstance(condition, Const):
        (then if condition.value else otherwise)()
        return
    position = state.position
    state.share_registers()
    arms = run_aside(state, then), run_aside(state, otherwise)
    state.position = position
    join(state, condition, *arms)


def unless_jumped(state: State, flags: Sequence[Cell], action: Callable[[], object]) -> None:
    """Runs `action` where none of the flags is set."""
    flag = next((flag for flag in flags if state.values[flag] != FALSE), None)
    if flag is None:
        action()
        return

    def jumped() -> None:
        state.values[flag] = TRUE
        if flag in state.jumps.far and state.jumps.exit:
            state.write(state.jumps.exit, TRUE)

    def clear() -> None:
        state.values[flag] = FALSE
        unless_jumped(state, flags, action)

    condition = state.read(flag)
    assert isinstance(condition, Expr)
    branch(state, condition, jumped, clear)


def join(state: State, condition: Expr, then: Arm, otherwise: Arm) -> None:
    arms = (then, otherwise)
    changed = [cell for cell, value in state.values.items() if any(arm.values[cell] is not value for arm in arms)]
    if not state.is_data(condition):
        for arm, is_taken in ((then, condition), (otherwise, negation(condition))):
            _hoist_allocations(state, is_taken, arm, changed)
    staying = [arm for arm in arms if not (state.jumps.exit and arm.values[state.jumps.exit] == TRUE)]
    if changed and len(staying) == 2 and _becomes_selects(state, condition, arms, changed):
        return
    if changed and not is_stable(condition):
        condition = state.named("condition", condition)
    bodies = (Block(tuple(arm.statements)) for arm in arms)
    state.emit(If(condition, *bodies, position=state.position))
    for cell in changed:
        if cell is state.jumps.exit:
            left = select(condition, _exit_flag(cell, then), _exit_flag(cell, otherwise))
            state.values[cell] = state.named(cell.name, left)
            continue
        alike = differ_only_in_number(then.values[cell], otherwise.values[cell])
        if len(staying) == 1 and alike:
            # After a loop that was left early every cell is loaded, so only the path that stays matters.
            state.values[cell] = staying[0].export(cell)
            continue
        a, b = (arm.export(cell) for arm in arms)
        if is_stored(cell, a) or is_stored(cell, b):
            state.values[cell] = with_number(choose(condition, a, b), cell.stored)
        else:
            state.values[cell] = state.settle(cell.name, _moved_on(state, condition, a, b) or choose(condition, a, b))


def _hoist_allocations(state: State, is_taken: Expr, arm: Arm, changed: list[Cell]) -> None:
    """What the arm gets from `malloc` and leaves in a pointer is made before it, and is empty if it is skipped."""
    pointers = (value for cell in changed if isinstance(value := arm.values[cell], Pointer))
    for region in [each.root for pointer in pointers for each in regions_of(pointer.region)]:
        old = region.buffer
        if region.storage is not Storage.HEAP or region.serial <= arm.began:
            continue
        if any(node.buffer is old for node in find(Free, *arm.statements)) or state.is_data(old.extents[0]):
            continue
        with suppress(OutOfScope):
            extent = select(is_taken, Inliner(arm.lets)(old.extents[0]), Const(0))
            region.buffer, region.serial = state.allocate(old.name, old.dtype, (extent,)), arm.began
            rest = (s for s in arm.statements if not (isinstance(s, Allocate) and s.buffer is old))
            arm.statements = [substitute(statement, {}, {old: region.buffer}) for statement in rest]


def _exit_flag(flag: Cell, arm: Arm) -> Expr:
    """Its value outside the arm. The reasons to leave that do not depend on data stay in sight: they bound the loop."""
    try:
        value = Inliner(arm.lets, loads=True)(number_of(arm.values[flag]) or flag.stored)
    except OutOfScope:
        return flag.stored
    if is_stable(value):
        return value
    tests, value = list(conjuncts(value, False)), flag.stored
    for test in reversed(tests):
        value = value if may_fault(test) else select(test, value, TRUE)
    return value


def _becomes_selects(state: State, condition: Expr, arms: Sequence[Arm], changed: list[Cell]) -> bool:
    """Joins arms that only assign to cells without an `If`, which matters when data is involved."""
    if not all(_only_assigns(state, arm) for arm in arms):
        return False
    exported = {cell: [arm.export(cell, loads=True) for arm in arms] for cell in changed}
    for cell, pair in exported.items():
        for arm, value in zip(arms, pair, strict=True):
            # Copying a cell onto itself is worth it only to be rid of a branch on data.
            if is_stored(cell, value) and not (is_stored(cell, arm.values[cell]) and state.is_data(condition)):
                return False
    for arm in arms:
        state.statements += [s for s in arm.statements if isinstance(s, Allocate)]
    remains = [_not_absorbed(arm, changed) for arm in arms]
    if any(remains):
        state.emit(If(condition, *(Block(tuple(lets)) for lets in remains), position=state.position))
    chosen = {cell: _moved_on(state, condition, *pair) or choose(condition, *pair) for cell, pair in exported.items()}
    joined = {cell: state.settle(cell.name, value) for cell, value in chosen.items()}
    for cell, value in joined.items():
        state.write(cell, value)
    if all(a == b for a, b in exported.values()):
        state.discard(condition)
    return True


def _moved_on(state: State, condition: Expr, a: Value, b: Value) -> Pointer | None:
    """A pointer that may have moved by a stride. Spelled as a choice of two, it would double with each such move."""
    if not (isinstance(a, Pointer) and isinstance(b, Pointer) and a == replace(b, steps=a.steps)):
        return None
    gap = state.algebra.around(a.steps) - state.algebra.around(b.steps)
    if not gap.terms or state.is_data(condition) or may_fault(as_expr(gap)) or not state.varying.isdisjoint(gap.terms):
        return None
    if all(k < 0 for k in gap.terms.values()):
        return replace(a, steps=build.add(a.steps, select(condition, Const(0), as_expr(gap * -1))))
    return replace(b, steps=build.add(b.steps, select(condition, as_expr(gap), Const(0))))


def _only_assigns(state: State, arm: Arm) -> bool:
    """Whether its stores all go to homes, and could be left out without changing a value in it."""
    stored: set[Buffer] = set()
    for statement in arm.statements:
        if isinstance(statement, Let):
            if stored and not stored.isdisjoint(find(Buffer, statement.value)):
                return False
        elif not isinstance(statement, Store | Allocate) or statement.buffer not in state.homes:
            return False
        elif isinstance(statement, Store):
            if statement.buffer in state.kept_homes or not is_stable(statement.value):
                return False
            stored.add(statement.buffer)
    return not any(cell.home in stored and is_stored(cell, value) for cell, value in arm.values.items())


def _not_absorbed(arm: Arm, changed: list[Cell]) -> list[Stmt]:
    """The definitions that the cells' new values may skip, and whose faults would be lost."""
    lets = [statement for statement in arm.statements if isinstance(statement, Let)]
    numbers = [number for cell in changed if (number := number_of(arm.values[cell])) is not None]
    evaluated = {id(part) for number in numbers for part in always_evaluated(number)}
    needed: set[Var] = set()
    remains: list[Stmt] = []
    for let in reversed(lets):
        if id(let.var) in evaluated:
            evaluated.update(map(id, always_evaluated(let.value)))
        if id(let.var) not in evaluated or let.var in needed:
            needed.update(find(Var, let.value))
            remains.append(let)
    return remains[::-1]


def _where(target: Target, condition: Expr, holds: bool) -> Target:
    if isinstance(target, Either) and target.condition in (condition, negation(condition)) and is_stable(condition):
        return target.then if (target.condition == condition) is holds else target.otherwise
    return target


def choose(condition: Expr, a: Value, b: Value) -> Value:
    """`condition ? a : b` for two values of one type."""
    if a == b or isinstance(a, Unusable):
        return a
    if isinstance(a, Expr) and isinstance(b, Expr):
        return select(condition, a, b, condition.position)
    if isinstance(a, Register) and isinstance(b, Register):
        then, otherwise = registers.in_common_lanes(a, b)
        return Register(a.type, Lanes(select(condition, then.expr, otherwise.expr, condition.position), then.lanes))
    if isinstance(a, Pointer) and isinstance(b, Pointer):
        first, second = _where(a.region, condition, True), _where(b.region, condition, False)
        region = a.region if a.region == b.region else first if first == second else Either(condition, first, second)
        steps, base = (x if x == y else select(condition, x, y) for x, y in ((a.steps, b.steps), (a.base, b.base)))
        return Pointer(b.pointee if a.pointee == VOID else a.pointee, region, steps, base, a.within or b.within)
    return b if isinstance(b, Unusable) else Unusable("a choice between two variables or functions is used")
