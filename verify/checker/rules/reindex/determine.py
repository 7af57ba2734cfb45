"""Rule *determine*: counters that follow from the others are left out, as a tile's number follows from its point.

Proposed, for a statement: the values of some counters in terms of the others, and a domain over those others. Shown:

    in the old domain the counters have those values, and the new domain holds;
    in the new domain, the old one holds at those values.

So the instances pair one to one, and keep their times. Races are lost, so the program must have been shown safe.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Formula, point_of
from verify.checker.arithmetic.logic import F
from verify.checker.arithmetic.moves import Move
from verify.checker.checker import Checker
from verify.checker.obstacle import insist
from verify.checker.rules.reindex.copying import Copying
from verify.checker.statements.model import Model, Statement
from verify.checker.statements.places import Loop, Place

PROPOSAL = {str: {"values": {str: str}, "domain": str}}


def apply(checker: Checker, model: Model, name: str, proposal: dict[str, Any]) -> Model:
    named = {statement.name for statement in model.statements}
    insist(model.is_safe and proposal.keys() <= named, "there is no such statement, or safety is not yet shown")
    statements = [_without(checker, s, proposal[s.name]) if s.name in proposal else s for s in model.statements]
    return replace(model, statements=statements)


def _without(checker: Checker, statement: Statement, proposal: dict[str, Any]) -> Statement:
    dropped = [counter for counter in statement.counters if counter.name in proposal["values"]]
    insist(len(dropped) == len(proposal["values"]), f"{statement} has no such counters")
    parser, old = checker.parser(c for c in statement.counters if c not in dropped), statement.place.domain
    values, new = parser.point([proposal["values"][c.name] for c in dropped]), parser.formula(proposal["domain"])
    follows = logic.both(logic.all_equal(point_of(dropped), values), new)
    claim = f"at {statement}, some counters follow from the others"
    checker.solver.rule_out(logic.both(old, logic.negate(follows)), claim, statement.position)
    for part in logic.conjuncts((move := Move(dropped, values)).meets(old)):
        checker.solver.rule_out(logic.both(new, logic.negate(part)), f"{statement} runs in all of its new domain")
    return _Dropping(move, old, new).statement(statement)


@dataclass
class _Dropping(Copying):
    move: Move
    old: Formula
    new: Formula

    def form(self, form: F, at: Place) -> F:
        return self.move(form)

    def domain(self, formula: Formula, at: Place) -> Formula:
        """Each lies within its statement's, whose conditions the new domain stands for."""
        more = (part for part in logic.conjuncts(formula) if part not in logic.conjuncts(self.old))
        return logic.both(self.new, *map(self.move, more))

    def loops(self, at: Place) -> tuple[Loop, ...]:
        return tuple(loop for loop in at.loops if loop.counter not in self.move.values)
