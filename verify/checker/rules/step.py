"""Rule *step*: a relation between the two programs' instances is inductive, and holds at the outputs.

Proposed, for pairs of operations, one of each side: a formula over their counters, which claims that the instances that
meet it have equal values; and whether the two match by position, crosswise if they commute, by the rule *identity*, as
sums, or by the rules *contest* and *flag*. Shown:

    at the outputs, and wherever a pair's formula holds, each two operands that must be equal
    are equal leaves, or instances that meet their own pair's formula.

Operands come earlier than their users, so no pair can be the first to differ. Unwritten memory equals nothing.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from refimpl.immutable import immutable
from refimpl.ir import Op
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, TRUE, Formula, Symbol, point_of
from verify.checker.arithmetic.moves import Move
from verify.checker.dataflow.expansion import Depth, expand
from verify.checker.dataflow.outputs import Output
from verify.checker.dataflow.targets import (
    Case,
    Instance,
    Target,
    described,
    indices_of,
    operation_of,
    position_of,
    same_leaf,
    same_operator,
)
from verify.checker.obstacle import Obstacle, insist
from verify.checker.rules.contests import contest
from verify.checker.rules.equal import Likeness
from verify.checker.rules.identity import Identity
from verify.checker.rules.integers import same_position
from verify.checker.rules.members import Recurrences
from verify.checker.rules.sums import flags
from verify.checker.rules.sums.sum import Premise, compare_sums
from verify.checker.statements.model import Input, Literal, Operation
from verify.checker.terms.normal import ASSOCIATIVE

_OPS = {op.label: op for op in ASSOCIATIVE}

Path: TypeAlias = tuple[tuple[Operation | None, Operation | None], ...]


@immutable(eq=False)
class Goal:
    """Throughout `context`, the value with the cases `ours` in AFTER equals that with the cases `theirs` in BEFORE.

    With an `op`, both are taken as sums of it. `sums` counts the sums that the two are terms of. `path` leads here from
    an output, for search to know what to revise.
    """

    name: str
    context: Formula
    ours: Sequence[Case]
    theirs: Sequence[Case]
    path: Path = ()
    sums: int = 0
    op: Op | None = None
    is_output: bool = False


@immutable(eq=False)
class Meeting:
    """Throughout `context`, `a` of AFTER equals `b` of BEFORE."""

    name: str
    context: Formula
    a: Target
    b: Target
    path: Path
    sums: int = 0

    @property
    def is_at_output(self) -> bool:
        return len(self.path) == 1

    def premise(self, suffix: object, context: Formula, ours: Sequence[Case], theirs: Sequence[Case]) -> Goal:
        return Goal(f"{self.name}/{suffix}", context, ours, theirs, self.path, self.sums)


class Pair:
    """The two ends of a meeting, each at an arbitrary point. `move` takes them to where they met."""

    def __init__(self, meeting: Meeting) -> None:
        (a, ours, first), (b, theirs, second) = _anywhere(meeting.a), _anywhere(meeting.b)
        self.name, self.ends, self.symbols = f"{first} {second}", (a, b), (*ours, *theirs)
        self.move = Move(self.symbols, (*indices_of(meeting.a), *indices_of(meeting.b)))
        self._general = Meeting(self.name, TRUE, a, b, meeting.path)

    def wherever(self, relation: Formula) -> Meeting:
        needed = (end.operation.needed for end in self.ends if isinstance(end, Instance))
        return replace(self._general, context=logic.both(relation, *needed))


def _anywhere(target: Target) -> tuple[Target, tuple[Symbol, ...], str]:
    if isinstance(target, Instance):
        statement = target.operation.statement
        return Instance(target.operation, statement.point), statement.counters, target.operation.name
    if isinstance(target, Input):
        symbols = tuple(Symbol.of(f"carried{n}") for n in range(len(target.cell)))
        return replace(target, cell=point_of(symbols)), symbols, f"input {target.name!r}"
    assert isinstance(target, Literal)
    return target, (), f"{target.dtype} {target.value!r}"


def _is_copy(target: Target) -> bool:
    return isinstance(target, Instance) and target.operation.operator == "copy"


class Steps:
    """Each method takes a claim, and gives the smaller ones that imply it. `recurrences` is AFTER's, then BEFORE's."""

    def __init__(self, recurrences: Sequence[Recurrences]) -> None:
        self.recurrences, self.flows = recurrences, [side.flow for side in recurrences]
        self.checker = self.flows[0].checker
        self.likeness = Likeness.REORDERED if any(flow.model.reorders for flow in self.flows) else Likeness.EXACT

    def prove(self, outputs: Sequence[Output]) -> Likeness:
        cells = [symbol for output in outputs for symbol in output.cell]
        stack: list[Goal | Meeting] = [self.goal_of(output) for output in reversed(outputs)]
        relations: dict[str, Formula] = {}
        while stack:
            if isinstance(claim := stack.pop(), Goal) or not self.is_related(claim):
                stack += reversed(list(self.reduce(claim)))
                continue
            if (pair := Pair(claim)).name not in relations:
                text = self.checker.proof.needed("step", pair.name, str)
                relations[pair.name] = self.checker.parser(pair.symbols, cells).formula(text)
                if relations[pair.name] is not FALSE:
                    stack += reversed(list(self.justify(pair.wherever(relations[pair.name]))))
            astray = logic.both(claim.context, logic.negate(pair.move(relations[pair.name])))
            where = (
                f"{described(claim.a)} of AFTER and {described(claim.b)} of BEFORE meet only where the relation says"
            )
            self.checker.solver.rule_out(astray, where, position_of(claim.a, claim.b))
        return self.likeness

    def goal_of(self, output: Output) -> Goal:
        before, after = output.values
        return Goal(output.name, output.domain, self.flows[0].cases(after), self.flows[1].cases(before), is_output=True)

    def _depth(self, a: Operation | None, b: Operation | None) -> Depth | None:
        name = " ".join(operation.name if operation else "leaf" for operation in (a, b))
        depth = self.checker.proof.optional("expanded", name, tuple(depth.value for depth in Depth), a, b)
        return Depth(depth) if depth else None

    def _sum_of(self, operation: Operation | None) -> Op | None:
        label = operation and self.checker.proof.optional("summed", operation.name, tuple(_OPS), operation)
        return _OPS[label] if label else None

    def sum_at(self, meeting: Meeting) -> Op | None:
        return self._sum_of(operation_of(meeting.a)) or self._sum_of(operation_of(meeting.b))

    def is_related(self, meeting: Meeting) -> bool:
        """Whether the meeting is left to the relation of its pair. An identity at an output may do without."""
        a, b = map(operation_of, ends := (meeting.a, meeting.b))
        if self.sum_at(meeting):
            return True
        if meeting.is_at_output and self._depth(a, b):
            return self._is_proposed_as_pair(a, b)
        if a and b and (same_operator(a, b) or self._depth(a, b)):
            return True
        return any(map(_is_copy, ends)) and all(isinstance(end, Instance | Input | Literal) for end in ends)

    def reduce(self, claim: Goal | Meeting) -> Iterator[Goal | Meeting]:
        if isinstance(claim, Goal) and claim.is_output:
            yield from self._of_output(claim)
        elif isinstance(claim, Goal):
            yield from self._by_sums(claim, claim.op) if claim.op else self._by_choices(claim)
        elif depth := self._depth(*claim.path[-1]):
            yield from self._by_identity(claim, depth)
        else:
            a, b = f"{described(claim.a)} of AFTER", f"{described(claim.b)} of BEFORE"
            differ = logic.both(claim.context, logic.negate(same := same_leaf(claim.a, claim.b)))
            shown = f"{a} and {b} {'never meet' if same is FALSE else 'are equal where they meet'}"
            with_laws = self.checker.with_sign_laws(differ, claim.name)
            if self.checker.solver.example(with_laws, shown, bare=True) is not None:
                users = (ours.statement.position for ours, _ in reversed(claim.path) if ours)
                raise Obstacle(
                    f"{a} was not shown equal to {b}", position_of(claim.a, claim.b) or next(users, None), differ
                )

    def justify(self, meeting: Meeting) -> Iterator[Goal]:
        """For a pair. It goes down to the operands on at least one side, which makes the induction end."""
        ends = list(zip(self.flows, (meeting.a, meeting.b), strict=True))
        a, b = operation_of(meeting.a), operation_of(meeting.b)
        if op := self.sum_at(meeting):
            yield replace(
                meeting.premise(op.label, meeting.context, [Case(TRUE, meeting.a)], [Case(TRUE, meeting.b)]), op=op
            )
        elif _is_copy(meeting.a) or _is_copy(meeting.b):
            ours, theirs = (
                flow.cases(end.operation.operands[0])
                if isinstance(end, Instance) and _is_copy(end)
                else [Case(TRUE, end)]
                for flow, end in ends
            )
            yield meeting.premise(0, meeting.context, ours, theirs)
        elif depth := self._depth(a, b):
            yield from self._by_identity(meeting, depth)
        else:
            assert a and b and same_operator(a, b)
            yield from self._by_position(meeting, a, b)

    def _by_position(self, meeting: Meeting, first: Operation, second: Operation) -> Iterator[Goal]:
        """Operands that are one operator again, within the same two statements, need no relation of their own."""
        stack, seen, goals = [(first, second, meeting.path)], set(), []
        while stack:
            a, b, path = stack.pop()
            theirs = (*b.operands[1::-1], *b.operands[2:]) if self._is_crossed(a, b) else b.operands
            for slot, (x, y) in enumerate(zip(a.operands, theirs, strict=True)):
                plain = isinstance(x, Operation) and isinstance(y, Operation) and same_operator(x, y)
                if isinstance(x, Operation) and isinstance(y, Operation) and plain and not self._is_planned(x, y):
                    stack += [(x, y, (*path, (x, y)))] * ((x, y) not in seen)
                    seen.add((x, y))
                else:
                    goals.append((f"{meeting.name}/{a.number}.{b.number}.{slot}", x, y, path))
        for name, x, y, path in sorted(goals, key=lambda goal: -len(goal[3])):
            cases = self.flows[0].cases(x), self.flows[1].cases(y)
            looks_up = (user := path[-1][0]) and isinstance(user.operator, tuple) and isinstance(user.operator[1], str)
            if not (looks_up and self.checker.solver.laws and same_position(self.flows, meeting.context, cases)):
                yield Goal(name, meeting.context, *cases, path)

    def _is_crossed(self, a: Operation, b: Operation) -> bool:
        """Whether the first two operands change places."""
        commutes = a.operator in (Op.ADD, Op.MUL, Op.FMA) or (a.operator in ASSOCIATIVE and not a.dtype.is_float)
        return commutes and bool(self.checker.proof.optional("crossed", f"{a.name} {b.name}", bool, a, b))

    def _is_planned(self, a: Operation, b: Operation) -> bool:
        return bool(self._depth(a, b) or self._sum_of(a) or self._sum_of(b))

    def _of_output(self, goal: Goal) -> Iterator[Goal]:
        if (how := self.checker.proof.optional("real outputs", goal.name, ("rolled", "unrolled"), goal)) is None:
            yield replace(goal, is_output=False)
            return
        from verify.checker.rules.algebra.outputs import equal_outputs  # Most proofs never load it.

        self.likeness = Likeness.ALGEBRAIC
        for n, (there, a, b) in enumerate(
            equal_outputs(self.flows, goal.context, (goal.ours, goal.theirs), how == "unrolled")
        ):
            yield Goal(f"{goal.name}/real{n}", there, [Case(TRUE, a)], [Case(TRUE, b)])

    def _by_choices(self, goal: Goal) -> Iterator[Goal | Meeting]:
        """As an argmax or a flag, if one is proposed."""
        tag, cases, proof = "t" * (goal.sums + 1), (goal.ours, goal.theirs), self.checker.proof
        if proposal := proof.optional("contest", goal.name, contest.PROPOSAL, goal, tag):
            (found := contest.Contest(self.recurrences, proposal, tag)).prove(goal.name, goal.context, cases)
            yield from self._premises(goal, found.likeness, found.premises)
        elif proposal := proof.optional("flag", goal.name, flags.PROPOSAL, goal, tag):
            compared = flags.compare_flags(self.recurrences, goal.name, goal.context, cases, proposal, tag)
            yield from self._premises(goal, *compared)
        else:
            yield from self._by_cases(goal)

    def _premises(self, goal: Goal, likeness: Likeness, premises: Sequence[Premise]) -> Iterator[Goal]:
        self.likeness = max(self.likeness, likeness)
        for n, (there, x, y) in enumerate(premises):
            yield Goal(f"{goal.name}/{n}", there, [Case(TRUE, x)], [Case(TRUE, y)], goal.path, goal.sums + 1)

    def _by_cases(self, goal: Goal) -> Iterator[Goal | Meeting]:
        ops = {case: self._sum_of(operation_of(case.target)) for case in (*goal.ours, *goal.theirs)}
        insist(len({case.target.dtype.numpy for case in ops}) < 2, "two operands have different types")
        as_pair = any(ops.values()) and self._is_pair_of_sums(goal)
        for op in () if as_pair else filter(None, dict.fromkeys(ops.values())):
            there = logic.both(goal.context, logic.any_of(case.guard for case in ops if ops[case] is op))
            a, b = (
                next((operation_of(c.target) for c in side if ops[c] is op), None) for side in (goal.ours, goal.theirs)
            )
            yield replace(goal, name=f"{goal.name}/{op.label}", context=there, path=(*goal.path, (a, b)), op=op)
        for n, (x, y) in enumerate(itertools.product(goal.ours, goal.theirs)):
            if (as_pair or not (ops[x] or ops[y])) and (
                there := logic.both(goal.context, x.guard, y.guard)
            ) is not FALSE:
                path = (*goal.path, (operation_of(x.target), operation_of(y.target)))
                yield Meeting(f"{goal.name}/{n}", there, x.target, y.target, path, goal.sums)

    def _is_pair_of_sums(self, goal: Goal) -> bool:
        """Not within a sum: that may have opened nothing, and then its pair would rest on itself."""
        ends = (operation_of(case.target) for case in (*goal.ours, *goal.theirs))
        return not goal.sums and len(goal.ours) == len(goal.theirs) == 1 and self._is_proposed_as_pair(*ends)

    def _is_proposed_as_pair(self, a: Operation | None, b: Operation | None) -> bool:
        return bool(a and b and self.checker.proof.optional("related", f"{a.name} {b.name}", bool, a, b))

    def _by_identity(self, meeting: Meeting, depth: Depth) -> Iterator[Goal]:
        for m, ours in enumerate(expand(self.flows[0], meeting.a, meeting.context, depth)):
            within = logic.both(meeting.context, ours.guard)
            for n, theirs in enumerate(expand(self.flows[1], meeting.b, within, depth)):
                there = logic.both(within, theirs.guard)
                if len(ours.tree) == len(theirs.tree) == 1:
                    raise Obstacle("two look-ups were not shown equal", position_of(meeting.a, meeting.b), there)
                identity = Identity(self.flows, there, ([(1, ours.tree)], [(1, theirs.tree)]), meeting.a.dtype)
                self.likeness = max(self.likeness, identity.prove(f"{meeting.name}/{m}.{n}"))
                for k, (x, y) in enumerate(identity.premises):
                    yield meeting.premise(f"{m}.{n}.{k}", there, [Case(TRUE, x)], [Case(TRUE, y)])

    def _by_sums(self, goal: Goal, op: Op) -> Iterator[Goal]:
        if not self.checker.solver.never(goal.context, "a sum is never compared in this case"):
            cases, tag = (goal.ours, goal.theirs), "t" * (goal.sums + 1)
            yield from self._premises(goal, *compare_sums(self.recurrences, goal.name, goal.context, cases, op, tag))
