"""Rule *flatten*: a sum is its terms, each taken once.

Proposed: the operations to open, which for a recurrence takes the rule *members*. Shown:

    each opened operation only adds up its operands, with constant weights;
    the members of a recurrence are exact, have the weight 1, and form a tree unless the operator is idempotent.

Two operands that are one opened operation, a constant distance apart, are followed once, with a symbol that says
which. So a halving tree costs its depth, and not its width.

An FMA adds a product that is not rounded. A wrapping product may be opened too, at a proposed operand; the other
one becomes a factor of each term.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from refimpl.errors import Position
from refimpl.immutable import immutable
from refimpl.ir import Op
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Division, Formula, Symbol, forms_below, variable
from verify.checker.arithmetic.index import floor_divide, modulo
from verify.checker.arithmetic.moves import Move
from verify.checker.dataflow.targets import Case, Instance, Target, indices_of, moved, operation_of, position_of
from verify.checker.obstacle import insist
from verify.checker.rules.members import Recurrences
from verify.checker.statements.model import Literal, Operation, Operator
from verify.checker.terms.normal import IDEMPOTENT

_MOST_FAMILIES = 600
_MOST_VISITS = 20_000


def weights(operation: Operation, op: Op) -> tuple[int, ...] | None:
    """One for each operand, if the operation only adds them up. A weight of 0 marks a constant, or an FMA's factor."""
    operator, operands, dtype = operation.operator, operation.operands, operation.dtype
    if operator is op or operator == "copy":
        return (1,) * len(operands)
    if op is Op.ADD and operator in (Op.SUB, Op.NEG):
        return (1, -1)[-len(operands) :]
    if op is Op.ADD and operator is Op.FMA and operation.number >= 0:
        return 0, 0, 1
    if op is not Op.ADD or not dtype.is_integer:
        return None
    a, b = operands[0], operands[-1]
    if operator is Op.CAST:  # the low bits of a sum are the sum of the low bits
        return (1,) if a.dtype.is_integer and a.dtype.bits >= dtype.bits else None
    if operator is Op.SHL and isinstance(b, Literal) and 0 <= b.value < dtype.bits:
        return 1 << int(b.value), 0
    if operator is Op.MUL and isinstance(b, Literal) and b.value:
        return int(b.value), 0
    return (0, int(a.value)) if operator is Op.MUL and isinstance(a, Literal) and a.value else None


def product_of(fused: Operation) -> Operation:
    """The term that an FMA adds. It is spelled as an FMA with -0, and numbered apart from the program's operations."""
    operands = (*fused.operands[:2], Literal(fused.dtype, -0.0))
    return fused.statement.implied.setdefault(fused.number, replace(fused, operands=operands, number=-1 - fused.number))


@immutable(eq=False)
class Family:
    """One term for each point of the `own` symbols that meets `guard`: `target`, times `weight` and the `factors`.

    The terms enter the sum as operand `slot` of `user`, or are the whole of it if there is no user.
    """

    own: tuple[Symbol, ...]
    guard: Formula
    target: Target
    weight: int = 1
    user: Instance | None = None
    slot: int = 0
    factors: tuple[Target, ...] = ()

    @property
    def is_fused(self) -> bool:
        """Whether the terms are products that are not rounded."""
        return isinstance(self.target, Instance) and self.target.operation.number < 0

    @property
    def position(self) -> Position | None:
        return position_of(self.user or self.target)


def _in_one_number(family: Family) -> Family:
    """With its last symbol, which is a bit, and the one before as the digits of one, if that brings in no division."""
    *others, bit = family.own
    if not others or others[-1].low != 0 or not isinstance(top := others[-1].high, int):
        return family
    number = Symbol.of(others[-1].name, 0, 2 * top + 1)
    whole, user = variable(number), family.user
    for digits in ((floor_divide(whole, 2), modulo(whole, 2)), (modulo(whole, top + 1), floor_divide(whole, top + 1))):
        move = Move([others[-1], bit], digits)
        target, guard = moved(family.target, move), move(family.guard)
        divisions = (form for form in forms_below(guard, *indices_of(target)) if isinstance(form, Division))
        if not family.factors and not any(number in division.symbols for division in divisions):
            user = user and Instance(user.operation, move.all(user.point))
            return replace(family, own=(*others[:-1], number), guard=guard, target=target, user=user)
    return family


