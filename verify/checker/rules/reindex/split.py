"""Rule *split*: a loop is counted in several digits, as one over `n * m` is in `i` and `j`.

Proposed: a counter `c`, and radices `r1..rk` over the sizes and the counters around it. Shown:

    wherever the loop runs, c >= 0 and each radix is at least 1.

So `c = (d0 * r1 + d1) * r2 + ...` with `0 <= di < ri` pairs the iterations one to one, in the same order.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Formula, Point, Symbol, constant, point_of, variable
from verify.checker.arithmetic.logic import F
from verify.checker.arithmetic.moves import Move
from verify.checker.arithmetic.ranges import quotient
from verify.checker.checker import Checker
from verify.checker.rules.reindex.copying import Copying, is_within, loop_named, places_of
from verify.checker.statements.model import Model, Statement
from verify.checker.statements.places import Hazard, Loop, Place

PROPOSAL = {"loop": str, "radices": [str]}


def apply(checker: Checker, model: Model, name: str, proposal: dict[str, Any]) -> Model:
    counter = loop_named(model, proposal["loop"]).counter
    inside = [statement for statement in model.statements if counter in statement.counters]
    entries = zip(*(s.time[: s.time.index(variable(counter))] for s in inside), strict=True)
    around = {entry[0] for entry in entries if len(set(entry)) == 1}
    radices = checker.parser(c for c in inside[0].counters if variable(c) in around).point(proposal["radices"])
    wrong = logic.either(logic.less(variable(counter), 0), *(logic.less(radix, 1) for radix in radices))
    for domain in dict.fromkeys(at.domain for at in places_of(model) if is_within(at, counter)):
        checker.solver.rule_out(logic.both(domain, wrong), f"loop {counter.label} can be counted in those digits")
    change = _Digits(counter, radices)
    replaced = {old: change.move(new) for old, new in model.replaced.items()} | change.move.values
    return replace(change.model(model), replaced=replaced)


class _Digits(Copying):
    def __init__(self, counter: Symbol, radices: Point) -> None:
        highs = [quotient(counter.high, math.prod(int(max(r.low, 1)) for r in radices)), *(r.high - 1 for r in radices)]
        self.counter = counter
        self.digits = [Symbol.of(f"{counter.name}_d{n}", 0, high, counter.label) for n, high in enumerate(highs)]
        self.move = Move([counter], [ix.flatten(point_of(self.digits), (constant(1), *radices))])
        self.bounds = logic.both(*map(logic.less, point_of(self.digits[1:]), radices), self.move.in_range)

    def statement(self, old: Statement) -> Statement:
        return super().statement(old) if self.counter in old.counters else old

    def hazard(self, old: Hazard) -> Hazard:
        return super().hazard(old) if is_within(old.place, self.counter) else old

    def form(self, form: F, at: Place) -> F:
        return self.move(form)

    def domain(self, formula: Formula, at: Place) -> Formula:
        return logic.both(self.bounds, self.move(formula)) if is_within(at, self.counter) else formula

    def counters(self, point: Point, at: Place) -> Point:
        digits, own = point_of(self.digits), variable(self.counter)
        return tuple(new for old in point for new in (digits if old is own else (self.entry(old, at),)))

    def loops(self, at: Place) -> tuple[Loop, ...]:
        return tuple(
            replace(loop, counter=counter)
            for loop in at.loops
            for counter in (self.digits if loop.counter is self.counter else (loop.counter,))
        )
