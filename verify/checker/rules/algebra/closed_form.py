"""Rule *closed form*: a recurrence on real numbers is a sum, once it is scaled and shifted.

Each step of a head `v` must be `a * (an earlier head) + ... + b`. Proposed, for each head: where to read off a scale
`g`, and two running means whose product gives a shift `h`. Shown:

    `g` is not 0; and `g * a` is the earlier head's own `g`, by the rule *zero*;
    so each step of `g * v + h` only adds a term, and the steps below one instance are a tree, by the rule *members*.

Online softmax has `g = exp(max so far)`. Welford's mean has `g = count`, and his variance `h = count * mean ** 2`.
A head that has no closed form stays an unknown function of its counters.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from refimpl.immutable import immutable
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import TRUE, Formula
from verify.checker.arithmetic.moves import eliminate
from verify.checker.dataflow.flow import Dataflow
from verify.checker.dataflow.targets import Case, Instance
from verify.checker.obstacle import Obstacle, insist
from verify.checker.proof import numbered
from verify.checker.reals import functions as fn
from verify.checker.reals.polynomial import ONE, ZERO, Factor, Real, factors_below, total, without
from verify.checker.rules.algebra.opening import Opening, Pieces, combined, feasible
from verify.checker.rules.algebra.scales import denominator, is_never_zero, with_maxima_as_tests
from verify.checker.rules.algebra.summation import Summation
from verify.checker.rules.algebra.zero import Zero, instance_of
from verify.checker.rules.members import Recurrences, member, member_symbols
from verify.checker.statements.model import Literal, Operation

# A scale is the denominator of one edge's coefficient, or its child's scale, or the exponential of another head.
_SCALE = ({"step": int, "edge": int, "from": ("coefficient", "child")}, {"exp": str}, type(None))
_PROPOSAL = [{"head": str, "scale": _SCALE, "means": [str]}]


@immutable
class Step:
    """Under `guard`, a head is `rest` plus each earlier head of `edges` times its coefficient."""

    guard: Formula
    edges: list[tuple[Instance, Real]]
    rest: Real


@immutable
class Potential:
    """`scale * head + shift`, at the head's own counters. Each step adds one of `terms` to it."""

    scale: Real
    shift: Real
    terms: Pieces