@dataclass
class Flattening:
    """One side's sum within `context`. `tag` keeps its own symbols apart from those of the sums around it."""

    recurrences: Recurrences
    op: Op
    context: Formula
    tag: str
    opened: dict[str, int]
    families: list[Family] = field(default_factory=list)
    links: set[tuple[Operation, int]] = field(default_factory=set)  # the operands that are partial sums
    operators: set[Operator] = field(default_factory=set)  # those that were opened

    def run(self, cases: Sequence[Case]) -> Flattening:
        stack, visits = [Family((), case.guard, case.target) for case in reversed(cases)], 0
        while stack:
            family, visits = stack.pop(), visits + 1
            insist(visits < _MOST_VISITS and len(self.families) <= _MOST_FAMILIES, "a sum has too many kinds of term")
            if self._occurs(family):
                stack += reversed(self._halves_as_one(family, list(self._parts(family))))
        return self

    def _occurs(self, family: Family) -> bool:
        return not self.recurrences.flow.solver.never(logic.both(self.context, family.guard), "a term does not occur")

    def _halves_as_one(self, whole: Family, parts: list[Family]) -> list[Family]:
        """An operand's cases cover all of `whole`, so the only one that occurs needs no guard."""
        root = operation_of(whole.target)
        if not root or root.operator is not self.op or not parts or self.recurrences.of(root, self.op.label):
            return parts
        parts = [part for part in parts if self._occurs(part)]
        if [part.slot for part in parts] != [0, 1]:
            return parts
        a, b = (part.target for part in parts)
        if not (isinstance(a, Instance) and isinstance(b, Instance) and a.operation is b.operation):
            return parts
        steps = [y - x for x, y in zip(a.point, b.point, strict=True)]
        if a.operation.name not in self.opened or any(step.terms for step in steps):
            return parts
        self.links |= {(root, 0), (root, 1)}  # even if the two are terms, since their order is forgotten
        half = Symbol.of(f"half_{self.tag}{len(whole.own)}", 0, 1)
        point = tuple(x + step * variable(half) for x, step in zip(a.point, steps, strict=True))
        both = replace(parts[0], own=(*whole.own, half), guard=whole.guard, target=Instance(a.operation, point))
        return [_in_one_number(both)]

    def _parts(self, family: Family) -> Iterator[Family]:
        flow, root = self.recurrences.flow, family.target
        if not isinstance(root, Instance) or (slot := self.opened.get(root.operation.name)) is None:
            self.families.append(family)
        elif weights(root.operation, self.op):
            self.links |= {(family.user.operation, family.slot)} if family.user else set()
            for own, user, slot, case in self._operands(root, f"{self.tag}{len(family.own)}"):
                self.operators.add(user.operation.operator)
                if user.operation.operator is Op.FMA and slot == 0:
                    guard, term = logic.both(family.guard, case.guard), Instance(product_of(user.operation), user.point)
                    yield Family((*family.own, *own), guard, term, family.weight, user, slot, family.factors)
                if weight := family.weight * (weights(user.operation, self.op) or ())[slot]:
                    guard = logic.both(family.guard, case.guard)
                    yield Family((*family.own, *own), guard, case.target, weight, user, slot, family.factors)
        elif root.operation.operator is Op.MUL and self.op is Op.ADD and root.dtype.is_integer:
            found = [flow.cases_at(operand, root.move) for operand in root.operation.operands]
            for case, factor in ((case, factor) for case in found[slot > 0] for factor in found[slot <= 0]):
                guard = logic.both(family.guard, case.guard, factor.guard)
                yield replace(family, guard=guard, target=case.target, factors=(*family.factors, factor.target))
        else:  # a widening cast, which the rule *count* may open
            self.families.append(family)

    def _operands(self, root: Instance, tag: str) -> Iterator[tuple[tuple[Symbol, ...], Instance, int, Case]]:
        if (recurrence := self.recurrences.of(root.operation, self.op.label)) is None:
            for slot, operand in enumerate(root.operation.operands):
                yield from (((), root, slot, case) for case in self.recurrences.flow.cases_at(operand, root.move))
            return
        found = {operation: weights(operation, self.op) or () for operation in recurrence.members}
        insist(all(found.values()), "a recurrence does more than add up")
        insist(all(found[edge.user][edge.slot] == 1 for edge in recurrence.inner), "a recurrence scales its results")
        recurrence.prove_exact()
        if self.op not in IDEMPOTENT:
            recurrence.prove_tree()
        self.links.update((edge.user, edge.slot) for edge in recurrence.inner)
        self.operators.update(operation.operator for operation in found)
        yield from recurrence.exits_at(root, tag)