class ClosedForms:
    """For one side."""

    def __init__(self, flow: Dataflow, unrolls: bool) -> None:
        self.flow, self.checker, self.solver = flow, flow.checker, flow.solver
        self.opening, self.unrolls = Opening(flow, unrolls), unrolls
        self._steps: dict[Operation, list[Step]] = {}
        self._potentials: dict[Operation, Potential | None] = {}
        self._forms: dict[Operation, Pieces | None] = {}

    def of_cases(self, cases: Sequence[Case], context: Formula) -> Pieces:
        return self.closed(self.opening.of_cases(cases, context), context)

    def closed(self, pieces: Pieces, context: Formula, within: Operation | None = None) -> Pieces:
        """With each head in its closed form, if it has one. In a step `within` a recurrence, only counts are."""
        found = []
        for guard, real in pieces:
            there, forms = logic.both(context, guard), {}
            for leaf in (
                leaf for leaf in heads_in(real) if not within or leaf.source not in self.opening.heads(within)
            ):
                form = self._form(instance_of(leaf).operation)
                if form and not (within and any(f.kind != "index" for _, x in form for f in x.factors)):
                    forms[leaf] = self._at(form, instance_of(leaf), there)
            found += [(logic.both(guard, own), value) for own, value in self._replacing(real, forms, there)]
        return feasible(self.solver, context, found)

    def _at(self, pieces: Pieces, instance: Instance, context: Formula) -> Pieces:
        move = instance.move
        absent = logic.both(context, logic.negate(move.meets(instance.operation.needed)))
        self.solver.rule_out(absent, "a step of a recurrence is computed", instance.operation.statement.position)
        return feasible(self.solver, context, ((move(guard), fn.moved(real, move)) for guard, real in pieces))

    def _replacing(self, real: Real, forms: dict[Factor, Pieces], context: Formula) -> Pieces:
        def put(*values: Real) -> Real:
            return fn.substituted(real, dict(zip(forms, values, strict=True)))

        return combined(self.solver, context, [*forms.values()], put)

    def steps(self, head: Operation) -> list[Step]:
        """Raises `Obstacle` unless each is linear in the heads of its cycle."""
        if head not in self._steps:
            insist(head.dtype.is_float, "a recurrence is not one of floats")
            heads, steps = self.opening.heads(head), []
            opened = self.opening.step(_anywhere(head), head.needed)
            for guard, real in self.closed(opened, head.needed, head):
                edges = {leaf: _coefficient(real, leaf) for leaf in heads_in(real) if leaf.source in heads}
                rest = real - total(leaf.real * k for leaf, k in edges.items())
                if any(leaf.source in heads for leaf in heads_in(rest, *edges.values())):
                    raise Obstacle("a recurrence is not linear", head.statement.position)
                steps.append(Step(guard, [(instance_of(leaf), k) for leaf, k in edges.items()], rest))
            self._steps[head] = steps
        return self._steps[head]

    def potential(self, head: Operation) -> Potential | None:
        if head not in self._potentials:
            heads = self.opening.heads(head)
            proposal = self.checker.proof.optional("closed form", heads[0].name, _PROPOSAL, self, heads)
            self._potentials |= self.potentials(heads, proposal) if proposal else dict.fromkeys(heads)
        return self._potentials[head]

    def potentials(self, heads: Sequence[Operation], proposal: list[dict[str, Any]]) -> dict[Operation, Potential]:
        named, scales, shifts = {head.name: head for head in heads}, dict[Operation, Real](), {}
        insist(sorted(entry["head"] for entry in proposal) == sorted(named), "not each head has one scale")
        latest: dict[Operation, list[Real]] = {}  # the other heads that its scale and shift speak of
        for entry in proposal:
            head, own = named[entry["head"]], entry["scale"]
            means = [self._beside(head, name) for name in entry["means"]]
            latest[head] = [*means, *([self._beside(head, own["exp"])] if own and "exp" in own else [])]
            scales[head] = fn.exp(latest[head][-1]) if own and "exp" in own else self._scale(head, own, scales)
            counted = means and self.potential(instance_of(means[0].factors[0]).operation)
            shifts[head] = counted.scale * means[0] * means[-1] if counted else ZERO
        found = {}
        for head in heads:
            steps = self.steps(head)
            reals = [(step.rest, *(k for _, k in step.edges)) for step in steps]
            insist(is_never_zero(self.solver, head.needed, scales[head], reals), "the scale of a recurrence may be 0")
            terms = [term for step in steps for term in self._terms(head, step, scales, shifts, latest[head])]
            found[head] = Potential(scales[head], shifts[head], terms)
        return found

    def _beside(self, head: Operation, name: str) -> Real:
        """A head of another recurrence, in the same iteration."""
        leaves = heads_in(*(x for step in self.steps(head) for x in (step.rest, *(k for _, k in step.edges))))
        other = next((instance_of(leaf).operation for leaf in leaves if leaf.label == name), None)
        insist(other and other.statement.counters == head.statement.counters, f"{name} is no head beside {head.name}")
        assert other
        return self.opening.leaf(_anywhere(other))

    def _scale(self, head: Operation, proposal: dict[str, Any] | None, scales: dict[Operation, Real]) -> Real:
        if proposal is None:
            return ONE
        child, coefficient = numbered(numbered(self.steps(head), proposal["step"]).edges, proposal["edge"])
        if proposal["from"] == "coefficient":
            return denominator(coefficient)
        insist(child.operation in scales, "a scale is taken from a head that has none yet")
        return fn.moved(scales[child.operation], child.move)

    def _terms(
        self,
        head: Operation,
        step: Step,
        scales: dict[Operation, Real],
        shifts: dict[Operation, Real],
        latest: list[Real],
    ) -> Pieces:
        context, scale = logic.both(head.needed, step.guard), scales[head]
        opened = {}
        for leaf in (real.factors[0] for real in latest):
            own = self.opening.step(instance := instance_of(leaf), instance.operation.needed)
            own = [(guard, with_maxima_as_tests(real)) for guard, real in own]
            opened[leaf] = self._at(self.closed(own, instance.operation.needed, instance.operation), instance, context)
        term = scale * step.rest + shifts[head]
        for child, coefficient in step.edges:
            gap = scale * coefficient - fn.moved(scales[child.operation], child.move)
            for guard, real in self._replacing(gap, opened, context):
                if not Zero(self.checker, logic.both(context, guard)).equal(real, ZERO):
                    raise Obstacle(
                        "a recurrence scales its results in a way that is not followed", head.statement.position
                    )
            term -= fn.moved(shifts[child.operation], child.move)
        return [(logic.both(step.guard, f), fn.cancelled(real)) for f, real in self._replacing(term, opened, context)]

    def _form(self, root: Operation) -> Pieces | None:
        """At its own counters."""
        if root not in self._forms:
            potential = self.potential(root)
            self._forms[root] = self._summed(root, potential) if potential else None
        return self._forms[root]

    def _summed(self, root: Operation, potential: Potential) -> Pieces:
        summation, parts = Summation(self.checker, root.needed, self.unrolls), []
        for head, members in self._members(root).items():
            own, point, guard = eliminate(member_symbols(head), members)
            move, terms = head.statement.at(point), self._potentials[head].terms  # type: ignore[union-attr]
            there = logic.both(root.needed, guard)
            pieces = feasible(self.solver, there, ((move(f), fn.moved(real, move)) for f, real in terms))
            parts.append(summation.over(own, guard, self.closed(pieces, there)))
        undone = [self.closed([(TRUE, real)], root.needed) for real in (potential.shift, fn.inverse(potential.scale))]
        return combined(self.solver, root.needed, [summation.total(parts), *undone], lambda x, h, g: (x - h) * g)

    def _members(self, root: Operation) -> dict[Operation, Formula]:
        """The rule *members* sees each head as one operation, whose operands are its edges."""
        flow, twins = Dataflow(self.checker, self.flow.model, lambda *_: []), {}
        for head in self.opening.heads(root):
            count = max((len(step.edges) for step in self.steps(head)), default=0)
            twins[head] = replace(head, operands=tuple(Literal(head.dtype, 0.0) for _ in range(count)))
        for head, twin in twins.items():
            for n, operand in enumerate(twin.operands):
                edges = ((step.guard, step.edges[n][0]) for step in self.steps(head) if n < len(step.edges))
                flow.known_cases[operand] = [Case(f, Instance(twins[x.operation], x.point)) for f, x in edges]
        if not any(twin.operands for twin in twins.values()):
            return {root: logic.all_equal(member(root).point, root.statement.point)}
        recurrence = Recurrences(flow).of(twins[root], "real")
        insist(recurrence and not recurrence.exits, "the heads of a recurrence are not on one cycle")
        assert recurrence
        recurrence.prove_exact()
        recurrence.prove_tree()
        return {head: recurrence.members[twin] for head, twin in twins.items() if twin in recurrence.members}


def heads_in(*reals: Real) -> list[Factor]:
    return [factor for factor in factors_below(*reals) if isinstance(factor.source, Operation)]


def _anywhere(operation: Operation) -> Instance:
    return Instance(operation, operation.statement.point)


def _coefficient(real: Real, leaf: Factor) -> Real:
    return Real.of((without(monomial, leaf), k) for monomial, k in real.terms.items() if (leaf, 1) in monomial)
